//! Keys from passphrases and from KMS. Each is derived or fetched once.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use ring::pbkdf2;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use trueup_aws_client::Session;
use trueup_config::encryption::{
    AwsKms, KeyProvider, KeySource, MAX_BYTES, MAX_ITERATIONS, Password,
};
use trueup_diagnostic::Diagnostic;

use crate::envelope::{Bytes, Metadata};
use crate::gcm::random;

/// Looks up an environment variable.
pub type Environment = Box<dyn Fn(&str) -> Option<String> + Send>;

/// Is given the name of a service before a call to it. What it returns is dropped after the call.
pub type Watch = fn(&str) -> Box<dyn std::any::Any>;

const KMS: &str = "AWS KMS";

pub(crate) struct Keyring {
    environment: Environment,
    watch: Watch,
    /// The key with which each provider encrypts during this run, by its address.
    fresh: HashMap<String, Arc<Key>>,
    /// Every key so far, with its provider's address.
    known: Vec<(String, Arc<Key>)>,
    sessions: HashMap<String, Session>,
}

pub(crate) struct Key {
    pub bytes: Vec<u8>,
    /// Of its provider, and of those that it is chained to.
    pub metadata: Metadata,
}

#[derive(Serialize, Deserialize)]
struct Derivation {
    salt: Bytes,
    iterations: NonZeroU32,
    hash_function: String,
    key_length: u32,
}

#[derive(Serialize, Deserialize)]
struct DataKey {
    ciphertext_blob: Bytes,
}

impl Keyring {
    pub(crate) fn new(environment: Environment, watch: Watch) -> Self {
        let (fresh, known, sessions) = Default::default();
        Self { environment, watch, fresh, known, sessions }
    }

    /// As in OpenTofu, every run encrypts with a new key, so that no key sees many nonces.
    pub(crate) fn fresh(&mut self, provider: &KeyProvider) -> Result<Arc<Key>, Diagnostic> {
        if let Some(key) = self.fresh.get(&provider.address) {
            return Ok(key.clone());
        }
        let (mut key, own) = match &provider.source {
            KeySource::Pbkdf2(settings) => {
                let password = match &settings.password {
                    Password::Passphrase(text) => passphrase(text),
                    Password::Chain(upstream) => self.fresh(upstream)?,
                };
                let derivation = Derivation {
                    salt: Bytes(random(settings.salt_length as usize)?),
                    iterations: NonZeroU32::new(settings.iterations).unwrap_or(NonZeroU32::MIN),
                    hash_function: settings.hash_function.clone(),
                    key_length: settings.key_length,
                };
                (derivation.run(&password).ok_or_else(|| unreadable(provider))?, json(&derivation))
            }
            KeySource::AwsKms(settings) => {
                let _watched = (self.watch)(KMS);
                let kms = self.session(provider, settings)?.kms();
                let made = kms.generate_data_key(&settings.key_id, &settings.key_spec);
                let made = made.map_err(|error| at(provider, error))?;
                let own = json(&DataKey { ciphertext_blob: Bytes(made.sealed) });
                (Key { bytes: made.plain, metadata: Metadata::new() }, own)
            }
        };
        key.metadata.insert(provider.metadata_key.clone(), own);
        let key = self.remember(provider, key);
        self.fresh.insert(provider.address.clone(), key.clone());
        Ok(key)
    }

    /// The key that `stored` describes. `None` if it has nothing for this provider.
    pub(crate) fn recall(
        &mut self,
        provider: &KeyProvider,
        stored: &Metadata,
    ) -> Result<Option<Arc<Key>>, Diagnostic> {
        let Some(own) = stored.get(&provider.metadata_key) else { return Ok(None) };
        let fits = |key: &Key| key.metadata.iter().all(|(name, it)| stored.get(name) == Some(it));
        let known =
            self.known.iter().find(|(address, key)| *address == provider.address && fits(key));
        if let Some((_, key)) = known {
            return Ok(Some(key.clone()));
        }
        let mut key = match &provider.source {
            KeySource::Pbkdf2(settings) => {
                let password = match &settings.password {
                    Password::Passphrase(text) => Some(passphrase(text)),
                    Password::Chain(upstream) => self.recall(upstream, stored)?,
                };
                let Some(password) = password else { return Ok(None) };
                let derivation: Derivation = parse(provider, own)?;
                derivation.run(&password).ok_or_else(|| unreadable(provider))?
            }
            KeySource::AwsKms(settings) => {
                let DataKey { ciphertext_blob } = parse(provider, own)?;
                let _watched = (self.watch)(KMS);
                let kms = self.session(provider, settings)?.kms();
                let bytes = kms.decrypt(&settings.key_id, &ciphertext_blob.0);
                Key {
                    bytes: bytes.map_err(|error| at(provider, error))?,
                    metadata: Metadata::new(),
                }
            }
        };
        key.metadata.insert(provider.metadata_key.clone(), own.clone());
        Ok(Some(self.remember(provider, key)))
    }

    fn remember(&mut self, provider: &KeyProvider, key: Key) -> Arc<Key> {
        let key = Arc::new(key);
        self.known.push((provider.address.clone(), key.clone()));
        key
    }

    fn session(&mut self, provider: &KeyProvider, kms: &AwsKms) -> Result<&Session, Diagnostic> {
        if !self.sessions.contains_key(&provider.address) {
            let session = Session::new(&kms.session, &*self.environment);
            self.sessions.insert(provider.address.clone(), session.map_err(|it| at(provider, it))?);
        }
        Ok(&self.sessions[&provider.address])
    }
}

impl Derivation {
    /// `None` for settings that no configuration can have.
    fn run(&self, password: &Key) -> Option<Key> {
        let algorithm = match &*self.hash_function {
            _ if self.iterations.get() > MAX_ITERATIONS || self.key_length > MAX_BYTES => {
                return None;
            }
            "sha256" => pbkdf2::PBKDF2_HMAC_SHA256,
            "sha512" => pbkdf2::PBKDF2_HMAC_SHA512,
            _ => return None,
        };
        let mut bytes = vec![0; self.key_length as usize];
        pbkdf2::derive(algorithm, self.iterations, &self.salt.0, &password.bytes, &mut bytes);
        Some(Key { bytes, metadata: password.metadata.clone() })
    }
}

fn passphrase(text: &str) -> Arc<Key> {
    Arc::new(Key { bytes: text.into(), metadata: Metadata::new() })
}

fn json(metadata: &impl Serialize) -> Bytes {
    Bytes(serde_json::to_vec(metadata).expect("metadata holds only text and numbers"))
}

fn parse<T: DeserializeOwned>(provider: &KeyProvider, stored: &Bytes) -> Result<T, Diagnostic> {
    serde_json::from_slice(&stored.0).map_err(|_| unreadable(provider))
}

fn unreadable(provider: &KeyProvider) -> Diagnostic {
    let detail = format!(
        "What is stored under {:?} is damaged, or is for another type of key provider.",
        provider.metadata_key
    );
    at(provider, Diagnostic::error("Invalid key metadata", detail))
}

fn at(provider: &KeyProvider, problem: impl Into<Diagnostic>) -> Diagnostic {
    problem.into().at(provider.span).about(&provider.address)
}
