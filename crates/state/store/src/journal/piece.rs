//! The names and contents of the pieces in which a backend keeps a journal.
//!
//! | Name | What it holds |
//! |---|---|
//! | `RUN-NUMBER` | The run's records from that number on |
//! | `RUN-checkpoint-RANDOM` | One checkpoint, from the run or from one that recovered it |
//! | `kept-RUN-DIGEST` | All pieces of a journal that did not belong to the state |
//!
//! Only a run itself writes its records, and every other name is new. So a late write of a run that
//! has lost its lock never replaces a piece.

use serde::{Deserialize, Serialize};
use trueup_diagnostic::Diagnostic;

use super::{Checkpoint, JournalContents, line, lines, needs_key, other_version, verified};
use crate::Result;
use crate::cipher::OptionalCipher;
use crate::snapshot_id::content_hash;

const VERSION: u64 = 1;

/// A piece's first line, which is never encrypted.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct PieceHeader {
    trueup_journal_piece: u64,
    pub(crate) lineage: String,
    /// The serial of the latest checkpoint so far. It tells without a key whether the state has
    /// moved past the journal.
    pub(crate) serial: u64,
    /// The number of the piece's first record.
    pub(crate) first: usize,
    /// Whether the run holds the state's lock, and so has ended once another run holds it.
    pub(crate) locked: bool,
    encrypted: bool,
}

pub(crate) struct Piece {
    pub(crate) name: String,
    pub(crate) bytes: Vec<u8>,
}

impl PieceHeader {
    pub(crate) fn new(lineage: &str, locked: bool, cipher: &OptionalCipher) -> Result<Self> {
        let (lineage, encrypted) = (lineage.into(), cipher.encrypts()?);
        Ok(Self { trueup_journal_piece: VERSION, lineage, locked, encrypted, ..Self::default() })
    }
}

impl Piece {
    pub(crate) fn of_records(run: &str, header: &PieceHeader, entries: &[u8]) -> Result<Self> {
        Self::new(format!("{run}-{:09}", header.first), header, entries)
    }

    pub(crate) fn of_checkpoint(
        run: &str,
        header: &PieceHeader,
        checkpoint: &Checkpoint,
        cipher: &OptionalCipher,
    ) -> Result<Self> {
        let (first, serial) = (checkpoint.records, checkpoint.snapshot_id.serial);
        let header = PieceHeader { first, serial, ..header.clone() };
        Self::new(format!("{run}-checkpoint-{}", random()), &header, &checkpoint.line(cipher)?)
    }

    /// The name follows from those of the pieces, so a journal that could not be removed afterwards
    /// is known to have been kept already.
    pub(crate) fn keeping(run: &str, pieces: &[Self]) -> Self {
        let names: Vec<_> = pieces.iter().map(|it| it.name.clone()).collect();
        let bytes = pieces.iter().flat_map(|it| &it.bytes).copied().collect();
        Self { name: kept_name(run, &names), bytes }
    }

    fn new(name: String, header: &PieceHeader, entries: &[u8]) -> Result<Self> {
        Ok(Self { name, bytes: [&line(header, &OptionalCipher::default())?, entries].concat() })
    }

    pub(crate) fn header(&self) -> Option<PieceHeader> {
        serde_json::from_slice(verified(lines(&self.bytes).next()?)?).ok()
    }

    /// `state` names the state in errors. Every entry goes through the cipher, which refuses a plain
    /// one wherever it would refuse a plain state.
    pub(crate) fn parse(&self, state: &str, cipher: &OptionalCipher) -> Result<JournalContents> {
        let place = format!("{} in the journal of {state}", self.name);
        let header = self.header().ok_or_else(|| damaged(&place))?;
        if header.trueup_journal_piece != VERSION {
            return Err(other_version(&place, header.trueup_journal_piece, VERSION));
        } else if header.encrypted && cipher.0.is_none() {
            return Err(needs_key(&place));
        }
        let mut contents = JournalContents { lineage: header.lineage, ..<_>::default() };
        let mut next = header.first;
        for line in lines(&self.bytes).skip(1) {
            let json = verified(line).ok_or_else(|| damaged(&place))?;
            if !contents.add(&cipher.open(json, &place)?.plain, &mut next) {
                return Err(damaged(&place));
            }
        }
        Ok(contents)
    }
}

/// A name for a run, which sorts by the time of its start.
pub(crate) fn new_run() -> String {
    format!("{}-{}", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ"), random())
}

/// `names` are those of the run's pieces, in order.
pub(crate) fn kept_name(run: &str, names: &[String]) -> String {
    format!("kept-{run}-{:.8}", content_hash(names.concat().as_bytes()))
}

/// The run that a piece belongs to. There is none for a kept journal, or for someone else's object.
pub(crate) fn run_of(name: &str) -> Option<&str> {
    let (end, _) = name.match_indices('-').nth(1)?;
    let is_plain = name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-');
    let is_dated = name.starts_with(|it: char| it.is_ascii_digit()) && name[..end].contains("Z-");
    (is_plain && is_dated).then(|| &name[..end])
}

fn random() -> String {
    format!("{:.12}", uuid::Uuid::new_v4().simple().to_string())
}

fn damaged(place: &str) -> Diagnostic {
    let detail = format!(
        "{place} is damaged. The journal holds results of an interrupted run that the state may \
         lack. Neither has been changed."
    );
    Diagnostic::error("Damaged state journal", detail)
        .hint("Keep a copy of that piece, then delete it. The next run recovers the others.")
}
