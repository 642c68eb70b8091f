//! Derives keys from passphrases and fetches them from KMS, each only once in a run.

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

/// Is called with the name of a key service before each call to it. The guard that it returns is
/// dropped when the call ends.
pub type Watch = fn(&str) -> Box<dyn std::any::Any>;

const KMS: &str = "AWS KMS";

pub(crate) struct Keyring {
    environment: Environment,
    watch: Watch,
    /// The key that each key provider encrypts with during this run, by the provider's address.
    encryption_keys: HashMap<String, Arc<Key>>,
    /// Every key that has been derived or fetched, with its provider's address.
    known: Vec<(String, Arc<Key>)>,
    sessions: HashMap<String, Session>,
}

pub(crate) struct Key {
    pub bytes: Vec<u8>,
    /// The metadata of the key's provider, and of the providers that it is chained to.
    pub metadata: Metadata,
}

#[derive(Serialize, Deserialize)]
struct Pbkdf2Parameters {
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
        let (encryption_keys, known, sessions) = Default::default();
        Self { environment, watch, encryption_keys, known, sessions }
    }

    /// Returns the key to encrypt with. As in OpenTofu, every run makes a new one, so that no key
    /// is used with many nonces.
    pub(crate) fn encryption_key(
        &mut self,
        provider: &KeyProvider,
    ) -> Result<Arc<Key>, Diagnostic> {
        if let Some(key) = self.encryption_keys.get(&provider.address) {
            return Ok(key.clone());
        }
        let (mut key, metadata) = match &provider.source {
            KeySource::Pbkdf2(settings) => {
                let password = match &settings.password {
                    Password::Passphrase(text) => passphrase(text),
                    Password::Chain(upstream) => self.encryption_key(upstream)?,
                };
                let parameters = Pbkdf2Parameters {
                    salt: Bytes(random(settings.salt_length as usize)?),
                    iterations: NonZeroU32::new(settings.iterations).unwrap_or(NonZeroU32::MIN),
                    hash_function: settings.hash_function.clone(),
                    key_length: settings.key_length,
                };
                (parameters.run(&password).ok_or_else(|| unreadable(provider))?, json(&parameters))
            }
            KeySource::AwsKms(settings) => {
                let _watched = (self.watch)(KMS);
                let kms = self.session(provider, settings)?.kms();
                let made = kms.generate_data_key(&settings.key_id, &settings.key_spec);
                let made = made.map_err(|error| at(provider, error))?;
                let metadata = json(&DataKey { ciphertext_blob: Bytes(made.encrypted) });
                (Key { bytes: made.plain, metadata: Metadata::new() }, metadata)
            }
        };
        key.metadata.insert(provider.metadata_key.clone(), metadata);
        let key = self.remember(provider, key);
        self.encryption_keys.insert(provider.address.clone(), key.clone());
        Ok(key)
    }

    /// Returns the key that the `stored` metadata describes, or `None` if it has no entry for this
    /// provider.
    pub(crate) fn decryption_key(
        &mut self,
        provider: &KeyProvider,
        stored: &Metadata,
    ) -> Result<Option<Arc<Key>>, Diagnostic> {
        let Some(metadata) = stored.get(&provider.metadata_key) else { return Ok(None) };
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
                    Password::Chain(upstream) => self.decryption_key(upstream, stored)?,
                };
                let Some(password) = password else { return Ok(None) };
                let parameters: Pbkdf2Parameters = parse(provider, metadata)?;
                parameters.run(&password).ok_or_else(|| unreadable(provider))?
            }
            KeySource::AwsKms(settings) => {
                let DataKey { ciphertext_blob } = parse(provider, metadata)?;
                let _watched = (self.watch)(KMS);
                let kms = self.session(provider, settings)?.kms();
                let bytes = kms.decrypt(&settings.key_id, &ciphertext_blob.0);
                Key {
                    bytes: bytes.map_err(|error| at(provider, error))?,
                    metadata: Metadata::new(),
                }
            }
        };
        key.metadata.insert(provider.metadata_key.clone(), metadata.clone());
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

impl Pbkdf2Parameters {
    /// Returns `None` for parameters that no configuration allows. They come from a stored file,
    /// which must not be able to demand an endless derivation.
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
