//! Takes and releases a backend's lock. Unlike a file's lock, it does not end with the process.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use trueup_diagnostic::Diagnostic;

use super::retrying::{NOTICE_EVERY, RetryBudget};
use super::{BackendResult, LockOutcome, RetryingClient};
use crate::lock_info::{LockRequest, lock_error, printable};
use crate::{LockInfo, Result, files};

const MAX_DELAY_MULTIPLE: u32 = 4;

/// Dropping it releases the lock.
pub(crate) struct RemoteLock {
    client: RetryingClient,
    id: String,
    status: LockStatus,
    /// The file in which the lock's id is recorded if the lock cannot be released.
    note: PathBuf,
}

#[derive(PartialEq)]
enum LockStatus {
    /// The lock has not been taken yet, or has been released or lost.
    NotOurs,
    /// A request got no response, and may have taken the lock.
    Unknown,
    Ours,
}

/// Records a lock that a finished run failed to release, so that the next run in the same folder
/// may release it. A run that is killed leaves no such note.
#[derive(Serialize, Deserialize)]
struct UnreleasedLockNote {
    trueup_unreleased_lock: u64,
    id: String,
}

const NOTE_VERSION: u64 = 1;

impl RemoteLock {
    /// Waits for the lock as long as the request allows. Returns `None` if the backend has no
    /// locking.
    pub(crate) fn take(
        client: &RetryingClient,
        request: &LockRequest,
        journal: &Path,
    ) -> Result<Option<Self>> {
        let name = client.name();
        let mut info = LockInfo::new(request.operation, &name);
        let mut lock = Self {
            client: client.uncancellable(),
            id: info.id.clone(),
            status: LockStatus::NotOurs,
            note: journal.with_extension("unreleased"),
        };
        let (mut unreleased, mut released) = (lock.read_notes(), None);
        let (started, mut notice, mut multiple) = (Instant::now(), Duration::ZERO, 0);
        loop {
            info.created = jiff::Timestamp::now().to_string();
            let holder = match lock.request(client, &info)? {
                LockOutcome::Unsupported => return Ok(None),
                LockOutcome::HeldBy(holder) => holder,
                LockOutcome::Taken => {
                    [&lock.note]
                        .into_iter()
                        .chain(&released)
                        .for_each(|it| _ = fs::remove_file(it));
                    return Ok(Some(lock));
                }
            };
            let requested = holder.clone().filter(|_| !unreleased.is_empty()).and_then(|holder| {
                client.change(move |remote| remote.requested_lock_id(&holder)).ok()
            });
            if let Some((id, note)) = requested.and_then(|id| unreleased.remove_entry(&id)) {
                released = Some(note);
                (client.notify)(&format!("Releasing the lock that the last run left on {name}."));
                // If that fails, the next request finds the lock still held.
                _ = client.unlock(&id);
                continue;
            }
            let waited = started.elapsed();
            if waited >= request.timeout {
                return Err(already_locked(client, holder.as_ref(), journal));
            }
            if waited >= notice {
                let who = holder.map(|it| format!(", held by {}", printable(&it.who)));
                let (who, seconds) = (who.unwrap_or_default(), waited.as_secs());
                (client.notify)(&format!("Waiting for the lock on {name}{who}... [{seconds}s]"));
                notice = waited + NOTICE_EVERY;
            }
            multiple = MAX_DELAY_MULTIPLE.min(multiple + 1);
            let paused = client.pause(multiple);
            request.waited.set(started.elapsed());
            paused?;
        }
    }

    fn request(&mut self, client: &RetryingClient, info: &LockInfo) -> Result<LockOutcome> {
        let answer = client.retry(RetryBudget::Ordinary, || {
            let info = info.clone();
            client.change(move |remote| remote.lock(&info)).inspect_err(|error| {
                if error.is_transient {
                    self.status = LockStatus::Unknown;
                }
            })
        });
        let answer = match answer.map_err(Diagnostic::from) {
            Ok(LockOutcome::HeldBy(Some(holder))) if holder.id == self.id => LockOutcome::Taken,
            Ok(answer) => answer,
            Err(it) => return Err(lock_error(it.detail.clone()).maybe_hint(it.hint.clone())),
        };
        self.status =
            if answer == LockOutcome::Taken { LockStatus::Ours } else { LockStatus::NotOurs };
        Ok(answer)
    }

    /// Asks whether this run still holds the lock. Once lost, it counts as lost whatever the
    /// backend says later.
    pub(super) fn is_held(&mut self, client: &RetryingClient) -> BackendResult<bool> {
        if self.status == LockStatus::Ours && !client.holds_lock(&self.id)? {
            self.status = LockStatus::NotOurs;
        }
        Ok(self.status == LockStatus::Ours)
    }

    pub(super) fn release(&mut self, budget: RetryBudget) -> Result<()> {
        let status = std::mem::replace(&mut self.status, LockStatus::NotOurs);
        let budget = match status {
            LockStatus::NotOurs => return Ok(()),
            LockStatus::Unknown => RetryBudget::Once,
            LockStatus::Ours => budget,
        };
        let Err(error) = self.client.unlock_own(budget, &self.id) else { return Ok(()) };
        let (id, name) = (&self.id, self.client.name());
        if status == LockStatus::Unknown {
            self.write_note();
            return Ok(());
        }
        if !error.is_transient && matches!(self.client.holds_lock(id), Ok(false)) {
            (self.client.notify)(&format!("The lock on {name} was taken away during this run."));
            return Ok(());
        }
        let detail = format!("The lock on {name} may still be held. {}", error.diagnostic.detail);
        let hint = match self.write_note() {
            true => format!("The next run here releases it, as does `trueup force-unlock {id}`."),
            false => format!("Release it with `trueup force-unlock {id}`."),
        };
        Err(Diagnostic::error("Error releasing the state lock", detail).hint(hint))
    }

    fn write_note(&self) -> bool {
        let note = UnreleasedLockNote { trueup_unreleased_lock: NOTE_VERSION, id: self.id.clone() };
        let written = files::make_folder_of(&self.note)
            .and_then(|()| trueup_os::replace_durably(&self.note, &serde_json::to_vec(&note)?));
        written.is_ok()
    }

    /// The notes of every state in the folder, by the lock's id. A lock is recognised by its id
    /// alone, because the note's name changes with a token in the state's address.
    fn read_notes(&self) -> HashMap<String, PathBuf> {
        let entries = fs::read_dir(trueup_os::parent_folder(&self.note)).into_iter().flatten();
        let paths = entries.flatten().map(|it| it.path());
        let notes = paths.filter(|it| it.extension() == self.note.extension()).filter_map(|path| {
            let bytes = trueup_diagnostic::not_special(&path).and_then(fs::read).ok()?;
            let note: UnreleasedLockNote = serde_json::from_slice(&bytes).ok()?;
            (note.trueup_unreleased_lock == NOTE_VERSION).then_some((note.id, path))
        });
        notes.collect()
    }
}

impl Drop for RemoteLock {
    fn drop(&mut self) {
        if let Err(error) = self.release(RetryBudget::Brief) {
            (self.client.notify)(&format!("{error} {}", error.hint.as_deref().unwrap_or_default()));
        }
    }
}

fn already_locked(
    client: &RetryingClient,
    holder: Option<&LockInfo>,
    journal: &Path,
) -> Diagnostic {
    let mut detail = format!("Another process is using {}.", client.name());
    if journal.exists() && !crate::lock::is_locked(journal) {
        detail +=
            " A run in this folder did not finish. The next one to get the lock saves its results.";
    }
    detail += &holder.map_or_else(
        || " The backend does not say who holds the lock.".into(),
        |holder| holder.describe(jiff::Timestamp::now()),
    );
    // The hint contains a command that people will paste, so an id with unusual characters is left
    // out of it.
    let is_plain = |id: &&str| {
        id.starts_with(char::is_alphanumeric) && id.chars().all(|c| c.is_alphanumeric() || c == '-')
    };
    let id = holder.map(|it| &*it.id).filter(is_plain).unwrap_or("ID");
    lock_error(detail).hint(format!(
        "To wait for it, pass -lock-timeout=5m. If its holder has ended, run `trueup force-unlock {id}`."
    ))
}
