//! Sets up the HTTP client from the backend's settings, and turns its errors into diagnostics.

use std::collections::BTreeMap;
use std::mem::replace;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};
use trueup_diagnostic::Diagnostic;
use trueup_http::{
    CertificateCheck, ClientIdentity, ClientSettings, Error, HttpClient, MAX_ANSWER_BYTES, Proxies,
    Request, Response, RetryPolicy, TlsSettings, Url, basic_auth,
};
use trueup_store::{BackendError, BackendResult};

use super::endpoint::is_token;
use crate::Settings;

/// How long a server may be silent.
const TIMEOUT: Duration = Duration::from_secs(60);
const CERTIFICATE: &str = "client_certificate_pem";
const KEY: &str = "client_private_key_pem";

pub(super) struct Transport {
    client: HttpClient,
    /// The configured headers and login, by lower-case name. Any of them may be a credential.
    headers: BTreeMap<String, String>,
    retries: RetryPolicy,
}

impl Transport {
    pub(super) fn new(settings: &Settings) -> Result<Self, Diagnostic> {
        let (proxies, tls) = (Proxies::from_environment(settings.env), tls_settings(settings)?);
        let client =
            HttpClient::new(ClientSettings { proxies, tls, netrc: None, refuses_downgrade: true });
        let seconds = |name, usual| {
            settings.whole_number(name).map(|it| Duration::from_secs(it.unwrap_or(usual).into()))
        };
        Ok(Self {
            client: client.map_err(|error| settings.unusable("TLS settings", error))?,
            headers: headers(settings)?,
            retries: RetryPolicy {
                max_retries: settings.whole_number("retry_max")?.unwrap_or(2),
                min_delay: seconds("retry_wait_min", 1)?,
                max_delay: seconds("retry_wait_max", 30)?,
            },
        })
    }

    /// Runs `attempt` under the backend's retry settings, and tells it whether it is a retry.
    /// `action` completes the phrase "Could not" in the error.
    pub(super) fn retrying<T>(
        &self,
        action: &str,
        mut attempt: impl FnMut(bool) -> Result<T, Error>,
    ) -> BackendResult<T> {
        let mut is_retry = false;
        let result = self.retries.run(&drop, || attempt(replace(&mut is_retry, true)));
        result.map_err(|error| backend_error(action, error))
    }

    /// Makes one attempt.
    pub(super) fn send(&self, method: &str, url: &Url, body: &[u8]) -> Result<Response, Error> {
        let digest = content_md5(body);
        let mut headers = vec![("cache-control", "no-cache")];
        if !body.is_empty() {
            headers.extend([("content-type", "application/json"), ("content-md5", &digest)]);
        }
        let credentials =
            &Vec::from_iter(self.headers.iter().map(|(name, it)| (&name[..], &it[..])));
        let request =
            Request { method, url, headers: &headers, credentials, body, timeout: TIMEOUT };
        self.client.send(request, MAX_ANSWER_BYTES)
    }
}

/// An error that is not worth retrying.
pub(super) fn permanent_error<T>(why: impl std::fmt::Display) -> Result<T, Error> {
    Err(Error::new(why))
}

/// Gateways send their login and maintenance pages with status 200.
pub(super) fn is_web_page(body: &[u8]) -> bool {
    body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii_start().starts_with(b"<")
}

pub(super) fn web_page_error(url: &Url) -> Error {
    Error::transient(format!("{url} answered with a web page"))
}

/// The value of a `Content-MD5` header.
pub(super) fn content_md5(body: &[u8]) -> String {
    BASE64_STANDARD.encode(Md5::digest(body))
}

fn backend_error(action: &str, error: Error) -> BackendError {
    let hint = match error.status {
        Some(401 | 403) => "Check username and password, or TF_HTTP_USERNAME and TF_HTTP_PASSWORD.",
        Some(301..=303) => "Set the backend's address to the one that the server redirects to.",
        Some(404 | 405 | 501) => "Check the backend's addresses and methods.",
        Some(409 | 423) => "The server holds another run's lock, or a newer state.",
        _ => "Check the backend's settings, the server and the network.",
    };
    let detail = format!("Could not {action}: {error}.");
    let diagnostic = Diagnostic::error("HTTP backend error", detail).hint(hint);
    BackendError { diagnostic, is_transient: error.is_transient }
}

fn tls_settings<'a>(settings: &'a Settings) -> Result<TlsSettings<'a>, Diagnostic> {
    let pem = |name| settings.text(name).map(str::as_bytes);
    let identity = match (pem(CERTIFICATE), pem(KEY)) {
        (Some(certificate), Some(key)) => Some(ClientIdentity { certificate, key }),
        (Some(_), None) => return Err(settings.invalid(CERTIFICATE, format!("needs \"{KEY}\""))),
        (None, Some(_)) => return Err(settings.invalid(KEY, format!("needs \"{CERTIFICATE}\""))),
        (None, None) => None,
    };
    let check = CertificateCheck::unless_skipped(settings.flag("skip_cert_verification"));
    Ok(TlsSettings { check, roots: pem("client_ca_certificate_pem"), identity })
}

fn headers(settings: &Settings) -> Result<BTreeMap<String, String>, Diagnostic> {
    let mut headers = BTreeMap::new();
    let user = settings.text("username");
    for (name, value) in settings.map("headers") {
        let refuse = |why: &str| Err(settings.invalid("headers", why));
        let (key, value) = (name.to_ascii_lowercase(), value.trim());
        let is_text = value.bytes().all(|it| matches!(it, b'\t' | b' '..=b'~'));
        match key.as_str() {
            // An invalid name is not quoted, since it may be a whole header that includes a secret.
            _ if !is_token(&name) => return refuse("must have names of letters, digits, - and _"),
            _ if value.is_empty() || !is_text => {
                return refuse(&format!("must give {name} one line of ASCII text"));
            }
            "authorization" if user.is_some() => {
                return refuse(&format!("cannot set {name} when there is a username"));
            }
            "content-type" | "content-md5" => {
                return refuse(&format!("cannot set {name}, which is reserved"));
            }
            // Go takes these from the request itself and ignores the setting, so trueup does too.
            "host" | "content-length" | "transfer-encoding" => {}
            _ => _ = headers.insert(key, value.into()),
        }
    }
    if let Some(user) = user {
        let password = settings.text("password").unwrap_or_default();
        headers.insert("authorization".into(), basic_auth(user, password));
    }
    Ok(headers)
}
