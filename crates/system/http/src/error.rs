//! The error of a request, which is safe to show to the user.

use std::error::Error as StdError;
use std::time::Duration;
use std::{fmt, io};

/// Displays as a lower-case phrase that can end a sentence. It never contains a secret.
#[derive(Clone, Debug, Default)]
pub struct Error {
    message: String,
    /// The response's status, if the error is an unexpected status.
    pub status: Option<u16>,
    /// Whether another attempt may succeed.
    pub is_transient: bool,
    /// The delay that the server asked for in `Retry-After`.
    pub(crate) retry_after: Option<Duration>,
}

impl Error {
    /// An error that is not worth retrying.
    pub fn new(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), ..Self::default() }
    }

    pub fn transient(message: impl fmt::Display) -> Self {
        Self { is_transient: true, ..Self::new(message) }
    }

    pub fn reworded(self, message: String) -> Self {
        Self { message, ..self }
    }

    pub fn is_not_found(&self) -> bool {
        self.status == Some(404)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::new(error)
    }
}

/// Joins the messages of the errors that caused `error`. A library's outermost message says little
/// and may quote the URL, so it is used only when there is no cause.
pub fn describe_causes(error: &(dyn StdError + 'static)) -> String {
    let mut phrases: Vec<_> = causes(error).map(ToString::to_string).collect();
    phrases.retain(|it| !matches!(it.as_str(), "io error" | "other" | "client error (Connect)"));
    phrases.dedup();
    if phrases.is_empty() { error.to_string() } else { phrases.join(": ").trim().into() }
}

/// Walks the chain of causes. `io::Error::source` skips the error that it wraps, and this does not.
pub(crate) fn causes<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(error.source(), |&cause| match cause.downcast_ref::<io::Error>() {
        Some(wrapper) => Some(wrapper.get_ref()?),
        None => cause.source(),
    })
}
