//! Encrypts and decrypts one target, with its primary method and its fallbacks.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use trueup_config::encryption::Method;
use trueup_diagnostic::{Diagnostic, Span};
use trueup_store::{Cipher, Decrypted};

use crate::envelope::{Bytes, Envelope, StateIdentity, VERSION, is_envelope};
use crate::gcm;
use crate::keyring::Keyring;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The cipher of one target. A call blocks while a key is derived or fetched, which happens once
/// for each key.
pub struct TargetCipher {
    /// The target's name in messages: `state`, `plan` or `remote state`.
    pub(crate) target_name: &'static str,
    pub(crate) span: Span,
    pub(crate) primary: Method,
    pub(crate) fallbacks: Vec<Result<Method, Diagnostic>>,
    pub(crate) keyring: Arc<Mutex<Keyring>>,
}

impl TargetCipher {
    /// Whether the primary method encrypts, as opposed to being `unencrypted`.
    pub fn encrypts(&self) -> bool {
        matches!(self.primary, Method::AesGcm { .. })
    }

    /// Fetches the key for writing now, so that a failure comes before any resource is changed.
    pub fn prepare(&self) -> Result<(), Diagnostic> {
        match &self.primary {
            Method::Unencrypted => Ok(()),
            Method::AesGcm { keys, .. } => self.keyring().encryption_key(keys).map(drop),
        }
    }

    /// Warns that an `unencrypted` method is configured, which should last only as long as a
    /// migration.
    pub fn warning(&self) -> Option<Diagnostic> {
        let detail = match self.encrypts() {
            true => {
                format!("A {} that is not encrypted is accepted, from anyone.", self.target_name)
            }
            false => format!("The {} is written without encryption.", self.target_name),
        };
        let warning = Diagnostic::warning("Unencrypted method configured", detail).at(self.span);
        self.ensure_plain_allowed()
            .ok()
            .map(|()| warning.hint("Remove the method once you have migrated."))
    }

    /// Checks that unencrypted data is acceptable, which needs one of the methods to be
    /// `unencrypted`.
    pub fn ensure_plain_allowed(&self) -> Result<(), Diagnostic> {
        if self.methods().any(|method| matches!(method, Ok(Method::Unencrypted))) {
            return Ok(());
        }
        let target_name = self.target_name;
        let detail =
            format!("The {target_name} is not encrypted, and the configuration says it must be.");
        Err(Diagnostic::error(format!("Unencrypted {target_name}"), detail).at(self.span).hint(
            "If you trust it, declare method \"unencrypted\" \"migrate\" {} and add \
             fallback { method = method.unencrypted.migrate } here.",
        ))
    }

    pub fn encrypt(&self, plain: &[u8]) -> Result<Vec<u8>, Diagnostic> {
        self.encrypt_as(plain, StateIdentity::default())
    }

    fn encrypt_as(&self, plain: &[u8], identity: StateIdentity) -> Result<Vec<u8>, Diagnostic> {
        let Method::AesGcm { keys, aad, .. } = &self.primary else { return Ok(plain.into()) };
        let key = self.keyring().encryption_key(keys)?;
        let envelope = Envelope {
            serial: identity.serial,
            lineage: identity.lineage,
            meta: key.metadata.clone(),
            encrypted_data: Bytes(gcm::seal(&key.bytes, aad, plain)?),
            encryption_version: VERSION.into(),
        };
        Ok(serde_json::to_vec(&envelope).expect("an envelope holds only text and numbers"))
    }

    fn decrypt(&self, envelope: &Envelope) -> Result<Decrypted, Diagnostic> {
        let (mut tried, mut key_error) = (Vec::new(), None);
        for (position, method) in self.methods().enumerate() {
            let attempt = method.map_err(Diagnostic::clone).and_then(|method| {
                let Method::AesGcm { address, keys, aad } = method else { return Ok(None) };
                let Some(key) = self.keyring().decryption_key(keys, &envelope.meta)? else {
                    return Ok(None);
                };
                tried.push(address.as_str());
                Ok(gcm::open(&key.bytes, aad, &envelope.encrypted_data.0))
            });
            match attempt {
                Ok(Some(plain)) => return Ok(Decrypted { plain, by_fallback: position > 0 }),
                Ok(None) => {}
                Err(problem) => key_error = key_error.or(Some(problem)),
            }
        }
        Err(self.explain(envelope, &tried, key_error))
    }

    fn explain(
        &self,
        envelope: &Envelope,
        tried: &[&str],
        key_error: Option<Diagnostic>,
    ) -> Diagnostic {
        match (tried, key_error) {
            ([], Some(key_error)) => key_error,
            ([], None) => {
                let names: Vec<_> = envelope.meta.keys().map(|name| format!("{name:?}")).collect();
                let names = names.join(" and ");
                self.failure(format!("Its key is from {names}, which no method here uses.")).hint(
                    "Keep the old key provider and method as a fallback. To rename a key provider, \
                     set its encrypted_metadata_alias to the old name.",
                )
            }
            (_, key_error) => {
                let untried =
                    key_error.map(|it| format!("\n\nAnother method could not be tried. {it}"));
                let detail = format!(
                    "It does not open with {}. The passphrase, key or aad is wrong, or the data \
                     was changed.{}",
                    tried.join(" or "),
                    untried.unwrap_or_default()
                );
                self.failure(detail).hint("Check the key. If it is right, restore an earlier copy.")
            }
        }
    }

    fn failure(&self, detail: impl Into<String>) -> Diagnostic {
        Diagnostic::error(format!("Cannot decrypt the {}", self.target_name), detail).at(self.span)
    }

    fn damaged(&self, how: &str) -> Diagnostic {
        self.failure(format!("It is damaged: {how}.")).hint("Restore an earlier copy.")
    }

    fn methods(&self) -> impl Iterator<Item = Result<&Method, &Diagnostic>> {
        [Ok(&self.primary)].into_iter().chain(self.fallbacks.iter().map(Result::as_ref))
    }

    fn keyring(&self) -> MutexGuard<'_, Keyring> {
        self.keyring.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Cipher for TargetCipher {
    fn seal(&self, plain: &[u8], lineage: &str, serial: u64) -> Result<Vec<u8>, Diagnostic> {
        self.encrypt_as(
            plain,
            StateIdentity { serial: Some(serial), lineage: Some(lineage.into()) },
        )
    }

    fn open(&self, stored: &[u8]) -> Result<Decrypted, Diagnostic> {
        let text = stored.strip_prefix(BYTE_ORDER_MARK).unwrap_or(stored);
        if !is_envelope(text).ok_or_else(|| self.damaged("it is not JSON"))? {
            self.ensure_plain_allowed()?;
            return Ok(Decrypted { plain: stored.into(), by_fallback: self.encrypts() });
        }
        let envelope: Envelope = serde_json::from_slice(text)
            .map_err(|_| self.damaged("a part of it is missing or is not in its proper form"))?;
        if envelope.encryption_version != VERSION {
            let version = &envelope.encryption_version;
            return Err(Diagnostic::unsupported(format!("encryption_version {version:?}"))
                .hint("Use the release of trueup or OpenTofu that wrote it."));
        }
        let opened = self.decrypt(&envelope)?;
        // The envelope's serial and lineage are not authenticated, so they are compared with the
        // encrypted ones.
        let inside: StateIdentity = serde_json::from_slice(&opened.plain).unwrap_or_default();
        let lineage = envelope.lineage.filter(|it| !it.is_empty());
        if differ(envelope.serial, inside.serial) || differ(lineage, inside.lineage) {
            return Err(self.damaged("its serial or lineage is not the one that was encrypted"));
        }
        Ok(opened)
    }
}

fn differ<T: PartialEq>(outside: Option<T>, inside: Option<T>) -> bool {
    outside.zip(inside).is_some_and(|(outside, inside)| outside != inside)
}
