//! Encryption of whatever is stored.

use trueup_diagnostic::Diagnostic;

/// Seals snapshots and each line of a journal, so a call must be cheap.
pub trait Cipher: Send + Sync {
    /// One line of JSON, in OpenTofu's envelope. If the primary method is `unencrypted`, `plain`.
    fn seal(&self, plain: &[u8], lineage: &str, serial: u64) -> Result<Vec<u8>, Diagnostic>;

    /// `stored` is never empty. It may be plain, which only an `unencrypted` method accepts.
    fn open(&self, stored: &[u8]) -> Result<Opened, Diagnostic>;
}

pub struct Opened {
    /// Exactly the bytes that were sealed.
    pub plain: Vec<u8>,
    /// Not by the primary method, so the next apply writes the state again.
    pub by_fallback: bool,
}
