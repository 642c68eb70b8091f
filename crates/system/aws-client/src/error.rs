//! Turns the SDK's errors into diagnostics with a hint, and tells which are worth retrying.

use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use trueup_diagnostic::Diagnostic;
use trueup_http::describe_causes;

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
    NoSuchObject,
    /// The bucket, table or KMS key does not exist, or the server does not say what is missing.
    NotFound,
    /// The precondition of a write or a delete does not hold.
    ConditionFailed,
    /// Another conditional request for the same object was under way. Nothing was changed.
    ConcurrentWrite,
    Denied,
    /// An S3-compatible store lacks a feature.
    NotImplemented,
    Other,
}

/// Names a request in error messages.
pub(crate) struct Operation {
    /// The action as IAM spells it, such as `s3:GetObject`.
    pub(crate) action: &'static str,
    pub(crate) resource: String,
}

const TRANSIENT_CODES: [&str; 15] = [
    "ConditionalRequestConflict",
    "DependencyTimeoutException",
    "IDPCommunicationError",
    "InternalError",
    "OperationAborted",
    "ProvisionedThroughputExceededException",
    "ReplicatedWriteConflictException",
    "RequestLimitExceeded",
    "RequestTimeout",
    "SlowDown",
    "Throttling",
    "ThrottlingException",
    "TransactionConflictException",
    "KMS.ThrottlingException",
    "BadDigest",
];

const BAD_CREDENTIAL_CODES: [&str; 8] = [
    "ExpiredToken",
    "ExpiredTokenException",
    "InvalidAccessKeyId",
    "InvalidClientTokenId",
    "InvalidSignatureException",
    "InvalidToken",
    "SignatureDoesNotMatch",
    "UnrecognizedClientException",
];

const CHECK_NETWORK: &str = "Check the network, the region, and any endpoint or proxy that is set.";

impl Error {
    pub(crate) fn new(summary: &str, detail: impl Into<String>) -> Self {
        Self {
            diagnostic: Diagnostic::error(summary, detail),
            is_transient: false,
            kind: ErrorKind::Other,
        }
    }

    pub(crate) fn setting(detail: impl Into<String>) -> Self {
        Self::new("Invalid AWS setting", detail)
    }

    pub(crate) fn credentials(detail: impl Into<String>) -> Self {
        Self::new("No usable AWS credentials", detail)
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { diagnostic: self.diagnostic.hint(hint), ..self }
    }

    /// Removes a secret from the message, in case the server echoed what it was sent.
    pub(crate) fn redacting(mut self, secret: &str) -> Self {
        // A shorter secret is a placeholder for an emulator, and may be an ordinary word.
        if secret.len() >= 12 {
            self.diagnostic.detail = self.diagnostic.detail.replace(secret, "(sensitive)");
        }
        self
    }
}

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Self {
        error.diagnostic
    }
}

impl Operation {
    pub(crate) fn failed(&self, why: &str) -> Error {
        let (action, resource, why) = (self.action, &self.resource, why.trim_end_matches('.'));
        Error::new("AWS request failed", format!("{action} on {resource} failed: {why}."))
    }

    pub(crate) fn transient(&self, why: &str) -> Error {
        Error { is_transient: true, ..self.failed(why).hint(CHECK_NETWORK) }
    }

    pub(crate) fn error<E>(&self, error: SdkError<E, HttpResponse>) -> Error
    where
        E: ProvideErrorMetadata + std::error::Error + 'static,
    {
        match &error {
            SdkError::ServiceError(it) if !it.raw().status().is_success() => {
                self.refused(it.err(), it.raw())
            }
            SdkError::ServiceError(_) => {
                self.failed("the answer is not in the service's format").hint(CHECK_NETWORK)
            }
            SdkError::TimeoutError(_) => self.transient("no answer came in time"),
            SdkError::ResponseError(_) if describe_causes(&error).contains("length limit") => {
                self.transient("the answer is too large")
            }
            SdkError::ResponseError(_) => self.transient("the answer broke off"),
            SdkError::DispatchFailure(it) => {
                let why = describe_causes(&error);
                if why.contains("certificate") {
                    self.failed(&why).hint("Name the issuer's certificate in `custom_ca_bundle`.")
                } else if it.is_io() || it.is_timeout() || it.as_other().is_some() {
                    self.transient(&why)
                } else {
                    self.failed(&why).hint(CHECK_NETWORK)
                }
            }
            _ => self.failed(&describe_causes(&error)),
        }
    }

    fn refused(&self, error: &dyn ProvideErrorMetadata, response: &HttpResponse) -> Error {
        let (status, code) = (response.status().as_u16(), error.code().unwrap_or_default());
        let kind = match (status, code) {
            (_, "NoSuchKey" | "NoSuchVersion") => ErrorKind::NoSuchObject,
            (404, _) | (_, "ResourceNotFoundException" | "NotFoundException") => {
                ErrorKind::NotFound
            }
            (412, _) | (_, "ConditionalCheckFailedException") => ErrorKind::ConditionFailed,
            (_, "ConditionalRequestConflict" | "TransactionConflictException") => {
                ErrorKind::ConcurrentWrite
            }
            (501, _) | (_, "NotImplemented") => ErrorKind::NotImplemented,
            (_, "AccessDenied" | "AccessDeniedException") | (403, "") => ErrorKind::Denied,
            _ => ErrorKind::Other,
        };
        let is_transient = matches!(status, 408 | 429 | 500..) && kind != ErrorKind::NotImplemented;
        // Only the first line is kept. In a signature error, the rest repeats the request and its
        // session token.
        let message = error.message().and_then(|it| it.lines().next()).unwrap_or_default();
        let mut why = format!("{} (HTTP {status})", if code.is_empty() { "refused" } else { code });
        if !message.is_empty() {
            why = format!("{why}: {message}");
        }
        why.retain(|c| !c.is_control());
        let diagnostic = self.failed(&why).diagnostic.maybe_hint(self.hint(kind, code, response));
        Error { diagnostic, is_transient: is_transient || TRANSIENT_CODES.contains(&code), kind }
    }

    fn hint(&self, kind: ErrorKind, code: &str, response: &HttpResponse) -> Option<String> {
        let Self { action, resource } = self;
        let region = response.headers().get("x-amz-bucket-region");
        let is_misplaced = matches!(response.status().as_u16(), 301 | 307)
            || matches!(
                code,
                "AuthorizationHeaderMalformed" | "IllegalLocationConstraintException"
            );
        Some(match (kind, *action) {
            _ if is_misplaced => match region {
                Some(region) => format!("The bucket is in {region}. Set the region to that."),
                None => "Set the region to the bucket's own.".into(),
            },
            _ if BAD_CREDENTIAL_CODES.contains(&code) => {
                "The credentials are wrong or have expired. Renew them, and check the clock.".into()
            }
            (ErrorKind::Denied, "s3:GetObject") => format!(
                "Allow {action} on {resource}, and kms:Decrypt if a KMS key protects it. Without \
                 s3:ListBucket, S3 also answers this way for an object that does not exist."
            ),
            (ErrorKind::Denied, "s3:PutObject") => format!(
                "Allow {action} on {resource}. Tags also need s3:PutObjectTagging, `acl` needs \
                 s3:PutObjectAcl, and a KMS key needs kms:GenerateDataKey. The bucket's policy may \
                 demand `encrypt`."
            ),
            (ErrorKind::Denied, _) if action.starts_with("sts:AssumeRole") => {
                format!("The trust policy of {resource} must allow {action} to this caller.")
            }
            (ErrorKind::Denied, _) => format!("Allow {action} on {resource}."),
            (_, "sts:GetCallerIdentity") => {
                "If the service has no STS, set `skip_credentials_validation = true`.".into()
            }
            (ErrorKind::NotFound, _) => {
                let missing = match action.split(':').next() {
                    Some("s3") => "bucket",
                    Some("dynamodb") => "table, with the string partition key LockID,",
                    _ => "key",
                };
                format!("The {missing} must already exist. Check its name, region and account.")
            }
            (_, "s3:PutObject") if code.contains("Checksum") || code.contains("SHA256") => {
                "Some S3-compatible stores need `skip_s3_checksum = true`.".into()
            }
            _ => return None,
        })
    }
}
