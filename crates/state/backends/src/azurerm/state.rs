//! Reads and writes one workspace's blob. Its ETag is the state's tag.
//!
//! Only a blob that exists can be leased, so taking the lock may create an empty one. An empty blob
//! counts as no state.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use trueup_azure_client::{Blob, Conditions, Container, ErrorKind, Properties};
use trueup_diagnostic::Diagnostic;
use trueup_store::{
    BackendError, BackendResult, JournalClient, LockInfo, LockOutcome, StateClient, StoredState,
};

use super::backend_error;
use super::journal::BlobJournal;
use super::lease::Lease;

pub(super) struct BlobState {
    pub(super) container: Arc<Container>,
    pub(super) blob: String,
    /// Whether Azure is asked for a snapshot of the blob before each write.
    pub(super) takes_snapshots: bool,
    pub(super) own_lease: Mutex<Option<OwnLease>>,
    pub(super) journal: Option<BlobJournal>,
}

/// The lease that this run took. Azure wants its id with every change.
pub(super) struct OwnLease {
    id: String,
    /// Whether this run has deleted the blob, which ends the lease too.
    is_deleted: bool,
}

impl StateClient for BlobState {
    fn display_name(&self) -> String {
        self.container.address_of(&self.blob)
    }

    fn get(&self) -> BackendResult<Option<StoredState>> {
        let found = self.container.get(&self.blob).map_err(backend_error)?;
        let found = found.filter(|it| !it.bytes.is_empty());
        Ok(found.map(|Blob { bytes, etag }| StoredState { bytes, tag: Some(etag) }))
    }

    fn tag(&self) -> BackendResult<Option<String>> {
        Ok(tag_of(self.properties()?.as_ref()).map(Into::into))
    }

    fn put(&self, bytes: &[u8], expected: Option<&StoredState>) -> BackendResult<Option<String>> {
        let found = self.properties()?;
        if tag_of(found.as_ref()) != expected.and_then(|it| it.tag.as_deref()) {
            return Err(self.changed());
        }
        let (etag, lease) = (found.as_ref().map(|it| &*it.etag), self.lease_id());
        let conditions = Conditions { etag, is_new: found.is_none(), lease: lease.as_deref() };
        // A write replaces the metadata, which has the lock info and whatever users have put there.
        let metadata = found.as_ref().map(|it| it.metadata.clone()).unwrap_or_default();
        let write = || {
            if self.takes_snapshots && expected.is_some() {
                self.container.snapshot(&self.blob, conditions)?;
            }
            self.container.put(&self.blob, bytes, &metadata, conditions)
        };
        write().map(Some).map_err(|error| match error.kind {
            ErrorKind::Changed | ErrorKind::NoSuchBlob => self.changed(),
            _ => backend_error(error),
        })
    }

    fn delete(&self) -> BackendResult<()> {
        let lease = self.lease_id();
        let conditions = Conditions { lease: lease.as_deref(), ..Conditions::default() };
        self.container.delete(&self.blob, conditions).map_err(backend_error)?;
        if let Some(own) = &mut *self.own_lease() {
            own.is_deleted = true;
        }
        Ok(())
    }

    fn lock(&self, info: &LockInfo) -> BackendResult<LockOutcome> {
        let outcome = self.lease().take(info).map_err(backend_error)?;
        if outcome == LockOutcome::Taken {
            *self.own_lease() = Some(OwnLease { id: info.id.clone(), is_deleted: false });
        }
        Ok(outcome)
    }

    fn holds_lock(&self, id: &str) -> BackendResult<bool> {
        self.lease().has_id(id).map_err(backend_error)
    }

    fn unlock(&self, id: &str) -> BackendResult<()> {
        let has_ended = self.own_lease().as_ref().is_some_and(|it| it.id == id && it.is_deleted);
        if !has_ended {
            self.lease().release(id)?;
        }
        self.own_lease().take_if(|it| it.id == id);
        Ok(())
    }

    fn journal(&self) -> Option<&dyn JournalClient> {
        self.journal.as_ref().map(|it| it as _)
    }
}

impl BlobState {
    fn lease(&self) -> Lease<'_> {
        Lease { container: &self.container, blob: &self.blob }
    }

    fn own_lease(&self) -> MutexGuard<'_, Option<OwnLease>> {
        self.own_lease.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn lease_id(&self) -> Option<String> {
        self.own_lease().as_ref().map(|it| it.id.clone())
    }

    fn properties(&self) -> BackendResult<Option<Properties>> {
        self.container.properties(&self.blob, Conditions::default()).map_err(backend_error)
    }

    /// The store reads the state again before it retries, and so finds out what has changed.
    fn changed(&self) -> BackendError {
        let detail = format!("Something else changed {} meanwhile.", self.display_name());
        BackendError::transient(Diagnostic::error("The state has changed", detail))
    }
}

fn tag_of(blob: Option<&Properties>) -> Option<&str> {
    blob.filter(|it| !it.is_empty).map(|it| &*it.etag)
}
