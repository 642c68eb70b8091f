//! Runs a Pulumi program, and tells the engine what it declares.
//!
//! A [`Project`] and one of its [`Stack`]s make a [`Pulumi`], which is a `Program`. It starts the
//! program with its own SDK, once to plan and once to apply, and answers as Pulumi's resource
//! monitor. This crate decides no action and no order, and writes no state: a [`Vault`] and
//! a [`Checkpoint`] only turn values into others.

mod checkpoint;
mod context;
mod eks;
mod host;
mod memo;
mod monitor;
mod preview;
mod project;
mod secrets;
mod update;
mod urn;
mod wire;

pub use checkpoint::{Checkpoint, Content, Exported, ExportedObject, import_list};
pub use context::{Options, Stacks};
pub use preview::Pulumi;
pub use project::{Project, Stack};
pub use secrets::Vault;

use trueup_diagnostic::Diagnostic;

/// The refusal of something that Pulumi accepts and trueup does not implement.
fn unsupported(what: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::unsupported(what).hint("Remove it, or run this program with Pulumi.")
}
