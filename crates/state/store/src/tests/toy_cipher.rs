//! A toy cipher that behaves like a real one, with an envelope, a nonce, a tag and fallback keys.

use serde_json::{Value, json};
use trueup_diagnostic::Diagnostic;

use super::*;
use crate::snapshot_id::content_hash;
use crate::{Cipher, Decrypted};

/// The key of the method that does not encrypt.
pub(super) const UNENCRYPTED: u8 = 0;

/// Holds the keys, with the primary one first.
pub(super) struct ToyCipher(Vec<u8>);

impl ToyCipher {
    pub(super) fn with(keys: &[u8]) -> Option<Arc<dyn Cipher>> {
        (!keys.is_empty()).then(|| Arc::new(Self(keys.into())) as _)
    }
}

fn masked(bytes: &[u8], key: u8, nonce: u64) -> Vec<u8> {
    let mut stream = fastrand::Rng::with_seed(nonce ^ u64::from(key));
    bytes.iter().map(|byte| byte ^ stream.u8(..)).collect()
}

impl Cipher for ToyCipher {
    fn seal(&self, plain: &[u8], lineage: &str, serial: u64) -> Result<Vec<u8>, Diagnostic> {
        if self.0[0] == UNENCRYPTED {
            return Ok(plain.into());
        }
        let nonce = fastrand::u64(1 << 60..1 << 61);
        let (data, tag) =
            (hex::encode(masked(plain, self.0[0], nonce)), json!(content_hash(plain)));
        let header = format!(r#""serial":{serial},"lineage":"{lineage}","nonce":{nonce}"#);
        Ok(format!(r#"{{{header},"tag":{tag},"encrypted_data":"{data}"}}"#).into())
    }

    fn open(&self, stored: &[u8]) -> Result<Decrypted, Diagnostic> {
        let envelope: Value = serde_json::from_slice(stored).unwrap_or_default();
        let open = |key| match envelope["encrypted_data"].as_str() {
            None => (key == UNENCRYPTED).then(|| stored.to_vec()),
            Some(data) => Some(masked(&hex::decode(data).ok()?, key, envelope["nonce"].as_u64()?))
                .filter(|plain| envelope["tag"] == content_hash(plain)),
        };
        let opened = self.0.iter().find_map(|&key| {
            open(key).map(|plain| Decrypted { plain, by_fallback: key != self.0[0] })
        });
        opened.ok_or(Diagnostic::error("Cannot decrypt", "No key opens it."))
    }
}
