//! Requests, with their redirects and retries.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use ureq::http::{HeaderMap, Response};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{ConnectProxyConnector, Connector, TcpConnector};
use ureq::{Agent, Body, Proxy};

use crate::credentials::written_login;
use crate::discovery::Directory;
use crate::proxy::proxy_for;
use crate::tls::Tls;
use crate::{Error, Settings, Url};

const MAX_REDIRECTS: usize = 10;
const MAX_DOCUMENT_BYTES: u64 = 64 << 20;
const MAX_FILE_BYTES: u64 = 8 << 30;
const RETRIES: u32 = 2;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// How long a server may be silent, in seconds.
const PATIENCE: u32 = 30;
const REPORT_EVERY: Duration = Duration::from_millis(100);

pub type Watcher<'a> = &'a dyn Fn(Transfer);

/// News of a request that is under way.
#[derive(Clone, Debug)]
pub enum Transfer {
    Received { bytes: u64, total: Option<u64> },
    Retrying { after: Duration, error: Error },
}

impl std::fmt::Display for Transfer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        const WIDTH: usize = 24;
        let megabytes = |bytes: &u64| *bytes as f64 / 1e6;
        match self {
            Self::Received { bytes, total: None } => write!(f, "{:.1} MB", megabytes(bytes)),
            Self::Received { bytes, total: Some(total) } => {
                let (done, all) = (megabytes(bytes), megabytes(total));
                let bar = "=".repeat(WIDTH.min((done / all * WIDTH as f64) as usize));
                write!(f, "[{bar:WIDTH$}] {done:.1} of {all:.1} MB")
            }
            Self::Retrying { after, error } => write!(f, "{error}. Retrying in {after:?}..."),
        }
    }
}

pub struct Client {
    agent: Agent,
    pub(crate) settings: Settings,
    pub(crate) directories: Mutex<BTreeMap<String, Result<Directory, Error>>>,
}

/// A successful answer that is held in memory.
pub struct Document {
    /// After any redirects.
    pub url: Url,
    pub body: Vec<u8>,
    headers: HeaderMap,
}

/// One try's failure.
enum Failure {
    Lasting(Error),
    /// With the pause that the server asked for.
    Passing(Error, Option<Duration>),
}

impl Client {
    /// Touches neither the network nor the disk.
    pub fn new(settings: Settings) -> Self {
        let patience = number(&settings, "TF_REGISTRY_CLIENT_TIMEOUT").filter(|it| *it > 0);
        let patience = Some(Duration::from_secs(patience.unwrap_or(PATIENCE).into()));
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(None)
            .user_agent(concat!("trueup/", env!("CARGO_PKG_VERSION")))
            .timeout_resolve(patience)
            .timeout_connect(patience)
            .timeout_per_read(patience)
            .timeout_per_write(patience);
        let connector = ConnectProxyConnector::default();
        let connector = ().chain(connector).chain(TcpConnector::default()).chain(Tls::default());
        let agent = Agent::with_parts(config.build(), connector, DefaultResolver::default());
        Self { agent, settings, directories: Mutex::default() }
    }

    /// Sends no token.
    pub fn document(&self, url: &Url, watch: Watcher) -> Result<Document, Error> {
        self.document_as(url, None, watch)
    }

    pub(crate) fn document_as(
        &self,
        url: &Url,
        authorization: Option<String>,
        watch: Watcher,
    ) -> Result<Document, Error> {
        self.retrying("TF_REGISTRY_DISCOVERY_RETRY", watch, || {
            let (url, response) = self.follow(url, authorization.as_deref())?;
            let (headers, mut body) = (response.headers().clone(), Vec::new());
            receive(&url, response.into_body(), &mut body, MAX_DOCUMENT_BYTES, &drop)?;
            Ok(Document { url, body, headers })
        })
    }

    /// Sends no token. The file has no name, so nothing of it outlives the process.
    pub fn download(&self, url: &Url, watch: Watcher) -> Result<File, Error> {
        self.retrying("TF_PROVIDER_DOWNLOAD_RETRY", watch, || {
            let (url, response) = self.follow(url, None)?;
            let mut file = tempfile::tempfile().map_err(unwritable)?;
            receive(&url, response.into_body(), &mut file, MAX_FILE_BYTES, watch)?;
            file.rewind().map_err(unwritable)?;
            Ok(file)
        })
    }

    fn retrying<T>(
        &self,
        variable: &str,
        watch: Watcher,
        attempt: impl Fn() -> Result<T, Failure>,
    ) -> Result<T, Error> {
        let (mut left, mut pause) =
            (number(&self.settings, variable).unwrap_or(RETRIES), FIRST_PAUSE);
        loop {
            match attempt() {
                Ok(result) => return Ok(result),
                Err(Failure::Passing(error, asked)) if left > 0 => {
                    let after = asked.unwrap_or(pause).min(LONGEST_PAUSE);
                    watch(Transfer::Retrying { after, error });
                    std::thread::sleep(after);
                    (left, pause) = (left - 1, pause.saturating_mul(2));
                }
                Err(Failure::Lasting(error) | Failure::Passing(error, _)) => return Err(error),
            }
        }
    }

    /// `authorization` goes only to the scheme, host and port of `first`.
    fn follow(
        &self,
        first: &Url,
        authorization: Option<&str>,
    ) -> Result<(Url, Response<Body>), Failure> {
        let mut url = first.clone();
        for _ in 0..=MAX_REDIRECTS {
            let given = authorization.filter(|_| url.has_origin_of(first)).map(String::from);
            let login = || written_login(&url).or_else(|| self.settings.netrc_login(&url));
            let response = self.send(&url, given.or_else(login))?;
            match (response.status().as_u16(), header(response.headers(), "location")) {
                (200..=299, _) => return Ok((url, response)),
                (301..=303 | 307 | 308, Some(location)) => {
                    url = url.join(location).map_err(Failure::Lasting)?;
                }
                _ => return Err(refusal(&url, &response)),
            }
        }
        Err(Failure::Lasting(Error::new(format!("{first} redirects too many times"))))
    }

    fn send(&self, url: &Url, authorization: Option<String>) -> Result<Response<Body>, Failure> {
        let proxy = proxy_for(&self.settings, url).map(Proxy::new).transpose();
        let proxy = proxy.ok().filter(|it| {
            it.as_ref().is_none_or(|it| !it.uri().scheme_str().unwrap_or("").starts_with("socks"))
        });
        let unusable = "HTTPS_PROXY or HTTP_PROXY is not the URL of an HTTP proxy";
        let proxy = proxy.ok_or_else(|| Failure::Lasting(Error::new(unusable)))?;
        let mut request = self.agent.get(url.in_full());
        if let Some(value) = authorization {
            request = request.header("authorization", value);
        }
        request.config().proxy(proxy).build().call().map_err(|error| match error {
            // Its text would quote the query.
            ureq::Error::BadUri(_) => Failure::Lasting(Error::new(format!("{url} is not valid"))),
            ureq::Error::Http(error) => Failure::Lasting(broken(url, error)),
            // This is how TLS reports a certificate that is not trusted.
            ureq::Error::Io(error) if error.kind() == ErrorKind::InvalidData => {
                Failure::Lasting(broken(url, error))
            }
            error => Failure::Passing(broken(url, error.into_io()), None),
        })
    }
}

impl Document {
    pub fn header(&self, name: &str) -> Option<&str> {
        header(&self.headers, name)
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_slice(&self.body).map_err(|error| {
            Error::new(format!("{} is not the JSON that the protocol asks for: {error}", self.url))
        })
    }
}

fn receive(
    url: &Url,
    body: Body,
    sink: &mut impl Write,
    limit: u64,
    watch: Watcher,
) -> Result<(), Failure> {
    let total = body.content_length();
    let (mut reader, mut buffer) = (body.into_reader(), vec![0; 128 << 10]);
    let (mut bytes, mut reported) = (0, Instant::now());
    while bytes <= limit {
        let read = reader.read(&mut buffer);
        let read = read.map_err(|error| Failure::Passing(broken(url, error), None))?;
        if read == 0 {
            return Ok(());
        }
        sink.write_all(&buffer[..read]).map_err(unwritable)?;
        bytes += read as u64;
        if reported.elapsed() >= REPORT_EVERY {
            watch(Transfer::Received { bytes, total });
            reported = Instant::now();
        }
    }
    Err(Failure::Lasting(Error::new(format!("{url} is larger than {} MiB", limit >> 20))))
}

fn refusal(url: &Url, response: &Response<Body>) -> Failure {
    let status = response.status();
    let error =
        Error { message: format!("{url} answered {status}"), status: Some(status.as_u16()) };
    let asked = header(response.headers(), "retry-after").and_then(|it| it.parse().ok());
    match status.as_u16() {
        408 | 429 | 500 | 502.. => Failure::Passing(error, asked.map(Duration::from_secs)),
        _ => Failure::Lasting(error),
    }
}

fn broken(url: &Url, error: impl std::fmt::Display) -> Error {
    Error::new(format!("the request for {url} failed: {error}"))
}

fn unwritable(error: io::Error) -> Failure {
    let folder = std::env::temp_dir();
    Failure::Lasting(Error::new(format!("cannot write in {}: {error}", folder.display())))
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn number(settings: &Settings, variable: &str) -> Option<u32> {
    settings.variable(variable)?.parse().ok()
}
