//! Documents and downloads, with their redirects and retries.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Seek;
use std::sync::Mutex;
use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::discovery::Directory;
use crate::wire::unwritable;
use crate::{Answer, Error, Failure, Head, Request, Retries, Settings, Url, Wire};

pub const MAX_REDIRECTS: usize = 10;
const MAX_DOCUMENT_BYTES: u64 = 64 << 20;
const MAX_FILE_BYTES: u64 = 8 << 30;
const RETRIES: u32 = 2;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// How long a server may be silent, in seconds.
const PATIENCE: u32 = 30;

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
    for_documents: Wire,
    for_downloads: Wire,
    pub(crate) settings: Settings,
    pub(crate) directories: Mutex<BTreeMap<String, Result<Directory, Error>>>,
}

/// A successful answer that is held in memory.
pub struct Document {
    pub asked: Url,
    /// After any redirects.
    pub url: Url,
    pub body: Vec<u8>,
    head: Head,
}

impl Client {
    /// Touches neither the network nor the disk.
    pub fn new(settings: Settings) -> Self {
        let patience = settings.number("TF_REGISTRY_CLIENT_TIMEOUT").or(settings.timeout_seconds);
        let patience = patience.filter(|it| *it > 0).unwrap_or(PATIENCE);
        let wire = |seconds: u32| Wire::new(&settings, Duration::from_secs(seconds.into()), None);
        // A limit that suits a registry's answers does not cut downloads short.
        let (for_documents, for_downloads) = (wire(patience), wire(patience.max(PATIENCE)));
        Self { for_documents, for_downloads, settings, directories: Mutex::default() }
    }

    /// Sends no token.
    pub fn document(&self, url: &Url, watch: Watcher) -> Result<Document, Error> {
        self.document_as(url, &[], None, watch)
    }

    pub(crate) fn document_as(
        &self,
        url: &Url,
        headers: &[(&str, &str)],
        authorization: Option<&str>,
        watch: Watcher,
    ) -> Result<Document, Error> {
        let count = self.settings.number("TF_REGISTRY_DISCOVERY_RETRY").or(self.settings.retries);
        let attempt = || {
            self.follow(&self.for_documents, url, headers, authorization)?.read(MAX_DOCUMENT_BYTES)
        };
        let (head, body) = retries(count).run(watch, attempt)?;
        Ok(Document { asked: url.clone(), url: head.url.clone(), body, head })
    }

    /// Sends no token. The file has no name, so nothing of it outlives the process.
    pub fn download(&self, url: &Url, watch: Watcher) -> Result<File, Error> {
        self.download_retrying(url, None, watch)
    }

    /// `count` goes before what the environment says.
    pub fn download_retrying(
        &self,
        url: &Url,
        count: Option<u32>,
        watch: Watcher,
    ) -> Result<File, Error> {
        let count = count.or_else(|| self.settings.number("TF_PROVIDER_DOWNLOAD_RETRY"));
        Ok(retries(count).run(watch, || {
            let answer = self.follow(&self.for_downloads, url, &[], None)?;
            let mut file = tempfile::tempfile().map_err(unwritable)?;
            answer.save(&mut file, MAX_FILE_BYTES, watch)?;
            file.rewind().map_err(unwritable)?;
            Ok(file)
        })?)
    }

    /// `authorization` goes only to the scheme, host and port of `first`.
    fn follow(
        &self,
        wire: &Wire,
        first: &Url,
        headers: &[(&str, &str)],
        authorization: Option<&str>,
    ) -> Result<Answer, Failure> {
        let mut url = first.clone();
        for _ in 0..=MAX_REDIRECTS {
            let given = authorization.map(String::from).or_else(|| first.written_login());
            let own = || url.written_login().or_else(|| self.settings.netrc_login(&url));
            let login = given.filter(|_| url.has_origin_of(first)).or_else(own);
            let login = login.as_deref().map(|it| ("authorization", it));
            let headers = &[headers, login.as_slice()].concat();
            let answer = wire.send(Request { method: "GET", url: &url, headers, body: &[] })?;
            match answer.head.location()? {
                Some(next) => url = next,
                None if matches!(answer.head.status(), 200 | 203 | 204) => return Ok(answer),
                None => return Err(answer.head.refusal()),
            }
        }
        Err(Failure::Lasting(Error::new(format!("{first} redirects too many times"))))
    }
}

fn retries(count: Option<u32>) -> Retries {
    let count = count.unwrap_or(RETRIES);
    Retries { count, first_pause: FIRST_PAUSE, longest_pause: LONGEST_PAUSE }
}

impl Document {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.header(name)
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let text = self.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.body);
        serde_json::from_slice(text).map_err(|error| {
            Error::new(format!("{} is not the JSON that the protocol asks for: {error}", self.url))
        })
    }
}
