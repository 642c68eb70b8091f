//! Sends this crate's requests through trueup's HTTP client.

use std::fmt;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use trueup_http::{ClientSettings, HttpClient, Proxies, Request, Response, Url};

use crate::error::{LOGIN_FAILED, REQUEST_FAILED};
use crate::settings::invalid;
use crate::{Error, Result, Settings};

const DEFAULT_TIMEOUT_SECONDS: u64 = 60;
const MAX_JSON_BYTES: u64 = 1 << 20;
const MAX_QUOTED_CHARACTERS: usize = 600;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(crate) struct Transport {
    client: HttpClient,
    /// How long a server or the Azure CLI may be silent.
    pub(crate) timeout: Duration,
}

/// A request to a service that answers in JSON.
pub(crate) struct Call<'a> {
    /// Names the service at the start of a sentence.
    pub(crate) service: &'a str,
    pub(crate) method: &'a str,
    pub(crate) url: &'a Url,
    pub(crate) headers: &'a [(&'a str, &'a str)],
    pub(crate) body: &'a [u8],
    /// What the request holds that must not be shown, even if the service repeats it.
    pub(crate) secrets: &'a [&'a str],
}

impl Transport {
    pub(crate) fn new(settings: &Settings) -> Result<Self> {
        let seconds = match settings.values.get("timeout_seconds").map(Value::as_u64) {
            None | Some(Some(0)) => DEFAULT_TIMEOUT_SECONDS,
            Some(Some(seconds)) => seconds.min(u32::MAX.into()),
            Some(None) => {
                return Err(invalid("timeout_seconds", "must be a whole number of 0 or more"));
            }
        };
        let proxies = Proxies::from_environment(settings.env);
        let rules = ClientSettings { proxies, refuses_downgrade: true, ..Default::default() };
        let client = HttpClient::new(rules);
        let client = client.map_err(|it| Error::of_request(REQUEST_FAILED, "TLS", &it))?;
        Ok(Self { client, timeout: Duration::from_secs(seconds) })
    }

    /// Returns a response with any status. No header follows a redirect to another host.
    pub(crate) fn send_to_blob_service(
        &self,
        method: &str,
        url: &Url,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Result<Response> {
        let timeout = self.timeout;
        let request = Request { method, url, headers: &[], credentials: headers, body, timeout };
        self.client.send(request, trueup_http::MAX_ANSWER_BYTES).map_err(|error| {
            Error::of_request(REQUEST_FAILED, "Blob Storage", &error)
                .hint("Check \"storage_account_name\", \"environment\" and the network.")
        })
    }

    /// Returns a response with any status.
    pub(crate) fn send(&self, call: &Call) -> Result<Response> {
        let &Call { service, method, url, headers, body, .. } = call;
        let length = body.len().to_string();
        // Azure refuses a POST without this header, which the client leaves out for an empty body.
        let headers = [headers, &[("content-length", &*length)][..usize::from(method == "POST")]];
        let (credentials, timeout) = (&headers.concat(), self.timeout);
        let request = Request { method, url, headers: &[], credentials, body, timeout };
        let response = self.client.send(request, MAX_JSON_BYTES);
        response.map_err(|error| Error::of_request(LOGIN_FAILED, service, &error))
    }

    pub(crate) fn json(&self, call: &Call) -> Result<Value> {
        call.json_of(&self.send(call)?)
    }
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Transport").finish_non_exhaustive()
    }
}

impl<'a> Call<'a> {
    pub(crate) fn new(service: &'a str, method: &'a str, url: &'a Url) -> Self {
        Self { service, method, url, headers: &[], body: &[], secrets: &[] }
    }

    /// Fails for any status but success, with the service's own explanation if it gave one.
    pub(crate) fn json_of(&self, response: &Response) -> Result<Value> {
        let json = serde_json::from_slice::<Value>(&response.body).unwrap_or_default();
        if !matches!(response.status(), 200 | 202) {
            let mut error = Error::of_request(LOGIN_FAILED, self.service, &response.status_error());
            let places = [&json["error_description"], &json["error"]["message"], &json["message"]];
            if let Some(message) = places.into_iter().find_map(Value::as_str) {
                error.diagnostic.detail += &format!(" {}", quotable(message, self.secrets));
            }
            return Err(error);
        }
        if json.is_object() { Ok(json) } else { Err(self.lacks("a JSON object")) }
    }

    /// The string at a JSON pointer, which the answer must have.
    pub(crate) fn text_at(&self, answer: &Value, pointer: &str) -> Result<String> {
        let text = answer.pointer(pointer).and_then(Value::as_str).filter(|it| !it.is_empty());
        text.map(Into::into).ok_or_else(|| self.lacks(&format!("\"{}\"", &pointer[1..])))
    }

    fn lacks(&self, what: &str) -> Error {
        Error::login(format!("{} at {} did not answer with {what}.", self.service, self.url))
    }
}

/// Another program's message on one line, shortened and without the secrets.
pub(crate) fn quotable(message: &str, secrets: &[&str]) -> String {
    let secrets = secrets.iter().filter(|it| !it.is_empty());
    let hidden = secrets.fold(message.to_owned(), |text, secret| text.replace(secret, "(hidden)"));
    let words = hidden.split(|c: char| c.is_whitespace() || c.is_control());
    let line = Vec::from_iter(words.filter(|it| !it.is_empty())).join(" ");
    line.chars().take(MAX_QUOTED_CHARACTERS).collect()
}

/// Percent-encodes a segment of a path, or a value in a query or form.
pub(crate) fn escaped(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// `source` names the setting, variable or answer that `text` comes from.
pub(crate) fn parse_url(text: &str, source: &str) -> Result<Url> {
    Url::parse(text)
        .map_err(|_| Error::login(format!("The address in {source} is not a valid URL.")))
}
