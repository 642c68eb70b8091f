//! The lock file and the DynamoDB lock. Where both are configured, the file is taken first.

use trueup_aws_client::{Error, Expect, Kind, Table};
use trueup_diagnostic::Diagnostic;
use trueup_store::{BackendError, LockInfo, LockOutcome};

use super::state::State;
use super::{Storage, fault};

const INFO: &str = "Info";
/// How often to try a lock that is refused, and then found to be free.
const ATTEMPTS: usize = 3;

pub(super) struct Locks<'a> {
    path: String,
    all: Vec<Lock<'a>>,
}

enum Lock<'a> {
    File(&'a Storage, String),
    Item(&'a Table, String),
}

/// A lock as it was read.
struct Found {
    /// Nothing if it cannot be understood.
    info: Option<LockInfo>,
    /// What makes a delete conditional: the file's tag, or the item's text.
    version: Option<String>,
}

impl<'a> Locks<'a> {
    pub(super) fn of(state: &'a State) -> Self {
        let storage = &*state.storage;
        let file = Lock::File(storage, format!("{}.tflock", state.key));
        let item = storage.table.as_ref().map(|table| Lock::Item(table, state.path()));
        let all = storage.uses_lock_file.then_some(file).into_iter().chain(item).collect();
        Self { path: state.path(), all }
    }

    /// Takes all or none.
    pub(super) fn take(&self, info: &LockInfo) -> Result<LockOutcome, BackendError> {
        let text = as_go_writes(&LockInfo { path: self.path.clone(), ..info.clone() });
        for (index, lock) in self.all.iter().enumerate() {
            let outcome = lock.take(&info.id, &text);
            let taken = match &outcome {
                Ok(LockOutcome::Taken) => continue,
                // A request that got no answer may have landed.
                Err(error) if error.is_transient => &self.all[..=index],
                _ => &self.all[..index],
            };
            let released = Self::release_each(taken, &info.id);
            // Half a lock of ours that is left behind must not pass in silence.
            return outcome.and_then(|outcome| released.map(|_| outcome)).map_err(fault);
        }
        Ok(if self.all.is_empty() { LockOutcome::Unsupported } else { LockOutcome::Taken })
    }

    pub(super) fn are_held_by(&self, id: &str) -> Result<bool, BackendError> {
        for lock in &self.all {
            if !lock.read().map_err(fault)?.is_some_and(|it| it.has_id(id)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// One of two is enough, since a killed run may have taken or released only one.
    pub(super) fn release(&self, id: &str) -> Result<(), BackendError> {
        let found = Self::release_each(&self.all, id).map_err(fault)?;
        if found.iter().any(|(_, it)| it.has_id(id)) {
            return Ok(());
        }
        let detail = match found.first() {
            None if self.all.is_empty() => "The backend is configured without a lock.".into(),
            None => format!("s3://{} is not locked.", self.path),
            Some((_, Found { info: Some(other), .. })) => {
                format!("The lock has the ID {:?}, not {id:?}. {:?} holds it.", other.id, other.who)
            }
            Some((lock, _)) => format!("The lock cannot be understood. Delete {lock} by hand."),
        };
        Err(BackendError::permanent(Diagnostic::error("Failed to unlock state", detail)))
    }

    /// Goes on after a failure. Returns the locks that were there, whoever held them.
    fn release_each<'l>(
        locks: &'l [Lock<'a>],
        id: &str,
    ) -> Result<Vec<(&'l Lock<'a>, Found)>, Error> {
        let release = |lock: &'l Lock<'a>| Ok(lock.release(id)?.map(|found| (lock, found)));
        let outcomes: Vec<_> = locks.iter().rev().map(release).collect();
        outcomes.into_iter().filter_map(Result::transpose).collect()
    }
}

impl Lock<'_> {
    fn take(&self, id: &str, text: &str) -> Result<LockOutcome, Error> {
        for _ in 0..ATTEMPTS {
            match self.create(text) {
                Ok(()) => return Ok(LockOutcome::Taken),
                Err(error) if matches!(error.kind, Kind::Unmet | Kind::Contended) => {}
                Err(error) => return Err(error),
            }
            match self.read()? {
                // An earlier attempt landed, and only its answer was lost.
                Some(found) if found.has_id(id) => return Ok(LockOutcome::Taken),
                Some(found) => return Ok(LockOutcome::HeldBy(found.info)),
                None => {}
            }
        }
        Ok(LockOutcome::HeldBy(None))
    }

    /// Removes the lock if it has this id. Returns what was there.
    fn release(&self, id: &str) -> Result<Option<Found>, Error> {
        let found = self.read()?;
        let Some(ours) = found.as_ref().filter(|it| it.has_id(id)) else { return Ok(found) };
        let Err(error) = self.remove(ours.version.as_deref()) else { return Ok(found) };
        let remains = match error.kind {
            // Either ours has gone, or this store cannot evaluate the condition.
            Kind::Unmet | Kind::NotImplemented => self.read()?.is_some_and(|it| it.has_id(id)),
            Kind::NoObject => false,
            _ => return Err(error),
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
                match bucket.put(key, text.as_bytes(), lock_tags, Expect::Nothing) {
                    Err(error) if error.kind == Kind::NotImplemented => {
                        Err(error.hint("`use_lockfile` needs a store with conditional writes."))
                    }
                    outcome => outcome.map(drop),
                }
            }
        }
    }

    fn read(&self) -> Result<Option<Found>, Error> {
        Ok(match self {
            Self::Item(table, id) => table
                .get(id, INFO)?
                .map(|text| Found { info: serde_json::from_str(&text).ok(), version: Some(text) }),
            Self::File(storage, key) => storage.bucket.get(key)?.map(|object| Found {
                info: serde_json::from_slice(&object.bytes).ok(),
                version: object.tag,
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

impl std::fmt::Display for Lock<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Item(table, id) => write!(f, "the item {id:?} of the table {}", table.name()),
            Self::File(storage, key) => write!(f, "s3://{}/{key}", storage.bucket.name()),
        }
    }
}

impl Found {
    fn has_id(&self, id: &str) -> bool {
        self.info.as_ref().is_some_and(|it| it.id == id)
    }
}

/// `tofu force-unlock` removes an item only if it equals what Go would write for its contents.
fn as_go_writes(info: &LockInfo) -> String {
    let text = serde_json::to_string(info).unwrap_or_default();
    let escape = |c: char| match c {
        '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => format!("\\u{:04x}", u32::from(c)),
        _ => c.into(),
    };
    text.chars().map(escape).collect()
}
