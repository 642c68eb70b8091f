//! This crate's error, and the explanation of each refusal that a user can do something about.

use std::fmt;

use trueup_diagnostic::Diagnostic;
use trueup_http::Response;

pub(crate) const REQUEST_FAILED: &str = "Request to Azure failed";
pub(crate) const LOGIN_FAILED: &str = "Cannot log in to Azure";

/// It never contains a secret.
#[derive(Clone, Debug)]
pub struct Error {
    pub diagnostic: Diagnostic,
    pub kind: ErrorKind,
    /// Whether another attempt may succeed.
    pub is_transient: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    NoSuchBlob,
    /// The blob is not the version that the request expected.
    Changed,
    /// The blob's lease, or its lack of one, is not what the request expected.
    WrongLease,
    /// The login lacks a permission.
    Denied,
    Other,
}

impl Error {
    pub(crate) fn new(summary: &str, detail: impl Into<String>) -> Self {
        let diagnostic = Diagnostic::error(summary, detail);
        Self { diagnostic, kind: ErrorKind::Other, is_transient: false }
    }

    pub(crate) fn login(detail: impl Into<String>) -> Self {
        Self::new(LOGIN_FAILED, detail)
    }

    /// `service` is the subject of a sentence, such as "Blob Storage".
    pub(crate) fn of_request(summary: &str, service: &str, error: &trueup_http::Error) -> Self {
        let failure = Self::new(summary, format!("{service} cannot be used: {error}."));
        Self { is_transient: error.is_transient, ..failure }
    }

    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        Self { diagnostic: self.diagnostic.hint(hint), ..self }
    }

    /// Only the error's code is quoted, because its message can repeat a signature.
    pub(crate) fn of_blob_service(action: &str, response: &Response) -> Self {
        let code = response.header("x-ms-error-code").unwrap_or_default();
        let code: String = code.chars().filter(char::is_ascii_alphanumeric).collect();
        let kind = match (response.status(), &*code) {
            (404, "BlobNotFound") => ErrorKind::NoSuchBlob,
            (_, "ConditionNotMet" | "BlobAlreadyExists") => ErrorKind::Changed,
            (409 | 412, code) if code.starts_with("Lease") => ErrorKind::WrongLease,
            (401 | 403, _) => ErrorKind::Denied,
            _ => ErrorKind::Other,
        };
        let named = if code.is_empty() { String::new() } else { format!(" ({code})") };
        let detail = format!("Cannot {action}: Azure answered {}{named}.", response.status());
        let diagnostic =
            Diagnostic::error(REQUEST_FAILED, detail).maybe_hint(hint_for(&code).map(Into::into));
        Self { diagnostic, kind, is_transient: response.status_error().is_transient }
    }
}

fn hint_for(code: &str) -> Option<&'static str> {
    Some(match code {
        "ContainerNotFound" => "Check \"container_name\". The container must already exist.",
        "AuthenticationFailed" => {
            "Check that the access key or SAS token belongs to this account and covers this blob, \
             that the token has not expired, and that this machine's clock is right."
        }
        "InvalidAuthenticationInfo" | "NoAuthenticationInformation" => {
            "Check the credentials. A key or SAS token must be complete, and a login must belong to \
             the storage account's tenant."
        }
        "AuthorizationPermissionMismatch" | "AuthorizationResourceTypeMismatch" => {
            "Give the login the role Storage Blob Data Contributor on the container. A SAS token \
             needs the permissions to read, write, delete and list."
        }
        "AuthorizationFailure" | "AuthorizationSourceIPMismatch" => {
            "Check the credentials, and that the storage account's firewall and the SAS token, if \
             there is one, admit this machine's address."
        }
        "KeyBasedAuthenticationNotPermitted" => {
            "The account does not accept keys. Set use_azuread_auth = true, and no access key."
        }
        "LeaseIdMissing" => {
            "Another run holds the lock, and Azure lets nobody else write meanwhile."
        }
        "SnapshotsPresent" => {
            "If the blob's snapshots are not needed, remove them with \
             `az storage blob delete --delete-snapshots only`, and try again."
        }
        "BlobUsesCustomerSpecifiedEncryption" | "BlobDoesNotUseCustomerSpecifiedEncryption" => {
            "Set \"customer_provided_key\" and \"encryption_scope\" as they were when the blob was \
             written."
        }
        _ => return None,
    })
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.diagnostic.detail)
    }
}

impl std::error::Error for Error {}
