//! Runs commands and uploads files over SSH.
//!
//! [`Client::connect`] takes [`Settings`], and keeps trying until the host lets it in or the time is
//! up. The client then runs scripts, and uploads a [`Source`] through the host's `scp`. Dropping a
//! client, or one of its futures, closes the connection.
//!
//! This crate must not know about configurations. It reads no environment variable, and none of the
//! user's SSH settings or known hosts.

mod agent;
mod authentication;
mod client;
mod command;
mod connection;
mod error;
mod host_key;
mod lines;
mod platform;
mod private_key;
mod proxy;
mod scp;
mod settings;
mod source;
#[cfg(test)]
mod tests;

pub use client::{Client, Progress};
pub use command::Exit;
pub use error::Error;
pub use platform::Platform;
pub use settings::{Address, Agent, Login, Proxy, ProxyProtocol, Settings};
pub use source::Source;

type Result<T> = std::result::Result<T, Error>;
