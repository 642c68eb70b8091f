//! One workspace's object, and its digest in DynamoDB.

use std::sync::Arc;
use std::time::Duration;

use md5::{Digest, Md5};
use trueup_aws_client::{Expect, Kind, Object, Table};
use trueup_diagnostic::Diagnostic;
use trueup_store::{BackendError, LockInfo, LockOutcome, StateClient, StoredState};

use super::locks::Locks;
use super::{Storage, fault};

const DIGEST: &str = "Digest";
/// The pauses between reads of an object that does not match its digest: ten seconds in all.
const PAUSES_MS: &[u64] =
    if cfg!(test) { &[1] } else { &[250, 250, 500, 1000, 2000, 2000, 2000, 2000] };

pub(super) struct State {
    pub(super) storage: Arc<Storage>,
    pub(super) key: String,
}

impl StateClient for State {
    fn place(&self) -> String {
        format!("s3://{}", self.path())
    }

    fn get(&self) -> Result<Option<StoredState>, BackendError> {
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

    fn tag(&self) -> Result<Option<String>, BackendError> {
        // A refusal of this request has no body, so `get` is left to explain it.
        let tag = self.storage.bucket.tag(&self.key);
        tag.or_else(|error| if error.is_transient { Err(fault(error)) } else { Ok(None) })
    }

    fn put(
        &self,
        bytes: &[u8],
        over: Option<&StoredState>,
    ) -> Result<Option<String>, BackendError> {
        // Neither engine checks an object that has no digest. So a kill between these three
        // steps leaves a state that both can read, where a stale digest would keep both out.
        self.remove_digest()?;
        let tag = self.replace(bytes, over)?;
        if let Some(table) = &self.storage.table {
            // For the same reason the state is safely stored even if this fails.
            let _ = table.put(&self.digest_id(), DIGEST, &md5(bytes));
        }
        Ok(tag)
    }

    fn delete(&self) -> Result<(), BackendError> {
        self.remove_digest()?;
        match self.storage.bucket.delete(&self.key, None) {
            Err(error) if error.kind != Kind::NoObject => Err(fault(error)),
            _ => Ok(()),
        }
    }

    fn lock(&self, info: &LockInfo) -> Result<LockOutcome, BackendError> {
        Locks::of(self).take(info)
    }

    fn holds(&self, id: &str) -> Result<bool, BackendError> {
        Locks::of(self).are_held_by(id)
    }

    fn unlock(&self, id: &str) -> Result<(), BackendError> {
        Locks::of(self).release(id)
    }
}

impl State {
    /// Names the state in the table and in locks.
    pub(super) fn path(&self) -> String {
        format!("{}/{}", self.storage.bucket.name(), self.key)
    }

    fn object(&self) -> Result<Option<StoredState>, BackendError> {
        let found = self.storage.bucket.get(&self.key).map_err(fault)?;
        Ok(found.map(|Object { bytes, tag }| StoredState { bytes, tag }))
    }

    fn replace(
        &self,
        bytes: &[u8],
        over: Option<&StoredState>,
    ) -> Result<Option<String>, BackendError> {
        let Storage { bucket, state_tags, .. } = &*self.storage;
        let write = |expect| bucket.put(&self.key, bytes, state_tags, expect);
        let expect = match over {
            Some(StoredState { tag: Some(tag), .. }) => Expect::Tag(tag),
            Some(_) => Expect::Anything,
            None => Expect::Nothing,
        };
        let error = match write(expect) {
            Ok(tag) => return Ok(tag),
            Err(error) => error,
        };
        if !matches!(error.kind, Kind::Unmet | Kind::NoObject | Kind::NotImplemented) {
            return Err(fault(error));
        }
        match self.object()? {
            // An earlier attempt landed, and only its answer was lost.
            Some(now) if now.bytes == bytes => Ok(now.tag),
            // The condition does hold, so this store cannot evaluate it.
            now if now.as_ref() == over => write(Expect::Anything).map_err(fault),
            _ => {
                let detail = format!("Something else wrote to {} meanwhile.", self.place());
                Err(BackendError::transient(Diagnostic::error("The state has changed", detail)))
            }
        }
    }

    fn digest_id(&self) -> String {
        format!("{}-md5", self.path())
    }

    fn digest(&self, table: &Table) -> Result<Option<String>, BackendError> {
        let is_digest = |text: &String| hex::decode(text).is_ok_and(|it| it.len() == 16);
        match table.get(&self.digest_id(), DIGEST) {
            Ok(found) => Ok(found.filter(is_digest).map(|it| it.to_lowercase())),
            // Those who only read a state often have no access to its table.
            Err(error) if matches!(error.kind, Kind::Denied | Kind::NotFound) => Ok(None),
            Err(error) => Err(fault(error)),
        }
    }

    fn remove_digest(&self) -> Result<(), BackendError> {
        match self.storage.table.as_ref().map(|table| table.delete(&self.digest_id(), None)) {
            // With `-lock=false`, a configuration may create or destroy its own table.
            Some(Err(error)) if error.kind != Kind::NotFound => Err(fault(error)),
            _ => Ok(()),
        }
    }

    fn mismatch(&self, table: &Table, expected: &str, actual: Option<String>) -> BackendError {
        let (place, table) = (self.place(), table.name());
        let actual = actual.map_or("does not exist".into(), |it| format!("has the MD5 {it}"));
        let detail = format!(
            "{place} {actual}, but the table {table} records {expected}. The object was changed \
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
