//! Discovers a registry's services, and fetches its documents and packages with the right token.
//!
//! A [`RegistryClient`] is made from the user's [`NetworkSettings`]. It blocks, retries, and may be
//! shared between threads. [`RegistryClient::discover`] returns a [`Service`], and a token is only
//! ever sent in a request to a service. The provider and module protocols are not here: this crate
//! does not know what the documents mean.

mod client;
mod settings;

pub use client::{RegistryClient, Service, credentials_hint, parse_json};
pub use settings::{CredentialsHelper, NetworkSettings};
