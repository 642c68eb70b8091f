//! The remote backends, with OpenTofu's locks and layout.
//!
//! [`schema`] says what a backend block may hold, and [`configure`] turns those settings into the
//! store's [`RemoteBackend`]. This crate moves bytes and locks: it knows neither HCL nor what a state
//! holds.

mod azurerm;
mod dialect;
mod gcs;
mod http;
mod object_names;
mod pg;
mod s3;
mod settings;

use std::sync::Arc;

use serde_json::{Map, Value};
use trueup_diagnostic::Diagnostic;
use trueup_store::RemoteBackend;

pub use dialect::Dialect;
use settings::Settings;
pub use settings::{Environment, Setting};

type Configured = Result<Arc<dyn RemoteBackend>, Diagnostic>;
type BackendType = (&'static str, fn() -> Vec<Setting>, fn(&Settings) -> Configured);

/// The name, schema and constructor of every backend. This is the only list of them.
const TYPES: [BackendType; 5] = [
    ("s3", s3::schema, s3::configure),
    ("gcs", gcs::schema, gcs::configure),
    ("azurerm", azurerm::schema, azurerm::configure),
    ("pg", pg::schema, pg::configure),
    ("http", http::schema, http::configure),
];

/// OpenTofu's other backend types, so that a missing feature can be told from a misspelling.
pub const UNSUPPORTED: [&str; 5] = ["consul", "cos", "kubernetes", "oss", "remote"];

/// The backend types that this crate implements.
pub fn names() -> impl Iterator<Item = &'static str> {
    TYPES.iter().map(|(name, ..)| *name)
}

/// The arguments of a backend type, or `None` if this crate does not implement it. OpenTofu and
/// Terraform hash them into their record in `.terraform`, so one that either lacks must be
/// an extension, or be listed in [`Dialect`].
pub fn schema(kind: &str) -> Option<Vec<Setting>> {
    TYPES.iter().find(|(name, ..)| *name == kind).map(|(_, schema, _)| schema())
}

/// Validates `settings`, which have the JSON form of that record, and returns a client for the
/// backend. This call blocks, and may contact the service.
pub fn configure(kind: &str, settings: &Map<String, Value>, env: Environment) -> Configured {
    let unsupported = || Diagnostic::unsupported(format!("the backend \"{kind}\""));
    let (_, schema, configure) = TYPES.iter().find(|it| it.0 == kind).ok_or_else(unsupported)?;
    configure(&Settings::read(kind, &schema(), settings, env)?)
}

/// Whether the backend can store workspaces other than the default one.
pub fn has_workspaces(kind: &str) -> bool {
    kind != "http"
}
