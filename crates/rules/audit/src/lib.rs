//! Finds races and other hazards in a configuration, with no state or credentials.
//!
//! [`audit`] shows the rules a sketch of a configuration, and compares the order that they ask for
//! with OpenTofu's own. [`audit_export`] does the same for a Pulumi stack. An [`Audit`] holds the
//! [`Finding`]s and the edits that mend them, and is written as text, JSON or SARIF. This crate
//! knows no cloud, engine or terminal, and only [`write_all`] changes a file.

mod alternatives;
mod configuration;
mod export;
mod finding;
mod graph;
mod json;
mod order;
mod ownership;
mod patch;
mod remedy;
mod sarif;
mod side_effects;
mod silence;
mod text;
mod values;

pub use configuration::audit;
pub use export::audit_export;
pub use finding::{Audit, Finding, FixKind, Kind, Severity, path_from};
pub use patch::{Patch, write_all};
