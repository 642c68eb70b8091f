//! The two stages that make records durable: the local file, and then the backend. Each takes all
//! records that are waiting as one batch, and decides which of them must also wait for a snapshot.

use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, Sender};

use trueup_model::state::{Edit, Record};

use super::record_kind::{Creating, RecordKind, begins_a_call};
use super::shared::{Message, Reply, Shared, Urgency, no_new_call};
use crate::Result;
use crate::cipher::OptionalCipher;
use crate::journal::record_line;
use crate::threads::locked;

/// A record on its way from the local file to the snapshot thread.
pub(super) struct Appended {
    record: Record,
    kind: RecordKind,
    line: Vec<u8>,
    /// This is `None` if the caller has been told of a failure already.
    reply: Option<Reply>,
}

impl Appended {
    /// Tells the caller that the record is durable, and passes it on.
    fn acknowledge(self, urgency: Urgency, snapshots: &Sender<Message>) {
        _ = snapshots.send(Message::Record(self.record, urgency, None));
        _ = self.reply.map(|reply| reply.send(Ok(())));
    }

    /// Passes the record on, and leaves the caller waiting for a snapshot that includes it.
    fn await_snapshot(self, snapshots: &Sender<Message>) {
        _ = snapshots.send(Message::Record(self.record, Urgency::AtOnce, self.reply));
    }
}

/// Appends each batch to the local file, and then gives it to `pass_on`.
pub(super) fn append_to_file(
    inbox: &Receiver<(Record, Reply)>,
    shared: &Shared,
    cipher: &OptionalCipher,
    mut pass_on: impl FnMut(Vec<Appended>),
) {
    let mut creating = Creating::default();
    while let Ok(first) = inbox.recv() {
        let (mut lines, mut batch) = (Vec::new(), Vec::new());
        for (record, reply) in std::iter::once(first).chain(inbox.try_iter()) {
            match encode_if_allowed(&record, shared, cipher) {
                Ok(line) => {
                    lines.extend_from_slice(&line);
                    let kind = creating.classify(&record);
                    batch.push(Appended { record, kind, line, reply: Some(reply) });
                }
                Err(error) => _ = reply.send(Err(error)),
            }
        }
        if let Err(error) = shared.write_file(|file| file.append(&lines)) {
            for reply in batch.iter_mut().filter_map(|it| it.reply.take()) {
                _ = reply.send(Err(error.clone()));
            }
            // A result can still be saved by a snapshot. An intent is dropped, because its call
            // will not be made.
            batch.retain(|it| !it.record.iter().any(begins_a_call));
        }
        pass_on(batch);
    }
}

/// While snapshots are failing, results are still accepted, but no new provider call may start.
fn encode_if_allowed(record: &Record, shared: &Shared, cipher: &OptionalCipher) -> Result<Vec<u8>> {
    if record.iter().any(begins_a_call) {
        locked(&shared.snapshot).clone().map_err(no_new_call)?;
    }
    record_line(record, cipher)
}

/// Sends the records to the backend, with one piece for all that arrived during the last round
/// trip. If the backend takes no pieces, snapshots stand in for them.
pub(super) fn append_to_backend(
    inbox: &Receiver<Vec<Appended>>,
    shared: &Shared,
    snapshots: &Sender<Message>,
) {
    let mut fallback = SnapshotsOnly::new(shared, snapshots);
    let Ok(journal) = &shared.backend else {
        return inbox.iter().for_each(|batch| fallback.pass_on(batch));
    };
    while let Ok(mut batch) = inbox.recv() {
        batch.extend(inbox.try_iter().flatten());
        batch.iter().for_each(|it| journal.add(&it.line));
        let can_wait = |kind| matches!(kind, RecordKind::Derived | RecordKind::SnapshotRequest);
        if !batch.iter().all(|it| can_wait(it.kind)) {
            journal.send();
        }
        journal.unless_failed(|| {
            for appended in batch.drain(..) {
                let urgency = match appended.kind {
                    RecordKind::Intent | RecordKind::CreateIntent => Urgency::Never,
                    RecordKind::SnapshotRequest => Urgency::AtOnce,
                    _ => Urgency::Usual,
                };
                appended.acknowledge(urgency, snapshots);
            }
        });
        if let Some(failure) = journal.failure() {
            // The whole backend may be down, so nothing goes on until it has taken a snapshot.
            batch.extend(inbox.try_iter().flatten());
            fallback.reason = Some(failure.detail.clone());
            // A command that only edits the state is not affected, and need not be told.
            if batch.iter().any(|it| it.record.iter().any(belongs_to_a_call)) {
                fallback.announce();
            }
            batch.into_iter().for_each(|it| it.await_snapshot(snapshots));
            return inbox.iter().for_each(|batch| fallback.pass_on(batch));
        }
    }
}

fn belongs_to_a_call(edit: &Edit) -> bool {
    matches!(edit, Edit::Begin { .. } | Edit::End { .. })
}

/// Handles the records of a state whose journal other machines or engines cannot read. Only a
/// create waits for a snapshot, since a refresh finds any other result again.
pub(super) struct SnapshotsOnly<'a> {
    shared: &'a Shared,
    snapshots: &'a Sender<Message>,
    /// Why the journal is not on the backend, until the user has been told.
    reason: Option<String>,
    records: usize,
}

impl<'a> SnapshotsOnly<'a> {
    pub(super) fn new(shared: &'a Shared, snapshots: &'a Sender<Message>) -> Self {
        let reason = shared.backend.as_ref().err().cloned().flatten();
        Self { shared, snapshots, reason, records: 0 }
    }

    pub(super) fn pass_on(&mut self, batch: Vec<Appended>) {
        for appended in batch {
            self.records += 1;
            let urgency = match appended.kind {
                RecordKind::Create if !self.shared.is_large.load(Ordering::Relaxed) => {
                    appended.await_snapshot(self.snapshots);
                    continue;
                }
                RecordKind::Create => {
                    self.shared.progress.note_create(self.records);
                    Urgency::AtOnce
                }
                RecordKind::TaintedCreate | RecordKind::SnapshotRequest => Urgency::AtOnce,
                RecordKind::CreateIntent if self.shared.is_remote => {
                    self.announce();
                    Urgency::Soon
                }
                _ => Urgency::Usual,
            };
            appended.acknowledge(urgency, self.snapshots);
        }
    }

    fn announce(&mut self) {
        if let Some(reason) = self.reason.take() {
            let notice = "This run falls back to saving the whole state after each create.";
            (self.shared.notify)(&format!("{notice} {reason}"));
        }
    }
}
