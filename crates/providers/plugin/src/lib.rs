//! Runs Terraform provider plugins, and calls them over protocols 5 and 6.
//!
//! [`Plugins`] turns installed binaries into the engine's providers. It starts one process for each
//! provider configuration, and caches each binary's schemas on disk. This crate does not know how a
//! binary was found or verified, and knows no configuration language, plan or cloud.
//!
//! Processes and calls run on one background thread. Any wait for a lock or for a process to start
//! happens on that thread too. The engine's thread can therefore block on a call, as provider
//! functions do, without causing a deadlock.

mod background;
mod catalog;
mod codec;
mod configured_process;
mod fault;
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
mod validation_cache;
mod wire;

pub use options::{Binary, Log, Options};
pub use plugins::Plugins;
pub use retries::Retries;
