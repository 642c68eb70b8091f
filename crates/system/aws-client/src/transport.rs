//! Connections: which proxy serves a host, and which certificates are trusted.
//!
//! The SDK's client serves plain HTTP only. Its TLS can neither skip the check of a certificate
//! nor trust a self-signed one, which private S3-compatible stores often have.

use std::net::IpAddr;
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
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connect, HttpConnector as Tcp};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::ClientConfig;
use trueup_http::{Check, Trust};

use crate::Error;
use crate::fields::Fields;
use crate::profiles::Profiles;

pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// S3 closes a connection after about 20 idle seconds.
const IDLE_TIMEOUT: Duration = Duration::from_secs(15);

pub(crate) fn client(settings: &Fields, profiles: &Profiles) -> Result<SharedHttpClient, Error> {
    let exceptions = settings.text_or("no_proxy", &["NO_PROXY", "no_proxy"])?;
    // The matcher knows `.example.com`, but not `*.example.com`.
    let exceptions = exceptions.unwrap_or_default().replace("*.", ".");
    let plain = |proxy| {
        let limits = HttpConnectorSettings::builder().connect_timeout(CONNECT_TIMEOUT).build();
        Connector::builder().proxy_config(proxy).connector_settings(limits).build_http()
    };
    let (for_http, for_https) = (proxy(settings, "http")?, proxy(settings, "https")?);
    let routes = Arc::new(Routes {
        plain: plain(ProxyConfig::disabled()),
        plain_proxied: for_http.map(|it| plain(it.1.no_proxy(&exceptions))),
        tunnels: (Matcher::builder().no(exceptions))
            .https(for_https.map(|it| it.0).unwrap_or_default())
            .build_lossy(),
        check: if settings.flag("insecure")? { Check::Nothing } else { Check::IssuerAndName },
        roots: bundle(settings, profiles)?,
        secure: Default::default(),
    });
    Ok(http_client_fn(move |_, _| SharedHttpConnector::new(Router(routes.clone()))))
}

struct Routes {
    plain: Connector,
    plain_proxied: Option<Connector>,
    tunnels: Matcher,
    check: Check,
    roots: Option<Vec<u8>>,
    /// Direct, and through the proxy. Made on demand, since certificates take time to load.
    secure: [OnceLock<Result<Sender, String>>; 2],
}

type Sender = Box<dyn Fn(HttpRequest) -> HttpConnectorFuture + Send + Sync>;

struct Router(Arc<Routes>);

impl HttpConnector for Router {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let (routes, is_remote) = (&*self.0, !is_local(request.uri()));
        if !request.uri().starts_with("https:") {
            let proxied = routes.plain_proxied.as_ref().filter(|_| is_remote);
            return proxied.unwrap_or(&routes.plain).call(request);
        }
        let url = request.uri().parse().ok().filter(|_| is_remote);
        let proxy = url.and_then(|it| routes.tunnels.intercept(&it));
        match routes.secure[usize::from(proxy.is_some())].get_or_init(|| routes.connect(proxy)) {
            Ok(send) => send(request),
            Err(why) => HttpConnectorFuture::ready(Err(ConnectorError::user(why.clone().into()))),
        }
    }
}

impl Routes {
    fn connect(&self, proxy: Option<Intercept>) -> Result<Sender, String> {
        let trust = Trust { check: self.check, roots: self.roots.as_deref(), identity: None };
        let tls: Arc<ClientConfig> = trust.configure().map_err(|it| it.to_string())?.into();
        let mut tcp = Tcp::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let direct = HttpsConnector::from((tcp, tls.clone()));
        let Some(proxy) = proxy else { return Ok(sender(direct)) };
        let mut tunnel = Tunnel::new(proxy.uri().clone(), direct);
        if let Some(login) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(login.clone());
        }
        Ok(sender(HttpsConnector::from((tunnel, tls))))
    }
}

fn sender(connector: impl Connect + Clone + Send + Sync + 'static) -> Sender {
    let mut builder = Client::builder(TokioExecutor::new());
    let client = builder.pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE_TIMEOUT);
    let client: Client<_, SdkBody> = client.build(connector);
    Box::new(move |request| {
        let client = client.clone();
        HttpConnectorFuture::new(async move {
            let request =
                request.try_into_http1x().map_err(|it| ConnectorError::user(it.into()))?;
            let response = client.request(request).await.map_err(|error| {
                // The SDK retries only the second kind.
                match crate::error::causes(&error).contains("certificate") {
                    true => ConnectorError::user(error.into()),
                    false => ConnectorError::io(error.into()),
                }
            })?;
            HttpResponse::try_from(response.map(SdkBody::from_body_1_x))
                .map_err(|it| ConnectorError::other(it.into(), None))
        })
    })
}

impl std::fmt::Debug for Router {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Router").finish_non_exhaustive()
    }
}

/// A proxy would reach its own machine and its own metadata service, not ours.
fn is_local(url: &str) -> bool {
    let authority = url.split('/').nth(2).unwrap_or_default();
    let host = match authority.strip_prefix('[') {
        Some(rest) => rest.split(']').next(),
        None => authority.split(':').next(),
    };
    match host.unwrap_or_default().parse() {
        Ok(IpAddr::V4(it)) => it.is_loopback() || it.is_link_local(),
        Ok(IpAddr::V6(it)) => it.is_loopback() || it.segments()[..2] == [0xfd00, 0xec2],
        Err(_) => host == Some("localhost"),
    }
}

fn proxy(settings: &Fields, scheme: &str) -> Result<Option<(String, ProxyConfig)>, Error> {
    let (name, variable) = (format!("{scheme}_proxy"), format!("{}_PROXY", scheme.to_uppercase()));
    // An empty setting switches the environment's proxy off.
    let url = settings.text_or(&name, &[&variable, &name])?.filter(|_| !settings.is_blank(&name));
    let Some(url) = url else { return Ok(None) };
    let url = if url.contains("://") { url } else { format!("http://{url}") };
    let invalid =
        |_| settings.invalid(&name, &format!("or {variable} must be an HTTP proxy's URL"));
    let config = ProxyConfig::all(url.as_str()).map_err(invalid)?;
    Ok(Some((url, config)))
}

/// Certificates that take the place of the system's.
fn bundle(settings: &Fields, profiles: &Profiles) -> Result<Option<Vec<u8>>, Error> {
    let path = settings.text_or("custom_ca_bundle", &["AWS_CA_BUNDLE"])?;
    let Some(path) = path.or_else(|| profiles.get("ca_bundle")) else { return Ok(None) };
    let unusable = |why: &dyn std::fmt::Display| {
        Error::setting(format!("The CA bundle {path} cannot be used: {why}."))
            .hint("Check `custom_ca_bundle` and AWS_CA_BUNDLE.")
    };
    let pem = std::fs::read(settings.expanded(&path)).map_err(|it| unusable(&it))?;
    let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&pem);
    Trust { roots: Some(pem), ..Trust::default() }.configure().map_err(|it| unusable(&it))?;
    Ok(Some(pem.into()))
}

#[cfg(test)]
mod tests {
    use super::is_local;

    #[test]
    fn only_this_machine_is_local() {
        for host in ["localhost:9000", "127.0.0.2", "[::1]:80", "169.254.0.1", "[fd00:ec2::1]"] {
            assert!(is_local(&format!("http://{host}/a:b")), "{host}");
        }
        for host in ["localhost.test", "10.0.0.1:80", "[fd00::1]", "s3.test"] {
            assert!(!is_local(&format!("https://{host}/localhost")), "{host}");
        }
    }
}
