//! Logs in to Azure, and reads, writes and leases the blobs of one container.
//!
//! [`Container::connect`] takes the settings of OpenTofu's `azurerm` backend, finds the cloud and
//! logs in. Every request goes through trueup's HTTP client. Each call blocks, makes one attempt with
//! a time limit, and may be made from any thread. No type of Azure's crates leaves this one, which
//! knows nothing of state.

mod account;
mod authorization;
mod cloud;
mod container;
mod encryption;
mod error;
mod login;
mod settings;
mod transport;

pub use container::{Blob, Conditions, Container, Metadata, Properties};
pub use error::{Error, ErrorKind};
pub use settings::Settings;

type Result<T, E = Error> = std::result::Result<T, E>;
