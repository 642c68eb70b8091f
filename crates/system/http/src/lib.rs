//! The HTTP client, with its redirect, retry, proxy and TLS rules.
//!
//! [`HttpClient`] sends a [`Request`] and follows its redirects, and a [`RetryPolicy`] repeats the
//! attempt after a transient [`Error`]. [`Url`] and [`Error`] never display a login or a query, so
//! both are safe to show. Every call blocks, has a time limit, and may be made from any thread.
//!
//! The AWS SDK and the Postgres driver open their own connections, and share [`Proxies`],
//! [`TlsSettings`] and [`block_on`] with the client. This crate knows nothing of registries,
//! providers, modules or state.

mod body;
mod certificate_verifier;
mod client;
mod error;
mod failure;
mod login;
mod progress;
mod proxy;
mod retry;
mod runtime;
mod system_roots;
#[cfg(test)]
mod tests;
mod tls;
mod url;

pub use body::{MAX_ANSWER_BYTES, is_endless_listing, upload_time};
pub use certificate_verifier::CertificateCheck;
pub use client::{ClientSettings, HttpClient, Request, Response};
pub use error::{Error, describe_causes};
pub use login::basic_auth;
pub use progress::{OnProgress, Transfer};
pub use proxy::Proxies;
pub use retry::RetryPolicy;
pub use runtime::block_on;
pub use tls::{ClientIdentity, TlsSettings};
pub use url::{Url, normalize_host};

type Result<T, E = Error> = std::result::Result<T, E>;
