//! Working out the state from the snapshot, the journal and the copy, whenever a run stopped.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use trueup_diagnostic::Diagnostic;
use trueup_model::provider::StoredAttributes;
use trueup_model::state::{Edit, Object, State};

use crate::files::{Files, read_if_present};
use crate::format::{Document, Label, encode_content, with_header};
use crate::journal::{Extent, Log};
use crate::snapshot::Draft;
use crate::snapshot_id::content_hash;
use crate::{Decrypted, SnapshotId, StateLocation};

/// The bytes as they are stored.
pub(crate) struct Found {
    pub(crate) snapshot: Vec<u8>,
    journal: Option<Vec<u8>>,
    copy: Option<Vec<u8>>,
}

pub(crate) struct Recovered {
    /// With the journal's records applied.
    pub(crate) draft: Draft,
    /// The last whole snapshot, and its name.
    pub(crate) opened: Decrypted,
    pub(crate) snapshot_id: SnapshotId,
    /// The copy as it is stored, if the state file was half rewritten.
    pub(crate) mend: Option<Vec<u8>>,
    pub(crate) leftover: Leftover,
}

pub(crate) enum Leftover {
    /// No journal, or one without records.
    Nothing,
    Own {
        extent: Extent,
        records: usize,
    },
    /// A journal for some other snapshot, with the objects on which the two disagree.
    Foreign {
        unsaved: BTreeSet<String>,
    },
}

impl Found {
    /// In this order, a live writer has announced in the journal any snapshot that we saw.
    pub(crate) fn read(files: &Files) -> Result<Self, Diagnostic> {
        let snapshot = read_if_present(&files.state)?.unwrap_or_default();
        let copy = read_if_present(&files.copy)?;
        Ok(Self { snapshot, copy, journal: read_if_present(&files.journal)? })
    }

    pub(crate) fn remote(snapshot: Vec<u8>, location: &StateLocation) -> Result<Self, Diagnostic> {
        let journal = match (read_if_present(&location.journal())?, location.spare_journal()) {
            (None, Some(spare)) => read_if_present(&spare)?,
            (journal, _) => journal,
        };
        Ok(Self { snapshot, copy: None, journal })
    }

    pub(crate) fn recover(self, location: &StateLocation) -> Result<Recovered, Diagnostic> {
        let journal = self.journal.unwrap_or_default();
        let mut log = Log::parse(&journal, &location.journal(), &location.sealing)?;
        let open = |stored: &[u8]| {
            let opened = location.sealing.open(stored, &location.to_string());
            opened.map(|it| (content_hash(&it.plain), it))
        };
        let snapshot = open(&self.snapshot);
        let is_announced = snapshot.as_ref().is_ok_and(|(hash, _)| log.covered_by(hash).is_some());
        // A copy is always whole, so it counts even if a full disk kept it out of the journal.
        let mend = self.copy.filter(|copy| {
            let is_torn = is_torn(&self.snapshot, copy)
                || snapshot.is_err() && is_earlier(&self.snapshot, copy);
            log.extent.length > 0 && !is_announced && is_torn
        });
        let (hash, opened) = mend.as_deref().map_or(snapshot, open)?;
        let document = location.decode(&opened.plain)?;
        let snapshot_id =
            SnapshotId { lineage: document.lineage.clone(), serial: document.serial, hash };
        let may_be_relaid = location.path().is_none() && !log.records.is_empty();
        let relaid = || log.covered_by(&may_be_relaid.then(|| hash_as_written(&document))??);
        let covered = log.covered_by(&snapshot_id.hash).or_else(relaid);
        let mut draft = Draft::new(document);
        let leftover = match covered {
            _ if log.records.is_empty() => Leftover::Nothing,
            None => Leftover::Foreign { unsaved: unsaved(&log, &draft.document.state) },
            Some(covered) => {
                let leftover = Leftover::Own { extent: log.extent, records: log.records.len() };
                draft.adopt_lineage(|| log.lineage);
                log.records.drain(covered..).for_each(|record| draft.apply(record));
                leftover
            }
        };
        Ok(Recovered { draft, opened, snapshot_id, mend, leftover })
    }
}

/// That of the snapshot as it was sent, for a server that keeps the JSON and not its layout.
fn hash_as_written(document: &Document) -> Option<String> {
    let content = encode_content(document).ok()?;
    Some(content_hash(&with_header(&document.lineage, document.serial, &content)))
}

/// Tells a half-written file from one that another program wrote after the crash. Old and new
/// halves can make valid JSON by chance, but then the file starts with the new header.
fn is_torn(snapshot: &[u8], copy: &[u8]) -> bool {
    const SECTOR: usize = 512;
    snapshot.starts_with(&copy[..copy.len().min(SECTOR)])
        || serde_json::from_slice::<serde::de::IgnoredAny>(snapshot).is_err()
            && !snapshot.starts_with("\u{feff}".as_bytes())
}

/// Two halves of envelopes are valid JSON that no key opens. Under the old header, that cannot be
/// another program's later work.
fn is_earlier(snapshot: &[u8], copy: &[u8]) -> bool {
    let labels = Label::of(snapshot).zip(Label::of(copy));
    labels.is_some_and(|(old, new)| old.lineage == new.lineage && old.serial < new.serial)
}

/// The objects that `state` does not show as the journal leaves them.
fn unsaved(log: &Log, state: &State) -> BTreeSet<String> {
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

/// Another program may have written the same JSON in another way.
fn same_attributes(a: &Object, b: &Object) -> bool {
    let parsed = |text| serde_json::from_str::<serde_json::Value>(text).ok();
    match (&a.stored.attributes, &b.stored.attributes) {
        (StoredAttributes::Json(a), StoredAttributes::Json(b)) => {
            parsed(a.text()).is_some_and(|a| Some(a) == parsed(b.text()))
        }
        (a, b) => a == b,
    }
}

impl Leftover {
    /// For a journal that does not belong, and is now at `kept`.
    pub(crate) fn warning(&self, location: &StateLocation, kept: &Path) -> Option<Diagnostic> {
        const MOST_LISTED: usize = 20;
        let Leftover::Foreign { unsaved } = self else { return None };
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
