//! Reads and writes one workspace's object. Its generation is the state's tag.

use std::sync::Arc;

use trueup_diagnostic::Diagnostic;
use trueup_google_client::{ErrorKind, Object, Precondition};
use trueup_store::{
    BackendError, BackendResult, JournalClient, LockInfo, LockOutcome, StateClient, StoredState,
};

use super::lock::GcsLock;
use super::{Storage, backend_error};

pub(super) struct GcsState {
    pub(super) storage: Arc<Storage>,
    pub(super) object: String,
    pub(super) lock_object: String,
}

impl GcsState {
    fn lock_file(&self) -> GcsLock<'_> {
        GcsLock { bucket: &self.storage.bucket, object: &self.lock_object }
    }
}

impl StateClient for GcsState {
    fn display_name(&self) -> String {
        self.storage.bucket.address_of(&self.object)
    }

    fn get(&self) -> BackendResult<Option<StoredState>> {
        let Storage { bucket, encryption } = &*self.storage;
        let found = bucket.get(&self.object, encryption).map_err(backend_error)?;
        // A missing bucket or a wrong endpoint must not pass for an empty state. Only with a bucket
        // is there a listing, which an account that just reads states may be denied.
        if found.is_none()
            && let Err(error) = bucket.list_folder(&self.object)
            && error.kind == ErrorKind::NotFound
        {
            return Err(backend_error(error));
        }
        Ok(found.map(|Object { bytes, generation }| StoredState { bytes, tag: Some(generation) }))
    }

    fn tag(&self) -> BackendResult<Option<String>> {
        self.storage.bucket.generation(&self.object).map_err(backend_error)
    }

    fn put(&self, bytes: &[u8], expected: Option<&StoredState>) -> BackendResult<Option<String>> {
        let Storage { bucket, encryption } = &*self.storage;
        let generation = expected.and_then(|it| it.tag.as_deref());
        let precondition = generation.map_or(Precondition::Nothing, Precondition::Generation);
        match bucket.put(&self.object, bytes, encryption, precondition) {
            Ok(generation) => Ok(Some(generation)),
            // The store reads the state again before it retries, and so finds out who wrote it.
            Err(error) if error.kind == ErrorKind::ConditionFailed => {
                let detail = format!("{} was written to meanwhile.", self.display_name());
                Err(BackendError::transient(Diagnostic::error("The state has changed", detail)))
            }
            Err(error) => Err(backend_error(error)),
        }
    }

    fn delete(&self) -> BackendResult<()> {
        self.storage.bucket.delete(&self.object, Precondition::Anything).map_err(backend_error)
    }

    fn lock(&self, info: &LockInfo) -> BackendResult<LockOutcome> {
        self.lock_file().take(info)
    }

    fn holds_lock(&self, id: &str) -> BackendResult<bool> {
        self.lock_file().has_id(id)
    }

    fn requested_lock_id(&self, _: &LockInfo) -> BackendResult<String> {
        self.lock_file().written_id()
    }

    fn unlock(&self, id: &str) -> BackendResult<()> {
        self.lock_file().release(id)
    }

    fn journal(&self) -> Option<&dyn JournalClient> {
        Some(self)
    }
}
