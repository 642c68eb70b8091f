//! A backend's lock, which unlike a file's does not end with the process.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use trueup_diagnostic::Diagnostic;

use super::link::{Effort, NOTICE_EVERY};
use super::{BackendError, Link, LockOutcome};
use crate::lock_info::{lock_error, printable};
use crate::{LockInfo, files};

const LONGEST_PAUSE_IN_BEATS: u32 = 4;

/// Dropping it releases the lock.
pub(crate) struct RemoteLock {
    link: Link,
    id: String,
    standing: Standing,
    /// Where the id goes if the lock cannot be released.
    note: PathBuf,
}

#[derive(PartialEq)]
enum Standing {
    /// Not taken yet, released, or lost.
    NotOurs,
    /// A request had no answer, and may have taken it.
    Unknown,
    Ours,
}

/// A lock whose run has ended, so that the next run in its folder may release it. A run that is
/// killed leaves no such note.
#[derive(Serialize, Deserialize)]
struct Unreleased {
    trueup_unreleased_lock: u64,
    id: String,
}

const NOTE_VERSION: u64 = 1;

impl RemoteLock {
    /// `None` if the backend has no lock.
    pub(crate) fn take(
        link: &Link,
        options: &crate::StoreOptions,
        timeout: Duration,
        journal: &Path,
    ) -> Result<Option<Self>, Diagnostic> {
        let mut info = LockInfo::new(options.access.operation(), link.place());
        let mut lock = Self {
            link: link.uncancellable(),
            id: info.id.clone(),
            standing: Standing::NotOurs,
            note: journal.with_extension("unreleased"),
        };
        let mut unreleased = lock.read_note();
        let (started, mut notice, mut beats) = (Instant::now(), Duration::ZERO, 0);
        loop {
            info.created = jiff::Timestamp::now().to_string();
            let holder = match lock.request(link, &info)? {
                LockOutcome::Unsupported => return Ok(None),
                LockOutcome::HeldBy(holder) => holder,
                LockOutcome::Taken => {
                    _ = fs::remove_file(&lock.note);
                    return Ok(Some(lock));
                }
            };
            let is_holder = |id: &mut String| holder.as_ref().is_some_and(|it| it.id == *id);
            if let Some(id) = unreleased.take_if(is_holder) {
                let place = link.place();
                (link.report)(&format!("Releasing the lock that the last run left on {place}."));
                // If that fails, the next request finds the lock still held.
                _ = link.unlock(&id);
                continue;
            }
            let waited = started.elapsed();
            if waited >= timeout {
                return Err(refusal(link, holder.as_ref(), journal));
            }
            if waited >= notice {
                let who = holder.map(|it| format!(", held by {}", printable(&it.who)));
                let (place, who, seconds) =
                    (link.place(), who.unwrap_or_default(), waited.as_secs());
                (link.report)(&format!("Waiting for the lock on {place}{who}... [{seconds}s]"));
                notice = waited + NOTICE_EVERY;
            }
            beats = LONGEST_PAUSE_IN_BEATS.min(beats + 1);
            let paused = link.pause(beats);
            options.lock_wait.set(started.elapsed());
            paused?;
        }
    }

    fn request(&mut self, link: &Link, info: &LockInfo) -> Result<LockOutcome, Diagnostic> {
        let answer = link.retry(Effort::Ordinary, || {
            let info = info.clone();
            link.change(move |remote| remote.lock(&info)).inspect_err(|fault| {
                if fault.is_transient {
                    self.standing = Standing::Unknown;
                }
            })
        });
        let answer = match answer {
            Ok(LockOutcome::HeldBy(Some(holder))) if holder.id == self.id => LockOutcome::Taken,
            Ok(answer) => answer,
            Err(BackendError { diagnostic, .. }) => {
                return Err(
                    lock_error(diagnostic.detail.clone()).maybe_hint(diagnostic.hint.clone())
                );
            }
        };
        self.standing =
            if answer == LockOutcome::Taken { Standing::Ours } else { Standing::NotOurs };
        Ok(answer)
    }

    /// Once it is false it stays so, whatever the backend says later.
    pub(super) fn is_held(&mut self, link: &Link) -> Result<bool, BackendError> {
        if self.standing == Standing::Ours && !link.holds(&self.id)? {
            self.standing = Standing::NotOurs;
        }
        Ok(self.standing == Standing::Ours)
    }

    pub(super) fn release(&mut self, effort: Effort) -> Result<(), Diagnostic> {
        let standing = std::mem::replace(&mut self.standing, Standing::NotOurs);
        let effort = match standing {
            Standing::NotOurs => return Ok(()),
            Standing::Unknown => Effort::Once,
            Standing::Ours => effort,
        };
        let Err(fault) = self.link.unlock_own(effort, &self.id) else { return Ok(()) };
        let (id, place) = (&self.id, self.link.place());
        if standing == Standing::Unknown {
            self.write_note();
            return Ok(());
        }
        if !fault.is_transient && matches!(self.link.holds(id), Ok(false)) {
            (self.link.report)(&format!("The lock on {place} was taken away during this run."));
            return Ok(());
        }
        let detail = format!("The lock on {place} may still be held. {}", fault.diagnostic.detail);
        let hint = match self.write_note() {
            true => format!("The next run here releases it, as does `trueup force-unlock {id}`."),
            false => format!("Release it with `trueup force-unlock {id}`."),
        };
        Err(Diagnostic::error("Error releasing the state lock", detail).hint(hint))
    }

    fn write_note(&self) -> bool {
        let note = Unreleased { trueup_unreleased_lock: NOTE_VERSION, id: self.id.clone() };
        let written = files::make_folder_of(&self.note)
            .and_then(|()| trueup_os::replace_durably(&self.note, &serde_json::to_vec(&note)?));
        written.is_ok()
    }

    fn read_note(&self) -> Option<String> {
        let bytes = trueup_diagnostic::not_special(&self.note).and_then(fs::read).ok()?;
        let note: Unreleased = serde_json::from_slice(&bytes).ok()?;
        (note.trueup_unreleased_lock == NOTE_VERSION).then_some(note.id)
    }
}

impl Drop for RemoteLock {
    fn drop(&mut self) {
        if let Err(error) = self.release(Effort::Brief) {
            (self.link.report)(&format!("{error} {}", error.hint.as_deref().unwrap_or_default()));
        }
    }
}

fn refusal(link: &Link, holder: Option<&LockInfo>, journal: &Path) -> Diagnostic {
    let mut detail = format!("Another process is using {}.", link.place());
    if journal.exists() && !crate::lock::is_locked(journal) {
        detail +=
            " A run in this folder did not finish. The next one to get the lock saves its results.";
    }
    detail += &holder.map_or_else(
        || " The backend does not say who holds the lock.".into(),
        |holder| holder.describe(jiff::Timestamp::now()),
    );
    // The hint is a command that people will paste.
    let is_plain = |id: &&str| {
        id.starts_with(char::is_alphanumeric) && id.chars().all(|c| c.is_alphanumeric() || c == '-')
    };
    let id = holder.map(|it| &*it.id).filter(is_plain).unwrap_or("ID");
    lock_error(detail).hint(format!(
        "To wait for it, pass -lock-timeout=5m. If its holder has ended, run `trueup force-unlock {id}`."
    ))
}
