//! Works out the current state from the snapshot, the journals and the copy, at whatever point a
//! run was interrupted. Only [`saving`] writes anything.

mod leftovers;
pub(crate) mod saving;
mod unsaved;

use std::cell::OnceCell;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::state::State;

use crate::files::{Files, read_if_present, read_journal};
use crate::format::{Document, StateHeader, encode_content, with_header};
use crate::journal::file::ParsedFile;
use crate::journal::{Checkpoint, JournalContents};
use crate::snapshot::WorkingState;
use crate::snapshot_id::{content_hash, value_hash};
use crate::{Decrypted, Result, SnapshotId, StateLocation};
use leftovers::Leftover;
pub(crate) use leftovers::{FoundPieces, JournalParts};
use unsaved::unsaved;

/// A state, with every result that reached the journal.
#[derive(Debug)]
pub struct LoadedState {
    pub state: State,
    pub snapshot_id: SnapshotId,
    pub warnings: Diagnostics,
}

/// A state and its journals exactly as they are stored, before decryption.
pub(crate) struct StoredFiles {
    pub(crate) snapshot: Vec<u8>,
    journal: Option<Vec<u8>>,
    copy: Option<Vec<u8>>,
    pieces: FoundPieces,
}

pub(crate) struct Recovered {
    /// The state with the journal's records applied.
    pub(crate) working: WorkingState,
    /// The last complete snapshot, whose id follows.
    pub(crate) opened: Decrypted,
    pub(crate) snapshot_id: SnapshotId,
    /// The stored bytes of the copy, if the state file was only half rewritten and must be restored
    /// from it.
    pub(crate) repair_copy: Option<Vec<u8>>,
    pub(crate) journals: Vec<(JournalParts, Verdict)>,
}

/// How a journal relates to the stored snapshot.
pub(crate) enum Verdict {
    /// The snapshot includes all of the run's `records`.
    Saved { records: usize },
    /// The records that the snapshot lacks have been applied, except for `missing` lost ones.
    Replayed { records: usize, missing: usize },
    /// The journal belongs to some other snapshot. `unsaved` lists what the state lacks of it.
    Foreign { unsaved: Vec<String> },
    /// Some piece cannot be read. The journal `is_foreign` if the state has certainly moved past it.
    Unreadable { problem: Diagnostic, is_foreign: bool },
}

impl StoredFiles {
    /// The journal is read last, so that it has a checkpoint for any snapshot that a running writer
    /// has stored before it.
    pub(crate) fn read(files: &Files) -> Result<Self> {
        let snapshot = read_if_present(&files.state)?.unwrap_or_default();
        let copy = read_if_present(&files.copy)?;
        let journal = read_journal(&files.journal)?;
        Ok(Self { snapshot, copy, journal, pieces: FoundPieces::default() })
    }

    pub(crate) fn remote(
        snapshot: Vec<u8>,
        pieces: FoundPieces,
        location: &StateLocation,
    ) -> Result<Self> {
        let journal = match (read_journal(&location.journal())?, location.journal_copy()) {
            (None, Some(copy)) => read_journal(&copy)?,
            (journal, _) => journal,
        };
        Ok(Self { snapshot, copy: None, journal, pieces })
    }

    pub(crate) fn recover(self, location: &StateLocation) -> Result<Recovered> {
        let parse = |it: Vec<u8>| ParsedFile::parse(&it, &location.journal(), &location.cipher);
        let file = self.journal.map(parse).transpose()?.filter(|it| it.extent.length > 0);
        let open = |stored: &[u8]| {
            let opened = location.cipher.open(stored, &location.to_string());
            opened.map(|it| (content_hash(&it.plain), it))
        };
        let snapshot = open(&self.snapshot);
        let lacks_checkpoint = |file: &ParsedFile| {
            let hash = snapshot.as_ref().ok().map(|(hash, _)| hash);
            file.contents.covered_by(|it| Some(&it.snapshot_id.hash) == hash).is_none()
        };
        // A copy is always complete, so it is used even if a full disk kept its checkpoint out of
        // the journal.
        let repair_copy = self.copy.filter(|copy| {
            let is_torn = is_torn(&self.snapshot, copy)
                || snapshot.is_err() && is_earlier(&self.snapshot, copy);
            file.as_ref().is_some_and(lacks_checkpoint) && is_torn
        });
        let (hash, opened) = repair_copy.as_deref().map_or(snapshot, open)?;
        let document = location.decode(&opened.plain)?;
        let snapshot_id =
            SnapshotId { lineage: document.lineage.clone(), serial: document.serial, hash };
        let stored = StoredSnapshot {
            id: &snapshot_id,
            plain: &opened.plain,
            document: &document,
            is_remote: location.path().is_none(),
            other_hashes: OnceCell::new(),
        };
        let journals = self.pieces.into_journals(file, location).into_iter();
        let journals = journals.map(|it| (stored.records_of(&it.contents), it)).collect();
        let mut working = WorkingState::new(document);
        let journals = replay(journals, &snapshot_id, &mut working);
        working.fill_in_dependencies();
        Ok(Recovered { working, opened, snapshot_id, repair_copy, journals })
    }
}

/// The stored snapshot, for finding its checkpoint in a journal.
struct StoredSnapshot<'a> {
    id: &'a SnapshotId,
    plain: &'a [u8],
    document: &'a Document,
    is_remote: bool,
    /// Its value hash, and the hash that it has in trueup's own layout.
    other_hashes: OnceCell<(Option<String>, Option<String>)>,
}

impl StoredSnapshot<'_> {
    /// How many of the journal's records the snapshot includes, or `None` if it is not from the run.
    fn records_of(&self, journal: &JournalContents) -> Option<usize> {
        let exact = journal.covered_by(|it| it.snapshot_id.hash == self.id.hash);
        let is_like = |it: &Checkpoint| self.is_reformatted(it) || self.is_placeholder_for(it);
        exact.or_else(|| journal.covered_by(|it| self.is_remote && is_like(it)))
    }

    /// Some servers change the layout of the JSON that they store, or the order of its keys.
    fn is_reformatted(&self, checkpoint: &Checkpoint) -> bool {
        let Document { lineage, serial, .. } = self.document;
        if (lineage, *serial) != (&checkpoint.snapshot_id.lineage, checkpoint.snapshot_id.serial) {
            return false;
        }
        let (by_value, as_written) = self.other_hashes.get_or_init(|| {
            let content = encode_content(self.document).ok();
            let as_written = content.map(|it| content_hash(&with_header(lineage, *serial, &it)));
            (value_hash(self.plain), as_written)
        });
        by_value.is_some() && *by_value == checkpoint.value_hash
            || as_written.as_ref() == Some(&checkpoint.snapshot_id.hash)
    }

    /// On most backends, any command of OpenTofu stores an empty state where it finds none. That
    /// must not cut off the journal of a first apply.
    fn is_placeholder_for(&self, checkpoint: &Checkpoint) -> bool {
        let Document { serial, state, .. } = self.document;
        !checkpoint.snapshot_id.exists() && *serial <= 1 && *state == State::default()
    }
}

/// Applies the records that the snapshot lacks. Each journal comes with the number of its records
/// that the snapshot includes. Two runs without a lock may have left a journal for one snapshot,
/// and may disagree, so only the last is replayed.
fn replay(
    journals: Vec<(Option<usize>, Leftover)>,
    stored: &SnapshotId,
    working: &mut WorkingState,
) -> Vec<(JournalParts, Verdict)> {
    let (mut verdicts, mut has_replayed) = (Vec::new(), false);
    let mut foreign = Vec::new();
    for (covered, Leftover { parts, mut contents, problem }) in journals.into_iter().rev() {
        let records = contents.length();
        let lacking = contents.records.split_off(&covered.unwrap_or(0));
        let verdict = match (problem, covered, lacking.last_key_value()) {
            (Some(problem), ..) => {
                let is_foreign =
                    covered.is_none() && parts.precedes(&stored.lineage, stored.serial);
                Verdict::Unreadable { problem, is_foreign }
            }
            (None, _, None) => Verdict::Saved { records },
            (None, Some(covered), Some((last, _))) if !has_replayed => {
                let missing = last - covered - (lacking.len() - 1);
                working.adopt_lineage(|| contents.lineage);
                lacking.into_values().for_each(|record| working.apply(record));
                has_replayed = true;
                Verdict::Replayed { records, missing }
            }
            _ => {
                foreign.push((parts, lacking));
                continue;
            }
        };
        verdicts.push((parts, verdict));
    }
    verdicts.extend(foreign.into_iter().map(|(parts, records)| {
        (parts, Verdict::Foreign { unsaved: unsaved(records.values(), &working.document.state) })
    }));
    verdicts
}

/// Tells a half-written file from one that another program wrote after the crash. The old and new
/// halves may form valid JSON by chance, but then the file starts with the new header.
fn is_torn(snapshot: &[u8], copy: &[u8]) -> bool {
    const SECTOR: usize = 512;
    snapshot.starts_with(&copy[..copy.len().min(SECTOR)])
        || serde_json::from_slice::<serde::de::IgnoredAny>(snapshot).is_err()
            && !snapshot.starts_with("\u{feff}".as_bytes())
}

/// Detects a half-written encrypted file, which may be valid JSON that no key decrypts. If it still
/// has an earlier serial than the copy, it cannot be another program's later work.
fn is_earlier(snapshot: &[u8], copy: &[u8]) -> bool {
    let labels = StateHeader::of(snapshot).zip(StateHeader::of(copy));
    labels.is_some_and(|(old, new)| old.lineage == new.lineage && old.serial < new.serial)
}

impl Recovered {
    pub(crate) fn has(&self, is_it: impl Fn(&Verdict) -> bool) -> bool {
        self.journals.iter().any(|(_, verdict)| is_it(verdict))
    }

    /// The warnings for a reader, which leaves each journal where it is.
    pub(crate) fn warnings(&self, location: &StateLocation) -> Diagnostics {
        let warning = |(parts, verdict): &(JournalParts, Verdict)| {
            let file = parts.file.map(|_| location.journal().display().to_string());
            let pieces = format!("the pieces {}-* on the backend", parts.run);
            let places = file.into_iter().chain((!parts.pieces.is_empty()).then_some(pieces));
            verdict.warning(parts, location, &Vec::from_iter(places))
        };
        self.journals.iter().filter_map(warning).collect()
    }

    /// The state with the id of the snapshot that recovery would save, so that a plan made from it
    /// can still be applied after recovery.
    pub(crate) fn into_loaded(self, warnings: Diagnostics) -> Result<LoadedState> {
        let next = self.working.next_snapshot()?;
        let snapshot_id = next.map_or(self.snapshot_id, |it| it.snapshot_id);
        Ok(LoadedState { state: self.working.document.state, snapshot_id, warnings })
    }
}

impl Verdict {
    /// Whether the journal must be kept for the user. One with pieces may be no more than what is
    /// left of a run that another machine has recovered.
    fn is_worth_keeping(&self, parts: &JournalParts) -> bool {
        match self {
            Self::Saved { .. } | Self::Replayed { .. } => false,
            Self::Foreign { unsaved } => !unsaved.is_empty() || parts.run.is_empty(),
            Self::Unreadable { .. } => true,
        }
    }

    /// `places` are where the journal is kept.
    fn warning(
        &self,
        parts: &JournalParts,
        location: &StateLocation,
        places: &[String],
    ) -> Option<Diagnostic> {
        let lacking = match self {
            Self::Replayed { missing: missing @ 1.., .. } => return Some(gap(location, *missing)),
            _ if !self.is_worth_keeping(parts) => return None,
            Self::Unreadable { problem, is_foreign: false } => {
                let detail = format!("The state is shown without it. {}", problem.detail);
                let warning = Diagnostic::warning("Journal cannot be read", detail);
                return Some(warning.maybe_hint(problem.hint.clone()));
            }
            Self::Unreadable { problem, .. } => format!(" {}", problem.detail),
            Self::Foreign { unsaved } if !unsaved.is_empty() => {
                format!(" The state may lack what that run did to:\n  {}", unsaved.join("\n  "))
            }
            _ => String::new(),
        };
        let detail = format!(
            "An interrupted run left a journal, but {location} has been changed since by something \
             else. The journal was not applied, and is kept as {}.{lacking}",
            places.join(" and ")
        );
        let warning = Diagnostic::warning("Journal does not belong to the state", detail);
        Some(warning.hint("Import any object that it created and the state lacks, then delete it."))
    }
}

fn gap(location: &StateLocation, missing: usize) -> Diagnostic {
    let detail = format!(
        "Pieces with {missing} of its records are missing from the journal of {location}. The \
         others were applied. Objects that the missing records created are in no state."
    );
    Diagnostic::warning("Journal is incomplete", detail)
        .hint("Look for the objects that the plan would create, and import those that exist.")
}
