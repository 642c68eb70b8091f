//! A remote state that is held. It is written only over what this run read or wrote.

use std::sync::Arc;

use trueup_diagnostic::Diagnostic;

use super::link::Effort;
use super::{BackendError, Link, RemoteLock, StoredState, is_same_state};
use crate::SnapshotId;
use crate::format::Label;
use crate::lock_info::printable;
use crate::snapshot_id::content_hash;

pub(crate) struct RemoteState {
    link: Link,
    lock: Option<RemoteLock>,
    /// What was last read or written, and its hash.
    last: Option<Arc<StoredState>>,
    known: String,
    /// The hashes of writes that failed. One may have landed, or may still.
    doubtful: Vec<String>,
    /// The last operation ran out of attempts, so the next ones get few.
    is_down: bool,
    /// The lock was lost, or somebody else wrote.
    is_contested: bool,
}

impl RemoteState {
    /// With the stored bytes, which are empty if there is no state.
    pub(crate) fn fetch(
        link: Link,
        lock: Option<RemoteLock>,
    ) -> Result<(Self, Vec<u8>), Diagnostic> {
        let last = link.retry(Effort::Ordinary, || link.get())?.map(Arc::new);
        let bytes = last.as_ref().map(|it| it.bytes.clone()).unwrap_or_default();
        let (known, doubtful) = (content_hash(&bytes), Vec::new());
        Ok((Self { link, lock, last, known, doubtful, is_down: false, is_contested: false }, bytes))
    }

    pub(crate) fn size(&self) -> usize {
        self.last.as_ref().map_or(0, |it| it.bytes.len())
    }

    pub(crate) fn is_contested(&self) -> bool {
        self.is_contested
    }

    pub(crate) fn may_hold(&self, stored: &[u8]) -> bool {
        !self.is_contested && self.doubtful.contains(&content_hash(stored))
    }

    /// `snapshot_id` names what should be there, for messages.
    pub(crate) fn write(
        &mut self,
        stored: &[u8],
        snapshot_id: &SnapshotId,
    ) -> Result<(), Diagnostic> {
        let (bytes, hash) = (Arc::<[u8]>::from(stored), content_hash(stored));
        let tag = self.persist("Failed to save state", |state| {
            let (over, found) = state.look()?;
            if found == hash && state.doubtful.contains(&hash) {
                return Ok(over.and_then(|it| it.tag.clone()));
            }
            state.ensure_ours(over.as_deref(), &found, snapshot_id)?;
            let bytes = bytes.clone();
            let fault = match state.link.change(move |it| it.put(&bytes, over.as_deref())) {
                Ok(tag) => return Ok(tag),
                Err(fault) => fault,
            };
            state.doubtful.push(hash.clone());
            // Some backends tell of a lost lock only by refusing a write.
            let contest = (!fault.is_transient).then(|| state.check(snapshot_id).err()).flatten();
            Err(contest.filter(|_| state.is_contested).unwrap_or(fault))
        })?;
        (self.known, self.last) = (hash, Some(Arc::new(StoredState { bytes: stored.into(), tag })));
        Ok(())
    }

    pub(crate) fn confirm(&mut self, snapshot_id: &SnapshotId) -> Result<(), Diagnostic> {
        self.persist("Cannot start a change", |state| state.check(snapshot_id))
    }

    pub(crate) fn delete(&mut self, snapshot_id: &SnapshotId) -> Result<(), Diagnostic> {
        self.persist("Failed to delete state", |state| {
            if let (Some(stored), found) = state.look()? {
                state.ensure_ours(Some(&stored), &found, snapshot_id)?;
            }
            state.link.change(|remote| remote.delete())
        })
    }

    /// Gives up the lock, and adds a failure in that to the outcome of the run.
    pub(crate) fn release(mut self, outcome: Result<(), Diagnostic>) -> Result<(), Diagnostic> {
        let effort = if self.is_down { Effort::Brief } else { Effort::Ordinary };
        match (outcome, self.lock.as_mut().map_or(Ok(()), |lock| lock.release(effort))) {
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
        mut attempt: impl FnMut(&mut Self) -> Result<T, BackendError>,
    ) -> Result<T, Diagnostic> {
        let effort = if self.is_down { Effort::Brief } else { Effort::Dogged };
        let outcome = self.link.clone().retry(effort, || attempt(self));
        self.is_down = outcome.as_ref().is_err_and(|fault| fault.is_transient);
        outcome.map_err(|BackendError { mut diagnostic, .. }| {
            if !self.is_contested {
                diagnostic.summary = summary.into();
            }
            diagnostic
        })
    }

    fn check(&mut self, snapshot_id: &SnapshotId) -> Result<(), BackendError> {
        let (stored, found) = self.look()?;
        self.ensure_ours(stored.as_deref(), &found, snapshot_id)
    }

    /// What is stored now, and the hash by which this run knows it.
    fn look(&self) -> Result<(Option<Arc<StoredState>>, String), BackendError> {
        let last = self.last.as_ref();
        if let Some(tag) = last.and_then(|it| it.tag.as_ref())
            && self.link.tag()?.as_ref() == Some(tag)
        {
            return Ok((self.last.clone(), self.known.clone()));
        }
        let stored = self.link.get()?.map(Arc::new);
        let bytes = stored.as_ref().map_or(&[][..], |it| &it.bytes);
        if last.is_some_and(|last| is_same_state(&last.bytes, bytes)) {
            return Ok((stored, self.known.clone()));
        }
        // A gateway's error or a transfer that broke off is not another run's work.
        if !bytes.is_empty() && Label::of(bytes).is_none_or(|it| it.lineage.is_empty()) {
            let detail = format!("What {} sent is not a whole state.", self.link.place());
            return Err(BackendError::transient(Diagnostic::error("Backend failed", detail)));
        }
        let hash = content_hash(bytes);
        Ok((stored, hash))
    }

    /// The lock comes last, since no backend can make a write depend on it.
    fn ensure_ours(
        &mut self,
        stored: Option<&StoredState>,
        hash: &str,
        snapshot_id: &SnapshotId,
    ) -> Result<(), BackendError> {
        let place = self.link.place();
        let problem = if hash != self.known && !self.doubtful.iter().any(|it| it == hash) {
            let change = change(stored.map_or(&[], |it| &it.bytes), snapshot_id);
            let detail = format!("{place} {change}. It has not been written over.");
            Diagnostic::error("State was changed by another process", detail)
        } else if self.lock.as_mut().map_or(Ok(true), |lock| lock.is_held(&self.link))? {
            return Ok(());
        } else {
            let detail = format!(
                "This run no longer holds the lock on {place}, so it writes no more to that state. \
                 The lock was forced, or the connection that held it has ended."
            );
            Diagnostic::error("State lock was lost", detail)
        };
        self.is_contested = true;
        Err(BackendError::permanent(
            problem.hint("Wait for any other run to end, then plan again."),
        ))
    }
}

/// What somebody did to the state that `snapshot_id` names, as the end of a sentence.
fn change(stored: &[u8], snapshot_id: &SnapshotId) -> String {
    match Label::of(stored) {
        _ if stored.is_empty() => "has been deleted".into(),
        _ if !snapshot_id.exists() => "has been created since this run began".into(),
        Some(label) if label.lineage != snapshot_id.lineage => format!(
            "now has another lineage, {}, in the place of {}",
            printable(&label.lineage),
            snapshot_id.lineage
        ),
        Some(label) if label.serial != snapshot_id.serial => {
            let age = if label.serial > snapshot_id.serial { "a newer" } else { "an older" };
            format!(
                "now has {age} serial, {}, in the place of {}",
                label.serial, snapshot_id.serial
            )
        }
        _ => format!("has been rewritten since this run saw serial {}", snapshot_id.serial),
    }
}
