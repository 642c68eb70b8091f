//! Reading a state with no lock, while a run may be writing it.

use std::path::Path;
use std::time::Duration;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::state::State;

use crate::files::{Files, read_if_present};
use crate::location::{Place, StateLocation};
use crate::recover::{Found, Leftover, Recovered};
use crate::remote::Link;
use crate::{SnapshotId, lock};

/// A state, with every result that reached the journal.
#[derive(Debug)]
pub struct LoadedState {
    pub state: State,
    pub snapshot_id: SnapshotId,
    pub warnings: Diagnostics,
}

impl StateLocation {
    /// Blocks, but locks and writes nothing. A missing state is an empty one.
    pub fn read(&self) -> Result<LoadedState, Diagnostic> {
        let (recovered, warnings) = self.read_unlocked()?;
        let Recovered { draft, snapshot_id, .. } = recovered;
        // What a lock holder would save, so that a plan made from this can be applied by one.
        let snapshot_id =
            draft.next_snapshot()?.map_or(snapshot_id, |snapshot| snapshot.snapshot_id);
        Ok(LoadedState { state: draft.document.state, snapshot_id, warnings })
    }

    pub(crate) fn read_unlocked(&self) -> Result<(Recovered, Diagnostics), Diagnostic> {
        let recovered = match &self.place {
            Place::File(path) => read_file(self, path)?,
            Place::Backend { remote, .. } => read_remote(self, &Link::new(remote, self))?,
        };
        let warning = recovered.leftover.warning(self, &self.journal());
        Ok((recovered, warning.into_iter().collect()))
    }
}

fn read_file(location: &StateLocation, path: &Path) -> Result<Recovered, Diagnostic> {
    const PAUSE: Duration = Duration::from_millis(20);
    const TRIES: usize = 100;
    /// OpenTofu empties the file before each write, but a first run also leaves it empty for long.
    const TRIES_WHILE_EMPTY: usize = 5;
    let files = Files::of(path);
    let mut tries = 0;
    loop {
        tries += 1;
        let found = Found::read(&files)?;
        let steady = read_if_present(path)?.unwrap_or_default() == found.snapshot;
        let result = found.recover(location);
        let patience = match &result {
            Ok(Recovered { leftover: Leftover::Own { .. }, .. }) => 0,
            Ok(Recovered { leftover: Leftover::Foreign { .. }, .. }) | Err(_) => TRIES,
            Ok(_) if !steady => TRIES,
            Ok(recovered) if !recovered.snapshot_id.exists() => TRIES_WHILE_EMPTY,
            Ok(_) => 0,
        };
        // A writer may have finished just now, so one more look is needed even without a lock.
        if tries > patience || steady && tries > 1 && !lock::is_locked(path) {
            break result;
        }
        if !steady || lock::is_locked(path) {
            std::thread::sleep(PAUSE);
        }
    }
}

fn read_remote(location: &StateLocation, link: &Link) -> Result<Recovered, Diagnostic> {
    const TRIES: usize = 3;
    let (journal, mut tries) = (location.journal(), 0);
    loop {
        tries += 1;
        let had_journal = journal.exists();
        let recovered = Found::remote(link.fetch()?, location)?.recover(location)?;
        // A run in this folder may have ended, or another begun, since the snapshot was fetched.
        let is_steady = match recovered.leftover {
            Leftover::Own { .. } => true,
            Leftover::Nothing => !had_journal || journal.exists(),
            Leftover::Foreign { .. } => !lock::is_locked(&journal),
        };
        if is_steady || tries == TRIES {
            return Ok(recovered);
        }
    }
}
