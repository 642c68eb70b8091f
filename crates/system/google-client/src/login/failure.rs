//! Explains why no token was obtained. The library's own messages are not shown whole, because
//! they quote response bodies and the queries of URLs.

use std::error::Error as StdError;
use std::time::Duration;

use google_cloud_auth::errors::CredentialsError;
use google_cloud_gax::error::Error as ApiError;
use trueup_diagnostic::Diagnostic;
use trueup_http::{Url, describe_causes};

use crate::Error;
use crate::error::{CHECK_NETWORK, one_line, reason_in};

/// The library ends each message with one of these.
const VERDICTS: [&str; 2] =
    [" but future attempts may succeed", " and future attempts will not succeed"];
/// The library makes its own client, which drops the system's authorities if either variable is set.
const TRUST_BOTH: &str = "If SSL_CERT_FILE is set, Google's logins trust only that file and \
                          SSL_CERT_DIR. Set SSL_CERT_DIR=/etc/ssl/certs to add the system's \
                          authorities.";

pub(super) struct Failure {
    why: String,
    is_transient: bool,
    stage: Stage,
}

#[derive(PartialEq)]
enum Stage {
    TimedOut,
    NotConnected,
    /// A server answered, or the failure is on this machine.
    Other,
}

impl Failure {
    pub(super) fn timed_out(limit: Duration) -> Self {
        let why = format!("no token arrived in {limit:?}");
        Self { why, is_transient: true, stage: Stage::TimedOut }
    }

    pub(super) fn of(error: &CredentialsError) -> Self {
        let first: &(dyn StdError + 'static) = error;
        let chain = Vec::from_iter(std::iter::successors(Some(first), |&it| it.source()));
        let request = chain.iter().find_map(|it| it.downcast_ref::<reqwest::Error>());
        let url = request.and_then(|it| Url::parse(it.url()?.as_str()).ok());
        let server = url.map_or("the server".into(), |it| it.to_string());
        let api_status =
            || chain.iter().find_map(|it| it.downcast_ref::<ApiError>()?.http_status_code());
        let status = request.and_then(reqwest::Error::status).map(|it| it.as_u16());
        let (why, stage) = match (status.or_else(api_status), request) {
            (Some(status), _) => {
                let reason = chain.iter().find_map(|it| reason_in(&it.to_string()));
                let reason = reason.map(|it| format!(": {it}")).unwrap_or_default();
                (format!("{server} answered {status}{reason}"), Stage::Other)
            }
            (None, Some(request)) if request.is_decode() => {
                (format!("the answer of {server} holds no token"), Stage::Other)
            }
            (None, Some(request)) => {
                let why = format!("the request for {server} failed: {}", describe_causes(request));
                (why, Stage::NotConnected)
            }
            (None, None) => {
                let text = chain.last().map(ToString::to_string).unwrap_or_default();
                let text = VERDICTS.iter().fold(&*text, |text, it| text.trim_end_matches(it));
                (one_line(text.split(", body=<").next().unwrap_or_default()), Stage::Other)
            }
        };
        Self { why, is_transient: error.is_transient(), stage }
    }

    /// Whether a first request to the metadata server shows that this machine has none. With
    /// impersonation, a refusal or a long wait may also be the IAM service's.
    pub(super) fn suggests_no_metadata_server(&self, is_impersonating: bool) -> bool {
        match self.stage {
            Stage::NotConnected => !is_impersonating || self.why.contains("/computeMetadata/"),
            Stage::TimedOut => !is_impersonating,
            Stage::Other => !is_impersonating && !self.is_transient,
        }
    }

    pub(super) fn without_credentials(self) -> Error {
        let detail = format!(
            "No access token or credentials are given, gcloud has stored none, and the metadata \
             server gave none: {}.",
            self.why.trim_end_matches('.')
        );
        let hint = "Run `gcloud auth application-default login`, or set \
                    GOOGLE_APPLICATION_CREDENTIALS to the path of a credentials file.";
        Error::new(Diagnostic::error("No Google Cloud credentials", detail).hint(hint), false)
    }

    pub(super) fn into_error(self, login: &str, hint: &str) -> Error {
        let detail = format!("Could not log in with {login}: {}.", self.why.trim_end_matches('.'));
        let hint = match self.stage {
            Stage::Other => hint,
            _ if self.why.contains("UnknownIssuer") => TRUST_BOTH,
            _ => CHECK_NETWORK,
        };
        let diagnostic = Diagnostic::error("Google Cloud login failed", detail).hint(hint);
        Error::new(diagnostic, self.is_transient)
    }
}
