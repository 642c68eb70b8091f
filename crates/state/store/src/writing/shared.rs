//! What the threads that store an apply's results share, and what they send each other.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use tokio::sync::oneshot;
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::state::Record;

use super::backend_journal::BackendJournal;
use super::progress::SnapshotProgress;
use crate::journal::file::JournalFile;
use crate::threads::locked;
use crate::{NoticeSink, Result};

pub(crate) type Outcome = Result<()>;
pub(super) type Reply = oneshot::Sender<Outcome>;

/// A message to the snapshot thread.
pub(super) enum Message {
    /// A record that has reached the journal, and who waits for a snapshot that includes it.
    Record(Record, Urgency, Option<Reply>),
    /// Asks whether this run may still write the state, before a provider call starts.
    Confirm(Reply),
}

/// How soon a record must reach a snapshot.
#[derive(Clone, Copy)]
pub(super) enum Urgency {
    /// With the next one that is written for another reason.
    Never,
    Usual,
    /// The intent of a create, which another machine can learn of only from a snapshot.
    Soon,
    AtOnce,
}

pub(super) struct Shared {
    /// A remote state does without the file if its folder cannot be written.
    pub(super) file: Mutex<Option<JournalFile>>,
    /// The journal on the backend, or why there is none. A local state needs no reason.
    pub(super) backend: Result<BackendJournal, Option<String>>,
    pub(super) is_remote: bool,
    /// Whether the state is a local file that is too large to be written for each link of a chain.
    pub(super) is_large: AtomicBool,
    /// The outcome of the latest snapshot.
    pub(super) snapshot: Mutex<Outcome>,
    /// Until this time, provider calls may start without checking the backend's lock again.
    pub(super) skip_check_until: Mutex<Instant>,
    pub(super) progress: SnapshotProgress,
    pub(super) notify: NoticeSink,
}

impl Shared {
    pub(super) fn is_recently_checked(&self) -> bool {
        Instant::now() < *locked(&self.skip_check_until)
    }

    /// Writes to the journal's file. A remote state does not depend on the local disk, so there a
    /// failure only ends the use of the file.
    pub(super) fn write_file(&self, write: impl FnOnce(&mut JournalFile) -> Outcome) -> Outcome {
        let mut file = locked(&self.file);
        match file.as_mut().map_or(Ok(()), write) {
            Err(error) if self.is_remote => {
                *file = None;
                (self.notify)(&format!("Going on without the local journal. {}", error.detail));
                Ok(())
            }
            outcome => outcome,
        }
    }
}

pub(crate) fn stopped() -> Diagnostic {
    Diagnostic::error(
        "Failed to save state",
        "The state's writer stopped, which is a bug in trueup.",
    )
    .hint("Every reported result is in the journal, and the next run recovers it.")
}

const NO_NEW_CALL: &str = " No further change was started.";

pub(crate) fn no_new_call(mut cause: Diagnostic) -> Diagnostic {
    cause.detail.push_str(NO_NEW_CALL);
    cause
}

/// Appends the store's failure to close to a run's diagnostics. If one cause both stopped new work
/// and failed the last snapshot, it is reported once.
pub fn with_closing_failure(problems: Diagnostics, mut closing: Diagnostic) -> Diagnostics {
    let (repeats, others): (Vec<_>, Vec<_>) = problems.into_iter().partition(|problem| {
        problem.detail.strip_suffix(NO_NEW_CALL).is_some_and(|it| closing.detail.starts_with(it))
    });
    if let Some(first) = repeats.first() {
        closing.detail.insert_str(first.detail.len() - NO_NEW_CALL.len(), NO_NEW_CALL);
    }
    others.into_iter().chain([closing]).collect()
}
