//! Requests for documents and packages, with OpenTofu's time limits and retries.

mod discovery;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Seek;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use serde::de::DeserializeOwned;
use trueup_http::{
    ClientSettings, Error, HttpClient, OnProgress, Proxies, Request, Response, RetryPolicy, Url,
};

use crate::NetworkSettings;
use discovery::HostServices;

const MAX_DOCUMENT_BYTES: u64 = 64 << 20;
const MAX_PACKAGE_BYTES: u64 = 8 << 30;
const DEFAULT_RETRIES: u32 = 2;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// Some registries send HTML unless asked for JSON, and some choose by the client's version.
const SERVICE_HEADERS: &[(&str, &str)] =
    &[("accept", "application/json, */*;q=0.1"), ("x-terraform-version", "1.11.0")];

pub struct RegistryClient {
    http: HttpClient,
    settings: NetworkSettings,
    /// The outcome of discovery for each host that has been asked.
    discovered: Mutex<BTreeMap<String, Result<HostServices, Error>>>,
}

/// The base URL of one API, with the token that may be sent to it.
pub struct Service {
    pub base: Url,
    token: Option<String>,
}

impl RegistryClient {
    /// Touches neither the network nor the disk.
    pub fn new(settings: NetworkSettings) -> Self {
        let in_home = || Some(PathBuf::from(settings.variable("HOME")?).join(".netrc"));
        let netrc = settings.variable("NETRC").map(Into::into).or_else(in_home);
        let proxies = Proxies::from_environment(|name| settings.variable(name));
        let http = HttpClient::new(ClientSettings { proxies, netrc, ..ClientSettings::default() });
        let http = http.expect("the default TLS settings are valid");
        Self { http, settings, discovered: Mutex::default() }
    }

    /// Fetches the document at `path` below a service, with that service's token.
    pub fn query(
        &self,
        service: &Service,
        path: &str,
        on_progress: OnProgress,
    ) -> Result<Response, Error> {
        let bearer = service.token.as_ref().map(|token| format!("Bearer {token}"));
        let (url, token) =
            (service.base.below(path), bearer.as_deref().map(|it| ("authorization", it)));
        let request =
            Request { headers: SERVICE_HEADERS, credentials: token.as_slice(), ..self.get(&url) };
        self.fetch(request, on_progress)
    }

    /// Fetches a document without any token.
    pub fn document(&self, url: &Url, on_progress: OnProgress) -> Result<Response, Error> {
        self.fetch(self.get(url), on_progress)
    }

    /// Downloads a package without any token. The file has no name, so nothing of it outlives the
    /// process. `retries` overrides `TF_PROVIDER_DOWNLOAD_RETRY`.
    pub fn download(
        &self,
        url: &Url,
        retries: Option<u32>,
        on_progress: OnProgress,
    ) -> Result<File, Error> {
        let mut request = self.get(url);
        // A short timeout that suits a registry's API must not cut downloads off.
        request.timeout = request.timeout.max(DEFAULT_TIMEOUT);
        let retries = retries.or_else(|| self.settings.number("TF_PROVIDER_DOWNLOAD_RETRY"));
        retry_policy(retries).run(on_progress, || {
            let mut file = tempfile::tempfile().map_err(|error| {
                Error::new(format!("cannot write in {}: {error}", std::env::temp_dir().display()))
            })?;
            self.http.download(request, &mut file, MAX_PACKAGE_BYTES, on_progress)?;
            file.rewind()?;
            Ok(file)
        })
    }

    fn fetch(&self, request: Request, on_progress: OnProgress) -> Result<Response, Error> {
        let retries = self.settings.number("TF_REGISTRY_DISCOVERY_RETRY").or(self.settings.retries);
        let attempt = || self.http.send(request, MAX_DOCUMENT_BYTES)?.successful();
        retry_policy(retries).run(on_progress, attempt)
    }

    fn get<'a>(&self, url: &'a Url) -> Request<'a> {
        let seconds = self.settings.number("TF_REGISTRY_CLIENT_TIMEOUT");
        let seconds = seconds.or(self.settings.timeout_seconds).filter(|it| *it > 0);
        let timeout = seconds.map_or(DEFAULT_TIMEOUT, |it| Duration::from_secs(it.into()));
        Request { method: "GET", url, headers: &[], credentials: &[], body: &[], timeout }
    }
}

fn retry_policy(retries: Option<u32>) -> RetryPolicy {
    let (min_delay, max_delay) = (Duration::from_millis(500), Duration::from_secs(60));
    RetryPolicy { max_retries: retries.unwrap_or(DEFAULT_RETRIES), min_delay, max_delay }
}

/// Parses a registry's response, which may start with a byte order mark.
pub fn parse_json<T: DeserializeOwned>(response: &Response) -> Result<T, Error> {
    let Response { url, body, .. } = response;
    serde_json::from_slice(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body)).map_err(
        |why| Error::new(format!("{url} is not the JSON that the protocol asks for: {why}")),
    )
}

/// The hint for an error, if the server refused the request's credentials.
pub fn credentials_hint(error: &Error) -> Option<&'static str> {
    matches!(error.status, Some(401 | 403)).then_some(
        "Check the credentials for this host: a TF_TOKEN_ variable or a credentials block for a \
         registry, or .netrc for an archive.",
    )
}
