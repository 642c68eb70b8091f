//! Terraform provider plugins, over protocols 5 and 6.
//!
//! [`Plugins`] turns installed binaries into the engine's providers. It starts one process for each
//! provider configuration, and keeps each binary's schemas on disk. This crate does not know how a
//! binary was found or verified, nor any language, plan or cloud.
//!
//! Processes and calls live on one background thread. Whatever waits for a lock or a shared start
//! runs there too, so the engine's thread can block on a call without holding anything up.

mod approvals;
mod background;
mod catalog;
mod codec;
mod fault;
mod instance;
mod options;
mod plugin;
mod plugins;
mod process;
mod provider;
mod retries;
mod schemas;
mod secrets;
#[cfg(test)]
mod tests;
mod upgrade;
mod wire;

pub use options::{Binary, Log, Options};
pub use plugins::Plugins;
pub use retries::Retries;
