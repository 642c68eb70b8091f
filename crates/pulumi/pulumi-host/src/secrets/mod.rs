//! A stack's passphrase, and what it protects.

mod sealing;

use std::cell::RefCell;
use std::collections::HashMap;
use std::num::NonZeroU32;
use std::rc::Rc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use ring::pbkdf2;
use ring::rand::SystemRandom;
use trueup_diagnostic::Diagnostic;

const ROUNDS: NonZeroU32 = NonZeroU32::new(1_000_000).unwrap();
/// What the second half of a salt decrypts to under the right passphrase.
const CHECK: &[u8] = b"pulumi";

/// Pulumi's passphrase encryption. The passphrase is looked for only when it is needed.
#[derive(Default)]
pub struct Vault {
    /// The stack's `encryptionsalt`. Without one, nothing is sealed.
    salt: Option<String>,
    /// In place of the environment's.
    passphrase: Option<String>,
    /// By salt, since each takes a good part of a second to work out.
    keys: RefCell<HashMap<String, Rc<LessSafeKey>>>,
}

impl Vault {
    pub(crate) fn new(salt: Option<String>) -> Self {
        Self { salt, ..Self::default() }
    }

    pub(crate) fn salt(&self) -> Option<&str> {
        self.salt.as_deref()
    }

    /// Finds out about a missing or wrong passphrase before there is a result to keep.
    pub fn unlock(&self) -> Result<(), Diagnostic> {
        self.salt.iter().try_for_each(|salt| self.key(salt).map(drop))
    }

    fn key(&self, salt: &str) -> Result<Rc<LessSafeKey>, Diagnostic> {
        if let Some(key) = self.keys.borrow().get(salt) {
            return Ok(key.clone());
        }
        let parts = salt.strip_prefix("v1:").and_then(|rest| rest.split_once(':'));
        let parts =
            parts.and_then(|(bytes, check)| Some((BASE64_STANDARD.decode(bytes).ok()?, check)));
        let (bytes, check) = parts.ok_or_else(|| {
            Diagnostic::error(
                "Invalid encryption salt",
                "The encryptionsalt is not as Pulumi writes it.",
            )
            .hint("Restore it from version control.")
        })?;
        let passphrase = self.passphrase.clone().map_or_else(passphrase, Ok)?;
        let mut raw = [0; 32];
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ROUNDS, &bytes, passphrase.as_bytes(), &mut raw);
        let key = UnboundKey::new(&AES_256_GCM, &raw).map(LessSafeKey::new).ok();
        let key =
            key.filter(|key| open(key, check).as_deref() == Some(CHECK)).ok_or_else(|| {
                Diagnostic::error(
                    "Wrong passphrase",
                    "The passphrase is not the one that the stack's secrets are encrypted with.",
                )
                .hint("Check PULUMI_CONFIG_PASSPHRASE or PULUMI_CONFIG_PASSPHRASE_FILE.")
            })?;
        Ok(self.keys.borrow_mut().entry(salt.into()).or_insert(key.into()).clone())
    }

    /// `what` names the secret in an error.
    pub(crate) fn decrypt(&self, salt: &str, text: &str, what: &str) -> Result<String, Diagnostic> {
        let clear = open(&*self.key(salt)?, text).and_then(|bytes| String::from_utf8(bytes).ok());
        clear.ok_or_else(|| {
            Diagnostic::error(
                "Invalid secret",
                format!("The passphrase is right, but {what} does not decrypt."),
            )
            .hint("It is damaged, or was copied from another stack. Restore it.")
        })
    }

    fn encrypt(&self, salt: &str, clear: &str) -> Result<String, Diagnostic> {
        let failed =
            |_| Diagnostic::error("Failed to encrypt a secret", "The system gave no random bytes.");
        let nonce: [u8; 12] = ring::rand::generate(&SystemRandom::new()).map_err(failed)?.expose();
        let (key, mut data) = (self.key(salt)?, clear.as_bytes().to_vec());
        let once = Nonce::assume_unique_for_key(nonce);
        key.seal_in_place_append_tag(once, Aad::empty(), &mut data).map_err(failed)?;
        Ok(format!("v1:{}:{}", BASE64_STANDARD.encode(nonce), BASE64_STANDARD.encode(data)))
    }
}

fn open(key: &LessSafeKey, text: &str) -> Option<Vec<u8>> {
    let (nonce, data) = text.strip_prefix("v1:")?.split_once(':')?;
    let nonce = Nonce::try_assume_unique_for_key(&BASE64_STANDARD.decode(nonce).ok()?).ok()?;
    let mut data = BASE64_STANDARD.decode(data).ok()?;
    Some(key.open_in_place(nonce, Aad::empty(), &mut data).ok()?.to_vec())
}

fn passphrase() -> Result<String, Diagnostic> {
    if let Ok(passphrase) = std::env::var("PULUMI_CONFIG_PASSPHRASE") {
        return Ok(passphrase);
    }
    let missing = |detail: String| {
        Diagnostic::error("Missing passphrase", detail)
            .hint("Set PULUMI_CONFIG_PASSPHRASE, or name a file in PULUMI_CONFIG_PASSPHRASE_FILE.")
    };
    let file = std::env::var_os("PULUMI_CONFIG_PASSPHRASE_FILE").filter(|it| !it.is_empty());
    let file =
        file.ok_or_else(|| missing("The stack's secrets are encrypted with a passphrase.".into()))?;
    let text = std::fs::read_to_string(&file);
    Ok(text
        .map_err(|error| missing(format!("Cannot read {}: {error}.", file.display())))?
        .trim()
        .into())
}
