//! Sends requests through reqwest.
//!
//! Redirects are followed here and not by reqwest, which would take custom headers and the client
//! certificate along to another host, and would turn a redirected write into a GET.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{Method, Proxy, StatusCode, redirect};

use crate::body::{Body, MAX_ANSWER_BYTES, MAX_EXPLANATION_BYTES, upload_time};
use crate::failure::{failed, within};
use crate::login::netrc_auth;
use crate::retry::parse_retry_after;
use crate::{Error, OnProgress, Proxies, Result, TlsSettings, Url, basic_auth, block_on};

const MAX_REDIRECTS: usize = 10;

#[derive(Default)]
pub struct ClientSettings<'a> {
    pub proxies: Proxies,
    pub tls: TlsSettings<'a>,
    /// A `.netrc` file, which supplies a login for any host that a request has none for.
    pub netrc: Option<PathBuf>,
    /// Whether a redirect from `https` to `http` is an error.
    pub refuses_downgrade: bool,
}

pub struct HttpClient {
    own_host: reqwest::Client,
    /// Serves the hosts that redirects lead to. It has no client certificate.
    other_hosts: reqwest::Client,
    proxies: Proxies,
    netrc: Option<PathBuf>,
    refuses_downgrade: bool,
}

/// Header names must be in lower case.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub method: &'a str,
    /// A login in the URL is sent as basic authentication, unless `credentials` has its own.
    pub url: &'a Url,
    /// These headers go to every host that a redirect leads to.
    pub headers: &'a [(&'a str, &'a str)],
    /// These headers go only to the URL's own host and port, and never from `https` to `http`.
    pub credentials: &'a [(&'a str, &'a str)],
    pub body: &'a [u8],
    /// How long the server may be silent.
    pub timeout: Duration,
}

/// A response with any status.
pub struct Response {
    /// The URL that answered, after any redirects.
    pub url: Url,
    pub body: Vec<u8>,
    status: StatusCode,
    headers: HeaderMap,
}

impl HttpClient {
    /// Touches neither the network nor the disk, and fails only for unusable certificates or keys.
    pub fn new(settings: ClientSettings) -> Result<Self> {
        let ClientSettings { proxies, tls, netrc, refuses_downgrade } = settings;
        let own_host = reqwest_client(proxies.clone(), tls)?;
        let other_hosts = reqwest_client(proxies.clone(), TlsSettings { identity: None, ..tls })?;
        Ok(Self { own_host, other_hosts, proxies, netrc, refuses_downgrade })
    }

    /// Makes one attempt, and reads the body into memory. What a GET fetches is refused if it is
    /// larger than `limit` or [`MAX_ANSWER_BYTES`]. Any other body is cut off after a few megabytes,
    /// so that its status, which may say that a lock was taken, is never lost.
    pub fn send(&self, request: Request, limit: u64) -> Result<Response> {
        let (mut response, stream) = self.follow_redirects(request)?;
        let body = Body { url: &response.url, stream, timeout: request.timeout };
        response.body = match request.method == "GET" && response.status.is_success() {
            true => body.read(limit.min(MAX_ANSWER_BYTES))?,
            false => body.read_start(MAX_EXPLANATION_BYTES)?.0,
        };
        Ok(response)
    }

    /// Makes one attempt, and writes a successful response's body to `sink` exactly as it arrives.
    pub fn download(
        &self,
        request: Request,
        sink: impl Write + Send,
        limit: u64,
        on_progress: OnProgress,
    ) -> Result<()> {
        let (response, stream) = self.follow_redirects(request)?;
        let url = &response.successful()?.url;
        Body { url, stream, timeout: request.timeout }.save(sink, limit, on_progress)
    }

    /// Returns the last response, whose body is still to be read from the stream beside it.
    fn follow_redirects(&self, request: Request) -> Result<(Response, reqwest::Response)> {
        // A 301, 302 or 303 turns any other request into a GET, whose success would pass for a
        // state that was saved or a lock that was taken.
        let is_read = request.method == "GET" && request.body.is_empty();
        let mut url = request.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let stream = self.send_once(request, &url)?;
            let (status, headers) = (stream.status(), stream.headers().clone());
            let response = Response { url, body: Vec::new(), status, headers };
            let next = match (response.status(), response.header("location")) {
                (301..=303, Some(location)) if is_read => response.url.join(location)?,
                (307 | 308, Some(location)) => response.url.join(location)?,
                _ => return Ok((response, stream)),
            };
            if self.refuses_downgrade && response.url.is_https() && !next.is_https() {
                let from = response.url;
                return Err(Error::new(format!("{from} redirects to {next}, which is not https")));
            }
            url = next;
        }
        Err(Error::new(format!("{} redirects too many times", request.url)))
    }

    /// Sends the request to `url`, which is its own URL or one that a redirect led to.
    fn send_once(&self, request: Request, url: &Url) -> Result<reqwest::Response> {
        self.proxies.proxy_for(url)?;
        let is_own_host = url.host_and_port() == request.url.host_and_port()
            && (url.is_https() || !request.url.is_https());
        let login = request.url.login().filter(|_| is_own_host).or_else(|| url.login());
        let login = login.map(|(user, password)| basic_auth(user, password));
        let login = login.or_else(|| netrc_auth(self.netrc.as_ref()?, url));
        let mut headers = BTreeMap::from_iter(request.headers.iter().copied());
        headers.extend(login.as_deref().map(|it| ("authorization", it)));
        headers.extend(request.credentials.iter().copied().filter(|_| is_own_host));

        let client = if is_own_host { &self.own_host } else { &self.other_hosts };
        let method = Method::from_bytes(request.method.as_bytes()).map_err(Error::new)?;
        let builder = client.request(method, url.unredacted()).body(request.body.to_vec());
        let builder = headers.into_iter().fold(builder, |it, (name, value)| it.header(name, value));
        let timeout = request.timeout + upload_time(request.body);
        block_on(async {
            within(timeout, url, builder.send()).await?.map_err(|it| failed(url, it))
        })
    }
}

impl Response {
    pub fn status(&self) -> u16 {
        self.status.as_u16()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.headers.get(name)?.as_bytes()).ok()
    }

    /// The names are in lower case.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.headers.keys().filter_map(|name| Some((name.as_str(), self.header(name.as_str())?)))
    }

    /// Fails unless the status says that the body is the whole resource.
    pub fn successful(self) -> Result<Self> {
        if matches!(self.status(), 200 | 203 | 204) { Ok(self) } else { Err(self.status_error()) }
    }

    /// The error for an unexpected status. It leaves out the body, which may echo a secret.
    pub fn status_error(&self) -> Error {
        let mut error = Error::new(format!("{} answered {}", self.url, self.status));
        error.status = Some(self.status());
        error.is_transient = matches!(self.status(), 408 | 429 | 500 | 502..);
        error.retry_after =
            self.header("retry-after").and_then(|it| parse_retry_after(it, jiff::Timestamp::now()));
        error
    }
}

fn reqwest_client(proxies: Proxies, tls: TlsSettings) -> Result<reqwest::Client> {
    let proxy = Proxy::custom(move |url| {
        Some(proxies.proxy_for(&Url::parse(url.as_str()).ok()?).ok()??.with_login())
    });
    let builder = reqwest::Client::builder()
        .user_agent(concat!("trueup/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .proxy(proxy)
        .tls_backend_preconfigured(tls.client_config()?);
    builder.build().map_err(Error::new)
}
