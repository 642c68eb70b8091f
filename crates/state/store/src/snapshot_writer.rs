//! Writes snapshots of a locked state, and tells the user where the results are if that fails.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use trueup_diagnostic::Diagnostic;

use crate::files::{self, cannot};
use crate::journal::Checkpoint;
use crate::local::LocalState;
use crate::remote::RemoteState;
use crate::snapshot::{Snapshot, WorkingState};
use crate::snapshot_id::value_hash;
use crate::{Decrypted, Result, SnapshotId, StateLocation};

/// The pause after a local snapshot is at least this many times as long as the snapshot took. That
/// keeps the total cost of snapshots linear in the length of a run.
const PAUSE_PER_COST: u32 = 48;
/// For a remote state, the least pause follows from its size at this rate. A slow backend must not
/// make the pause longer.
const BYTES_PER_SECOND: f64 = 5e6;

pub(crate) struct SnapshotWriter {
    pub(crate) location: StateLocation,
    pub(crate) journal: PathBuf,
    /// Whether this run has made the journal's file.
    pub(crate) has_journal: bool,
    pub(crate) storage: Storage,
    pub(crate) working: WorkingState,
    /// The snapshot that is stored now.
    pub(crate) snapshot_id: SnapshotId,
    /// Its length before encryption.
    pub(crate) size: usize,
    /// Its value hash, if the server may reformat it.
    value_hash: Option<String>,
    /// Whether this run has saved the results of an interrupted one.
    pub(crate) is_recovered: bool,
    /// Whether the stored snapshot is encrypted with a fallback method, and not the primary one.
    pub(crate) by_fallback: bool,
    /// The backup's path and unencrypted content, until it is written just before the state first
    /// changes.
    pub(crate) backup: Option<(PathBuf, Vec<u8>)>,
}

/// The file or backend that snapshots go to. Dropping it releases the lock.
pub(crate) enum Storage {
    Local(LocalState),
    Backend(RemoteState),
}

impl Storage {
    fn value_hash(&self, plain: &[u8]) -> Option<String> {
        let may_reformat = matches!(self, Self::Backend(remote) if remote.may_reformat());
        may_reformat.then(|| value_hash(plain)).flatten()
    }
}

impl SnapshotWriter {
    /// `opened` is the content of the stored snapshot.
    pub(crate) fn new(
        location: StateLocation,
        storage: Storage,
        working: WorkingState,
        snapshot_id: SnapshotId,
        opened: &Decrypted,
    ) -> Self {
        Self {
            journal: location.journal(),
            has_journal: false,
            location,
            value_hash: None,
            storage,
            working,
            snapshot_id,
            size: opened.plain.len(),
            is_recovered: false,
            by_fallback: opened.by_fallback,
            backup: None,
        }
    }

    /// Prepares for a journal that starts from the stored snapshot, whose content is `plain`.
    pub(crate) fn note_stored(&mut self, plain: &[u8]) {
        self.value_hash = self.storage.value_hash(plain);
    }

    /// Says that the stored snapshot includes this many records.
    pub(crate) fn stored_checkpoint(&self, records: usize) -> Checkpoint {
        let (snapshot_id, value_hash) = (self.snapshot_id.clone(), self.value_hash.clone());
        Checkpoint { snapshot_id, records, value_hash }
    }

    pub(crate) fn checkpoint_of(&self, snapshot: &Snapshot, records: usize) -> Checkpoint {
        let value_hash = self.storage.value_hash(&snapshot.bytes);
        Checkpoint { snapshot_id: snapshot.snapshot_id.clone(), records, value_hash }
    }

    /// Writes a snapshot, which includes this many records, if the content has changed. `note` is
    /// called first, to add the snapshot's checkpoint to the journal.
    pub(crate) fn save(
        &mut self,
        records: usize,
        note: impl FnOnce(&Checkpoint) -> Result<()>,
    ) -> Result<()> {
        self.working.next_snapshot()?.map_or(Ok(()), |it| self.write(it, records, note))
    }

    /// Like [`Self::save`], for the working state's next snapshot that is already encoded.
    pub(crate) fn write(
        &mut self,
        snapshot: Snapshot,
        records: usize,
        note: impl FnOnce(&Checkpoint) -> Result<()>,
    ) -> Result<()> {
        let SnapshotId { lineage, serial, .. } = &snapshot.snapshot_id;
        let stored = self.location.cipher.seal(&snapshot.bytes, lineage, *serial)?;
        self.location.ensure_readable(&stored)?;
        self.write_backup()?;
        let checkpoint = self.checkpoint_of(&snapshot, records);
        note(&checkpoint)?;
        self.working.mark_unsaved();
        match &mut self.storage {
            Storage::Local(file) => file.write(&stored)?,
            Storage::Backend(remote) => {
                remote.write(&stored, &self.snapshot_id).inspect_err(|_| {
                    // If the failed write may have been stored after all, the next one must not
                    // reuse its serial for other content.
                    if remote.may_have_stored(&stored) {
                        self.working.document.serial = *serial;
                    }
                })?
            }
        }
        (self.size, self.value_hash) = (snapshot.bytes.len(), checkpoint.value_hash);
        (self.snapshot_id, self.by_fallback) = (self.working.mark_saved(snapshot), false);
        Ok(())
    }

    /// The backup is encrypted with the primary method, so that turning encryption on leaves no
    /// plain copy behind.
    fn write_backup(&mut self) -> Result<()> {
        if let Some((path, plain)) = self.backup.as_ref().filter(|(_, plain)| !plain.is_empty()) {
            let SnapshotId { lineage, serial, .. } = &self.snapshot_id;
            let stored = self.location.cipher.seal(plain, lineage, *serial)?;
            files::write_synced(path, &stored).map_err(cannot("write", path))?;
        }
        self.backup = None;
        Ok(())
    }

    /// Checks that this run still holds the lock, and that nobody else has changed the state.
    pub(crate) fn confirm(&mut self) -> Result<()> {
        match &mut self.storage {
            Storage::Local(file) => file.ensure_in_place(),
            Storage::Backend(remote) => remote.confirm(&self.snapshot_id),
        }
    }

    /// The pause between snapshots while records keep coming, given how long the last one took.
    pub(crate) fn least_pause(&self, cost: Duration) -> Duration {
        match &self.storage {
            Storage::Local(_) => cost * PAUSE_PER_COST,
            Storage::Backend(_) => Duration::from_secs_f64(self.size as f64 / BYTES_PER_SECOND),
        }
    }

    pub(crate) fn delete(&mut self) -> Result<()> {
        match &mut self.storage {
            Storage::Local(file) => files::remove_if_present(&file.files.state),
            Storage::Backend(remote) => remote.delete(&self.snapshot_id),
        }
    }

    /// Removes the journal and the copies, which only an unfinished run needs.
    pub(crate) fn remove_run_files(&self) -> Result<()> {
        if let Storage::Local(file) = &self.storage {
            file.remove_copies()?;
            return files::remove_if_present(&self.journal);
        }
        for path in self.location.journal_copy().iter().chain([&self.journal]) {
            match fs::remove_file(path) {
                Err(error) if path.exists() && !files::is_read_only(&error) => {
                    return Err(cannot("remove", path)(error));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Ends a run. `saved` is the outcome of its last snapshot, and `is_on_backend` says whether the
    /// pieces of its journal hold every result.
    pub(crate) fn finish(&mut self, saved: Result<()>, is_on_backend: bool) -> Result<()> {
        let saved = match &self.storage {
            Storage::Local(file) => saved.and_then(|()| file.ensure_in_place()),
            Storage::Backend(_) => saved,
        };
        saved.map_err(|error| self.rescue_results(error, is_on_backend))?;
        self.remove_run_files()
    }

    /// Releases the lock, and adds any failure to do so to the run's outcome.
    pub(crate) fn release(self, outcome: Result<()>) -> Result<()> {
        match self.storage {
            Storage::Local(_) => outcome,
            Storage::Backend(remote) => remote.release(outcome),
        }
    }

    /// Saves the results wherever it can after the last snapshot has failed, and adds to the error
    /// where they are and how to recover them.
    fn rescue_results(&mut self, mut error: Diagnostic, is_on_backend: bool) -> Diagnostic {
        let (rescued, journal) = (self.write_errored(), self.journal.display());
        if let Some(copy) = self.location.journal_copy() {
            _ = files::duplicate(&self.journal, &copy);
        }
        let has_file = self.has_journal && self.journal.exists();
        let has_journal = has_file || is_on_backend;
        error.detail.push_str(&match (has_file, is_on_backend) {
            (true, true) => format!(" This run's results are in {journal}, and on the backend."),
            (true, false) => format!(" This run's results are in {journal}."),
            (false, true) => " This run's results are in the journal on the backend.".into(),
            (false, false) if self.has_journal => {
                format!(" {journal} has been deleted, so no later run finds these results.")
            }
            (false, false) => {
                format!(" {journal} could not be written, so no later run finds these results.")
            }
        });
        let whole = rescued.map(|it| format!("The whole state is also in {}", it.display()));
        let hint = match (&self.storage, whole) {
            (Storage::Local(_), Some(whole)) => {
                format!("{whole}. Remove the cause, then copy that file over {}.", self.location)
            }
            (_, None) if !has_journal => "Import the objects that this run created.".into(),
            (Storage::Backend(_), Some(whole)) if !has_journal => format!(
                "{whole}. Compare it with `trueup state pull`, and if nobody else has changed the \
                 state, save it with `trueup state push`."
            ),
            (_, None) => {
                "Keep the journal. Remove the cause, and the next run recovers them.".into()
            }
            (Storage::Backend(remote), Some(whole)) if remote.has_conflict() => format!(
                "Run `trueup plan` in this folder. It saves the results if nobody has changed the \
                 state, and otherwise lists the objects to import. {whole}, without the work of \
                 others."
            ),
            (Storage::Backend(_), Some(whole)) => format!(
                "Once the backend works again, run `trueup plan` in this folder to recover them. \
                 {whole}, which `trueup state push` saves from any folder."
            ),
        };
        error.hint(hint)
    }

    /// Writes the whole state to `errored.tfstate`, or failing that to the temporary folder.
    fn write_errored(&mut self) -> Option<PathBuf> {
        self.working.mark_unsaved();
        let snapshot = self.working.next_snapshot().ok()??;
        let SnapshotId { lineage, serial, .. } = &snapshot.snapshot_id;
        let stored = self.location.cipher.seal(&snapshot.bytes, lineage, *serial).ok()?;
        let places = [
            files::unused(&self.location.errored()),
            std::env::temp_dir().join(format!("errored-{}.tfstate", uuid::Uuid::new_v4())),
        ];
        places.into_iter().find(|place| trueup_os::replace_durably(place, &stored).is_ok())
    }
}
