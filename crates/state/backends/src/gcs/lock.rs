//! The lock, which is an object that is only written if it does not exist.
//!
//! A lock has two ids. OpenTofu shows and accepts only the object's generation, so that is what
//! users see. A run knows its own lock by the id in the object's content, which it can tell even if
//! the response with the generation was lost. Either id releases the lock.

use trueup_diagnostic::Diagnostic;
use trueup_google_client::{Bucket, Encryption, ErrorKind, Precondition};
use trueup_store::{BackendError, BackendResult, LockInfo, LockOutcome};

use super::backend_error;

/// How often to try for a lock that is refused, but is then found to be free.
const ATTEMPTS: usize = 3;

pub(super) struct GcsLock<'a> {
    pub(super) bucket: &'a Bucket,
    pub(super) object: &'a str,
}

struct Holder {
    generation: String,
    /// Its fields are empty if the object does not hold valid lock info.
    info: LockInfo,
}

impl GcsLock<'_> {
    pub(super) fn take(&self, info: &LockInfo) -> BackendResult<LockOutcome> {
        let info = LockInfo { path: self.bucket.address_of(self.object), ..info.clone() };
        let content = serde_json::to_vec(&info).unwrap_or_default();
        for _ in 0..ATTEMPTS {
            let (plain, absent) = (&Encryption::BucketDefault, Precondition::Nothing);
            match self.bucket.put(self.object, &content, plain, absent) {
                Ok(_) => return Ok(LockOutcome::Taken),
                Err(error) if error.kind != ErrorKind::ConditionFailed => {
                    return Err(backend_error(error));
                }
                Err(_) => {}
            }
            match self.holder()? {
                Some(holder) if holder.has_id(&info.id) => return Ok(LockOutcome::Taken),
                Some(Holder { generation, info }) => {
                    return Ok(LockOutcome::HeldBy(Some(LockInfo { id: generation, ..info })));
                }
                None => {}
            }
        }
        Ok(LockOutcome::HeldBy(None))
    }

    pub(super) fn has_id(&self, id: &str) -> BackendResult<bool> {
        Ok(self.holder()?.is_some_and(|holder| holder.has_id(id)))
    }

    /// The id in the object's content, which is empty if there is no lock.
    pub(super) fn written_id(&self) -> BackendResult<String> {
        Ok(self.holder()?.map(|holder| holder.info.id).unwrap_or_default())
    }

    pub(super) fn release(&self, id: &str) -> BackendResult<()> {
        let address = self.bucket.address_of(self.object);
        let detail = match self.holder()? {
            None => format!("There is no lock at {address}."),
            Some(holder) if holder.has_id(id) => {
                match self.bucket.delete(self.object, Precondition::Generation(&holder.generation))
                {
                    Err(error) if error.kind == ErrorKind::ConditionFailed => {
                        format!("The lock at {address} has just passed to another run.")
                    }
                    outcome => return outcome.map_err(backend_error),
                }
            }
            Some(Holder { generation, info }) => {
                format!(
                    "The lock has the ID \"{generation}\", not {id:?}. {:?} holds it.",
                    info.who
                )
            }
        };
        Err(BackendError::permanent(Diagnostic::error("Failed to unlock state", detail)))
    }

    fn holder(&self) -> BackendResult<Option<Holder>> {
        let found = self.bucket.get(self.object, &Encryption::BucketDefault);
        Ok(found.map_err(backend_error)?.map(|object| Holder {
            generation: object.generation,
            info: serde_json::from_slice(&object.bytes).unwrap_or_default(),
        }))
    }
}

impl Holder {
    fn has_id(&self, id: &str) -> bool {
        !id.is_empty() && (self.generation == id || self.info.id == id)
    }
}
