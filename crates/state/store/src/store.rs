//! The state of one command, from taking its lock to releasing it.

use std::cell::RefCell;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::oneshot;
use trueup_diagnostic::Diagnostic;
use trueup_model::state::{Journal, Record, State};

use crate::format::{decode, encode_content, with_header};
use crate::opening::{self, LockedState};
use crate::snapshot::WorkingState;
use crate::snapshot_writer::SnapshotWriter;
use crate::writing::{self, Outcome, SnapshotProgress, WriterThreads};
use crate::{LoadedState, NoticeSink, PortableState, Result, StoreOptions};

/// An open state, which holds its lock until it is closed. Dropping it also closes it, but can then
/// report a failure only as a notice.
pub struct Store {
    stage: RefCell<Stage>,
    lag: Duration,
    notify: NoticeSink,
    progress: SnapshotProgress,
}

enum Stage {
    /// Nothing has been appended, so nothing has been written.
    Locked(Box<LockedState>),
    Writing(WriterThreads),
    Failed(Diagnostic),
    Closed,
}

impl Store {
    /// Takes the lock, and at once saves any results that an interrupted run left in its journal.
    /// Dropping the future releases the lock.
    pub async fn open(options: &StoreOptions) -> Result<(Self, LoadedState)> {
        let (locked, loaded) = opening::open(options).await?;
        let stage = locked.map_or(Stage::Closed, |locked| Stage::Locked(locked.into())).into();
        let notify = options.location.notify.clone();
        let (lag, progress) = (options.snapshot_lag, SnapshotProgress::default());
        Ok((Self { stage, lag, notify, progress }, loaded))
    }

    /// Tells when a create whose record has been appended may be reported.
    pub fn progress(&self) -> SnapshotProgress {
        self.progress.clone()
    }

    /// Replaces the whole state. Without `force`, the new one must be a later version of the old.
    /// This call blocks, and fails if a record has been appended.
    pub fn replace(&self, new: PortableState, force: bool) -> Result<()> {
        let mut writer = self.take_unwritten()?;
        if !(force || writer.is_recovered && new.completes(&writer.working.document)) {
            new.ensure_follows(&writer.working.document)?;
        }
        // Saving raises the serial by one. If the content is unchanged, the serial must stay as it
        // was given.
        let is_new = new.differs_from(&writer.working.document)?;
        let mut document = new.0;
        document.serial = document.serial.saturating_sub((!is_new).into());
        writer.working = WorkingState::new(document);
        self.stage.replace(Stage::Writing(self.start(writer, true)?));
        Ok(())
    }

    /// Changes what the backup will hold, so that it does not keep a secret which this run is
    /// about to encrypt. It has no effect once something has been appended.
    pub fn revise_backup(&self, revise: impl FnOnce(&mut State) -> Result<()>) -> Result<()> {
        let mut stage = self.stage.borrow_mut();
        let Stage::Locked(locked) = &mut *stage else { return Ok(()) };
        if let Some((path, plain)) = locked.writer.backup.as_mut().filter(|(_, it)| !it.is_empty())
        {
            let mut document = decode(plain, path)?;
            revise(&mut document.state)?;
            *plain = with_header(&document.lineage, document.serial, &encode_content(&document)?);
        }
        Ok(())
    }

    /// Writes an empty state if there is none yet. This call blocks.
    pub fn create(&self) -> Result<()> {
        if matches!(&*self.stage.borrow(), Stage::Locked(locked) if locked.writer.snapshot_id.exists())
        {
            return Ok(());
        }
        self.stage.replace(Stage::Writing(self.start(self.take_unwritten()?, true)?));
        Ok(())
    }

    /// Deletes the state and releases the lock. This call blocks, and fails if a record has been
    /// appended.
    pub fn delete(&self) -> Result<()> {
        let mut writer = self.take_unwritten()?;
        let deleted = writer.delete();
        writer.release(deleted)
    }

    /// Writes the last snapshot, removes the journal and releases the lock. This call blocks. If it
    /// fails, the error says where the results are.
    pub fn close(&self) -> Result<()> {
        match self.stage.replace(Stage::Closed) {
            Stage::Writing(threads) => threads.finish(),
            Stage::Locked(locked) => locked.writer.release(Ok(())),
            Stage::Failed(_) | Stage::Closed => Ok(()),
        }
    }

    fn start(&self, writer: SnapshotWriter, redirected: bool) -> Result<WriterThreads> {
        WriterThreads::start(writer, redirected, self.lag, self.progress.clone())
    }

    fn take_unwritten(&self) -> Result<SnapshotWriter> {
        match self.stage.replace(Stage::Closed) {
            Stage::Locked(locked) => Ok(locked.writer),
            stage => {
                self.stage.replace(stage);
                Err(not_open())
            }
        }
    }

    /// Starts the writer threads on first use.
    fn with_writer_threads<T>(&self, work: impl FnOnce(&WriterThreads) -> T) -> Result<T> {
        let mut stage = self.stage.borrow_mut();
        *stage = match std::mem::replace(&mut *stage, Stage::Closed) {
            Stage::Locked(locked) => self
                .start(locked.writer, locked.redirected)
                .map_or_else(Stage::Failed, Stage::Writing),
            stage => stage,
        };
        match &*stage {
            Stage::Writing(threads) => Ok(work(threads)),
            Stage::Failed(error) => Err(error.clone()),
            Stage::Locked(_) | Stage::Closed => Err(not_open()),
        }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if let Err(error) = self.close() {
            let hint = error.hint.as_deref().unwrap_or_default();
            (self.notify)(format!("Error: {error} {hint}").trim_end());
        }
    }
}

#[async_trait(?Send)]
impl Journal for Store {
    async fn append(&self, record: Record) -> Result<()> {
        if let Some(confirmation) =
            self.with_writer_threads(|threads| threads.confirmation(&record))?
        {
            outcome_of(confirmation).await.map_err(writing::no_new_call)?;
        }
        outcome_of(self.with_writer_threads(|threads| threads.send(record))?).await
    }
}

async fn outcome_of(reply: oneshot::Receiver<Outcome>) -> Outcome {
    reply.await.unwrap_or_else(|_| Err(writing::stopped()))
}

fn not_open() -> Diagnostic {
    Diagnostic::error("Failed to save state", "The state is not open for writing.")
}
