//! Runs a Pulumi program, and passes the resources that it declares to the engine.
//!
//! A [`Project`] and one of its [`Stack`]s make a [`Pulumi`], which implements the engine's
//! `Program`. It starts the program with the program's own SDK, once to plan and once to apply, and
//! answers its gRPC calls as Pulumi's resource monitor would.
//!
//! This crate translates Pulumi's rules into the engine's terms, as the HCL front end does for
//! `lifecycle` and `removed` blocks. It says which resources are targeted, whether a replacement
//! creates or deletes first, and whether a resource that the program has dropped is deleted,
//! forgotten or protected. The engine compares values, chooses between create, update and replace,
//! and orders the steps.
//!
//! This crate changes no cloud object and writes no state. A [`SecretsManager`] only encrypts and
//! decrypts what others store, and a [`Checkpoint`] only reads Pulumi's own state.

mod checkpoint;
mod context;
mod errors;
mod host;
mod migration;
mod monitor;
mod preview;
mod project;
mod recorded_options;
mod secrets;
mod update;
mod urn;
mod wire;

pub use checkpoint::{Checkpoint, ExportedContent, ExportedObject, ExportedResource};
pub use context::{Options, Stacks};
pub use migration::import_list;
pub use preview::Pulumi;
pub use project::{Project, Stack};
pub use secrets::SecretsManager;
