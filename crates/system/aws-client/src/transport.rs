//! The SDK's connections, which follow the same proxy and TLS rules as trueup's HTTP client.
//!
//! Neither ready-made client fits. reqwest removes `.` and `..` from a URL's path, but they are
//! part of an S3 key, and `key = "./terraform.tfstate"` is in use. The SDK's own client serves plain
//! HTTP here, but its TLS can neither skip verification nor trust a self-signed certificate, which
//! private S3-compatible stores often have.

use std::fmt::{self, Debug};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use aws_sdk_s3::primitives::SdkBody;
use aws_smithy_http_client::Connector;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpClient,
    SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use http_body_util::Limited;
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connect, HttpConnector as TcpConnector};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::ClientConfig;
use trueup_http::{CertificateCheck, Proxies, TlsSettings, Url, describe_causes};

use crate::profiles::Profiles;
use crate::settings::Settings;
use crate::{Error, Result};

pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The limit on an error, a page of a listing, or any other answer that is not an object.
const MAX_DOCUMENT_BYTES: usize = 16 << 20;
/// S3 closes a connection after about 20 idle seconds.
const IDLE_TIMEOUT: Duration = Duration::from_secs(15);

pub(crate) fn client(settings: &Settings, profiles: &Profiles) -> Result<SharedHttpClient> {
    let (proxies, tls) = (proxies(settings)?, tls_config(settings, profiles)?.into());
    let transport = SharedHttpConnector::new(Transport { proxies, tls, pools: Default::default() });
    Ok(http_client_fn(move |_, _| transport.clone()))
}

struct Transport {
    proxies: Proxies,
    tls: Arc<ClientConfig>,
    /// Connection pools, indexed by whether they use TLS and then by whether they use a proxy.
    pools: [[OnceLock<SharedHttpConnector>; 2]; 2],
}

impl HttpConnector for Transport {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let is_https = request.uri().starts_with("https:");
        let proxy = Url::parse(request.uri()).and_then(|url| self.proxies.proxy_for(&url));
        let proxy = proxy.ok().flatten().map(Url::with_login);
        let pool = &self.pools[usize::from(is_https)][usize::from(proxy.is_some())];
        let connect = || if is_https { self.tls_pool(proxy, &request) } else { plain_pool(proxy) };
        let is_object = request.uri().contains("x-id=GetObject");
        let answer = pool.get_or_init(connect).call(request);
        HttpConnectorFuture::new(async move {
            let response = answer.await?;
            // The reader of an object sets its own limit. The SDK reads all else into memory.
            let is_streamed = is_object && response.status().is_success();
            let limited = |body| SdkBody::from_body_1_x(Limited::new(body, MAX_DOCUMENT_BYTES));
            Ok(if is_streamed { response } else { response.map(limited) })
        })
    }
}

impl Transport {
    fn tls_pool(&self, proxy: Option<String>, request: &HttpRequest) -> SharedHttpConnector {
        let mut tcp = TcpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let direct = HttpsConnector::from((tcp, self.tls.clone()));
        // The matcher is only used to split the proxy's URL into an address and a login.
        let matcher = Matcher::builder().all(proxy.unwrap_or_default()).build_lossy();
        let Some(proxy) = request.uri().parse().ok().and_then(|it| matcher.intercept(&it)) else {
            return hyper_pool(direct);
        };
        let tunnel = Tunnel::new(proxy.uri().clone(), direct);
        let tunnel = proxy.basic_auth().cloned().into_iter().fold(tunnel, Tunnel::with_auth);
        hyper_pool(HttpsConnector::from((tunnel, self.tls.clone())))
    }
}

impl Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transport").finish_non_exhaustive()
    }
}

fn plain_pool(proxy: Option<String>) -> SharedHttpConnector {
    let proxy =
        proxy.and_then(|it| ProxyConfig::all(it).ok()).unwrap_or_else(ProxyConfig::disabled);
    let limits = HttpConnectorSettings::builder().connect_timeout(CONNECT_TIMEOUT).build();
    let builder = Connector::builder().proxy_config(proxy).connector_settings(limits);
    SharedHttpConnector::new(builder.build_http())
}

fn hyper_pool(
    connector: impl Connect + Clone + Debug + Send + Sync + 'static,
) -> SharedHttpConnector {
    let mut builder = Client::builder(TokioExecutor::new());
    builder.pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE_TIMEOUT);
    SharedHttpConnector::new(HyperPool(builder.build(connector)))
}

#[derive(Debug)]
struct HyperPool<C>(Client<C, SdkBody>);

impl<C: Connect + Clone + Debug + Send + Sync + 'static> HttpConnector for HyperPool<C> {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let client = self.0.clone();
        HttpConnectorFuture::new(async move {
            let request =
                request.try_into_http1x().map_err(|it| ConnectorError::user(it.into()))?;
            let response = client.request(request).await.map_err(|error| {
                // The SDK retries I/O errors, and a refused certificate must not be retried.
                match describe_causes(&error).contains("certificate") {
                    true => ConnectorError::user(error.into()),
                    false => ConnectorError::io(error.into()),
                }
            })?;
            HttpResponse::try_from(response.map(SdkBody::from_body_1_x))
                .map_err(|it| ConnectorError::other(it.into(), None))
        })
    }
}

fn proxies(settings: &Settings) -> Result<Proxies> {
    let proxy = |name: &str| {
        let variable = name.to_uppercase();
        // An empty setting turns off the proxy that the environment names.
        let url = settings.text_or(name, &[&variable, name])?.filter(|_| !settings.is_blank(name));
        let invalid =
            |_| settings.invalid(name, &format!("or {variable} must be an HTTP proxy's URL"));
        url.as_deref().map(Proxies::parse).transpose().map(|_| url.clone()).map_err(invalid)
    };
    let no_proxy = settings.text_or("no_proxy", &["NO_PROXY", "no_proxy"])?;
    Ok(Proxies { http: proxy("http_proxy")?, https: proxy("https_proxy")?, no_proxy })
}

/// A CA bundle, if there is one, replaces the system's certificates.
fn tls_config(settings: &Settings, profiles: &Profiles) -> Result<ClientConfig> {
    let path = settings.text_or("custom_ca_bundle", &["AWS_CA_BUNDLE"])?;
    let path = path.or_else(|| profiles.get("ca_bundle"));
    let unusable = |why: trueup_http::Error| {
        let path = path.as_deref().unwrap_or_default();
        Error::setting(format!("The CA bundle {path} cannot be used: {why}."))
            .hint("Check `custom_ca_bundle` and AWS_CA_BUNDLE.")
    };
    let pem = path.as_ref().map(|it| std::fs::read(settings.expand_path(it))).transpose();
    let pem = pem.map_err(|it| unusable(it.into()))?;
    let roots = pem.as_deref().map(|it| it.strip_prefix("\u{feff}".as_bytes()).unwrap_or(it));
    let check = CertificateCheck::unless_skipped(settings.flag("insecure")?);
    TlsSettings { check, roots, identity: None }.client_config().map_err(unusable)
}
