//! Logs in to Google Cloud and reaches Cloud Storage, behind a small blocking client.
//!
//! A [`Bucket`] is made from [`Settings`], which name an endpoint and a [`Login`]. It calls the
//! JSON API through `trueup-http`, and gets its tokens from `google-cloud-auth`. Every call has a
//! time limit and may be made from any thread. This crate knows nothing of state or modules.

mod bucket;
mod error;
mod login;
mod service;
mod upload;

pub use bucket::{Bucket, Encryption, Object, Precondition};
pub use error::{Error, ErrorKind};
pub use login::{Identity, Impersonation, Login};
pub use service::Settings;

type Result<T, E = Error> = std::result::Result<T, E>;
/// Looks up an environment variable. An empty one counts as not set.
type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;
