//! The threads that store an apply's results.
//!
//! A record passes through up to three of them, so that a slow stage never delays an earlier one.
//! The first syncs it to the journal's local file, the second sends it to the backend, and the third
//! writes snapshots.

mod backend_journal;
mod progress;
mod record_kind;
mod records;
mod shared;
mod snapshots;

use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use trueup_model::state::Record;

use crate::files::cannot;
use crate::journal::file::JournalFile;
use crate::journal::piece::PieceHeader;
use crate::snapshot_writer::{SnapshotWriter, Storage};
use crate::threads::spawn;
use crate::{Result, lock};
use backend_journal::BackendJournal;
pub use progress::{JournalPosition, SnapshotProgress};
use record_kind::begins_a_call;
use records::{SnapshotsOnly, append_to_backend, append_to_file};
pub use shared::with_closing_failure;
use shared::{Message, Reply, Shared};
pub(crate) use shared::{Outcome, no_new_call, stopped};
use snapshots::{LARGE_STATE, SnapshotLoop};

pub(crate) struct WriterThreads {
    requests: Sender<(Record, Reply)>,
    /// The channel for lock checks, which only a remote state needs.
    confirmations: Option<Sender<Message>>,
    shared: Arc<Shared>,
    record_threads: Vec<JoinHandle<()>>,
    /// This thread ends after the others, and returns the outcome of the last snapshot.
    snapshot_thread: JoinHandle<(SnapshotWriter, Outcome)>,
}

impl WriterThreads {
    /// `redirected` means that the stored state is not the one that the records apply to. A first
    /// snapshot is then written at once.
    pub(crate) fn start(
        mut writer: SnapshotWriter,
        redirected: bool,
        interval: Duration,
        progress: SnapshotProgress,
    ) -> Result<Self> {
        let shared = Arc::new(open_journal(&mut writer, redirected, progress)?);
        let (path, cipher) = (writer.journal.clone(), writer.location.cipher.clone());
        let failed = cannot("start writing", &path);
        let ((requests, inbox), (snapshots, messages)) = (channel(), channel());
        let confirmations = shared.is_remote.then(|| snapshots.clone());
        let (first, second, third) = (shared.clone(), shared.clone(), shared.clone());
        let record_threads = if shared.is_remote {
            let (batches, appended) = channel();
            let to_file =
                move || append_to_file(&inbox, &first, &cipher, |it| _ = batches.send(it));
            let to_backend = move || append_to_backend(&appended, &second, &snapshots);
            vec![spawn("journal", to_file), spawn("pieces", to_backend)]
        } else {
            drop(second);
            vec![spawn("journal", move || {
                let mut next = SnapshotsOnly::new(&first, &snapshots);
                append_to_file(&inbox, &first, &cipher, |batch| next.pass_on(batch));
            })]
        };
        let record_threads = record_threads.into_iter().map(|it| it.map_err(&failed));
        let record_threads = record_threads.collect::<Result<_>>()?;
        let snapshot_thread = spawn("snapshots", move || {
            let outcome = SnapshotLoop::new(&mut writer, &third, interval).run(&messages);
            (writer, outcome)
        });
        let snapshot_thread = snapshot_thread.map_err(&failed)?;
        Ok(Self { requests, confirmations, shared, record_threads, snapshot_thread })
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
        let crashed = self.record_threads.into_iter().filter_map(|it| it.join().err()).count();
        let (writer, saved) = self.snapshot_thread.join().map_err(|_| stopped())?;
        // Unlock the journal before the state, so that the next run does not take it for that of a
        // live one.
        drop(self.shared);
        writer.release(if crashed == 0 { saved } else { Err(stopped()) })
    }
}

/// Starts the run's journal with a checkpoint of the snapshot that its records apply to.
fn open_journal(
    writer: &mut SnapshotWriter,
    redirected: bool,
    progress: SnapshotProgress,
) -> Result<Shared> {
    writer.working.adopt_lineage(|| uuid::Uuid::new_v4().to_string());
    let (lineage, cipher) = (&writer.working.document.lineage, &writer.location.cipher);
    let backend = match &writer.storage {
        Storage::Local(_) => Err(None),
        Storage::Backend(remote) => {
            let header = PieceHeader::new(lineage, remote.is_locked(), cipher)?;
            let pieces = remote.pieces.clone().map_err(Some);
            pieces.map(|it| BackendJournal::new(it, header, cipher.clone()))
        }
    };
    let is_remote = writer.location.path().is_none();
    let run = backend.as_ref().ok().map(|it| &*it.run);
    let file = match JournalFile::create(&writer.journal, lineage, run, cipher) {
        Ok(file) => Some(file),
        // The folder may be read-only, which is no obstacle to a remote state.
        Err(_) if is_remote && !lock::is_locked(&writer.journal) => None,
        Err(error) => return Err(error),
    };
    writer.has_journal = file.is_some();
    let shared = Shared {
        file: file.into(),
        backend,
        is_remote,
        is_large: (!is_remote && writer.size > LARGE_STATE).into(),
        snapshot: Ok(()).into(),
        skip_check_until: Instant::now().into(),
        progress,
        notify: writer.location.notify.clone(),
    };
    if redirected || writer.by_fallback {
        writer.working.mark_unsaved();
    }
    let note = |checkpoint: &_| {
        shared.write_file(|file| file.checkpoint(checkpoint))?;
        shared.backend.as_ref().map_or(Ok(()), |it| it.checkpoint(checkpoint))
    };
    if redirected { writer.save(0, note) } else { note(&writer.stored_checkpoint(0)) }?;
    Ok(shared)
}
