//! The errors of a request that broke off or timed out.

use std::fmt;
use std::time::Duration;

use crate::error::causes;
use crate::{Error, Result, Url, describe_causes};

pub(crate) async fn within<T>(
    timeout: Duration,
    url: &Url,
    work: impl Future<Output = T>,
) -> Result<T> {
    let outcome = tokio::time::timeout(timeout, work).await;
    outcome.map_err(|_| broken(url, format!("it timed out after {timeout:?}")))
}

/// A malformed request or a refused certificate would fail in the same way again.
pub(crate) fn failed(url: &Url, error: reqwest::Error) -> Error {
    let is_permanent = error.is_builder() || causes(&error).any(|it| it.is::<rustls::Error>());
    let mut failure = broken(url, describe_causes(&error.without_url()));
    failure.is_transient = !is_permanent;
    failure
}

pub(crate) fn broken(url: &Url, why: impl fmt::Display) -> Error {
    Error::transient(format!("the request for {url} failed: {why}"))
}
