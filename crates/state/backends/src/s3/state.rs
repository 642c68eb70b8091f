//! Reads and writes one workspace's object, and its MD5 digest in DynamoDB.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use md5::{Digest, Md5};
use trueup_aws_client::{ErrorKind, Precondition, S3Object, Table};
use trueup_diagnostic::Diagnostic;
use trueup_store::{
    BackendError, BackendResult, JournalClient, LockInfo, LockOutcome, StateClient, StoredState,
};

use super::locks::S3Locks;
use super::{Storage, backend_error};

const DIGEST: &str = "Digest";
/// The pauses between reads of an object that does not match its digest: ten seconds in all.
const PAUSES_MS: &[u64] =
    if cfg!(test) { &[1] } else { &[250, 250, 500, 1000, 2000, 2000, 2000, 2000] };

pub(super) struct S3State {
    pub(super) storage: Arc<Storage>,
    pub(super) key: String,
}

impl StateClient for S3State {
    fn display_name(&self) -> String {
        format!("s3://{}", self.path())
    }

    fn get(&self) -> BackendResult<Option<StoredState>> {
        let mut pauses = PAUSES_MS.iter();
        loop {
            let found = self.object()?;
            let Some(table) = &self.storage.table else { return Ok(found) };
            let (expected, actual) = (self.digest(table)?, found.as_ref().map(|it| md5(&it.bytes)));
            match (expected, pauses.next()) {
                (None, _) => return Ok(found),
                (expected, _) if expected == actual => return Ok(found),
                (_, Some(pause)) => std::thread::sleep(Duration::from_millis(*pause)),
                (Some(expected), None) => return Err(self.mismatch(table, &expected, actual)),
            }
        }
    }

    fn tag(&self) -> BackendResult<Option<String>> {
        // An error response to HEAD has no body, so a permanent error is left for `get` to explain.
        let tag = self.storage.bucket.etag(&self.key);
        tag.or_else(|error| if error.is_transient { Err(backend_error(error)) } else { Ok(None) })
    }

    fn put(&self, bytes: &[u8], expected: Option<&StoredState>) -> BackendResult<Option<String>> {
        // The digest is removed first, because neither engine checks an object that has none. A
        // kill between these steps then leaves a readable state, where a stale digest would block
        // both.
        self.remove_digest()?;
        let tag = self.replace(bytes, expected)?;
        if let Some(table) = &self.storage.table {
            // The state is safely stored even if this fails, for the same reason.
            let _ = table.put(&self.digest_id(), DIGEST, &md5(bytes));
        }
        Ok(tag)
    }

    fn delete(&self) -> BackendResult<()> {
        self.remove_digest()?;
        match self.storage.bucket.delete(&self.key, None) {
            Err(error) if error.kind != ErrorKind::NoSuchObject => Err(backend_error(error)),
            _ => Ok(()),
        }
    }

    fn lock(&self, info: &LockInfo) -> BackendResult<LockOutcome> {
        self.locks().take(info)
    }

    fn holds_lock(&self, id: &str) -> BackendResult<bool> {
        self.locks().are_held_by(id)
    }

    fn unlock(&self, id: &str) -> BackendResult<()> {
        self.locks().release(id)
    }

    fn journal(&self) -> Option<&dyn JournalClient> {
        Some(self)
    }
}

impl S3State {
    fn locks(&self) -> S3Locks<'_> {
        S3Locks::new(&self.storage, &self.key, self.path())
    }

    /// The state's name in the DynamoDB table and in lock info.
    fn path(&self) -> String {
        format!("{}/{}", self.storage.bucket.name(), self.key)
    }

    fn object(&self) -> BackendResult<Option<StoredState>> {
        let found = self.storage.bucket.get(&self.key).map_err(backend_error)?;
        Ok(found.map(|S3Object { bytes, etag }| StoredState { bytes, tag: etag }))
    }

    fn replace(
        &self,
        bytes: &[u8],
        expected: Option<&StoredState>,
    ) -> BackendResult<Option<String>> {
        let Storage { bucket, state_tags, refuses_conditions, .. } = &*self.storage;
        let write = |precondition| bucket.put(&self.key, bytes, state_tags, precondition);
        let precondition = match expected {
            _ if refuses_conditions.load(Relaxed) => Precondition::Anything,
            Some(StoredState { tag: Some(tag), .. }) => Precondition::ETag(tag),
            Some(_) => Precondition::Anything,
            None => Precondition::Nothing,
        };
        let error = match write(precondition) {
            Ok(tag) => return Ok(tag),
            Err(error) => error,
        };
        // Stores without conditional writes refuse them in many ways, such as with 400 or 501. So
        // no refusal is final until the plain write that OpenTofu makes has been refused too.
        if error.is_transient || precondition == Precondition::Anything {
            return Err(backend_error(error));
        }
        match self.object()? {
            // An earlier attempt succeeded, and only its response was lost.
            Some(now) if now.bytes == bytes => Ok(now.tag),
            // The precondition does hold, so this store must be unable to evaluate it.
            now if now.as_ref() == expected => {
                let tag = write(Precondition::Anything).map_err(backend_error)?;
                let is_lasting = matches!(error.kind, ErrorKind::NotImplemented | ErrorKind::Other);
                refuses_conditions.fetch_or(is_lasting, Relaxed);
                Ok(tag)
            }
            _ => {
                let detail = format!("Something else wrote to {} meanwhile.", self.display_name());
                Err(BackendError::transient(Diagnostic::error("The state has changed", detail)))
            }
        }
    }

    fn digest_id(&self) -> String {
        format!("{}-md5", self.path())
    }

    fn digest(&self, table: &Table) -> BackendResult<Option<String>> {
        let is_digest = |text: &String| hex::decode(text).is_ok_and(|it| it.len() == 16);
        match table.get(&self.digest_id(), DIGEST) {
            Ok(found) => Ok(found.filter(is_digest).map(|it| it.to_lowercase())),
            // Users who only read a state often have no access to its table.
            Err(error) if matches!(error.kind, ErrorKind::Denied | ErrorKind::NotFound) => Ok(None),
            Err(error) => Err(backend_error(error)),
        }
    }

    fn remove_digest(&self) -> BackendResult<()> {
        match self.storage.table.as_ref().map(|table| table.delete(&self.digest_id(), None)) {
            // With `-lock=false`, a configuration may create or destroy its own table.
            Some(Err(error)) if error.kind != ErrorKind::NotFound => Err(backend_error(error)),
            _ => Ok(()),
        }
    }

    fn mismatch(&self, table: &Table, expected: &str, actual: Option<String>) -> BackendError {
        let (state, table) = (self.display_name(), table.name());
        let actual = actual.map_or("does not exist".into(), |it| format!("has the MD5 {it}"));
        let detail = format!(
            "{state} {actual}, but the table {table} records {expected}. The object was changed \
             without the table, or a run was killed between writing the two."
        );
        let item = serde_json::json!({"LockID": {"S": self.digest_id()}}).to_string();
        let hint = format!(
            "Restore the right version of the object. If it is right as it is, remove the digest: \
             aws dynamodb delete-item --table-name {table} --key '{}'",
            item.replace('\'', r"'\''")
        );
        BackendError::permanent(
            Diagnostic::error("The state does not match its digest", detail).hint(hint),
        )
    }
}

fn md5(bytes: &[u8]) -> String {
    hex::encode(Md5::digest(bytes))
}
