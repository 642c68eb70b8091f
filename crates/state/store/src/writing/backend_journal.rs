//! Keeps a run's journal on the backend, for as long as the backend takes it.
//!
//! One thread writes the records, one piece at a time. The snapshot thread writes checkpoints beside
//! them, and deletes the pieces that a snapshot has made needless. After any failed write, the run
//! falls back to snapshots for good.

use std::sync::Mutex;

use trueup_diagnostic::Diagnostic;

use crate::Result;
use crate::cipher::OptionalCipher;
use crate::journal::Checkpoint;
use crate::journal::piece::{Piece, PieceHeader, new_run};
use crate::remote::Pieces;
use crate::threads::locked;

pub(super) struct BackendJournal {
    pieces: Pieces,
    pub(super) run: String,
    cipher: OptionalCipher,
    status: Mutex<Status>,
}

#[derive(Default)]
struct Status {
    /// The header of the next piece of records.
    header: PieceHeader,
    /// The lines that wait for that piece, and how many of them are records.
    unsent: Vec<u8>,
    unsent_records: usize,
    /// Whether a piece has been sent. A run that changes no object sends none.
    has_started: bool,
    /// The pieces that may be stored, each with the number of records that a snapshot must include
    /// to make it needless.
    stored: Vec<(String, usize)>,
    /// The piece with the latest checkpoint, which is not among `stored`, and its records.
    checkpoint: Option<(String, usize)>,
    failure: Option<Diagnostic>,
    /// Whether a delete has failed, in which case the next one is tried at the end of the run.
    cannot_delete: bool,
}

impl BackendJournal {
    pub(super) fn new(pieces: Pieces, header: PieceHeader, cipher: OptionalCipher) -> Self {
        Self { pieces, run: new_run(), cipher, status: Status { header, ..<_>::default() }.into() }
    }

    /// Why the backend takes no more pieces.
    pub(super) fn failure(&self) -> Option<Diagnostic> {
        locked(&self.status).failure.clone()
    }

    /// Runs `acknowledge` unless a write has failed. No failure is noted meanwhile, so the first
    /// snapshot without a checkpoint includes every record that was acknowledged.
    pub(super) fn unless_failed(&self, acknowledge: impl FnOnce()) {
        let status = locked(&self.status);
        if status.failure.is_none() {
            acknowledge();
        }
    }

    /// Adds a record's line to the next piece.
    pub(super) fn add(&self, line: &[u8]) {
        let mut status = locked(&self.status);
        if status.failure.is_none() {
            status.unsent.extend(line);
            status.unsent_records += 1;
        }
    }

    /// Sends the records that have been added as one piece.
    pub(super) fn send(&self) {
        _ = self.try_to_send().map_err(|error| self.fail(error));
    }

    fn try_to_send(&self) -> Result<()> {
        let mut status = locked(&self.status);
        if status.failure.is_some() || status.unsent_records == 0 {
            return Ok(());
        }
        let unsent = std::mem::take(&mut status.unsent);
        let piece = Piece::of_records(&self.run, &status.header, &unsent)?;
        let count = std::mem::take(&mut status.unsent_records);
        status.header.first += count;
        let (end, is_first) = (status.header.first, !status.has_started);
        status.has_started = true;
        drop(status);

        // A journal that could not be deleted or read would do harm, so the first piece tests both.
        let probe = is_first.then(|| piece.name.clone());
        self.pieces.delete(probe.as_slice())?;
        let put = self.pieces.put(&piece);
        if put.as_ref().err().is_none_or(|error| error.is_transient) {
            locked(&self.status).stored.push((piece.name, end));
        }
        put?;
        if is_first && self.pieces.get(probe.as_slice())?.is_empty() {
            let detail = "The backend did not keep the journal's first piece.";
            return Err(Diagnostic::error("Backend failed", detail));
        }
        Ok(())
    }

    /// Names a snapshot that is about to be written.
    pub(super) fn checkpoint(&self, checkpoint: &Checkpoint) -> Result<()> {
        self.try_to_checkpoint(checkpoint).map_err(|error| self.fail(error))
    }

    fn try_to_checkpoint(&self, checkpoint: &Checkpoint) -> Result<()> {
        let mut status = locked(&self.status);
        status.failure.clone().map_or(Ok(()), Err)?;
        status.header.serial = checkpoint.snapshot_id.serial;
        if !status.has_started {
            status.unsent.extend(checkpoint.line(&self.cipher)?);
            return Ok(());
        }
        let piece = Piece::of_checkpoint(&self.run, &status.header, checkpoint, &self.cipher)?;
        let earlier = status.checkpoint.replace((piece.name.clone(), checkpoint.records));
        status.stored.extend(earlier);
        drop(status);
        Ok(self.pieces.put(&piece)?)
    }

    fn fail(&self, error: Diagnostic) -> Diagnostic {
        locked(&self.status).failure.get_or_insert(error).clone()
    }

    /// Deletes the pieces that the snapshot which was just stored has made needless, so that a
    /// recovery has only a few to read.
    pub(super) fn prune(&self, records: usize) {
        let mut status = locked(&self.status);
        if status.failure.is_some() {
            let checkpoint = status.checkpoint.take();
            status.stored.extend(checkpoint);
        } else if status.checkpoint.is_none() {
            // The only checkpoints are in the first piece.
            return;
        }
        let needless = status.stored.iter().filter(|(_, end)| *end <= records);
        let names: Vec<_> = needless.map(|(name, _)| name.clone()).collect();
        if status.cannot_delete || names.is_empty() {
            return;
        }
        let known = status.stored.len();
        drop(status);
        let is_deleted = self.pieces.delete(&names).is_ok();
        let mut status = locked(&self.status);
        status.cannot_delete = !is_deleted;
        if is_deleted {
            status.stored.extract_if(..known, |(_, end)| *end <= records).for_each(drop);
        }
    }

    /// Deletes all pieces at the end of a run. `last` is the stored snapshot, which includes every
    /// record.
    pub(super) fn remove(&self, last: &Checkpoint) -> Result<()> {
        let is_named =
            locked(&self.status).checkpoint.as_ref().is_some_and(|it| it.1 == last.records);
        if !is_named {
            _ = self.checkpoint(last);
        }
        let Status { stored, checkpoint, .. } = std::mem::take(&mut *locked(&self.status));
        let names: Vec<_> = stored.into_iter().map(|(name, _)| name).collect();
        Ok(self.pieces.delete_saved(&names, checkpoint.map(|(name, _)| name))?)
    }

    /// Sends what is left after the last snapshot has failed. Returns whether the backend then has
    /// every record.
    pub(super) fn flush(&self) -> bool {
        let has_started = locked(&self.status).has_started;
        if has_started {
            self.send();
        }
        has_started && self.failure().is_none()
    }
}
