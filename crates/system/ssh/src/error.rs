//! The crate's one error type.

use std::io;

/// Why something failed. The caller knows which of its inputs are secret, so text that may repeat
/// one is kept apart from the reason.
#[derive(Debug)]
pub struct Error {
    /// A phrase without a full stop. It holds no host name, user name, credential or path.
    pub reason: String,
    /// The path concerned, or what a remote command printed.
    pub quotation: Option<String>,
    pub hint: Option<&'static str>,
}

impl Error {
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), quotation: None, hint: None }
    }

    pub fn quoting(self, text: impl Into<String>) -> Self {
        Self { quotation: Some(text.into()).filter(|it| !it.is_empty()), ..self }
    }

    pub fn hint(self, hint: &'static str) -> Self {
        Self { hint: Some(hint), ..self }
    }

    /// Puts a phrase that says what was being done before the reason.
    pub fn context(self, phrase: &str) -> Self {
        Self { reason: format!("{phrase}: {}", self.reason), ..self }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::new("the connection was closed"),
            _ => Self::new(error.to_string()),
        }
    }
}

impl From<russh::Error> for Error {
    fn from(error: russh::Error) -> Self {
        use russh::Error::*;
        match error {
            IO(error) => error.into(),
            Disconnect | HUP | SendError | RecvError => Self::new("the connection was closed"),
            KeepaliveTimeout | InactivityTimeout => Self::new("the server stopped answering"),
            Version => Self::new("the server does not speak SSH")
                .hint("Check that the port is that of an SSH server."),
            other => Self::new(other.to_string()),
        }
    }
}
