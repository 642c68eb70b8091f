//! The `encryption` block and `TF_ENCRYPTION`, evaluated to plain settings.

mod block;
mod evaluate;
mod key_providers;

use std::collections::BTreeMap;
use std::sync::Arc;

use trueup_diagnostic::{Diagnostic, Span};

pub use block::EncryptionBlock;

/// The most rounds of PBKDF2 to sit through, since a damaged file could ask for any number.
pub const MAX_ITERATIONS: u32 = 100_000_000;
/// The same for the length of a key or a salt.
pub const MAX_BYTES: u32 = 1 << 16;

#[derive(Default)]
pub struct Settings {
    pub state: Option<Target>,
    pub plan: Option<Target>,
    pub remote_default: Option<Target>,
    /// By the label of a `remote_state_data_source` block.
    pub remotes: BTreeMap<String, Target>,
    /// Those of the key providers that a target leads to.
    pub passphrases: Vec<String>,
}

/// The method that writes, then its fallbacks. A fault in one counts only once it is needed, so
/// that a retired key may be left unset.
pub struct Target {
    pub span: Span,
    pub methods: Vec<Result<Method, Diagnostic>>,
}

#[derive(Clone)]
pub enum Method {
    Unencrypted,
    AesGcm { address: String, keys: Arc<KeyProvider>, aad: Vec<u8> },
}

pub struct KeyProvider {
    /// Such as `key_provider.pbkdf2.main`.
    pub address: String,
    /// The name under which encrypted data keeps what it takes to find the key again.
    pub metadata_key: String,
    pub span: Span,
    pub source: KeySource,
}

pub enum KeySource {
    Pbkdf2(Pbkdf2),
    AwsKms(AwsKms),
}

pub struct Pbkdf2 {
    pub password: Password,
    pub key_length: u32,
    pub salt_length: u32,
    pub iterations: u32,
    /// `sha256` or `sha512`.
    pub hash_function: String,
}

pub enum Password {
    Passphrase(String),
    Chain(Arc<KeyProvider>),
}

pub struct AwsKms {
    pub key_id: String,
    /// `AES_128` or `AES_256`.
    pub key_spec: String,
    /// The region, credentials and the like, under the names that the `s3` backend has for them.
    pub session: serde_json::Map<String, serde_json::Value>,
}

impl KeyProvider {
    fn key_length(&self) -> u32 {
        match &self.source {
            KeySource::Pbkdf2(settings) => settings.key_length,
            KeySource::AwsKms(settings) if settings.key_spec == "AES_128" => 16,
            KeySource::AwsKms(_) => 32,
        }
    }

    fn chained(&self) -> Option<&KeyProvider> {
        match &self.source {
            KeySource::Pbkdf2(Pbkdf2 { password: Password::Chain(upstream), .. }) => Some(upstream),
            _ => None,
        }
    }
}
