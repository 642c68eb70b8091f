//! The two threads behind an apply: one syncs records in groups, the other writes snapshots, so
//! that a large snapshot never holds up a record.

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use trueup_diagnostic::Diagnostic;
use trueup_state::{Edit, Record};

use crate::files::{self, cannot};
use crate::journal::{JournalFile, record_line};
use crate::snapshot::Keeper;

/// The pause after a snapshot is at least this many times its cost, which keeps a run linear.
const PAUSE_PER_COST: u32 = 10;
/// Encoding a value recurses as deep as the value is.
const STACK_SIZE: usize = 64 << 20;

pub(crate) type Outcome = Result<(), Diagnostic>;
type Request = (Record, oneshot::Sender<Outcome>);

/// What both threads use.
struct Shared {
    journal: Mutex<JournalFile>,
    /// How the latest snapshot went.
    snapshot: Mutex<Outcome>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) struct Writer {
    requests: Sender<Request>,
    syncing: JoinHandle<()>,
    /// Ends after the other thread, with the outcome of the last snapshot.
    snapshots: JoinHandle<Outcome>,
}

impl Writer {
    /// With `redirected`, the file does not hold the state that the records start from.
    pub(crate) fn start(
        mut keeper: Keeper,
        redirected: bool,
        lag: Duration,
    ) -> Result<Self, Diagnostic> {
        keeper.draft.adopt_lineage(|| uuid::Uuid::new_v4().to_string());
        let path = keeper.files.journal.clone();
        let mut journal = JournalFile::create(&path, &keeper.draft.document.lineage)?;
        if redirected {
            keeper.draft.mark_unsaved();
            keeper.save(|basis| journal.checkpoint(basis, 0))?;
        } else {
            journal.checkpoint(&keeper.basis, 0)?;
        }
        let shared = Arc::new(Shared { journal: journal.into(), snapshot: Ok(()).into() });
        let ((requests, inbox), (forward, durable)) = (channel(), channel());
        let thread =
            |name: &str| std::thread::Builder::new().name(name.into()).stack_size(STACK_SIZE);
        let (second, failed) = (shared.clone(), cannot("start writing", &path));
        let syncing = thread("journal").spawn(move || sync_records(&inbox, &shared, &forward));
        let syncing = syncing.map_err(&failed)?;
        let snapshots = thread("snapshots").spawn(move || follow(keeper, &durable, &second, lag));
        Ok(Self { requests, syncing, snapshots: snapshots.map_err(&failed)? })
    }

    pub(crate) fn send(&self, record: Record) -> oneshot::Receiver<Outcome> {
        let (reply, outcome) = oneshot::channel();
        // If the thread is gone the reply is dropped, which the receiver sees.
        _ = self.requests.send((record, reply));
        outcome
    }

    /// Writes the last snapshot and releases the lock.
    pub(crate) fn finish(self) -> Outcome {
        drop(self.requests);
        let synced = self.syncing.join();
        self.snapshots.join().and_then(|saved| synced.map(|()| saved)).map_err(|_| stopped())?
    }
}

pub(crate) fn stopped() -> Diagnostic {
    Diagnostic::error(
        "Failed to save state",
        "The state's writer stopped, which is a bug in trueup.",
    )
    .hint("Every reported result is in the journal, and the next run recovers it.")
}

fn sync_records(inbox: &Receiver<Request>, shared: &Shared, forward: &Sender<Record>) {
    while let Ok(first) = inbox.recv() {
        let (mut lines, mut group) = (Vec::new(), Vec::new());
        for (record, reply) in std::iter::once(first).chain(inbox.try_iter()) {
            match admit(&record, shared) {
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
            if outcome.is_ok() || !begins_a_call(&record) {
                _ = forward.send(record);
            }
            _ = reply.send(outcome.clone());
        }
    }
}

/// While snapshots fail, results are still journalled, but no new call may begin.
fn admit(record: &Record, shared: &Shared) -> Result<Vec<u8>, Diagnostic> {
    if begins_a_call(record) {
        locked(&shared.snapshot).clone()?;
    }
    record_line(record)
}

fn begins_a_call(record: &Record) -> bool {
    record.iter().any(|edit| matches!(edit, Edit::Begin { .. }))
}

fn follow(
    mut keeper: Keeper,
    durable: &Receiver<Record>,
    shared: &Shared,
    lag: Duration,
) -> Outcome {
    let (mut records, mut pause, mut due) = (0, lag, None::<Instant>);
    loop {
        let wait = due.map_or(Duration::MAX, |due| due.saturating_duration_since(Instant::now()));
        match durable.recv_timeout(wait) {
            Ok(record) => {
                if record.is_empty() {
                    due = Some(Instant::now());
                }
                keeper.draft.apply(record);
                records += 1;
                due.get_or_insert_with(|| Instant::now() + pause);
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
        let started = Instant::now();
        if due.is_some_and(|due| due <= started) {
            let saved = keeper.save(|basis| locked(&shared.journal).checkpoint(basis, records));
            pause = lag.max(started.elapsed() * PAUSE_PER_COST);
            due = saved.is_err().then(|| Instant::now() + pause);
            *locked(&shared.snapshot) = saved;
        }
    }
    // If the journal has failed, this snapshot is the only place left for its records.
    let saved = keeper.save(|basis| locked(&shared.journal).checkpoint(basis, records).or(Ok(())));
    match saved.and_then(|()| keeper.ensure_in_place()) {
        Ok(()) => keeper.tidy(),
        Err(error) => Err(rescue(&mut keeper, error)),
    }
}

/// Puts the whole state wherever it can be written, and says where.
fn rescue(keeper: &mut Keeper, mut error: Diagnostic) -> Diagnostic {
    keeper.draft.mark_unsaved();
    let snapshot = keeper.draft.next_snapshot().ok().flatten();
    let places = [
        files::unused(&keeper.files.state.with_file_name("errored.tfstate")),
        std::env::temp_dir().join(format!("errored-{}.tfstate", uuid::Uuid::new_v4())),
    ];
    let rescued = snapshot.and_then(|snapshot| {
        places.into_iter().find(|place| files::replace(place, &snapshot.bytes).is_ok())
    });
    let (state, journal) = (keeper.files.state.display(), keeper.files.journal.display());
    error.detail.push_str(&format!(" The results that this run reported are in {journal}."));
    error.hint(match rescued {
        Some(place) => format!(
            "The whole state is also in {}. Remove the cause, then copy that file over {state}.",
            place.display()
        ),
        None => "Keep that file. Remove the cause, and the next run recovers them.".into(),
    })
}
