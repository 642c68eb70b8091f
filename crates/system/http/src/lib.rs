//! Fetches documents and archives over HTTP, with each host's credentials.
//!
//! A [`Client`] blocks, retries and may be shared between threads. [`Client::discover`] finds a
//! registry's [`Service`], which is the only way for a token to be sent. Beneath it, a [`Wire`]
//! makes single requests of any kind. This crate knows neither providers, modules nor states.

pub mod archive;
mod client;
mod credentials;
mod discovery;
mod proxy;
mod retry;
mod tls;
mod trust;
mod url;
mod wire;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

pub use client::{Client, Document, MAX_REDIRECTS, Transfer, Watcher};
pub use credentials::basic;
pub use discovery::Service;
pub use proxy::PROXY_VARIABLES;
pub use retry::{Failure, Retries};
pub use trust::{Check, Identity, Trust};
pub use url::{Url, unescaped};
pub use wire::{Answer, Head, Request, Wire};

/// What the user has said about the network. It holds secrets, so it does not print.
#[derive(Clone, Default)]
pub struct Settings {
    /// The environment: tokens, proxies and limits.
    pub variables: BTreeMap<String, String>,
    /// By host.
    pub tokens: BTreeMap<String, String>,
    pub helper: Option<Helper>,
    /// By host, what stands in for its discovery document.
    pub services: BTreeMap<String, BTreeMap<String, String>>,
    /// For documents. The environment goes before both.
    pub retries: Option<u32>,
    pub timeout_seconds: Option<u32>,
}

/// A program that is asked for the tokens that are not written down.
#[derive(Clone)]
pub struct Helper {
    pub program: PathBuf,
    pub arguments: Vec<String>,
}

impl Settings {
    fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|it| !it.is_empty())
    }

    fn number(&self, variable: &str) -> Option<u32> {
        self.variable(variable)?.parse().ok()
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings").finish_non_exhaustive()
    }
}

/// A failure, as a phrase that holds no secret.
#[derive(Clone, Debug)]
pub struct Error {
    message: String,
    status: Option<u16>,
}

impl Error {
    pub fn new(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), status: None }
    }

    pub fn status(&self) -> Option<u16> {
        self.status
    }

    pub fn is_not_found(&self) -> bool {
        self.status == Some(404)
    }

    /// What to try, if the server gave a clue.
    pub fn hint(&self) -> Option<&'static str> {
        matches!(self.status, Some(401 | 403)).then_some(
            "Check the credentials for this host: a TF_TOKEN_ variable or a credentials block for \
             a registry, or .netrc for an archive.",
        )
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(error)
    }
}

/// The form in which hosts are compared and looked up: lower case, and Punycode beyond ASCII.
pub fn host_key(host: &str) -> String {
    let host = host.strip_suffix(":443").unwrap_or(host);
    let (name, port) = host.split_at(host.rfind(':').unwrap_or(host.len()));
    idna::domain_to_ascii(name).unwrap_or_else(|_| name.to_lowercase()) + port
}
