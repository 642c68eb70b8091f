//! The lock file and the DynamoDB lock. Where both are configured, the file is taken first.

use trueup_aws_client::{Error, ErrorKind, Precondition, Table};
use trueup_diagnostic::Diagnostic;
use trueup_store::{BackendError, BackendResult, LockInfo, LockOutcome};

use super::{Storage, backend_error};

const INFO: &str = "Info";
/// How often to try for a lock that is refused, but is then found to be free.
const ATTEMPTS: usize = 3;

pub(super) struct S3Locks<'a> {
    path: String,
    all: Vec<S3Lock<'a>>,
}

enum S3Lock<'a> {
    File(&'a Storage, String),
    Item(&'a Table, String),
}

/// A lock file or item as it was read.
struct StoredLock {
    /// `None` if the content is not valid lock info.
    info: Option<LockInfo>,
    /// The file's ETag or the item's text, which makes a delete conditional.
    version: Option<String>,
}

impl<'a> S3Locks<'a> {
    /// `key` is the state's key in the bucket, and `path` is that key after the bucket's name.
    pub(super) fn new(storage: &'a Storage, key: &str, path: String) -> Self {
        let file = S3Lock::File(storage, format!("{key}.tflock"));
        let item = storage.table.as_ref().map(|table| S3Lock::Item(table, path.clone()));
        let all = storage.uses_lock_file.then_some(file).into_iter().chain(item).collect();
        Self { path, all }
    }

    /// Takes every configured lock, or else none of them.
    pub(super) fn take(&self, info: &LockInfo) -> BackendResult<LockOutcome> {
        let text = to_go_json(&LockInfo { path: self.path.clone(), ..info.clone() });
        for (index, lock) in self.all.iter().enumerate() {
            let outcome = lock.take(&info.id, &text);
            let taken = match &outcome {
                Ok(LockOutcome::Taken) => continue,
                // A request that got no response may still have taken the lock.
                Err(error) if error.is_transient => &self.all[..=index],
                _ => &self.all[..index],
            };
            let released = Self::release_each(taken, &info.id);
            // If the locks that were already taken cannot be released, the user must be told.
            return outcome.and_then(|outcome| released.map(|_| outcome)).map_err(backend_error);
        }
        Ok(if self.all.is_empty() { LockOutcome::Unsupported } else { LockOutcome::Taken })
    }

    pub(super) fn are_held_by(&self, id: &str) -> BackendResult<bool> {
        for lock in &self.all {
            if !lock.read().map_err(backend_error)?.is_some_and(|it| it.has_id(id)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Finding the id in one of the two locks is enough, since a killed run may have taken or
    /// released only one.
    pub(super) fn release(&self, id: &str) -> BackendResult<()> {
        let found = Self::release_each(&self.all, id).map_err(backend_error)?;
        if found.iter().any(|(_, it)| it.has_id(id)) {
            return Ok(());
        }
        let detail = match found.first() {
            None if self.all.is_empty() => "The backend is configured without a lock.".into(),
            None => format!("s3://{} is not locked.", self.path),
            Some((_, StoredLock { info: Some(other), .. })) => {
                format!("The lock has the ID {:?}, not {id:?}. {:?} holds it.", other.id, other.who)
            }
            Some((lock, _)) => format!("The lock cannot be understood. Delete {lock} by hand."),
        };
        Err(BackendError::permanent(Diagnostic::error("Failed to unlock state", detail)))
    }

    /// Tries every lock, even after a failure. Returns the locks that existed, whoever held them.
    fn release_each<'l>(
        locks: &'l [S3Lock<'a>],
        id: &str,
    ) -> Result<Vec<(&'l S3Lock<'a>, StoredLock)>, Error> {
        let release = |lock: &'l S3Lock<'a>| Ok(lock.release(id)?.map(|found| (lock, found)));
        let outcomes: Vec<_> = locks.iter().rev().map(release).collect();
        outcomes.into_iter().filter_map(Result::transpose).collect()
    }
}

impl S3Lock<'_> {
    fn take(&self, id: &str, text: &str) -> Result<LockOutcome, Error> {
        for _ in 0..ATTEMPTS {
            match self.create(text) {
                Ok(()) => return Ok(LockOutcome::Taken),
                Err(error)
                    if matches!(
                        error.kind,
                        ErrorKind::ConditionFailed | ErrorKind::ConcurrentWrite
                    ) => {}
                Err(error) => return Err(error),
            }
            match self.read()? {
                // An earlier attempt took the lock, and only its response was lost.
                Some(found) if found.has_id(id) => return Ok(LockOutcome::Taken),
                Some(found) => return Ok(LockOutcome::HeldBy(found.info)),
                None => {}
            }
        }
        Ok(LockOutcome::HeldBy(None))
    }

    /// Removes the lock if it has this id. Returns the lock that was found, whatever its id.
    fn release(&self, id: &str) -> Result<Option<StoredLock>, Error> {
        let found = self.read()?;
        let Some(ours) = found.as_ref().filter(|it| it.has_id(id)) else { return Ok(found) };
        let Err(error) = self.remove(ours.version.as_deref()) else { return Ok(found) };
        let remains = match error.kind {
            ErrorKind::NoSuchObject => false,
            _ if error.is_transient => return Err(error),
            // Either our lock has gone, or this store may be unable to evaluate the precondition.
            _ => self.read()?.is_some_and(|it| it.has_id(id)),
        };
        if remains {
            self.remove(None)?;
        }
        Ok(found)
    }

    fn create(&self, text: &str) -> Result<(), Error> {
        match self {
            Self::Item(table, id) => table.create(id, INFO, text),
            Self::File(Storage { bucket, lock_tags, .. }, key) => {
                match bucket.put(key, text.as_bytes(), lock_tags, Precondition::Nothing) {
                    Err(error) if error.kind == ErrorKind::NotImplemented => {
                        Err(error.hint("`use_lockfile` needs a store with conditional writes."))
                    }
                    outcome => outcome.map(drop),
                }
            }
        }
    }

    fn read(&self) -> Result<Option<StoredLock>, Error> {
        Ok(match self {
            Self::Item(table, id) => table.get(id, INFO)?.map(|text| StoredLock {
                info: serde_json::from_str(&text).ok(),
                version: Some(text),
            }),
            Self::File(storage, key) => storage.bucket.get(key)?.map(|object| StoredLock {
                info: serde_json::from_slice(&object.bytes).ok(),
                version: object.etag,
            }),
        })
    }

    fn remove(&self, version: Option<&str>) -> Result<(), Error> {
        match self {
            Self::Item(table, id) => table.delete(id, version.map(|text| (INFO, text))),
            Self::File(storage, key) => storage.bucket.delete(key, version),
        }
    }
}

impl std::fmt::Display for S3Lock<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Item(table, id) => write!(f, "the item {id:?} of the table {}", table.name()),
            Self::File(storage, key) => write!(f, "s3://{}/{key}", storage.bucket.name()),
        }
    }
}

impl StoredLock {
    fn has_id(&self, id: &str) -> bool {
        self.info.as_ref().is_some_and(|it| it.id == id)
    }
}

/// `tofu force-unlock` removes an item only if its text is exactly what Go would write, and Go
/// escapes these characters in JSON.
fn to_go_json(info: &LockInfo) -> String {
    let text = serde_json::to_string(info).unwrap_or_default();
    let escape = |c: char| match c {
        '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => format!("\\u{:04x}", u32::from(c)),
        _ => c.into(),
    };
    text.chars().map(escape).collect()
}
