//! The two threads behind an apply: one syncs records in groups, the other writes snapshots, so
//! that a large snapshot never holds up a record.

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::state::{Edit, Record};

use crate::cipher::Sealing;
use crate::files::cannot;
use crate::journal::{JournalFile, record_line};
use crate::keeper::Keeper;
use crate::threads::{locked, spawn};

pub(crate) type Outcome = Result<(), Diagnostic>;
type Reply = oneshot::Sender<Outcome>;

/// What the thread of snapshots is told.
enum Message {
    /// A record, and when it reached the journal.
    Durable(Record, Instant),
    /// A call is to begin if the state is still ours to write.
    Confirm(Reply),
}

/// What both threads use.
struct Shared {
    journal: Mutex<JournalFile>,
    /// How the latest snapshot went.
    snapshot: Mutex<Outcome>,
    /// Until then a call may begin without a word from the backend.
    trusted_until: Mutex<Instant>,
}

impl Shared {
    fn is_trusted(&self) -> bool {
        Instant::now() < *locked(&self.trusted_until)
    }
}

pub(crate) struct Writer {
    requests: Sender<(Record, Reply)>,
    /// Only for a remote state.
    confirmations: Option<Sender<Message>>,
    shared: Arc<Shared>,
    syncing: JoinHandle<()>,
    /// Ends after the other thread, with the outcome of the last snapshot.
    snapshots: JoinHandle<(Keeper, Outcome)>,
}

impl Writer {
    /// With `redirected`, what is stored is not the state that the records start from.
    pub(crate) fn start(
        mut keeper: Keeper,
        redirected: bool,
        lag: Duration,
    ) -> Result<Self, Diagnostic> {
        keeper.draft.adopt_lineage(|| uuid::Uuid::new_v4().to_string());
        let (path, lineage) = (keeper.journal.clone(), &keeper.draft.document.lineage);
        let mut journal = JournalFile::create(&path, lineage, &keeper.location.sealing)?;
        if redirected || keeper.by_fallback {
            keeper.draft.mark_unsaved();
        }
        if redirected {
            keeper.save(|snapshot_id| journal.checkpoint(snapshot_id, 0))?;
        } else {
            journal.checkpoint(&keeper.snapshot_id, 0)?;
        }
        let shared = Arc::new(Shared {
            journal: journal.into(),
            snapshot: Ok(()).into(),
            trusted_until: Instant::now().into(),
        });
        let ((requests, inbox), (forward, messages)) = (channel(), channel());
        let confirmations = keeper.location.path().is_none().then(|| forward.clone());
        let (first, second) = (shared.clone(), shared.clone());
        let failed = cannot("start writing", &path);
        let syncing = spawn("journal", move || sync_records(&inbox, &first, &forward));
        let syncing = syncing.map_err(&failed)?;
        let snapshots = spawn("snapshots", move || {
            let outcome = follow(&mut keeper, &messages, &second, lag);
            (keeper, outcome)
        });
        Ok(Self {
            requests,
            confirmations,
            shared,
            syncing,
            snapshots: snapshots.map_err(&failed)?,
        })
    }

    /// What an intent must wait for, if the backend has not been heard from lately. So no work
    /// piles up while it fails, and none begins under a lock that was lost at a prompt.
    ///
    /// Later records overtake it, which is why it may hold nothing but intents.
    pub(crate) fn confirmation(&self, record: &Record) -> Option<oneshot::Receiver<Outcome>> {
        let is_intent = !record.is_empty() && record.iter().all(begins_a_call);
        let sender =
            self.confirmations.as_ref().filter(|_| is_intent && !self.shared.is_trusted())?;
        let (reply, outcome) = oneshot::channel();
        _ = sender.send(Message::Confirm(reply));
        Some(outcome)
    }

    pub(crate) fn send(&self, record: Record) -> oneshot::Receiver<Outcome> {
        let (reply, outcome) = oneshot::channel();
        // If the thread is gone the reply is dropped, which the receiver sees.
        _ = self.requests.send((record, reply));
        outcome
    }

    /// Writes the last snapshot and releases the lock.
    pub(crate) fn finish(self) -> Outcome {
        drop((self.requests, self.confirmations));
        let synced = self.syncing.join();
        let (keeper, saved) = self.snapshots.join().map_err(|_| stopped())?;
        // Whoever locks next must not take the journal for that of a live run.
        drop(self.shared);
        keeper.release(synced.map_or_else(|_| Err(stopped()), |()| saved))
    }
}

pub(crate) fn stopped() -> Diagnostic {
    Diagnostic::error(
        "Failed to save state",
        "The state's writer stopped, which is a bug in trueup.",
    )
    .hint("Every reported result is in the journal, and the next run recovers it.")
}

fn sync_records(inbox: &Receiver<(Record, Reply)>, shared: &Shared, forward: &Sender<Message>) {
    let sealing = locked(&shared.journal).sealing.clone();
    while let Ok(first) = inbox.recv() {
        let (mut lines, mut group) = (Vec::new(), Vec::new());
        for (record, reply) in std::iter::once(first).chain(inbox.try_iter()) {
            match admit(&record, shared, &sealing) {
                Ok(line) => {
                    lines.extend(line);
                    group.push((record, reply));
                }
                Err(error) => _ = reply.send(Err(error)),
            }
        }
        let outcome = locked(&shared.journal).append(&lines);
        for (record, reply) in group {
            // A result that missed the journal may still reach the last snapshot. A call that
            // missed it is never made.
            if outcome.is_ok() || !record.iter().any(begins_a_call) {
                _ = forward.send(Message::Durable(record, Instant::now()));
            }
            _ = reply.send(outcome.clone());
        }
    }
}

/// While snapshots fail, results are still journalled, but no new call may begin.
fn admit(record: &Record, shared: &Shared, sealing: &Sealing) -> Result<Vec<u8>, Diagnostic> {
    if record.iter().any(begins_a_call) {
        locked(&shared.snapshot).clone().map_err(no_new_call)?;
    }
    record_line(record, sealing)
}

const NO_NEW_CALL: &str = " No further change was started.";

pub(crate) fn no_new_call(mut cause: Diagnostic) -> Diagnostic {
    cause.detail.push_str(NO_NEW_CALL);
    cause
}

/// A run's problems, and then its store's failure to close. A cause that has both stopped new
/// work and failed the last snapshot is told once.
pub fn with_closing_failure(problems: Diagnostics, mut closing: Diagnostic) -> Diagnostics {
    let (repeats, others): (Vec<_>, Vec<_>) = problems.into_iter().partition(|problem| {
        problem.detail.strip_suffix(NO_NEW_CALL).is_some_and(|it| closing.detail.starts_with(it))
    });
    if let Some(first) = repeats.first() {
        closing.detail.insert_str(first.detail.len() - NO_NEW_CALL.len(), NO_NEW_CALL);
    }
    others.into_iter().chain([closing]).collect()
}

fn begins_a_call(edit: &Edit) -> bool {
    matches!(edit, Edit::Begin { .. })
}

fn follow(
    keeper: &mut Keeper,
    messages: &Receiver<Message>,
    shared: &Shared,
    lag: Duration,
) -> Outcome {
    let (mut records, mut due) = (0, None::<Instant>);
    let mut pause = keeper.pause(lag, Duration::ZERO);
    loop {
        let wait = due.map_or(Duration::MAX, |due| due.saturating_duration_since(Instant::now()));
        let first = match messages.recv_timeout(wait) {
            Err(RecvTimeoutError::Disconnected) => break,
            received => received.ok(),
        };
        let mut waiting = Vec::new();
        for message in first.into_iter().chain(messages.try_iter()) {
            match message {
                Message::Durable(record, at) => {
                    due = Some(if record.is_empty() { at } else { due.unwrap_or(at + pause) });
                    keeper.draft.apply(record);
                    records += 1;
                }
                Message::Confirm(reply) => waiting.push(reply),
            }
        }
        let (started, serial) = (Instant::now(), keeper.snapshot_id.serial);
        let mut outcome = locked(&shared.snapshot).clone();
        // After a failure the answer is known, and must not wait for another round of attempts.
        if outcome.is_err() {
            waiting.drain(..).for_each(|reply| _ = reply.send(outcome.clone()));
        }
        let mut is_confirmed = false;
        if due.is_some_and(|due| due <= started) {
            outcome =
                keeper.save(|snapshot_id| locked(&shared.journal).checkpoint(snapshot_id, records));
            pause = keeper.pause(lag, started.elapsed());
            due = outcome.is_err().then(|| Instant::now() + pause.max(lag));
            is_confirmed = outcome.is_ok() && keeper.snapshot_id.serial != serial;
        }
        if !waiting.is_empty() && outcome.is_ok() && !is_confirmed && !shared.is_trusted() {
            outcome = keeper.confirm();
            is_confirmed = outcome.is_ok();
        }
        if is_confirmed {
            *locked(&shared.trusted_until) = Instant::now() + keeper.pause(lag, Duration::ZERO) * 2;
        }
        waiting.into_iter().for_each(|reply| _ = reply.send(outcome.clone()));
        *locked(&shared.snapshot) = outcome;
    }
    // If the journal has failed, this snapshot is the only place left for its records.
    let saved = keeper
        .save(|snapshot_id| locked(&shared.journal).checkpoint(snapshot_id, records).or(Ok(())));
    keeper.conclude(saved)
}
