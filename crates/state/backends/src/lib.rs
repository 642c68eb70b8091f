//! The s3, pg and http backends, with OpenTofu's locks and layout.
//!
//! [`schema`] says what a backend block may hold, and [`configure`] turns those settings into the
//! store's [`RemoteBackend`]. This crate moves bytes and locks: it knows neither HCL nor what a state
//! holds.

mod http;
mod pg;
mod s3;
mod settings;

use std::sync::Arc;

use serde_json::{Map, Value};
use trueup_diagnostic::Diagnostic;
use trueup_store::RemoteBackend;

use settings::Settings;
pub use settings::{Environment, Setting};

/// The attributes of a backend, or `None` if it is not one of this crate's. Names and types are
/// exactly OpenTofu's, which hashes them into its record in `.terraform`.
pub fn schema(kind: &str) -> Option<Vec<Setting>> {
    match kind {
        "http" => Some(http::schema()),
        "pg" => Some(pg::schema()),
        "s3" => Some(s3::schema()),
        _ => None,
    }
}

/// Checks the settings, which are the JSON of that record, and may reach the service. It blocks.
pub fn configure(
    kind: &str,
    settings: &Map<String, Value>,
    env: Environment,
) -> Result<Arc<dyn RemoteBackend>, Diagnostic> {
    let unsupported = || Diagnostic::unsupported(format!("the backend \"{kind}\""));
    let settings = Settings::read(kind, &schema(kind).ok_or_else(unsupported)?, settings, env)?;
    match kind {
        "http" => http::configure(&settings),
        "pg" => pg::configure(&settings),
        "s3" => s3::configure(&settings),
        _ => Err(unsupported()),
    }
}

/// Whether the backend keeps any workspace but the default one.
pub fn has_workspaces(kind: &str) -> bool {
    kind != "http"
}
