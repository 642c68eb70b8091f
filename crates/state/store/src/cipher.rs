//! The interface through which snapshots and journals are encrypted.

use std::borrow::Cow;
use std::sync::Arc;

use crate::Result;

/// Encrypts snapshots and each line of a journal, so a call must be cheap.
pub trait Cipher: Send + Sync {
    /// Encrypts `plain` into OpenTofu's envelope, as one line of JSON. If the primary method is
    /// `unencrypted`, it returns `plain` unchanged.
    fn seal(&self, plain: &[u8], lineage: &str, serial: u64) -> Result<Vec<u8>>;

    /// Decrypts `stored`, which is never empty. Unencrypted data is accepted only if an
    /// `unencrypted` method is configured.
    fn open(&self, stored: &[u8]) -> Result<Decrypted>;
}

pub struct Decrypted {
    /// Exactly the bytes that were sealed.
    pub plain: Vec<u8>,
    /// Whether a fallback method decrypted it, in which case the next apply writes the state again.
    pub by_fallback: bool,
}

/// A state's cipher, if it has one.
#[derive(Clone, Default)]
pub(crate) struct OptionalCipher(pub(crate) Option<Arc<dyn Cipher>>);

impl OptionalCipher {
    pub(crate) fn seal<'a>(
        &self,
        plain: &'a [u8],
        lineage: &str,
        serial: u64,
    ) -> Result<Cow<'a, [u8]>> {
        match &self.0 {
            Some(cipher) => cipher.seal(plain, lineage, serial).map(Cow::Owned),
            None => Ok(plain.into()),
        }
    }

    /// `name` names the data in errors. Without a cipher, encrypted data passes through unchanged,
    /// and is refused when it is decoded.
    pub(crate) fn open(&self, stored: &[u8], name: &str) -> Result<Decrypted> {
        match self.0.as_ref().filter(|_| !stored.is_empty()) {
            Some(cipher) => cipher.open(stored).map_err(|mut problem| {
                problem.detail = format!("Cannot read {name}. {}", problem.detail);
                problem
            }),
            None => Ok(Decrypted { plain: stored.into(), by_fallback: false }),
        }
    }

    /// Whether writes are encrypted. They are not if the primary method is `unencrypted`, as during
    /// a migration back to plain state.
    pub(crate) fn encrypts(&self) -> Result<bool> {
        const PROBE: &[u8] = b"{}";
        Ok(*self.seal(PROBE, "", 0)? != *PROBE)
    }
}
