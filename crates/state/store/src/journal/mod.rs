//! The journal of a run, which is kept in a local [`file`] and in [`piece`]s on a backend.
//!
//! Both consist of lines, each with a CRC-32 in hexadecimal, a space, and JSON. The first line is a
//! header, and the others are entries, which are encrypted if the state is. A checkpoint entry names
//! each snapshot before it is written, so whichever snapshot a crash leaves behind, the journal
//! tells which records it lacks.

pub(crate) mod file;
pub(crate) mod piece;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use trueup_diagnostic::Diagnostic;
use trueup_model::state::{Edit, Record};

use crate::cipher::OptionalCipher;
use crate::format::ensure_storable;
use crate::{Result, SnapshotId};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry<R, C> {
    Record(R),
    Checkpoint(C),
}

/// Says that the snapshot `snapshot_id` includes the journal's first `records` records.
#[derive(Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    #[serde(rename = "basis")]
    pub(crate) snapshot_id: SnapshotId,
    pub(crate) records: usize,
    /// The snapshot's `value_hash`, if it goes to a server that may reformat it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) value_hash: Option<String>,
}

/// What has been read of one run's journal, from its file, its pieces or both.
#[derive(Default)]
pub(crate) struct JournalContents {
    /// The lineage of the snapshots that the run writes. It is needed when there was no state
    /// before.
    pub(crate) lineage: String,
    /// The records by their number in the run. Those that a snapshot includes may be missing.
    pub(crate) records: BTreeMap<usize, Record>,
    pub(crate) checkpoints: Vec<Checkpoint>,
}

impl JournalContents {
    /// How many records the run had made, as far as the journal tells.
    pub(crate) fn length(&self) -> usize {
        let last = self.records.last_key_value().map(|(number, _)| number.saturating_add(1));
        self.checkpoints.iter().map(|it| it.records).chain(last).max().unwrap_or(0)
    }

    /// How many records are in the snapshot that `is_it` picks, or `None` if no checkpoint names it.
    pub(crate) fn covered_by(&self, is_it: impl Fn(&Checkpoint) -> bool) -> Option<usize> {
        self.checkpoints.iter().filter(|it| is_it(it)).map(|it| it.records).max()
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.lineage = other.lineage;
        self.records.extend(other.records);
        self.checkpoints.extend(other.checkpoints);
    }

    /// Adds the entry in `json`, and returns whether it is valid. `next` is the number of the next
    /// record.
    fn add(&mut self, json: &[u8], next: &mut usize) -> bool {
        match serde_json::from_slice::<Entry<Record, Checkpoint>>(json) {
            Ok(Entry::Record(record)) => {
                self.records.insert(*next, record);
                *next = next.saturating_add(1);
            }
            Ok(Entry::Checkpoint(it)) if it.records <= *next => self.checkpoints.push(it),
            _ => return false,
        }
        true
    }
}

impl Checkpoint {
    pub(crate) fn line(&self, cipher: &OptionalCipher) -> Result<Vec<u8>> {
        line(&Entry::<(), _>::Checkpoint(self), cipher)
    }
}

/// Encodes a record. One that no snapshot could hold is refused, since it would make every later
/// snapshot fail.
pub(crate) fn record_line(record: &Record, cipher: &OptionalCipher) -> Result<Vec<u8>> {
    for edit in record {
        if let Edit::Outputs(outputs) = edit {
            outputs.iter().try_for_each(|(name, output)| ensure_storable(name, output))?;
        }
    }
    line(&Entry::<_, ()>::Record(record), cipher)
}

fn line(entry: &impl Serialize, cipher: &OptionalCipher) -> Result<Vec<u8>> {
    let json = serde_json::to_vec(entry).map_err(|error| {
        Diagnostic::error("Failed to save state", format!("Cannot encode a result: {error}."))
    })?;
    let mut json = cipher.seal(&json, "", 0)?.into_owned();
    // Stored attributes are copied as they are, and may span lines. JSON has line breaks only as
    // white space, so they can be dropped.
    json.retain(|&byte| byte != b'\n');
    Ok([checksum(&json).as_bytes(), &json, b"\n"].concat())
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|&byte| byte == b'\n')
}

/// The line's JSON, if its checksum is right.
fn verified(line: &[u8]) -> Option<&[u8]> {
    let (sum, json) = line.trim_ascii_end().split_at_checked(9)?;
    (sum == checksum(json).as_bytes()).then_some(json)
}

fn checksum(json: &[u8]) -> String {
    format!("{:08x} ", crc32fast::hash(json))
}

/// `place` names the file or piece.
fn needs_key(place: &str) -> Diagnostic {
    let detail = format!(
        "{place} is encrypted, and no encryption is configured. It holds results that the state may \
         lack. Neither has been changed."
    );
    Diagnostic::error("Encrypted state journal", detail)
        .hint("Run a plan with the encryption settings of the run that wrote it.")
}

fn other_version(place: &str, version: u64, latest: u64) -> Diagnostic {
    let detail = format!("{place} is version {version}, and this trueup reads up to {latest}.");
    Diagnostic::error("Unsupported state journal", detail)
        .hint("Run a plan with the trueup that wrote it, which moves it into the state.")
}
