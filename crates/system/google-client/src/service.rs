//! Finds the address of Cloud Storage's JSON API, and sends it requests with a token.

use std::time::Duration;

use trueup_http::{ClientSettings, HttpClient, Proxies, Request, Response, Url};

use crate::error::Operation;
use crate::login::{DEFAULT_UNIVERSE, TokenSource};
use crate::{Environment, Error, Login, Result};

/// How long the server may be silent.
const TIMEOUT: Duration = Duration::from_secs(60);
const EMULATOR_HOST: &str = "STORAGE_EMULATOR_HOST";
const API_PATH: &str = "/storage/v1/";

/// These may hold secrets, so they have no `Debug`.
#[derive(Default)]
pub struct Settings {
    pub login: Login,
    /// The URL of the JSON API, or only its host.
    pub endpoint: Option<String>,
    /// The domain of a sovereign cloud, in place of `googleapis.com`.
    pub universe_domain: Option<String>,
}

pub(crate) struct Service {
    client: HttpClient,
    /// The URL against which the API's paths are resolved.
    pub(crate) base: Url,
    /// It is `None` for an emulator, to which Google's libraries send no credentials.
    tokens: Option<TokenSource>,
}

/// One request. `secret_headers` go only to the endpoint's own host.
pub(crate) struct Call<'a> {
    pub(crate) method: &'a str,
    pub(crate) url: Url,
    pub(crate) secret_headers: &'a [(&'static str, String)],
    /// The body's media type and its bytes.
    pub(crate) body: Option<(&'a str, &'a [u8])>,
}

impl Service {
    pub(crate) fn new(settings: Settings, env: Environment) -> Result<Self> {
        let universe = settings.universe_domain.or_else(|| env("GOOGLE_CLOUD_UNIVERSE_DOMAIN"));
        let (universe, emulator) =
            (universe.as_deref().unwrap_or(DEFAULT_UNIVERSE), env(EMULATOR_HOST));
        let base = base_url(settings.endpoint.as_deref(), emulator.as_deref(), universe)?;
        let tokens = emulator.is_none().then(|| TokenSource::new(settings.login, universe, env));
        let proxies = Proxies::from_environment(env);
        let client = ClientSettings { proxies, refuses_downgrade: true, ..Default::default() };
        let client = HttpClient::new(client).map_err(|error| {
            Error::invalid(format!("TLS cannot be set up: {error}."), "Check SSL_CERT_FILE.")
        })?;
        Ok(Self { client, base, tokens: tokens.transpose()? })
    }

    /// Returns a successful response. A token that is refused is replaced once, since it may have
    /// been revoked, or have expired while the machine slept.
    pub(crate) fn send(&self, operation: &Operation, call: &Call) -> Result<Response> {
        let mut may_renew = true;
        loop {
            let mut secrets = self.tokens.as_ref().map_or(Ok(Vec::new()), TokenSource::headers)?;
            secrets.extend_from_slice(call.secret_headers);
            let response = self.send_once(call, &secrets).map_err(|it| operation.failed(it))?;
            match (response.status(), &self.tokens) {
                (200 | 204, _) => return Ok(response),
                (401, Some(tokens)) if may_renew && tokens.can_renew() => tokens.forget(),
                _ => return Err(operation.refused(&response, &hidden(&secrets))),
            }
            may_renew = false;
        }
    }

    fn send_once(
        &self,
        Call { method, url, body, .. }: &Call,
        secrets: &[(&str, String)],
    ) -> Result<Response, trueup_http::Error> {
        let mut headers = vec![("cache-control", "no-cache")];
        headers.extend(body.map(|(media_type, _)| ("content-type", media_type)));
        let credentials = &Vec::from_iter(secrets.iter().map(|(name, it)| (*name, &it[..])));
        let body = body.map_or(&[][..], |(_, bytes)| bytes);
        let request =
            Request { method, url, headers: &headers, credentials, body, timeout: TIMEOUT };
        self.client.send(request, trueup_http::MAX_ANSWER_BYTES)
    }
}

/// The token and the encryption key among a request's headers.
fn hidden<'a>(headers: &'a [(&str, String)]) -> Vec<&'a str> {
    let secret = headers.iter().filter(|it| it.0 == "authorization" || it.0.ends_with("-key"));
    secret.filter_map(|(_, value)| value.split_whitespace().next_back()).collect()
}

/// An endpoint with a scheme is used as it is written, and any other only replaces the host.
fn base_url(endpoint: Option<&str>, emulator: Option<&str>, universe: &str) -> Result<Url> {
    let scheme = if emulator.is_some() { "http" } else { "https" };
    let at_host = |host: &str| match host.contains("://") {
        true => Url::parse(host)?.join(API_PATH),
        false => Url::parse(&format!("{scheme}://{host}"))?.join(API_PATH),
    };
    let (url, source) = match (endpoint, emulator) {
        (Some(url), _) if url.contains("://") => (Url::parse(url), "The storage endpoint"),
        (Some(host), _) => (at_host(host), "The storage endpoint"),
        (None, Some(host)) => (at_host(host), EMULATOR_HOST),
        (None, None) => (at_host(&format!("storage.{universe}")), "The universe domain"),
    };
    url.map_err(|_| {
        let hint = "The usual address is https://storage.googleapis.com/storage/v1/.";
        Error::invalid(format!("{source} does not give a valid HTTP or HTTPS URL."), hint)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_endpoint_leads_to_the_buckets() {
        for (endpoint, emulator, expected) in [
            (None, None, "https://storage.googleapis.com"),
            (None, Some("e.test:1"), "http://e.test:1"),
            (None, Some("https://e.test/other"), "https://e.test"),
            (Some("p.test"), None, "https://p.test"),
            (Some("https://p.test/storage/v1/"), Some("e.test"), "https://p.test"),
            (Some("https://p.test/storage/v1/b"), None, "https://p.test"),
        ] {
            let url = base_url(endpoint, emulator, DEFAULT_UNIVERSE).unwrap().join("b/x").unwrap();
            assert_eq!(url.to_string(), format!("{expected}/storage/v1/b/x"));
        }
        assert_eq!(base_url(None, None, "u.test").unwrap().host_and_port(), "storage.u.test");
        let error = base_url(Some("ftp://me:secret@h"), None, DEFAULT_UNIVERSE).unwrap_err();
        assert!(!error.diagnostic.detail.contains("secret"));
    }
}
