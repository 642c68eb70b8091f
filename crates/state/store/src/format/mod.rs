//! Version 4 of the state format, which OpenTofu and Terraform share.

mod read;
mod wire;
mod write;

use std::collections::BTreeMap;

pub(crate) use read::{CORRUPT, decode};
use trueup_model::state::State;
use trueup_value::Str;
pub(crate) use write::{encode_content, ensure_storable, with_header};

const VERSION: u64 = 4;
/// The version of trueup's own data, which is stored under the key `trueup`.
const EXTENSION_VERSION: u64 = 1;
/// The Terraform language version that is written as `terraform_version`.
pub(crate) const LANGUAGE_LEVEL: &str = "1.11.0";

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Document {
    pub(crate) lineage: String,
    pub(crate) serial: u64,
    pub(crate) state: State,
    /// OpenTofu's deprecation notices for outputs. trueup does not use them, but keeps them for
    /// OpenTofu.
    pub(crate) deprecations: BTreeMap<Str, String>,
}

/// The fields of a stored state that can be read whether or not it is encrypted.
#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub(crate) struct StateHeader {
    pub(crate) lineage: String,
    pub(crate) serial: u64,
    encrypted_data: Option<serde::de::IgnoredAny>,
}

impl StateHeader {
    pub(crate) fn of(stored: &[u8]) -> Option<Self> {
        serde_json::from_slice(stored).ok()
    }

    pub(crate) fn is_encrypted(&self) -> bool {
        self.encrypted_data.is_some()
    }
}

/// Reformats valid JSON as Go writes it: without white space, and with the characters that are
/// special in HTML escaped. This is written by hand so that a state's bytes equal OpenTofu's.
fn compact(json: &str) -> String {
    let mut out = String::with_capacity(json.len());
    let (mut in_string, mut escaped, mut copied) = (false, false, 0);
    for (at, byte) in json.bytes().enumerate() {
        let (replacement, width) = match byte {
            b' ' | b'\t' | b'\r' | b'\n' if !in_string => ("", 1),
            b'<' => ("\\u003c", 1),
            b'>' => ("\\u003e", 1),
            b'&' => ("\\u0026", 1),
            0xe2 if json[at..].starts_with('\u{2028}') => ("\\u2028", 3),
            0xe2 if json[at..].starts_with('\u{2029}') => ("\\u2029", 3),
            _ => {
                in_string ^= byte == b'"' && !escaped;
                escaped = byte == b'\\' && !escaped;
                continue;
            }
        };
        out.extend([&json[copied..at], replacement]);
        copied = at + width;
    }
    out + &json[copied..]
}
