//! Sends requests through reqwest.
//!
//! Redirects are followed here and not by reqwest, which would take custom headers and the client
//! certificate along to another host, and would turn a redirected write into a GET.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use reqwest::header::HeaderMap;
use reqwest::{Method, Proxy, StatusCode, redirect};

use crate::error::causes;
use crate::login::netrc_auth;
use crate::retry::parse_retry_after;
use crate::{
    Error, OnProgress, Proxies, Result, TlsSettings, Transfer, Url, basic_auth, block_on,
    describe_causes,
};

const MAX_REDIRECTS: usize = 10;
const REPORT_EVERY: Duration = Duration::from_millis(100);
const SLOWEST_UPLOAD_BYTES_PER_SECOND: u64 = 50_000;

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

    /// Makes one attempt, and reads a body of at most `limit` bytes into memory.
    pub fn send(&self, request: Request, limit: u64) -> Result<Response> {
        let (mut response, stream) = self.follow_redirects(request)?;
        copy_body(&response.url, stream, &mut response.body, limit, request.timeout, &drop)?;
        // A static host sends a file in the encoding that it was stored with, even unasked.
        let encoding = response.header("content-encoding");
        if encoding.is_some_and(|it| it.eq_ignore_ascii_case("gzip")) && !response.body.is_empty() {
            let compressed = std::mem::take(&mut response.body);
            let mut decoder = flate2::read::MultiGzDecoder::new(&compressed[..]).take(limit + 1);
            let size = decoder.read_to_end(&mut response.body);
            ensure_within(
                &response.url,
                size.map_err(|it| broken(&response.url, it))? as u64,
                limit,
            )?;
        }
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
        copy_body(&response.successful()?.url, stream, sink, limit, request.timeout, on_progress)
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

/// The extra time that a request is allowed for sending this body.
pub fn upload_time(body: &[u8]) -> Duration {
    Duration::from_secs(body.len() as u64 / SLOWEST_UPLOAD_BYTES_PER_SECOND)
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

fn copy_body(
    url: &Url,
    mut stream: reqwest::Response,
    mut sink: impl Write + Send,
    limit: u64,
    timeout: Duration,
    on_progress: OnProgress,
) -> Result<()> {
    let (total, mut bytes) = (stream.content_length(), 0);
    let ends_with_connection =
        total.is_none() && !stream.headers().contains_key("transfer-encoding");
    // Progress must be reported on the calling thread, so the body is read in short stretches.
    loop {
        let started = Instant::now();
        let is_complete = block_on(async {
            while started.elapsed() < REPORT_EVERY {
                let chunk = match within(timeout, url, stream.chunk()).await? {
                    Ok(Some(chunk)) => chunk,
                    Ok(None) => return Ok(true),
                    Err(error) if ends_with_connection && is_hang_up(&error) => return Ok(true),
                    Err(error) => return Err(failed(url, error)),
                };
                bytes += chunk.len() as u64;
                ensure_within(url, bytes, limit)?;
                sink.write_all(&chunk)
                    .map_err(|it| Error::new(format!("cannot save {url}: {it}")))?;
            }
            Ok(false)
        })?;
        if is_complete {
            return Ok(());
        }
        on_progress(Transfer::Received { bytes, total });
    }
}

/// Many servers close a connection without ending its TLS session first, and Go accepts that.
fn is_hang_up(error: &reqwest::Error) -> bool {
    let mut io_errors = causes(error).filter_map(|it| it.downcast_ref::<io::Error>());
    io_errors.any(|it| it.kind() == io::ErrorKind::UnexpectedEof)
}

async fn within<T>(timeout: Duration, url: &Url, work: impl Future<Output = T>) -> Result<T> {
    let outcome = tokio::time::timeout(timeout, work).await;
    outcome.map_err(|_| broken(url, format!("it timed out after {timeout:?}")))
}

fn ensure_within(url: &Url, size: u64, limit: u64) -> Result<()> {
    let too_large = || Error::new(format!("{url} is larger than {} MiB", limit >> 20));
    if size > limit { Err(too_large()) } else { Ok(()) }
}

/// A malformed request or a refused certificate would fail in the same way again.
fn failed(url: &Url, error: reqwest::Error) -> Error {
    let is_permanent = error.is_builder() || causes(&error).any(|it| it.is::<rustls::Error>());
    let mut failure = broken(url, describe_causes(&error.without_url()));
    failure.is_transient = !is_permanent;
    failure
}

fn broken(url: &Url, why: impl std::fmt::Display) -> Error {
    Error::transient(format!("the request for {url} failed: {why}"))
}
