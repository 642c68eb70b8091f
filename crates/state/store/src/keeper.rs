//! A state that is held, and the draft of what it is to hold.

use std::path::PathBuf;
use std::time::Duration;

use trueup_diagnostic::Diagnostic;

use crate::files::{self, cannot};
use crate::local::LocalState;
use crate::remote::RemoteState;
use crate::snapshot::Draft;
use crate::{SnapshotId, StateLocation};

/// The pause after a local snapshot is at least this many times its cost, which keeps a run linear.
const PAUSE_PER_COST: u32 = 10;
/// The same for a remote one, by its size, since a slow backend must not make the pause longer.
const BYTES_PER_SECOND: f64 = 5e6;

pub(crate) struct Keeper {
    pub(crate) location: StateLocation,
    pub(crate) journal: PathBuf,
    pub(crate) medium: Medium,
    pub(crate) draft: Draft,
    /// Names what is stored.
    pub(crate) snapshot_id: SnapshotId,
    /// What is stored is not encrypted by the primary method.
    pub(crate) by_fallback: bool,
    /// Where the earlier plain bytes go before the state first changes.
    pub(crate) backup: Option<(PathBuf, Vec<u8>)>,
}

/// Dropping it releases the lock.
pub(crate) enum Medium {
    Local(LocalState),
    Backend(RemoteState),
}

impl Keeper {
    /// Writes a snapshot if the content has changed. `announce` records it in the journal first.
    pub(crate) fn save(
        &mut self,
        announce: impl FnOnce(&SnapshotId) -> Result<(), Diagnostic>,
    ) -> Result<(), Diagnostic> {
        let Some(snapshot) = self.draft.next_snapshot()? else { return Ok(()) };
        let SnapshotId { lineage, serial, .. } = &snapshot.snapshot_id;
        let stored = self.location.sealing.seal(&snapshot.bytes, lineage, *serial)?;
        self.write_backup()?;
        announce(&snapshot.snapshot_id)?;
        self.draft.mark_unsaved();
        match &mut self.medium {
            Medium::Local(file) => file.write(&stored)?,
            Medium::Backend(remote) => {
                remote.write(&stored, &self.snapshot_id).inspect_err(|_| {
                    // One serial must not name two contents.
                    if remote.may_hold(&stored) {
                        self.draft.document.serial = *serial;
                    }
                })?
            }
        }
        (self.snapshot_id, self.by_fallback) = (self.draft.mark_saved(snapshot), false);
        Ok(())
    }

    /// By the primary method, so that encrypting a state leaves no plain backup.
    fn write_backup(&mut self) -> Result<(), Diagnostic> {
        if let Some((path, plain)) = self.backup.as_ref().filter(|(_, plain)| !plain.is_empty()) {
            let stored = self.location.sealing.seal(
                plain,
                &self.snapshot_id.lineage,
                self.snapshot_id.serial,
            )?;
            files::write_synced(path, &stored).map_err(cannot("write", path))?;
        }
        self.backup = None;
        Ok(())
    }

    /// Whether a snapshot could be written now.
    pub(crate) fn confirm(&mut self) -> Result<(), Diagnostic> {
        match &mut self.medium {
            Medium::Local(file) => file.ensure_in_place(),
            Medium::Backend(remote) => remote.confirm(&self.snapshot_id),
        }
    }

    /// How long a record may wait for its snapshot to begin, given what the last one cost.
    pub(crate) fn pause(&self, lag: Duration, cost: Duration) -> Duration {
        match &self.medium {
            Medium::Local(_) => lag.max(cost * PAUSE_PER_COST),
            Medium::Backend(remote) => {
                let least = Duration::from_secs_f64(remote.size() as f64 / BYTES_PER_SECOND);
                lag.saturating_sub(cost).max(least)
            }
        }
    }

    pub(crate) fn delete(&mut self) -> Result<(), Diagnostic> {
        match &mut self.medium {
            Medium::Local(file) => files::remove_if_present(&file.files.state),
            Medium::Backend(remote) => remote.delete(&self.snapshot_id),
        }
    }

    /// Removes what only an unfinished run needs.
    pub(crate) fn tidy(&self) -> Result<(), Diagnostic> {
        if let Medium::Local(file) = &self.medium {
            file.remove_copies()?;
        }
        if let Some(spare) = self.location.spare_journal().filter(|it| it.exists()) {
            files::remove_if_present(&spare)?;
        }
        files::remove_if_present(&self.journal)
    }

    /// Ends a run, given how its last snapshot went.
    pub(crate) fn conclude(&mut self, saved: Result<(), Diagnostic>) -> Result<(), Diagnostic> {
        let saved = match &self.medium {
            Medium::Local(file) => saved.and_then(|()| file.ensure_in_place()),
            Medium::Backend(_) => saved,
        };
        saved.map_err(|error| self.rescue(error))?;
        self.tidy()
    }

    /// Gives up the lock, and adds a failure in that to the outcome of the run.
    pub(crate) fn release(self, outcome: Result<(), Diagnostic>) -> Result<(), Diagnostic> {
        match self.medium {
            Medium::Local(_) => outcome,
            Medium::Backend(remote) => remote.release(outcome),
        }
    }

    /// Says where the results are, and how to go on.
    fn rescue(&mut self, mut error: Diagnostic) -> Diagnostic {
        let (rescued, journal) = (self.write_errored(), self.journal.display());
        if let Some(spare) = self.location.spare_journal() {
            _ = files::duplicate(&self.journal, &spare);
        }
        let has_journal = self.journal.exists();
        error.detail.push_str(&match has_journal {
            true => format!(" The results that this run reported are in {journal}."),
            false => format!(" {journal} has been deleted, so no later run finds these results."),
        });
        let whole = rescued.map(|it| format!("The whole state is also in {}", it.display()));
        let hint = match (&self.medium, whole) {
            (Medium::Local(_), Some(whole)) => {
                format!("{whole}. Remove the cause, then copy that file over {}.", self.location)
            }
            (_, None) if !has_journal => "Import the objects that this run created.".into(),
            (Medium::Backend(_), Some(whole)) if !has_journal => format!(
                "{whole}. Compare it with `trueup state pull`, and if nobody else has changed the \
                 state, save it with `trueup state push`."
            ),
            (_, None) => "Keep that file. Remove the cause, and the next run recovers them.".into(),
            (Medium::Backend(remote), Some(whole)) if remote.is_contested() => format!(
                "Run `trueup plan` in this folder. It saves the results if nobody has changed the \
                 state, and otherwise lists the objects to import. {whole}, without the work of \
                 others."
            ),
            (Medium::Backend(_), Some(whole)) => format!(
                "Once the backend works again, run `trueup plan` in this folder to recover them. \
                 {whole}, which `trueup state push` saves from any folder."
            ),
        };
        error.hint(hint)
    }

    /// Puts the whole state wherever it can be written.
    fn write_errored(&mut self) -> Option<PathBuf> {
        self.draft.mark_unsaved();
        let snapshot = self.draft.next_snapshot().ok()??;
        let SnapshotId { lineage, serial, .. } = &snapshot.snapshot_id;
        let stored = self.location.sealing.seal(&snapshot.bytes, lineage, *serial).ok()?;
        let places = [
            files::unused(&self.location.errored()),
            std::env::temp_dir().join(format!("errored-{}.tfstate", uuid::Uuid::new_v4())),
        ];
        places.into_iter().find(|place| trueup_os::replace_durably(place, &stored).is_ok())
    }
}
