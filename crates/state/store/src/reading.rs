//! Reads a state without a lock, even while another run is writing it.

use std::path::Path;
use std::time::Duration;

use trueup_diagnostic::{Diagnostic, Diagnostics};

use crate::files::{Files, read_if_present};
use crate::journal::piece::run_of;
use crate::location::{LocationKind, StateLocation};
use crate::recovery::{FoundPieces, Recovered, StoredFiles, Verdict};
use crate::remote::{Fetched, Pieces, RetryingClient};
use crate::{LoadedState, Result, lock};

impl StateLocation {
    /// Reads the state. This call blocks, but locks and writes nothing. A missing state is read as
    /// an empty one.
    pub fn read(&self) -> Result<LoadedState> {
        let (recovered, warnings) = self.read_unlocked()?;
        recovered.into_loaded(warnings)
    }

    /// Warns if a run has left a journal, in this folder or on the backend. This call blocks, and
    /// needs no key, since it reads neither the state nor the journal.
    pub fn unsaved_results(&self) -> Option<Diagnostic> {
        let LocationKind::Backend { remote, .. } = &self.kind else { return None };
        let file = [self.journal()].into_iter().chain(self.journal_copy()).find(|it| it.exists());
        let listing = Pieces::of(&self.retrying_client(remote)).map(|it| it.names());
        let finding = match (listing, file) {
            (Some(Ok(names)), _) if names.iter().any(|it| run_of(it).is_some()) => {
                "A run has left results in the journal on the backend.".into()
            }
            (_, Some(file)) => format!("A run has left results in the journal {}.", file.display()),
            (Some(Err(error)), None) if error.is_transient => {
                format!("A run may have left results in the journal. {}", error.diagnostic.detail)
            }
            _ => return self.other_journals_warning(),
        };
        let detail =
            format!("{finding} {self} may lack them, and OpenTofu and Terraform cannot see them.");
        let hint = "Run `trueup plan` here before you use any other tool, to save them.";
        Some(Diagnostic::warning("Unsaved results", detail).hint(hint))
    }

    pub(crate) fn read_unlocked(&self) -> Result<(Recovered, Diagnostics)> {
        let (recovered, is_changing, location) = match &self.kind {
            LocationKind::File(path) => (read_file(self, path)?, false, self.clone()),
            LocationKind::Backend { remote, .. } => {
                read_remote(self, &self.retrying_client(remote))?
            }
        };
        let mut warnings = if is_changing { Diagnostics::new() } else { recovered.warnings(self) };
        warnings.extend(location.other_journals_warning());
        Ok((recovered, warnings))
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
            Ok(recovered) if recovered.has(|it| matches!(it, Verdict::Replayed { .. })) => 0,
            Ok(recovered) if recovered.has(|it| matches!(it, Verdict::Foreign { .. })) => TRIES,
            Err(_) => TRIES,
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

/// A run in progress replaces the snapshot and deletes pieces at any moment, so the two may not fit
/// together. They are then read again, until they fit or have stopped changing. Also returns whether
/// they never did either, and the location with the journal that was read.
fn read_remote(
    location: &StateLocation,
    client: &RetryingClient,
) -> Result<(Recovered, bool, StateLocation)> {
    const TRIES: usize = 5;
    let (journal, mut tries, mut previous) = (location.journal(), 0, None);
    loop {
        tries += 1;
        let had_journal = journal.exists();
        let fetched = Fetched::read(client)?;
        let pieces = FoundPieces::fetch(&fetched)?;
        let has_lost_a_part = pieces.has_changed;
        let location = location.under_earlier_token(fetched.bytes()).unwrap_or(location.clone());
        let found = StoredFiles::remote(fetched.bytes().into(), pieces, &location)?;
        let recovered = found.recover(&location)?;
        let fits = !has_lost_a_part
            && (!had_journal || journal.exists())
            && !recovered.has(|it| {
                matches!(it, Verdict::Foreign { .. } | Verdict::Replayed { missing: 1.., .. })
            });
        let seen = Some((recovered.snapshot_id.clone(), fetched.names));
        let is_settled = fits || seen == previous;
        if is_settled || tries == TRIES {
            return Ok((recovered, !is_settled, location));
        }
        previous = seen;
    }
}
