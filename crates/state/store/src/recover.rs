//! Works out the current state from the snapshot, the journal and the copy, at whatever point a run
//! was interrupted.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use trueup_diagnostic::Diagnostic;
use trueup_model::provider::StoredAttributes;
use trueup_model::state::{Edit, Object, State};

use crate::files::{Files, read_if_present};
use crate::format::{Document, StateHeader, encode_content, with_header};
use crate::journal::{JournalContents, JournalExtent};
use crate::snapshot::WorkingState;
use crate::snapshot_id::content_hash;
use crate::{Decrypted, Result, SnapshotId, StateLocation};

/// The files of a state exactly as they are stored, before decryption.
pub(crate) struct StoredFiles {
    pub(crate) snapshot: Vec<u8>,
    journal: Option<Vec<u8>>,
    copy: Option<Vec<u8>>,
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
    pub(crate) leftover: LeftoverJournal,
}

pub(crate) enum LeftoverJournal {
    /// There is no journal, or it has no records.
    Nothing,
    /// The journal belongs to the stored snapshot, and its records have been applied.
    Matching { extent: JournalExtent, records: usize },
    /// The journal belongs to some other snapshot. `unsaved` lists the objects on which the two
    /// disagree.
    Foreign { unsaved: BTreeSet<String> },
}

impl StoredFiles {
    /// The journal is read last, so that it has a checkpoint for any snapshot that a running writer
    /// has stored before it.
    pub(crate) fn read(files: &Files) -> Result<Self> {
        let snapshot = read_if_present(&files.state)?.unwrap_or_default();
        let copy = read_if_present(&files.copy)?;
        Ok(Self { snapshot, copy, journal: read_if_present(&files.journal)? })
    }

    pub(crate) fn remote(snapshot: Vec<u8>, location: &StateLocation) -> Result<Self> {
        let journal = match (read_if_present(&location.journal())?, location.journal_copy()) {
            (None, Some(copy)) => read_if_present(&copy)?,
            (journal, _) => journal,
        };
        Ok(Self { snapshot, copy: None, journal })
    }

    pub(crate) fn recover(self, location: &StateLocation) -> Result<Recovered> {
        let journal = self.journal.unwrap_or_default();
        let mut log = JournalContents::parse(&journal, &location.journal(), &location.cipher)?;
        let open = |stored: &[u8]| {
            let opened = location.cipher.open(stored, &location.to_string());
            opened.map(|it| (content_hash(&it.plain), it))
        };
        let snapshot = open(&self.snapshot);
        let has_checkpoint =
            snapshot.as_ref().is_ok_and(|(hash, _)| log.covered_by(hash).is_some());
        // A copy is always complete, so it is used even if a full disk kept its checkpoint out of
        // the journal.
        let repair_copy = self.copy.filter(|copy| {
            let is_torn = is_torn(&self.snapshot, copy)
                || snapshot.is_err() && is_earlier(&self.snapshot, copy);
            log.extent.length > 0 && !has_checkpoint && is_torn
        });
        let (hash, opened) = repair_copy.as_deref().map_or(snapshot, open)?;
        let document = location.decode(&opened.plain)?;
        let snapshot_id =
            SnapshotId { lineage: document.lineage.clone(), serial: document.serial, hash };
        let may_be_reformatted = location.path().is_none() && !log.records.is_empty();
        let reformatted =
            || log.covered_by(&may_be_reformatted.then(|| hash_as_written(&document))??);
        let covered = log.covered_by(&snapshot_id.hash).or_else(reformatted);
        let mut working = WorkingState::new(document);
        let leftover = match covered {
            _ if log.records.is_empty() => LeftoverJournal::Nothing,
            None => LeftoverJournal::Foreign { unsaved: unsaved(&log, &working.document.state) },
            Some(covered) => {
                let leftover =
                    LeftoverJournal::Matching { extent: log.extent, records: log.records.len() };
                working.adopt_lineage(|| log.lineage);
                log.records.drain(covered..).for_each(|record| working.apply(record));
                leftover
            }
        };
        Ok(Recovered { working, opened, snapshot_id, repair_copy, leftover })
    }
}

/// The hash that the snapshot had when trueup sent it, for a server that reformats the JSON.
fn hash_as_written(document: &Document) -> Option<String> {
    let content = encode_content(document).ok()?;
    Some(content_hash(&with_header(&document.lineage, document.serial, &content)))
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

/// Lists the objects that are not in `state` as the journal's records leave them.
fn unsaved(log: &JournalContents, state: &State) -> BTreeSet<String> {
    let (mut agrees, mut in_flight) = (BTreeMap::new(), BTreeSet::new());
    for edit in log.records.iter().flatten() {
        match edit {
            Edit::Begin { address, .. } => _ = in_flight.insert(address.to_string()),
            Edit::End { address } => _ = in_flight.remove(&address.to_string()),
            Edit::Put { address, object, .. } => {
                let is_same = state.object(address).is_some_and(|it| same_attributes(it, object));
                agrees.insert(address.to_string(), is_same);
            }
            Edit::Remove { address } => {
                agrees.insert(address.to_string(), state.object(address).is_none());
            }
            Edit::Outputs(_) | Edit::Checks(_) => {}
        }
    }
    agrees.retain(|_, agrees| !*agrees);
    agrees.into_keys().chain(in_flight).collect()
}

/// Compares attributes by value, since another program may have formatted the same JSON
/// differently.
fn same_attributes(a: &Object, b: &Object) -> bool {
    let parsed = |text| serde_json::from_str::<serde_json::Value>(text).ok();
    match (&a.stored.attributes, &b.stored.attributes) {
        (StoredAttributes::Json(a), StoredAttributes::Json(b)) => {
            parsed(a.text()).is_some_and(|a| Some(a) == parsed(b.text()))
        }
        (a, b) => a == b,
    }
}

impl LeftoverJournal {
    /// The warning for a journal that does not belong to the state, and is now at the path `kept`.
    pub(crate) fn warning(&self, location: &StateLocation, kept: &Path) -> Option<Diagnostic> {
        const MOST_LISTED: usize = 20;
        let LeftoverJournal::Foreign { unsaved } = self else { return None };
        let mut detail = format!(
            "An interrupted run left a journal, but {location} has been changed since by something else. \
             The journal was not applied, and is kept as {}.",
            kept.display()
        );
        if !unsaved.is_empty() {
            detail.push_str(" The state may lack what that run did to:");
            detail.extend(unsaved.iter().take(MOST_LISTED).map(|it| format!("\n  {it}")));
        }
        if unsaved.len() > MOST_LISTED {
            detail.push_str(&format!("\n  and {} more", unsaved.len() - MOST_LISTED));
        }
        let warning = Diagnostic::warning("Journal does not belong to the state", detail);
        Some(warning.hint("Import any object that it created and the state lacks, then delete it."))
    }
}
