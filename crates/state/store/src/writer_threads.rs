//! The two threads that store an apply's results. One appends records to the journal and syncs them
//! in groups. The other writes snapshots, so that a large snapshot never delays a record.

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::state::{Edit, Record};

use crate::Result;
use crate::cipher::OptionalCipher;
use crate::files::cannot;
use crate::journal::{JournalFile, record_line};
use crate::snapshot_writer::SnapshotWriter;
use crate::threads::{locked, spawn};

pub(crate) type Outcome = Result<()>;
type Reply = oneshot::Sender<Outcome>;

/// A message to the snapshot thread.
enum Message {
    /// A record, and the time at which it reached the journal.
    Durable(Record, Instant),
    /// Asks whether this run may still write the state, before a provider call starts.
    Confirm(Reply),
}

/// The journal and status that both threads share.
struct SharedState {
    journal: Mutex<JournalFile>,
    /// The outcome of the latest snapshot.
    snapshot: Mutex<Outcome>,
    /// Until this time, provider calls may start without checking the backend's lock again.
    skip_check_until: Mutex<Instant>,
}

impl SharedState {
    fn is_recently_checked(&self) -> bool {
        Instant::now() < *locked(&self.skip_check_until)
    }
}

pub(crate) struct WriterThreads {
    requests: Sender<(Record, Reply)>,
    /// The channel for lock checks, which only a remote state needs.
    confirmations: Option<Sender<Message>>,
    shared: Arc<SharedState>,
    journal_thread: JoinHandle<()>,
    /// This thread ends after the journal thread, and returns the outcome of the last snapshot.
    snapshot_thread: JoinHandle<(SnapshotWriter, Outcome)>,
}

impl WriterThreads {
    /// `redirected` means that the stored state is not the one that the records apply to. A first
    /// snapshot is then written at once.
    pub(crate) fn start(
        mut writer: SnapshotWriter,
        redirected: bool,
        lag: Duration,
    ) -> Result<Self> {
        writer.working.adopt_lineage(|| uuid::Uuid::new_v4().to_string());
        let (path, lineage) = (writer.journal.clone(), &writer.working.document.lineage);
        let mut journal = JournalFile::create(&path, lineage, &writer.location.cipher)?;
        if redirected || writer.by_fallback {
            writer.working.mark_unsaved();
        }
        if redirected {
            writer.save(|snapshot_id| journal.checkpoint(snapshot_id, 0))?;
        } else {
            journal.checkpoint(&writer.snapshot_id, 0)?;
        }
        let shared = Arc::new(SharedState {
            journal: journal.into(),
            snapshot: Ok(()).into(),
            skip_check_until: Instant::now().into(),
        });
        let ((requests, inbox), (forward, messages)) = (channel(), channel());
        let confirmations = writer.location.path().is_none().then(|| forward.clone());
        let (first, second) = (shared.clone(), shared.clone());
        let failed = cannot("start writing", &path);
        let journal_thread = spawn("journal", move || sync_records(&inbox, &first, &forward));
        let journal_thread = journal_thread.map_err(&failed)?;
        let snapshot_thread = spawn("snapshots", move || {
            let outcome = write_snapshots(&mut writer, &messages, &second, lag);
            (writer, outcome)
        });
        Ok(Self {
            requests,
            confirmations,
            shared,
            journal_thread,
            snapshot_thread: snapshot_thread.map_err(&failed)?,
        })
    }

    /// If this record announces provider calls and the backend has not been checked lately, starts
    /// a check and returns its pending outcome. That way no new work starts while the backend is
    /// failing, or under a lock that was lost while the user sat at a prompt.
    ///
    /// Later records can overtake one that waits here, so only a record that holds nothing but such
    /// announcements may wait.
    pub(crate) fn confirmation(&self, record: &Record) -> Option<oneshot::Receiver<Outcome>> {
        let is_intent = !record.is_empty() && record.iter().all(begins_a_call);
        let sender = self
            .confirmations
            .as_ref()
            .filter(|_| is_intent && !self.shared.is_recently_checked())?;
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
        let synced = self.journal_thread.join();
        let (writer, saved) = self.snapshot_thread.join().map_err(|_| stopped())?;
        // Unlock the journal before the state, so that the next run does not take it for that of a
        // live one.
        drop(self.shared);
        writer.release(synced.map_or_else(|_| Err(stopped()), |()| saved))
    }
}

pub(crate) fn stopped() -> Diagnostic {
    Diagnostic::error(
        "Failed to save state",
        "The state's writer stopped, which is a bug in trueup.",
    )
    .hint("Every reported result is in the journal, and the next run recovers it.")
}

fn sync_records(
    inbox: &Receiver<(Record, Reply)>,
    shared: &SharedState,
    forward: &Sender<Message>,
) {
    let cipher = locked(&shared.journal).cipher.clone();
    while let Ok(first) = inbox.recv() {
        let (mut lines, mut group) = (Vec::new(), Vec::new());
        for (record, reply) in std::iter::once(first).chain(inbox.try_iter()) {
            match encode_if_allowed(&record, shared, &cipher) {
                Ok(line) => {
                    lines.extend(line);
                    group.push((record, reply));
                }
                Err(error) => _ = reply.send(Err(error)),
            }
        }
        let outcome = locked(&shared.journal).append(&lines);
        for (record, reply) in group {
            // If the journal could not be written, a result can still be saved by the last
            // snapshot. The announcement of a call is dropped, because that call will not be made.
            if outcome.is_ok() || !record.iter().any(begins_a_call) {
                _ = forward.send(Message::Durable(record, Instant::now()));
            }
            _ = reply.send(outcome.clone());
        }
    }
}

/// Encodes a record for the journal. While snapshots are failing, results are still accepted, but
/// no new provider call may start.
fn encode_if_allowed(
    record: &Record,
    shared: &SharedState,
    cipher: &OptionalCipher,
) -> Result<Vec<u8>> {
    if record.iter().any(begins_a_call) {
        locked(&shared.snapshot).clone().map_err(no_new_call)?;
    }
    record_line(record, cipher)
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

fn begins_a_call(edit: &Edit) -> bool {
    matches!(edit, Edit::Begin { .. })
}

/// The snapshot thread's loop. It applies records to the state in memory, and writes a snapshot
/// whenever one is due. An empty record asks for a snapshot at once.
fn write_snapshots(
    writer: &mut SnapshotWriter,
    messages: &Receiver<Message>,
    shared: &SharedState,
    lag: Duration,
) -> Outcome {
    let (mut records, mut due) = (0, None::<Instant>);
    let mut pause = writer.pause(lag, Duration::ZERO);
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
                    writer.working.apply(record);
                    records += 1;
                }
                Message::Confirm(reply) => waiting.push(reply),
            }
        }
        let (started, serial) = (Instant::now(), writer.snapshot_id.serial);
        let mut outcome = locked(&shared.snapshot).clone();
        // After a failure, those who wait are refused at once, and not after another round of
        // retries.
        if outcome.is_err() {
            waiting.drain(..).for_each(|reply| _ = reply.send(outcome.clone()));
        }
        let mut is_confirmed = false;
        if due.is_some_and(|due| due <= started) {
            outcome =
                writer.save(|snapshot_id| locked(&shared.journal).checkpoint(snapshot_id, records));
            pause = writer.pause(lag, started.elapsed());
            due = outcome.is_err().then(|| Instant::now() + pause.max(lag));
            is_confirmed = outcome.is_ok() && writer.snapshot_id.serial != serial;
        }
        if !waiting.is_empty() && outcome.is_ok() && !is_confirmed && !shared.is_recently_checked()
        {
            outcome = writer.confirm();
            is_confirmed = outcome.is_ok();
        }
        if is_confirmed {
            *locked(&shared.skip_check_until) =
                Instant::now() + writer.pause(lag, Duration::ZERO) * 2;
        }
        waiting.into_iter().for_each(|reply| _ = reply.send(outcome.clone()));
        *locked(&shared.snapshot) = outcome;
    }
    // If the journal has failed, this snapshot is the only place left for its records.
    let saved = writer
        .save(|snapshot_id| locked(&shared.journal).checkpoint(snapshot_id, records).or(Ok(())));
    writer.finish(saved)
}
