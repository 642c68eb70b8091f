//! Writes a locked remote state, and only ever over a version that this run has read or written.

use std::sync::Arc;

use trueup_diagnostic::Diagnostic;

use super::retrying::RetryBudget;
use super::{
    BackendError, BackendResult, Pieces, RemoteLock, RetryingClient, StoredState, is_same_state,
};
use crate::format::StateHeader;
use crate::lock_info::printable;
use crate::snapshot_id::{content_hash, value_hash};
use crate::{Result, SnapshotId, threads};

pub(crate) struct RemoteState {
    client: RetryingClient,
    lock: Option<RemoteLock>,
    /// Where the journal is kept, or why the backend cannot keep it.
    pub(crate) pieces: Result<Pieces, String>,
    /// The version that was last read or written. Its hash is in the next field.
    last: Option<Arc<StoredState>>,
    last_hash: String,
    /// The content hash and value hash of each write that failed. Any of them may have been stored
    /// anyway, or may still be.
    failed_writes: Vec<(String, Option<String>)>,
    /// Whether the last operation ran out of retries, in which case later ones get fewer.
    is_down: bool,
    /// Whether the lock was lost, or someone else has written the state.
    has_conflict: bool,
}

/// A state as it is stored, and the names of the pieces beside it.
pub(crate) struct Fetched {
    stored: Option<StoredState>,
    /// Where the journal is kept, or why the backend cannot keep it.
    pub(crate) pieces: Result<Pieces, String>,
    pub(crate) names: Vec<String>,
}

impl Fetched {
    /// The pieces are listed while the state is read, so that looking for them takes no time.
    pub(crate) fn read(client: &RetryingClient) -> Result<Self> {
        let get = || client.retry(RetryBudget::Ordinary, || client.get());
        let Some(pieces) = Pieces::of(client) else {
            let reason = "Its backend has no place for a journal.".into();
            return Ok(Self { stored: get()?, pieces: Err(reason), names: Vec::new() });
        };
        let lister = pieces.clone();
        let listing = threads::spawn("listing", move || lister.names()).ok();
        let stored = get()?;
        let (pieces, names) = match listing.and_then(|it| it.join().ok()) {
            Some(Ok(names)) => (Ok(pieces), names),
            Some(Err(error)) if error.is_transient => return Err(error.into()),
            Some(Err(error)) => (Err(error.diagnostic.detail.clone()), Vec::new()),
            None => {
                let detail = format!("The journal of {} could not be listed.", client.name());
                return Err(Diagnostic::error("Backend failed", detail));
            }
        };
        Ok(Self { stored, pieces, names })
    }

    /// The stored bytes, which are empty if there is no state.
    pub(crate) fn bytes(&self) -> &[u8] {
        self.stored.as_ref().map_or(&[], |it| &it.bytes)
    }
}

impl RemoteState {
    pub(crate) fn new(client: RetryingClient, lock: Option<RemoteLock>, fetched: Fetched) -> Self {
        let (last_hash, failed_writes) = (content_hash(fetched.bytes()), Vec::new());
        let (last, pieces) = (fetched.stored.map(Arc::new), fetched.pieces);
        let (is_down, has_conflict) = (false, false);
        Self { client, lock, pieces, last, last_hash, failed_writes, is_down, has_conflict }
    }

    pub(crate) fn is_locked(&self) -> bool {
        self.lock.is_some()
    }

    /// Whether the server may change the layout of what it stores. One that can keep a journal
    /// stores bytes.
    pub(crate) fn may_reformat(&self) -> bool {
        !self.client.has_journal()
    }

    pub(crate) fn has_conflict(&self) -> bool {
        self.has_conflict
    }

    pub(crate) fn may_have_stored(&self, stored: &[u8]) -> bool {
        !self.has_conflict && self.is_failed_write(&content_hash(stored))
    }

    fn is_failed_write(&self, hash: &str) -> bool {
        self.failed_writes.iter().any(|(it, _)| it == hash)
    }

    /// `expected_id` is the snapshot that should be stored now. It is used in error messages.
    pub(crate) fn write(&mut self, stored: &[u8], expected_id: &SnapshotId) -> Result<()> {
        let (bytes, hash) = (Arc::<[u8]>::from(stored), content_hash(stored));
        let tag = self.persist("Failed to save state", |state| {
            let (expected, found) = state.read_stored()?;
            if found == hash && state.is_failed_write(&hash) {
                return Ok(expected.and_then(|it| it.tag.clone()));
            }
            state.ensure_ours(expected.as_deref(), &found, expected_id)?;
            let bytes = bytes.clone();
            let error = match state.client.change(move |it| it.put(&bytes, expected.as_deref())) {
                Ok(tag) => return Ok(tag),
                Err(error) => error,
            };
            state.failed_writes.push((hash.clone(), value_hash(stored)));
            // Some backends reveal a lost lock only by refusing a write, so look for that cause.
            let conflict = (!error.is_transient).then(|| state.check(expected_id).err()).flatten();
            Err(conflict.filter(|_| state.has_conflict).unwrap_or(error))
        })?;
        self.last = Some(Arc::new(StoredState { bytes: stored.into(), tag }));
        self.last_hash = hash;
        Ok(())
    }

    pub(crate) fn confirm(&mut self, expected_id: &SnapshotId) -> Result<()> {
        self.persist("Cannot start a change", |state| state.check(expected_id))
    }

    pub(crate) fn delete(&mut self, expected_id: &SnapshotId) -> Result<()> {
        self.persist("Failed to delete state", |state| {
            if let (Some(stored), found) = state.read_stored()? {
                state.ensure_ours(Some(&stored), &found, expected_id)?;
            }
            state.client.change(|remote| remote.delete())
        })
    }

    /// Releases the lock, and adds any failure to do so to the run's outcome.
    pub(crate) fn release(mut self, outcome: Result<()>) -> Result<()> {
        let budget = if self.is_down { RetryBudget::Brief } else { RetryBudget::Ordinary };
        match (outcome, self.lock.as_mut().map_or(Ok(()), |lock| lock.release(budget))) {
            (Err(mut error), Err(unlocking)) => {
                let hint = unlocking.hint.as_deref().unwrap_or_default();
                error.detail += &format!("\nThe lock could not be released either. {hint}");
                Err(error)
            }
            (outcome, released) => outcome.and(released),
        }
    }

    fn persist<T>(
        &mut self,
        summary: &str,
        mut attempt: impl FnMut(&mut Self) -> BackendResult<T>,
    ) -> Result<T> {
        let budget = if self.is_down { RetryBudget::Brief } else { RetryBudget::Persistent };
        let outcome = self.client.clone().retry(budget, || attempt(self));
        self.is_down = outcome.as_ref().is_err_and(|error| error.is_transient);
        outcome.map_err(|BackendError { mut diagnostic, .. }| {
            if !self.has_conflict {
                diagnostic.summary = summary.into();
            }
            diagnostic
        })
    }

    fn check(&mut self, expected_id: &SnapshotId) -> BackendResult<()> {
        let (stored, found) = self.read_stored()?;
        self.ensure_ours(stored.as_deref(), &found, expected_id)
    }

    /// Reads the stored state and its hash. If it is one of this run's versions, even reformatted,
    /// the hash is the one that this run knows it by.
    fn read_stored(&self) -> BackendResult<(Option<Arc<StoredState>>, String)> {
        let last = self.last.as_ref();
        if let Some(tag) = last.and_then(|it| it.tag.as_ref())
            && self.client.tag()?.as_ref() == Some(tag)
        {
            return Ok((self.last.clone(), self.last_hash.clone()));
        }
        let stored = self.client.get()?.map(Arc::new);
        let bytes = stored.as_ref().map_or(&[][..], |it| &it.bytes);
        if last.is_some_and(|last| is_same_state(&last.bytes, bytes)) {
            return Ok((stored, self.last_hash.clone()));
        }
        // A gateway's error page or a truncated transfer must not be taken for another run's write.
        if !bytes.is_empty() && StateHeader::of(bytes).is_none_or(|it| it.lineage.is_empty()) {
            let detail = format!("What {} sent is not a whole state.", self.client.name());
            return Err(BackendError::transient(Diagnostic::error("Backend failed", detail)));
        }
        let value = self.failed_writes.first().and_then(|_| value_hash(bytes));
        let failed = self.failed_writes.iter().find(|(_, it)| value.is_some() && *it == value);
        let hash = failed.map_or_else(|| content_hash(bytes), |(hash, _)| hash.clone());
        Ok((stored, hash))
    }

    /// Checks that the stored state is one that this run read or wrote, and that the lock is still
    /// held. The lock is checked last, closest to the write, since no backend can make a write
    /// conditional on it.
    fn ensure_ours(
        &mut self,
        stored: Option<&StoredState>,
        hash: &str,
        expected_id: &SnapshotId,
    ) -> BackendResult<()> {
        let name = self.client.name();
        let problem = if hash != self.last_hash && !self.is_failed_write(hash) {
            let change = describe_change(stored.map_or(&[], |it| &it.bytes), expected_id);
            let detail = format!("{name} {change}. It has not been written over.");
            Diagnostic::error("State was changed by another process", detail)
        } else if self.lock.as_mut().map_or(Ok(true), |lock| lock.is_held(&self.client))? {
            return Ok(());
        } else {
            let detail = format!(
                "This run no longer holds the lock on {name}, so it writes no more to that state. \
                 The lock was forced, or the connection that held it has ended."
            );
            Diagnostic::error("State lock was lost", detail)
        };
        self.has_conflict = true;
        let problem = problem.hint("Wait for any other run to end, then plan again.");
        Err(BackendError::permanent(problem))
    }
}

/// Describes how the state differs from the snapshot `expected_id`, as the end of a sentence.
fn describe_change(stored: &[u8], expected_id: &SnapshotId) -> String {
    let SnapshotId { lineage, serial, .. } = expected_id;
    match StateHeader::of(stored) {
        _ if stored.is_empty() => "has been deleted".into(),
        _ if !expected_id.exists() => "has been created since this run began".into(),
        Some(header) if header.lineage != *lineage => {
            let other = printable(&header.lineage);
            format!("now has another lineage, {other}, in the place of {lineage}")
        }
        Some(header) if header.serial != *serial => {
            let age = if header.serial > *serial { "a newer" } else { "an older" };
            format!("now has {age} serial, {}, in the place of {serial}", header.serial)
        }
        _ => format!("has been rewritten since this run saw serial {serial}"),
    }
}
