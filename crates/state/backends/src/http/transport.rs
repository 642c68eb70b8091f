//! Requests to a state server, with their credentials, redirects and retries.

use std::collections::BTreeMap;
use std::mem::replace;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};
use trueup_diagnostic::Diagnostic;
use trueup_http::{
    Check, Error, Failure, Head, Identity, MAX_REDIRECTS, PROXY_VARIABLES, Request, Retries, Trust,
    Url, Wire, basic,
};
use trueup_store::BackendError;

use super::endpoint::is_token;
use crate::Settings;

/// How long a server may be silent.
const PATIENCE: Duration = Duration::from_secs(60);
const MAX_STATE_BYTES: u64 = 2 << 30;
const CERTIFICATE: &str = "client_certificate_pem";
const KEY: &str = "client_private_key_pem";

pub(super) struct Transport {
    wire: Wire,
    /// For hosts that a redirect leads to. It has no client certificate.
    anonymous: Wire,
    /// By name in lower case. Any of them may be a credential.
    headers: BTreeMap<String, String>,
    retries: Retries,
}

pub(super) struct Reply {
    pub(super) head: Head,
    pub(super) body: Vec<u8>,
}

impl Transport {
    pub(super) fn new(settings: &Settings) -> Result<Self, Diagnostic> {
        let variables = PROXY_VARIABLES.iter();
        let variables = variables.filter_map(|&it| Some((it.into(), settings.variable(it)?)));
        let proxies =
            trueup_http::Settings { variables: variables.collect(), ..Default::default() };
        let wire = |trust: Trust| {
            // The usual settings are made only once an https address needs them.
            let is_usual = trust.check == Check::default()
                && trust.roots.is_none()
                && trust.identity.is_none();
            let tls = (!is_usual).then(|| trust.configure()).transpose();
            let tls = tls.map_err(|error| settings.unusable("TLS settings", error))?;
            Ok::<_, Diagnostic>(Wire::new(&proxies, PATIENCE, tls))
        };
        let seconds = |name, usual| {
            settings.whole_number(name).map(|it| Duration::from_secs(it.unwrap_or(usual).into()))
        };
        let trust = trust(settings)?;
        Ok(Self {
            wire: wire(trust)?,
            anonymous: wire(Trust { identity: None, ..trust })?,
            headers: headers(settings)?,
            retries: Retries {
                count: settings.whole_number("retry_max")?.unwrap_or(2),
                first_pause: seconds("retry_wait_min", 1)?,
                longest_pause: seconds("retry_wait_max", 30)?,
            },
        })
    }

    /// `attempt` is told whether it has run before. `action` follows "Could not".
    pub(super) fn retrying<T>(
        &self,
        action: &str,
        mut attempt: impl FnMut(bool) -> Result<T, Failure>,
    ) -> Result<T, BackendError> {
        let mut is_repeat = false;
        let result = self.retries.run(&drop, || attempt(replace(&mut is_repeat, true)));
        result.map_err(|failure| fault(action, failure))
    }

    /// A redirect that would turn the request into a GET is not followed: the GET's success would
    /// pass for a state that was saved, or a lock that was taken.
    pub(super) fn send(&self, method: &str, first: &Url, body: &[u8]) -> Result<Reply, Failure> {
        let (mut url, digest) = (first.clone(), checksum(body));
        for _ in 0..=MAX_REDIRECTS {
            let is_own = url.is_as_private_as(first);
            let login = if is_own { first } else { &url }.written_login();
            let mut headers = BTreeMap::from([("cache-control", "no-cache")]);
            headers.extend(login.as_deref().map(|it| ("authorization", it)));
            if is_own {
                headers.extend(self.headers.iter().map(|(name, value)| (&name[..], &value[..])));
            }
            if !body.is_empty() {
                headers.extend([("content-type", "application/json"), ("content-md5", &digest)]);
            }
            let request = Request { method, url: &url, headers: &Vec::from_iter(headers), body };
            let answer = if is_own { &self.wire } else { &self.anonymous }.send(request)?;
            let keeps_method = (method == "GET" && body.is_empty()) || answer.head.status() >= 307;
            match answer.head.location()?.filter(|_| keeps_method) {
                Some(next) if url.is_secure() && !next.is_secure() => {
                    return stop(format!("{url} redirects to {next}, which is not https"));
                }
                Some(next) => url = next,
                None => {
                    return answer.read(MAX_STATE_BYTES).map(|(head, body)| Reply { head, body });
                }
            }
        }
        stop(format!("{first} redirects too many times"))
    }
}

/// A failure that another try would not mend.
pub(super) fn stop<T>(why: impl std::fmt::Display) -> Result<T, Failure> {
    Err(Failure::Lasting(Error::new(why)))
}

/// The value of a `Content-MD5` header.
pub(super) fn checksum(body: &[u8]) -> String {
    BASE64_STANDARD.encode(Md5::digest(body))
}

/// An answer's body is never shown, since a server may echo the state or a credential in it.
fn fault(action: &str, failure: Failure) -> BackendError {
    let is_transient = matches!(failure, Failure::Passing(..));
    let error = Error::from(failure);
    let hint = match error.status() {
        Some(401 | 403) => "Check username and password, or TF_HTTP_USERNAME and TF_HTTP_PASSWORD.",
        Some(301..=303) => "Set the backend's address to the one that the server redirects to.",
        Some(404 | 405 | 501) => "Check the backend's addresses and methods.",
        Some(409 | 423) => "The server holds another run's lock, or a newer state.",
        _ => "Check the backend's settings, the server and the network.",
    };
    let detail = format!("Could not {action}: {error}.");
    BackendError {
        diagnostic: Diagnostic::error("HTTP backend error", detail).hint(hint),
        is_transient,
    }
}

fn trust<'a>(settings: &'a Settings) -> Result<Trust<'a>, Diagnostic> {
    let pem = |name| settings.text(name).map(str::as_bytes);
    let identity = match (pem(CERTIFICATE), pem(KEY)) {
        (Some(certificate), Some(key)) => Some(Identity { certificate, key }),
        (Some(_), None) => return Err(settings.invalid(CERTIFICATE, format!("needs \"{KEY}\""))),
        (None, Some(_)) => return Err(settings.invalid(KEY, format!("needs \"{CERTIFICATE}\""))),
        (None, None) => None,
    };
    let is_unchecked = settings.flag("skip_cert_verification");
    let check = if is_unchecked { Check::Nothing } else { Check::IssuerAndName };
    Ok(Trust { check, roots: pem("client_ca_certificate_pem"), identity })
}

fn headers(settings: &Settings) -> Result<BTreeMap<String, String>, Diagnostic> {
    let mut headers = BTreeMap::new();
    let user = settings.text("username");
    for (name, value) in settings.map("headers") {
        let refuse = |why: &str| Err(settings.invalid("headers", why));
        let (key, value) = (name.to_ascii_lowercase(), value.trim());
        let is_text = value.bytes().all(|it| matches!(it, b'\t' | b' '..=b'~'));
        match key.as_str() {
            // What is not a name may be a whole header, secret and all.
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
            // Go takes these from the request itself, whatever is configured.
            "host" | "content-length" | "transfer-encoding" => {}
            _ => _ = headers.insert(key, value.into()),
        }
    }
    if let Some(user) = user {
        let login = format!("{user}:{}", settings.text("password").unwrap_or_default());
        headers.insert("authorization".into(), basic(login.as_bytes()));
    }
    Ok(headers)
}
