//! One request and its answer, with no redirect, retry or credential of its own.

use std::io::{self, ErrorKind, Read, Write};
use std::time::{Duration, Instant};

use flate2::read::MultiGzDecoder;
use rustls::ClientConfig;
use ureq::http::{self, HeaderMap, StatusCode};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{ConnectProxyConnector, Connector, TcpConnector};
use ureq::{Agent, AsSendBody, Body, Proxy};

use crate::proxy::proxy_for;
use crate::retry::asked_pause;
use crate::tls::Tls;
use crate::{Error, Failure, Settings, Transfer, Url, Watcher};

const REPORT_EVERY: Duration = Duration::from_millis(100);

pub struct Wire {
    agent: Agent,
    /// For the proxies.
    settings: Settings,
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub method: &'a str,
    pub url: &'a Url,
    pub headers: &'a [(&'a str, &'a str)],
    pub body: &'a [u8],
}

/// An answer of any status, whose body has not been read.
pub struct Answer {
    pub head: Head,
    body: Body,
}

#[derive(Clone)]
pub struct Head {
    pub url: Url,
    status: StatusCode,
    headers: HeaderMap,
}

impl Wire {
    /// `patience` is how long a server may be silent. Touches neither the network nor the disk.
    pub fn new(settings: &Settings, patience: Duration, tls: Option<ClientConfig>) -> Self {
        let patience = Some(patience);
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .allow_non_standard_methods(true)
            .max_redirects(0)
            .proxy(None)
            .user_agent(concat!("trueup/", env!("CARGO_PKG_VERSION")))
            .timeout_resolve(patience)
            .timeout_connect(patience)
            .timeout_per_read(patience)
            .timeout_per_write(patience);
        let connector = ConnectProxyConnector::default();
        let connector = ().chain(connector).chain(TcpConnector::default()).chain(Tls::new(tls));
        let agent = Agent::with_parts(config.build(), connector, DefaultResolver::default());
        Self { agent, settings: settings.clone() }
    }

    pub fn send(&self, request: Request) -> Result<Answer, Failure> {
        match request.body {
            [] => self.send_with(request, ()),
            body => self.send_with(request, body),
        }
    }

    fn send_with(&self, request: Request, body: impl AsSendBody) -> Result<Answer, Failure> {
        let url = request.url;
        let builder = http::Request::builder().method(request.method).uri(url.in_full());
        let builder = request.headers.iter().fold(builder, |it, pair| it.header(pair.0, pair.1));
        let built = builder.body(body).map_err(|error| Failure::Lasting(broken(url, error)))?;
        let built = self.agent.configure_request(built).proxy(self.proxy(url)?).build();
        let response = self.agent.run(built).map_err(|error| match error {
            // Its text would quote the query.
            ureq::Error::BadUri(_) => Failure::Lasting(Error::new(format!("{url} is not valid"))),
            ureq::Error::Http(error) => Failure::Lasting(broken(url, error)),
            // This is how TLS reports a certificate that is not trusted.
            ureq::Error::Io(error) if error.kind() == ErrorKind::InvalidData => {
                Failure::Lasting(broken(url, error))
            }
            error => Failure::Passing(broken(url, error.into_io()), None),
        })?;
        let (http::response::Parts { status, headers, .. }, body) = response.into_parts();
        Ok(Answer { head: Head { url: url.clone(), status, headers }, body })
    }

    fn proxy(&self, url: &Url) -> Result<Option<Proxy>, Failure> {
        let proxy = proxy_for(&self.settings, url).map(Proxy::new).transpose();
        let proxy = proxy.ok().filter(|it| {
            it.as_ref().is_none_or(|it| !it.uri().scheme_str().unwrap_or("").starts_with("socks"))
        });
        let unusable = "HTTPS_PROXY or HTTP_PROXY is not the URL of an HTTP proxy";
        proxy.ok_or_else(|| Failure::Lasting(Error::new(unusable)))
    }
}

impl Head {
    pub fn status(&self) -> u16 {
        self.status.as_u16()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.headers.get(name)?.as_bytes()).ok()
    }

    /// Where a redirect leads.
    pub fn location(&self) -> Result<Option<Url>, Failure> {
        let location =
            self.header("location").filter(|_| matches!(self.status(), 301..=303 | 307 | 308));
        location.map(|it| self.url.join(it)).transpose().map_err(Failure::Lasting)
    }

    /// This answer as a failure.
    pub fn refusal(&self) -> Failure {
        let message = format!("{} answered {}", self.url, self.status);
        let error = Error { message, status: Some(self.status()) };
        let asked = || asked_pause(self.header("retry-after")?, jiff::Timestamp::now());
        match self.status() {
            408 | 429 | 500 | 502.. => Failure::Passing(error, asked()),
            _ => Failure::Lasting(error),
        }
    }
}

impl Answer {
    /// A static host sends a file in the encoding that it was stored with, asked or not.
    pub fn read(self, limit: u64) -> Result<(Head, Vec<u8>), Failure> {
        let encoding = self.head.header("content-encoding");
        let is_packed = encoding.is_some_and(|it| it.eq_ignore_ascii_case("gzip"));
        let (reader, mut bytes) = (self.body.into_reader(), Vec::new());
        let reader: Box<dyn Read> =
            if is_packed { Box::new(MultiGzDecoder::new(reader)) } else { Box::new(reader) };
        copy(&self.head.url, reader, &mut bytes, limit, &drop)?;
        Ok((self.head, bytes))
    }

    pub(crate) fn save(self, sink: impl Write, limit: u64, watch: Watcher) -> Result<(), Failure> {
        let total = self.body.content_length();
        let report = |bytes| watch(Transfer::Received { bytes, total });
        copy(&self.head.url, self.body.into_reader(), sink, limit, &report)
    }
}

fn copy(
    url: &Url,
    mut reader: impl Read,
    mut sink: impl Write,
    limit: u64,
    report: &dyn Fn(u64),
) -> Result<(), Failure> {
    let (mut buffer, mut bytes, mut reported) = (vec![0; 128 << 10], 0, Instant::now());
    while bytes <= limit {
        let read = reader.read(&mut buffer);
        let read = read.map_err(|error| Failure::Passing(broken(url, error), None))?;
        if read == 0 {
            return Ok(());
        }
        sink.write_all(&buffer[..read]).map_err(unwritable)?;
        bytes += read as u64;
        if reported.elapsed() >= REPORT_EVERY {
            report(bytes);
            reported = Instant::now();
        }
    }
    Err(Failure::Lasting(Error::new(format!("{url} is larger than {} MiB", limit >> 20))))
}

fn broken(url: &Url, error: impl std::fmt::Display) -> Error {
    Error::new(format!("the request for {url} failed: {error}"))
}

pub(crate) fn unwritable(error: io::Error) -> Failure {
    let folder = std::env::temp_dir();
    Failure::Lasting(Error::new(format!("cannot write in {}: {error}", folder.display())))
}
