//! The `encryption` block and `TF_ENCRYPTION`, evaluated to plain settings.

mod evaluate;
mod key_providers;

use std::collections::BTreeMap;
use std::sync::Arc;

use trueup_diagnostic::{Diagnostic, Span};

pub use crate::encryption_block::EncryptionBlock;

/// The most PBKDF2 iterations that are allowed. A damaged file could ask for any number.
pub const MAX_ITERATIONS: u32 = 100_000_000;
/// The longest key or salt that is allowed, for the same reason.
pub const MAX_BYTES: u32 = 1 << 16;

#[derive(Default)]
pub struct Settings {
    pub state: Option<Target>,
    pub plan: Option<Target>,
    pub remote_default: Option<Target>,
    /// The targets of `remote_state_data_source` blocks, by label.
    pub remotes: BTreeMap<String, Target>,
    /// The passphrases of the key providers that are in use, so that they can be kept out of
    /// messages.
    pub passphrases: Vec<String>,
}

/// How one kind of file is encrypted: the method used for writing, followed by its fallbacks for
/// reading. An invalid method is reported only when it is needed, so that a retired key may be left
/// unset.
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
    /// The name under which an encrypted file stores the metadata that is needed to derive its key
    /// again.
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
    /// The region, credentials and similar settings, under the same names as in the `s3` backend.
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
