//! Error summaries and hints that several steps of an installation share.

use std::path::Path;

use trueup_diagnostic::Diagnostic;

pub(crate) const INSTALL_FAILED: &str = "Failed to install provider";
pub(crate) const QUERY_FAILED: &str = "Failed to query available provider packages";

pub(crate) fn file_error(summary: &str, path: &Path, error: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(summary, format!("{}: {error}.", path.display()))
        .hint("Check the path and its permissions, and that the disk has room.")
}

pub(crate) fn network_hint(error: &trueup_http::Error) -> &'static str {
    trueup_registry_client::credentials_hint(error)
        .unwrap_or("Check the provider's source, the network and any proxy, and try again.")
}
