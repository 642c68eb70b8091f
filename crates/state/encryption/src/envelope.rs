//! The JSON that holds encrypted data.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

pub(crate) const VERSION: &str = "v0";

/// What each key provider needs to find its key again, as JSON, under its metadata key.
pub(crate) type Metadata = BTreeMap<String, Bytes>;

#[derive(Serialize, Deserialize)]
pub(crate) struct Envelope {
    /// These two are in clear, so that a backend can keep a history without the key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub serial: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lineage: Option<String>,
    #[serde(default)]
    pub meta: Metadata,
    pub encrypted_data: Bytes,
    pub encryption_version: String,
}

/// The members of a state that its envelope repeats.
#[derive(Default, Deserialize)]
pub(crate) struct Identity {
    pub serial: Option<u64>,
    pub lineage: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Bytes(pub Vec<u8>);

/// Whether the text claims to be an envelope. `None` if it is not even JSON.
pub(crate) fn is_envelope(text: &[u8]) -> Option<bool> {
    #[derive(Deserialize)]
    struct Marks {
        encryption_version: Option<IgnoredAny>,
        encrypted_data: Option<IgnoredAny>,
    }
    // A struct would also be read from an array.
    if !text.trim_ascii_start().starts_with(b"{") {
        return serde_json::from_slice::<IgnoredAny>(text).ok().map(|_| false);
    }
    let marks: Marks = serde_json::from_slice(text).ok()?;
    Some(marks.encryption_version.is_some() || marks.encrypted_data.is_some())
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
