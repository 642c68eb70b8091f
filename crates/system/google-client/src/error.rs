//! Turns failed requests into diagnostics with a hint, and tells which are worth retrying.

use serde_json::Value;
use trueup_diagnostic::Diagnostic;
use trueup_http::Response;

const STORAGE_FAILED: &str = "Google Cloud Storage error";
const MAX_REASON_CHARS: usize = 600;
pub(crate) const CHECK_NETWORK: &str = "Check the network, and any endpoint or proxy that is set.";

/// An error that is safe to show, since it contains no secret.
#[derive(Clone, Debug)]
pub struct Error {
    pub diagnostic: Diagnostic,
    /// Whether the same request may succeed later. If so, it may also have taken effect already.
    pub is_transient: bool,
    pub kind: ErrorKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The object does not exist, or the server does not say what is missing.
    NotFound,
    /// The object does not have the generation that a write or a delete required.
    ConditionFailed,
    Other,
}

/// Names a request in error messages.
pub(crate) struct Operation {
    /// Completes the phrase "Could not", as in "read gs://bucket/object".
    pub(crate) action: String,
    /// The permissions that the request needs, as IAM spells them.
    pub(crate) permissions: &'static str,
}

impl Error {
    pub(crate) fn new(diagnostic: Diagnostic, is_transient: bool) -> Self {
        Self { diagnostic, is_transient, kind: ErrorKind::Other }
    }

    pub(crate) fn invalid(detail: impl Into<String>, hint: &str) -> Self {
        Self::new(Diagnostic::error("Invalid Google Cloud settings", detail).hint(hint), false)
    }
}

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Self {
        error.diagnostic
    }
}

impl Operation {
    /// The error for a request that got no usable response.
    pub(crate) fn failed(&self, error: trueup_http::Error) -> Error {
        Error::new(self.diagnostic(&error.to_string()).hint(CHECK_NETWORK), error.is_transient)
    }

    /// The error for a response whose status is not a success. `secrets` are the values that the
    /// request carried, which a server may repeat.
    pub(crate) fn refused(&self, response: &Response, secrets: &[&str]) -> Error {
        let body = String::from_utf8_lossy(&response.body).into_owned();
        let body = secrets.iter().fold(body, |body, secret| body.replace(secret, "(hidden)"));
        // A download's error is plain text, and every other is JSON.
        let is_plain = !body.contains(['<', '{']);
        let reason = reason_in(&body).or_else(|| is_plain.then(|| one_line(&body)));
        let (status, reason) = (response.status(), reason.unwrap_or_default());
        let (kind, hint) = self.classify(status, &reason.to_lowercase());
        let why = format!("{} answered {status}: {reason}", response.url.host_and_port());
        let diagnostic = self.diagnostic(why.trim_end_matches([':', ' '])).hint(hint);
        Error { diagnostic, is_transient: response.status_error().is_transient, kind }
    }

    fn classify(&self, status: u16, reason: &str) -> (ErrorKind, String) {
        let hint = match status {
            // Only the message tells a missing bucket from a missing object.
            404 if reason.contains("bucket does not exist") => {
                "Check the bucket's name, or create the bucket."
            }
            404 => {
                let hint = "Check the names of the bucket and the object, and any endpoint.";
                return (ErrorKind::NotFound, hint.into());
            }
            412 => return (ErrorKind::ConditionFailed, "Run the command again.".into()),
            400 | 403 if reason.contains("kms") => {
                "Check the KMS key's name, and that the project's Cloud Storage service agent has \
                 roles/cloudkms.cryptoKeyEncrypterDecrypter on it."
            }
            400 | 403 if reason.contains("encryption key") => {
                "Give the customer-supplied key that the object was written with, or none if it \
                 was written without one."
            }
            401 => {
                "The credentials are not valid, or have expired. Give a new access token or key, \
                 or run `gcloud auth application-default login`."
            }
            403 => {
                let hint = format!(
                    "The account needs {} on the bucket, as roles/storage.objectUser grants.",
                    self.permissions
                );
                return (ErrorKind::Other, hint);
            }
            408 | 429 | 500.. => "Cloud Storage is busy or failing. Try again later.",
            _ => "Check the bucket's name, and any endpoint or proxy that is set.",
        };
        (ErrorKind::Other, hint.into())
    }

    fn diagnostic(&self, why: &str) -> Diagnostic {
        let detail = format!("Could not {}: {}.", self.action, why.trim_end_matches('.'));
        Diagnostic::error(STORAGE_FAILED, detail)
    }
}

/// The explanation in the JSON error of a Google API or of an OAuth server, wherever in the text
/// that JSON starts. The rest of the text is left out, since it may repeat a secret.
pub(crate) fn reason_in(text: &str) -> Option<String> {
    let mut values = serde_json::Deserializer::from_str(&text[text.find('{')?..]).into_iter();
    let body: Value = values.next()?.ok()?;
    let parts = [&body["error"]["message"], &body["error"], &body["error_description"]];
    let parts = Vec::from_iter(parts.into_iter().filter_map(Value::as_str));
    (!parts.is_empty()).then(|| one_line(&parts.join(": ")))
}

/// Makes a text from another machine or program fit for a terminal.
pub(crate) fn one_line(text: &str) -> String {
    let shown = text.trim().chars().take(MAX_REASON_CHARS);
    shown.map(|it| if it.is_control() { ' ' } else { it }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_explanation_is_taken_from_a_body() {
        let api = r#"{"error": {"code": 403, "message": "No\naccess.", "sent": "secret"}}"#;
        assert_eq!(reason_in(api).unwrap(), "No access.");
        let oauth = r#"body=<{"error": "invalid_grant", "error_description": "Expired"}> and on"#;
        assert_eq!(reason_in(oauth).unwrap(), "invalid_grant: Expired");
        for other in ["", "<p>{secret}</p>", r#"{"access_token": "secret"}"#] {
            assert_eq!(reason_in(other), None);
        }
    }
}
