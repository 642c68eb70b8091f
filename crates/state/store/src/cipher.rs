//! Encryption of whatever is stored.

use std::borrow::Cow;
use std::sync::Arc;

use trueup_diagnostic::Diagnostic;

/// Seals snapshots and each line of a journal, so a call must be cheap.
pub trait Cipher: Send + Sync {
    /// One line of JSON, in OpenTofu's envelope. If the primary method is `unencrypted`, `plain`.
    fn seal(&self, plain: &[u8], lineage: &str, serial: u64) -> Result<Vec<u8>, Diagnostic>;

    /// `stored` is never empty. It may be plain, which only an `unencrypted` method accepts.
    fn open(&self, stored: &[u8]) -> Result<Decrypted, Diagnostic>;
}

pub struct Decrypted {
    /// Exactly the bytes that were sealed.
    pub plain: Vec<u8>,
    /// Not by the primary method, so the next apply writes the state again.
    pub by_fallback: bool,
}

/// A state's cipher, if it has one.
#[derive(Clone, Default)]
pub(crate) struct Sealing(pub(crate) Option<Arc<dyn Cipher>>);

impl Sealing {
    pub(crate) fn seal<'a>(
        &self,
        plain: &'a [u8],
        lineage: &str,
        serial: u64,
    ) -> Result<Cow<'a, [u8]>, Diagnostic> {
        match &self.0 {
            Some(cipher) => cipher.seal(plain, lineage, serial).map(Cow::Owned),
            None => Ok(plain.into()),
        }
    }

    /// Without a cipher an envelope passes through, and decoding refuses it.
    pub(crate) fn open(&self, stored: &[u8], name: &str) -> Result<Decrypted, Diagnostic> {
        match self.0.as_ref().filter(|_| !stored.is_empty()) {
            Some(cipher) => cipher.open(stored).map_err(|mut problem| {
                problem.detail = format!("Cannot read {name}. {}", problem.detail);
                problem
            }),
            None => Ok(Decrypted { plain: stored.into(), by_fallback: false }),
        }
    }

    /// False also for a cipher that only reads, on the way back to plain state.
    pub(crate) fn encrypts(&self) -> Result<bool, Diagnostic> {
        const PROBE: &[u8] = b"{}";
        Ok(*self.seal(PROBE, "", 0)? != *PROBE)
    }
}
