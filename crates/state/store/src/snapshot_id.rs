//! Identifies a snapshot, so that a saved plan or a journal can tell whether the state has changed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use trueup_diagnostic::Diagnostic;

use crate::Result;

/// Identifies one exact snapshot. The default value stands for no state at all: a missing or empty
/// file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SnapshotId {
    pub lineage: String,
    pub serial: u64,
    /// The SHA-256 of the unencrypted bytes. The serial is not enough, since OpenTofu can rewrite a
    /// state without raising it, and encrypted bytes differ on every write.
    pub hash: String,
}

impl SnapshotId {
    /// Whether there is a state, even one without resources.
    pub fn exists(&self) -> bool {
        !self.hash.is_empty()
    }

    /// Refuses a plan that was made from this snapshot, unless this is still the `current` one.
    pub fn ensure_current(&self, current: &SnapshotId) -> Result<()> {
        let reason = match (self.exists(), current.exists()) {
            _ if self == current => return Ok(()),
            (false, _) => "There was no state when the plan was made, and now there is one.".into(),
            (_, false) => "The state that the plan was made from is gone.".into(),
            _ if self.lineage != current.lineage => format!(
                "The plan was made from another state: its lineage is {}, and this one's is {}.",
                self.lineage, current.lineage
            ),
            _ if self.serial != current.serial => format!(
                "The state has gone from serial {} to {} since the plan was made.",
                self.serial, current.serial
            ),
            _ => "The state file has been rewritten since the plan was made.".into(),
        };
        Err(Diagnostic::error("Saved plan is stale", reason).hint("Make a new plan."))
    }
}

/// The SHA-256 in hexadecimal, or an empty string if there are no bytes.
pub(crate) fn content_hash(bytes: &[u8]) -> String {
    if bytes.is_empty() { String::new() } else { hex::encode(Sha256::digest(bytes)) }
}

/// A hash of the JSON value in `bytes`, which is the same whatever its layout, the order of its keys
/// and the spelling of its numbers. Returns `None` for anything but JSON.
pub(crate) fn value_hash(bytes: &[u8]) -> Option<String> {
    let mut hash = Sha256::new();
    hash_value(&trueup_value::json::parse(str::from_utf8(bytes).ok()?).ok()?, &mut hash);
    Some(hex::encode(hash.finalize()))
}

fn hash_value(value: &Value, hash: &mut Sha256) {
    match value {
        Value::Null => hash.update("n"),
        Value::Bool(it) => hash.update(if *it { "t" } else { "f" }),
        Value::Number(it) => hash_part(b'#', &it.as_f64().unwrap_or(f64::MAX).to_le_bytes(), hash),
        Value::String(it) => hash_part(b'"', it.as_bytes(), hash),
        Value::Array(items) => {
            hash.update("[");
            items.iter().for_each(|it| hash_value(it, hash));
            hash.update("]");
        }
        Value::Object(members) => {
            hash.update("{");
            for (key, member) in BTreeMap::from_iter(members) {
                hash_part(b':', key.as_bytes(), hash);
                hash_value(member, hash);
            }
            hash.update("}");
        }
    }
}

fn hash_part(tag: u8, bytes: &[u8], hash: &mut Sha256) {
    hash.update([tag]);
    hash.update((bytes.len() as u64).to_le_bytes());
    hash.update(bytes);
}
