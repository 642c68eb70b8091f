//! Encrypts and decrypts secrets with a stack's passphrase, in the same format as Pulumi.

mod state;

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
/// An `encryptionsalt` ends with this text in encrypted form, so that a passphrase can be verified.
const CHECK: &[u8] = b"pulumi";

/// Pulumi's passphrase encryption for one stack. The passphrase is read only when it is needed.
#[derive(Default)]
pub struct SecretsManager {
    /// The stack's `encryptionsalt`. Without one, nothing is encrypted.
    salt: Option<String>,
    /// Overrides the passphrase in the environment, for tests.
    passphrase: Option<String>,
    /// The keys derived so far, by salt. Deriving one takes a large part of a second.
    keys: RefCell<HashMap<String, Rc<LessSafeKey>>>,
}

impl SecretsManager {
    pub(crate) fn new(salt: Option<String>) -> Self {
        Self { salt, ..Self::default() }
    }

    pub(crate) fn salt(&self) -> Option<&str> {
        self.salt.as_deref()
    }

    /// Checks the passphrase. Call this early, so that a missing or wrong one is reported before
    /// there is a result that must be stored.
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
            let detail = "The encryptionsalt is not as Pulumi writes it.";
            Diagnostic::error("Invalid encryption salt", detail)
                .hint("Restore it from version control.")
        })?;
        let passphrase = self.passphrase.clone().map_or_else(passphrase, Ok)?;
        let mut raw = [0; 32];
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ROUNDS, &bytes, passphrase.as_bytes(), &mut raw);
        let key = UnboundKey::new(&AES_256_GCM, &raw).map(LessSafeKey::new).ok();
        let key = key
            .filter(|key| decrypt_bytes(key, check).as_deref() == Some(CHECK))
            .ok_or_else(|| {
                let detail =
                    "The passphrase is not the one that the stack's secrets are encrypted with.";
                Diagnostic::error("Wrong passphrase", detail)
                    .hint("Check PULUMI_CONFIG_PASSPHRASE or PULUMI_CONFIG_PASSPHRASE_FILE.")
            })?;
        Ok(self.keys.borrow_mut().entry(salt.into()).or_insert(key.into()).clone())
    }

    /// Decrypts a value. `what` describes it in an error.
    pub(crate) fn decrypt(&self, salt: &str, text: &str, what: &str) -> Result<String, Diagnostic> {
        let plaintext =
            decrypt_bytes(&*self.key(salt)?, text).and_then(|bytes| String::from_utf8(bytes).ok());
        plaintext.ok_or_else(|| {
            let detail = format!("The passphrase is right, but {what} does not decrypt.");
            Diagnostic::error("Invalid secret", detail)
                .hint("It is damaged, or was copied from another stack. Restore it.")
        })
    }

    fn encrypt(&self, salt: &str, plaintext: &str) -> Result<String, Diagnostic> {
        let failed =
            |_| Diagnostic::error("Failed to encrypt a secret", "The system gave no random bytes.");
        let nonce: [u8; 12] = ring::rand::generate(&SystemRandom::new()).map_err(failed)?.expose();
        let (key, mut data) = (self.key(salt)?, plaintext.as_bytes().to_vec());
        let once = Nonce::assume_unique_for_key(nonce);
        key.seal_in_place_append_tag(once, Aad::empty(), &mut data).map_err(failed)?;
        Ok(format!("v1:{}:{}", BASE64_STANDARD.encode(nonce), BASE64_STANDARD.encode(data)))
    }
}

fn decrypt_bytes(key: &LessSafeKey, text: &str) -> Option<Vec<u8>> {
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
