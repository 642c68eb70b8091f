//! Working out the state from the snapshot, the journal and the copy, whenever a run stopped.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_state::{Edit, State};

use crate::basis::content_hash;
use crate::files::{Files, read_if_present};
use crate::format::decode;
use crate::journal::Log;
use crate::snapshot::Draft;
use crate::{Basis, lock};

/// A state, with every result that reached the journal.
#[derive(Debug)]
pub struct Loaded {
    pub state: State,
    pub basis: Basis,
    pub warnings: Diagnostics,
}

/// Reads a state without locking or writing anything, even while it is being rewritten. A missing
/// file is an empty state.
pub fn read(path: &Path) -> Result<Loaded, Diagnostic> {
    let (recovered, warnings) = read_unlocked(path)?;
    let Recovered { draft, basis, .. } = recovered;
    // What a lock holder would save, so that a plan made from this can be applied by one.
    let basis = draft.next_snapshot()?.map_or(basis, |snapshot| snapshot.basis);
    Ok(Loaded { state: draft.document.state, basis, warnings })
}

pub(crate) fn read_unlocked(path: &Path) -> Result<(Recovered, Diagnostics), Diagnostic> {
    const PAUSE: Duration = Duration::from_millis(20);
    const TRIES: usize = 100;
    /// OpenTofu empties the file before each write, but a first run also leaves it empty for long.
    const TRIES_WHILE_EMPTY: usize = 5;
    let files = Files::of(path);
    let mut tries = 0;
    let recovered = loop {
        tries += 1;
        let found = Found::read(&files)?;
        let steady = read_if_present(path)?.unwrap_or_default() == found.snapshot;
        let result = found.recover(&files);
        let patience = match &result {
            Ok(Recovered { leftover: Leftover::Own { .. }, .. }) => 0,
            Ok(Recovered { leftover: Leftover::Foreign { .. }, .. }) | Err(_) => TRIES,
            Ok(_) if !steady => TRIES,
            Ok(recovered) if !recovered.basis.exists() => TRIES_WHILE_EMPTY,
            Ok(_) => 0,
        };
        // A writer may have finished just now, so one more look is needed even without a lock.
        if tries > patience || steady && tries > 1 && !lock::is_locked(path) {
            break result?;
        }
        if !steady || lock::is_locked(path) {
            std::thread::sleep(PAUSE);
        }
    };
    let warning = recovered.leftover.warning(&files, &files.journal);
    Ok((recovered, warning.into_iter().collect()))
}

/// The bytes on disk.
pub(crate) struct Found {
    snapshot: Vec<u8>,
    journal: Option<Vec<u8>>,
    copy: Option<Vec<u8>>,
}

pub(crate) struct Recovered {
    /// With the journal's records applied.
    pub(crate) draft: Draft,
    /// The last whole snapshot, and its name.
    pub(crate) bytes: Vec<u8>,
    pub(crate) basis: Basis,
    /// The state file was half rewritten, so `bytes` come from the copy.
    pub(crate) torn: bool,
    pub(crate) leftover: Leftover,
}

pub(crate) enum Leftover {
    /// No journal, or one without records.
    Nothing,
    Own {
        length: usize,
        records: usize,
    },
    /// A journal for some other snapshot, with the objects that its last records concern.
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

    pub(crate) fn recover(self, files: &Files) -> Result<Recovered, Diagnostic> {
        let mut log = Log::parse(&self.journal.unwrap_or_default(), &files.journal)?;
        let was_rewriting = self.copy.is_some();
        let hash = content_hash(&self.snapshot);
        // A copy is always whole, so it counts even if a full disk kept it out of the journal.
        let copy = self.copy.filter(|copy| {
            log.length > 0 && log.covered_by(&hash).is_none() && is_torn(&self.snapshot, copy)
        });
        let torn = copy.is_some();
        let (hash, bytes) = copy.map_or((hash, self.snapshot), |copy| (content_hash(&copy), copy));
        let document = decode(&bytes, &files.state)?;
        let basis = Basis { lineage: document.lineage.clone(), serial: document.serial, hash };
        let mut draft = Draft::new(document);
        let leftover = match log.covered_by(&basis.hash) {
            _ if log.records.is_empty() => Leftover::Nothing,
            None => Leftover::Foreign { unsaved: unsaved(&log, was_rewriting) },
            Some(covered) => {
                let leftover = Leftover::Own { length: log.length, records: log.records.len() };
                draft.adopt_lineage(|| log.lineage);
                log.records.drain(covered..).for_each(|record| draft.apply(record));
                leftover
            }
        };
        Ok(Recovered { draft, bytes, basis, torn, leftover })
    }
}

/// Tells a half-written file from one that another program wrote after the crash. Old and new
/// halves can make valid JSON by chance, but then the file starts with the new header.
fn is_torn(snapshot: &[u8], copy: &[u8]) -> bool {
    const SECTOR: usize = 512;
    snapshot.starts_with(&copy[..copy.len().min(SECTOR)])
        || serde_json::from_slice::<serde::de::IgnoredAny>(snapshot).is_err()
            && !snapshot.starts_with("\u{feff}".as_bytes())
}

/// The objects in the records after the last snapshot that was surely written.
fn unsaved(log: &Log, was_rewriting: bool) -> BTreeSet<String> {
    let mut written = log.checkpoints.iter().rev().skip(was_rewriting.into());
    let edits = log.records[written.next().map_or(0, |it| it.records)..].iter().flatten();
    let addresses = edits.filter_map(|edit| match edit {
        Edit::Begin { address, .. } | Edit::Put { address, .. } | Edit::Remove { address } => {
            Some(address.to_string())
        }
        _ => None,
    });
    addresses.collect()
}

impl Leftover {
    /// For a journal that does not belong, and is now at `kept`.
    pub(crate) fn warning(&self, files: &Files, kept: &Path) -> Option<Diagnostic> {
        const MOST_LISTED: usize = 20;
        let Leftover::Foreign { unsaved } = self else { return None };
        let mut detail = format!(
            "An interrupted run left a journal, but {} has been changed since by something else. \
             The journal was not applied, and is kept as {}.",
            files.state.display(),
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
