//! Finds races and other risks in a configuration, without a state or credentials.
//!
//! [`audit`] evaluates a configuration statically, gives the result to a rulebook, and compares the
//! order that the rules require with OpenTofu's own. [`audit_export`] does the same for an exported
//! Pulumi stack. An [`Audit`] holds the [`Finding`]s and the edits that fix them, and can be
//! written as text, JSON or SARIF. This crate knows no cloud, engine or terminal, and only
//! [`write_all`] changes a file.

mod alternatives;
mod configuration;
mod export;
mod finding;
mod fixes;
mod graph;
mod ignore_comments;
mod json;
mod order;
mod ownership;
mod patch;
mod sarif;
mod side_effects;
mod text;
mod values;

pub use configuration::audit;
pub use export::audit_export;
pub use finding::{Audit, Finding, FindingKind, FixKind, Severity, path_from};
pub use patch::{Patch, write_all};
