//! OpenTofu's JSON envelope around encrypted data.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

pub(crate) const VERSION: &str = "v0";

/// For each key provider, under its metadata key, the JSON that it needs to produce the same key
/// again.
pub(crate) type Metadata = BTreeMap<String, Bytes>;

#[derive(Serialize, Deserialize)]
pub(crate) struct Envelope {
    /// The serial and lineage are not encrypted, so that a backend can keep a history without the
    /// key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub serial: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lineage: Option<String>,
    #[serde(default)]
    pub meta: Metadata,
    pub encrypted_data: Bytes,
    pub encryption_version: String,
}

/// The fields of a state that its envelope repeats.
#[derive(Default, Deserialize)]
pub(crate) struct StateIdentity {
    pub serial: Option<u64>,
    pub lineage: Option<String>,
}

/// Bytes that are written as base 64 in JSON.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Bytes(pub Vec<u8>);

/// Whether the text has the fields of an envelope. Returns `None` if it is not JSON at all.
pub(crate) fn is_envelope(text: &[u8]) -> Option<bool> {
    #[derive(Deserialize)]
    struct EnvelopeFields {
        encryption_version: Option<IgnoredAny>,
        encrypted_data: Option<IgnoredAny>,
    }
    // serde would also read the struct from an array, so anything but an object is handled first.
    if !text.trim_ascii_start().starts_with(b"{") {
        return serde_json::from_slice::<IgnoredAny>(text).ok().map(|_| false);
    }
    let fields: EnvelopeFields = serde_json::from_slice(text).ok()?;
    Some(fields.encryption_version.is_some() || fields.encrypted_data.is_some())
}

impl From<Bytes> for String {
    fn from(bytes: Bytes) -> String {
        BASE64_STANDARD.encode(bytes.0)
    }
}

impl TryFrom<String> for Bytes {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        BASE64_STANDARD.decode(text).map(Bytes)
    }
}
