//! One command's hold on a state.

use std::cell::RefCell;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::oneshot;
use trueup_diagnostic::Diagnostic;
use trueup_model::state::{Journal, Record, State};

use crate::format::{decode, encode_content, with_header};
use crate::keeper::Keeper;
use crate::opening::{self, Held};
use crate::snapshot::Draft;
use crate::writer::{self, Outcome, Writer};
use crate::{LoadedState, NoticeSink, PortableState, StoreOptions};

/// Holds the lock until it is closed. Dropping it closes it too, and can only report a failure as
/// a notice.
pub struct Store {
    stage: RefCell<Stage>,
    lag: Duration,
    report: NoticeSink,
}

enum Stage {
    /// Nothing has been appended, so nothing has been written.
    Held(Box<Held>),
    Writing(Writer),
    Failed(Diagnostic),
    Closed,
}

impl Store {
    /// Takes the lock, and saves at once what an interrupted run left in its journal. Dropping the
    /// future gives the lock back.
    pub async fn open(options: &StoreOptions) -> Result<(Self, LoadedState), Diagnostic> {
        let (held, loaded) = opening::open(options).await?;
        let stage = held.map_or(Stage::Closed, |held| Stage::Held(held.into())).into();
        let report = options.location.report.clone();
        Ok((Self { stage, lag: options.snapshot_lag, report }, loaded))
    }

    /// Blocks, and puts another state in the place of this one, which nothing has been appended
    /// to. Without `force` it must be a later version of the same.
    pub fn replace(&self, new: PortableState, force: bool) -> Result<(), Diagnostic> {
        let mut keeper = self.untouched()?;
        if !force {
            new.ensure_follows(&keeper.draft.document)?;
        }
        // Saving raises the serial, which only new content calls for.
        let is_new = new.differs_from(&keeper.draft.document)?;
        let mut document = new.0;
        document.serial = document.serial.saturating_sub((!is_new).into());
        keeper.draft = Draft::new(document);
        self.stage.replace(Stage::Writing(Writer::start(keeper, true, self.lag)?));
        Ok(())
    }

    /// Changes what the backup will hold, so that it does not keep a secret which this run is
    /// about to encrypt. It has no effect once something has been appended.
    pub fn revise_backup(
        &self,
        revise: impl FnOnce(&mut State) -> Result<(), Diagnostic>,
    ) -> Result<(), Diagnostic> {
        let mut stage = self.stage.borrow_mut();
        let Stage::Held(held) = &mut *stage else { return Ok(()) };
        if let Some((path, plain)) = held.keeper.backup.as_mut().filter(|(_, it)| !it.is_empty()) {
            let mut document = decode(plain, path)?;
            revise(&mut document.state)?;
            *plain = with_header(&document.lineage, document.serial, &encode_content(&document)?);
        }
        Ok(())
    }

    /// Blocks, and writes an empty state if there is none.
    pub fn create(&self) -> Result<(), Diagnostic> {
        if matches!(&*self.stage.borrow(), Stage::Held(held) if held.keeper.snapshot_id.exists()) {
            return Ok(());
        }
        self.stage.replace(Stage::Writing(Writer::start(self.untouched()?, true, self.lag)?));
        Ok(())
    }

    /// Blocks, removes a state that nothing has been appended to, and releases the lock.
    pub fn delete(&self) -> Result<(), Diagnostic> {
        let mut keeper = self.untouched()?;
        let deleted = keeper.delete();
        keeper.release(deleted)
    }

    /// Blocks, writes the last snapshot, removes the journal and releases the lock. If that fails,
    /// the error says where the results are.
    pub fn close(&self) -> Result<(), Diagnostic> {
        match self.stage.replace(Stage::Closed) {
            Stage::Writing(writer) => writer.finish(),
            Stage::Held(held) => held.keeper.release(Ok(())),
            Stage::Failed(_) | Stage::Closed => Ok(()),
        }
    }

    fn untouched(&self) -> Result<Keeper, Diagnostic> {
        match self.stage.replace(Stage::Closed) {
            Stage::Held(held) => Ok(held.keeper),
            stage => {
                self.stage.replace(stage);
                Err(not_open())
            }
        }
    }

    /// Starts the writer if this is its first use.
    fn with_writer<T>(&self, work: impl FnOnce(&Writer) -> T) -> Result<T, Diagnostic> {
        let mut stage = self.stage.borrow_mut();
        *stage = match std::mem::replace(&mut *stage, Stage::Closed) {
            Stage::Held(held) => Writer::start(held.keeper, held.redirected, self.lag)
                .map_or_else(Stage::Failed, Stage::Writing),
            stage => stage,
        };
        match &*stage {
            Stage::Writing(writer) => Ok(work(writer)),
            Stage::Failed(error) => Err(error.clone()),
            Stage::Held(_) | Stage::Closed => Err(not_open()),
        }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if let Err(error) = self.close() {
            let hint = error.hint.as_deref().unwrap_or_default();
            (self.report)(format!("Error: {error} {hint}").trim_end());
        }
    }
}

#[async_trait(?Send)]
impl Journal for Store {
    async fn append(&self, record: Record) -> Result<(), Diagnostic> {
        if let Some(confirmation) = self.with_writer(|writer| writer.confirmation(&record))? {
            answer(confirmation).await.map_err(writer::no_new_call)?;
        }
        answer(self.with_writer(|writer| writer.send(record))?).await
    }
}

async fn answer(reply: oneshot::Receiver<Outcome>) -> Outcome {
    reply.await.unwrap_or_else(|_| Err(writer::stopped()))
}

fn not_open() -> Diagnostic {
    Diagnostic::error("Failed to save state", "The state is not open for writing.")
}
