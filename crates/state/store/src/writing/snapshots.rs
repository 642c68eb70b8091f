//! The snapshot thread. It applies records to the state in memory, writes a snapshot whenever one
//! is due, and checks the backend's lock for the calls that are about to start.

use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::progress::SnapshotProgress;
use super::shared::{Message, Outcome, Reply, Shared, Urgency, no_new_call};
use crate::snapshot_writer::SnapshotWriter;
use crate::threads::locked;

/// Above this many bytes, an apply goes on while the snapshot of a local create is written.
pub(super) const LARGE_STATE: usize = 256 << 10;
/// For how long a check of the backend's lock lets provider calls start.
const CHECK_LASTS: Duration = Duration::from_secs(4);
/// The interval after an interrupt, and after a failed snapshot.
const BRIEF_INTERVAL: Duration = Duration::from_secs(2);
/// The intent of a create waits this fraction of the usual interval.
const SOON: u32 = 10;
/// A run counts as waiting once it has made no record for this fraction of the least pause.
const IDLE: u32 = 96;

pub(super) struct SnapshotLoop<'a> {
    writer: &'a mut SnapshotWriter,
    shared: &'a Shared,
    schedule: Schedule,
    records: usize,
    /// Those who wait for the next snapshot, and for a check of the lock.
    awaiting_snapshot: Vec<Reply>,
    awaiting_check: Vec<Reply>,
}

/// Decides when the next snapshot starts.
struct Schedule {
    interval: Duration,
    /// The earliest time by which an unsaved record asks to be saved.
    requested: Option<Instant>,
    is_urgent: bool,
    last_record: Instant,
    last_snapshot: Instant,
    /// The least pause after the last snapshot, which keeps their total cost linear.
    pause: Duration,
}

impl Schedule {
    fn note_record(&mut self, urgency: Urgency) {
        self.last_record = Instant::now();
        let wait = match urgency {
            Urgency::Never => return,
            Urgency::Usual => self.interval,
            Urgency::Soon => self.interval / SOON,
            Urgency::AtOnce => Duration::ZERO,
        };
        self.is_urgent |= matches!(urgency, Urgency::AtOnce);
        let by = self.last_record + wait;
        self.requested = Some(self.requested.map_or(by, |it| it.min(by)));
    }

    /// An urgent snapshot keeps the pause only while records keep coming. Once they stop, the run
    /// may be waiting for it, and there is nothing more to gather.
    fn due(&self) -> Option<Instant> {
        let paced = self.requested?.max(self.last_snapshot + self.pause);
        Some(if self.is_urgent { paced.min(self.last_record + self.pause / IDLE) } else { paced })
    }

    fn note_snapshot(&mut self, pause: Duration, has_failed: bool) {
        (self.last_snapshot, self.pause, self.is_urgent) = (Instant::now(), pause, false);
        self.requested = has_failed.then(|| self.last_snapshot + self.interval.min(BRIEF_INTERVAL));
    }
}

/// Releases every report when the thread ends, even by a panic.
struct ReleaseReports(SnapshotProgress);

impl Drop for ReleaseReports {
    fn drop(&mut self) {
        self.0.note_snapshot(usize::MAX);
    }
}

impl<'a> SnapshotLoop<'a> {
    pub(super) fn new(
        writer: &'a mut SnapshotWriter,
        shared: &'a Shared,
        interval: Duration,
    ) -> Self {
        let schedule = Schedule {
            interval,
            requested: None,
            is_urgent: false,
            last_record: Instant::now(),
            last_snapshot: Instant::now(),
            pause: writer.least_pause(Duration::ZERO),
        };
        let (awaiting_snapshot, awaiting_check) = Default::default();
        Self { writer, shared, schedule, records: 0, awaiting_snapshot, awaiting_check }
    }

    /// Runs until every sender has gone, and returns the outcome of the last snapshot.
    pub(super) fn run(mut self, messages: &Receiver<Message>) -> Outcome {
        let _reports = ReleaseReports(self.shared.progress.clone());
        loop {
            let due = self.schedule.due();
            let wait = due.map_or(Duration::MAX, |it| it.saturating_duration_since(Instant::now()));
            match messages.recv_timeout(wait) {
                Err(RecvTimeoutError::Disconnected) => return self.finish(messages),
                Err(RecvTimeoutError::Timeout) => {}
                Ok(message) => self.receive(message),
            }
            messages.try_iter().for_each(|message| self.receive(message));
            // After a failure, a new call is refused at once, and not after more retries.
            if locked(&self.shared.snapshot).is_err() {
                self.answer_checks();
            }
            if self.schedule.due().is_some_and(|due| due <= Instant::now()) {
                self.write_due_snapshot(messages);
            }
            self.answer_checks();
        }
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Record(record, urgency, reply) => {
                // After an interrupt the process may be killed soon, so results wait only briefly.
                if record.is_empty() {
                    self.schedule.interval = self.schedule.interval.min(BRIEF_INTERVAL);
                }
                self.writer.working.apply(record);
                self.records += 1;
                self.schedule.note_record(urgency);
                self.awaiting_snapshot.extend(reply);
            }
            Message::Confirm(reply) => self.awaiting_check.push(reply),
        }
    }

    fn write_due_snapshot(&mut self, messages: &Receiver<Message>) {
        let (started, serial) = (Instant::now(), self.writer.snapshot_id.serial);
        let outcome = self.save(messages, false);
        self.schedule.note_snapshot(self.writer.least_pause(started.elapsed()), outcome.is_err());
        let is_written = outcome.is_ok() && self.writer.snapshot_id.serial != serial;
        if is_written {
            self.note_check();
        }
        *locked(&self.shared.snapshot) = outcome.clone();
        self.answer_records(&outcome);
        if let Some(journal) = self.shared.backend.as_ref().ok().filter(|_| is_written) {
            journal.prune(self.records);
        }
    }

    fn save(&mut self, messages: &Receiver<Message>, is_last: bool) -> Outcome {
        let shared = self.shared;
        let journal = shared.backend.as_ref().ok().filter(|it| it.failure().is_none());
        // A snapshot that the pieces do not name must include every record that they hold.
        messages.try_iter().for_each(|message| self.receive(message));
        let mut has_fallen_back = false;
        let outcome = self.writer.save(self.records, |checkpoint| {
            // If the file has failed, the last snapshot is the only place left for its records.
            let noted = shared.write_file(|file| file.checkpoint(checkpoint));
            noted.or_else(|error| if is_last { Ok(()) } else { Err(error) })?;
            let noted = journal.map_or(Ok(()), |it| it.checkpoint(checkpoint));
            noted.inspect_err(|_| has_fallen_back = true)
        });
        if has_fallen_back { self.save(messages, is_last) } else { outcome }
    }

    fn answer_records(&mut self, saved: &Outcome) {
        let Shared { is_remote, is_large, progress, .. } = self.shared;
        is_large.store(!is_remote && self.writer.size > LARGE_STATE, Ordering::Relaxed);
        progress.note_snapshot(self.records);
        // A local journal is as durable as the state file would have been.
        let outcome = if *is_remote { saved.clone().map_err(no_new_call) } else { Ok(()) };
        self.awaiting_snapshot.drain(..).for_each(|reply| _ = reply.send(outcome.clone()));
    }

    fn answer_checks(&mut self) {
        if self.awaiting_check.is_empty() {
            return;
        }
        let mut outcome = locked(&self.shared.snapshot).clone();
        if outcome.is_ok() && !self.shared.is_recently_checked() {
            outcome = self.writer.confirm().inspect(|()| self.note_check());
            *locked(&self.shared.snapshot) = outcome.clone();
        }
        self.awaiting_check.drain(..).for_each(|reply| _ = reply.send(outcome.clone()));
    }

    fn note_check(&self) {
        let lasts = CHECK_LASTS.min(self.schedule.interval * 2);
        *locked(&self.shared.skip_check_until) = Instant::now() + lasts;
    }

    fn finish(mut self, messages: &Receiver<Message>) -> Outcome {
        let saved = self.save(messages, true);
        self.answer_records(&saved);
        let journal = self.shared.backend.as_ref().ok();
        let is_on_backend = saved.is_err() && journal.is_some_and(|it| it.flush());
        let last = self.writer.stored_checkpoint(self.records);
        if saved.is_ok()
            && let Some(Err(error)) = journal.map(|it| it.remove(&last))
        {
            let notice = "The state is saved, and the next run removes its journal.";
            (self.shared.notify)(&format!("{notice} {}", error.detail));
        }
        self.writer.finish(saved, is_on_backend)
    }
}
