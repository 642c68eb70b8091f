//! Reads a state without a lock, even while another run is writing it.

use std::path::Path;
use std::time::Duration;

use trueup_diagnostic::Diagnostics;
use trueup_model::state::State;

use crate::files::{Files, read_if_present};
use crate::location::{LocationKind, StateLocation};
use crate::recover::{LeftoverJournal, Recovered, StoredFiles};
use crate::remote::RetryingClient;
use crate::{Result, SnapshotId, lock};

/// A state, with every result that reached the journal.
#[derive(Debug)]
pub struct LoadedState {
    pub state: State,
    pub snapshot_id: SnapshotId,
    pub warnings: Diagnostics,
}

impl StateLocation {
    /// Reads the state. This call blocks, but locks and writes nothing. A missing state is read as
    /// an empty one.
    pub fn read(&self) -> Result<LoadedState> {
        let (recovered, warnings) = self.read_unlocked()?;
        let Recovered { working, snapshot_id, .. } = recovered;
        // Use the id of the snapshot that recovery would save, so that a plan made from this state
        // can still be applied after recovery.
        let snapshot_id =
            working.next_snapshot()?.map_or(snapshot_id, |snapshot| snapshot.snapshot_id);
        Ok(LoadedState { state: working.document.state, snapshot_id, warnings })
    }

    pub(crate) fn read_unlocked(&self) -> Result<(Recovered, Diagnostics)> {
        let recovered = match &self.kind {
            LocationKind::File(path) => read_file(self, path)?,
            LocationKind::Backend { remote, .. } => {
                read_remote(self, &self.retrying_client(remote))?
            }
        };
        let warning = recovered.leftover.warning(self, &self.journal());
        Ok((recovered, warning.into_iter().collect()))
    }
}

fn read_file(location: &StateLocation, path: &Path) -> Result<Recovered> {
    const PAUSE: Duration = Duration::from_millis(20);
    const TRIES: usize = 100;
    /// OpenTofu empties the file before each write, so an empty file is read again. But it also
    /// stays empty for long during a first run, so this wait is short.
    const TRIES_WHILE_EMPTY: usize = 5;
    let files = Files::of(path);
    let mut tries = 0;
    loop {
        tries += 1;
        let found = StoredFiles::read(&files)?;
        let is_unchanged = read_if_present(path)?.unwrap_or_default() == found.snapshot;
        let result = found.recover(location);
        let max_tries = match &result {
            Ok(Recovered { leftover: LeftoverJournal::Matching { .. }, .. }) => 0,
            Ok(Recovered { leftover: LeftoverJournal::Foreign { .. }, .. }) | Err(_) => TRIES,
            Ok(_) if !is_unchanged => TRIES,
            Ok(recovered) if !recovered.snapshot_id.exists() => TRIES_WHILE_EMPTY,
            Ok(_) => 0,
        };
        // A writer may have finished just now, so the file is read at least twice even if it is not
        // locked.
        if tries > max_tries || is_unchanged && tries > 1 && !lock::is_locked(path) {
            break result;
        }
        if !is_unchanged || lock::is_locked(path) {
            std::thread::sleep(PAUSE);
        }
    }
}

fn read_remote(location: &StateLocation, client: &RetryingClient) -> Result<Recovered> {
    const TRIES: usize = 3;
    let (journal, mut tries) = (location.journal(), 0);
    loop {
        tries += 1;
        let had_journal = journal.exists();
        let recovered = StoredFiles::remote(client.fetch()?, location)?.recover(location)?;
        // A run in this folder may have ended, or another begun, since the snapshot was fetched.
        let is_consistent = match recovered.leftover {
            LeftoverJournal::Matching { .. } => true,
            LeftoverJournal::Nothing => !had_journal || journal.exists(),
            LeftoverJournal::Foreign { .. } => !lock::is_locked(&journal),
        };
        if is_consistent || tries == TRIES {
            return Ok(recovered);
        }
    }
}
