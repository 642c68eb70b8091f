//! Opens a state: takes the lock, and saves any results that an interrupted run left in its
//! journal.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::JoinHandle;

use tokio::sync::oneshot;
use trueup_diagnostic::{Diagnostic, Diagnostics};

use crate::files::{self, Files, cannot};
use crate::journal::JournalFile;
use crate::local::LocalState;
use crate::location::LocationKind;
use crate::lock::{self, StateFile};
use crate::lock_info::lock_error;
use crate::recover::{LeftoverJournal, Recovered, StoredFiles};
use crate::remote::{RemoteLock, RemoteState, RetryingClient};
use crate::snapshot_writer::{SnapshotWriter, Storage};
use crate::{
    Access, LoadedState, Result, StateClient, StateLocation, StoreOptions, off_thread, threads,
    writer_threads,
};

pub(crate) struct LockedState {
    pub(crate) writer: SnapshotWriter,
    /// Whether the state was read from a different file than it is written to, as with
    /// `-state-out`.
    pub(crate) redirected: bool,
}

/// The opened state. There is no `LockedState` if the options call only for reading.
type Opening = Result<(Option<LockedState>, LoadedState)>;

pub(crate) async fn open(options: &StoreOptions) -> Opening {
    let target = options.target()?;
    let only_reads = options.access == Access::Plan && options.lock_timeout.is_none();
    match &target.kind {
        LocationKind::File(_) if only_reads => Ok((None, target.read()?)),
        LocationKind::File(path) => open_file(options, Files::of(path), target).await,
        LocationKind::Backend { .. } if only_reads => {
            Ok((None, off_thread(move || target.read()).await?))
        }
        LocationKind::Backend { remote, .. } => open_remote(options.clone(), remote).await,
    }
}

async fn open_file(options: &StoreOptions, files: Files, target: StateLocation) -> Opening {
    // A plan does not create a file just to lock it, since the file could not be removed safely. A
    // waiting OpenTofu keeps it open, and would then write its state to a deleted file.
    if options.access == Access::Plan && !files.state.exists() && !files.journal.exists() {
        return Ok((None, target.read()?));
    }
    let backup = options.backup_path(&target)?;
    let locked = match options.lock_request() {
        Some(request) => StateFile::locked(&files.state, &request).await?,
        None => StateFile::unlocked(&files.state)?,
    };
    ensure_no_live_writer(&files.journal)?;
    let source = options.location.path().filter(|source| *source != files.state);
    let redirected = source.is_some_and(|source| !files::is_at(&locked.file, source));
    let (found, storage) =
        (StoredFiles::read(&files)?, Storage::Local(LocalState { files, locked }));
    let (mut writer, mut loaded) = recover_and_save(target, storage, found, backup)?;
    if redirected {
        let (source, warnings) = options.location.read_unlocked()?;
        loaded.warnings.extend(warnings);
        loaded.snapshot_id =
            source.working.next_snapshot()?.map_or(source.snapshot_id, |it| it.snapshot_id);
        loaded.state = source.working.document.state.clone();
        writer.working = source.working;
        if let Some((_, earlier)) = writer.backup.as_mut().filter(|(_, it)| it.is_empty()) {
            *earlier = source.opened.plain;
        }
    }
    Ok((Some(LockedState { writer, redirected }), loaded))
}

/// The thread that takes a remote lock. Dropping this cancels the attempt, and waits until any lock
/// that it took has been released.
struct LockingThread {
    client: RetryingClient,
    outcome: oneshot::Receiver<Opening>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for LockingThread {
    fn drop(&mut self) {
        if !self.outcome.is_terminated() {
            self.client.cancel();
        }
        _ = self.thread.take().map(JoinHandle::join);
    }
}

async fn open_remote(options: StoreOptions, remote: &Arc<dyn StateClient>) -> Opening {
    let (client, journal) = (options.location.retrying_client(remote), options.location.journal());
    let ((reply, outcome), theirs) = (oneshot::channel(), client.clone());
    let thread = threads::spawn("locking", move || _ = reply.send(lock_remote(options, theirs)));
    let thread = Some(thread.map_err(cannot("start writing", &journal))?);
    let mut attempt = LockingThread { client, outcome, thread };
    (&mut attempt.outcome).await.unwrap_or_else(|_| Err(writer_threads::stopped()))
}

fn lock_remote(options: StoreOptions, client: RetryingClient) -> Opening {
    let (journal, backup) = (options.location.journal(), options.backup_path(&options.location)?);
    let lock = match options.lock_request() {
        Some(request) => RemoteLock::take(&client, &request, &journal)?,
        None => None,
    };
    if options.access == Access::Plan && lock.is_none() && lock::is_locked(&journal) {
        return Ok((None, options.location.read()?));
    }
    ensure_no_live_writer(&journal)?;
    let (remote, snapshot) = RemoteState::fetch(client, lock)?;
    let copy = options.location.journal_copy();
    if let Some(copy) = copy.filter(|it| it.exists() && !journal.exists()) {
        files::duplicate(&copy, &journal).map_err(cannot("restore the journal from", &copy))?;
    }
    let found = StoredFiles::remote(snapshot, &options.location)?;
    let (writer, loaded) =
        recover_and_save(options.location, Storage::Backend(remote), found, backup)?;
    Ok((Some(LockedState { writer, redirected: false }), loaded))
}

fn ensure_no_live_writer(journal: &Path) -> Result<()> {
    if !lock::is_locked(journal) {
        return Ok(());
    }
    Err(lock_error(format!("Another trueup is writing {}.", journal.display()))
        .hint("Wait for it to end. Two applies cannot share a state, even with -lock=false."))
}

/// Brings the stored state up to date from any leftover journal, and then removes the journal.
fn recover_and_save(
    location: StateLocation,
    storage: Storage,
    found: StoredFiles,
    backup: Option<PathBuf>,
) -> Result<(SnapshotWriter, LoadedState)> {
    let Recovered { working, opened, snapshot_id, repair_copy, leftover } =
        found.recover(&location)?;
    if let (Storage::Local(file), Some(copy)) = (&storage, &repair_copy) {
        file.rewrite(copy)?;
    }
    let (journal, by_fallback, before) =
        (location.journal(), opened.by_fallback, snapshot_id.clone());
    // Recovery writes no backup, so the backup from before the interrupted run is kept.
    let mut writer = SnapshotWriter {
        location,
        journal,
        storage,
        working,
        snapshot_id,
        by_fallback,
        backup: None,
    };
    let (mut plain, mut warnings) = (opened.plain, Diagnostics::new());
    match leftover {
        LeftoverJournal::Nothing => {}
        LeftoverJournal::Matching { extent, records } => {
            plain = writer.working.next_snapshot()?.map_or(plain, |it| it.bytes);
            let mut journal =
                JournalFile::resume(&writer.journal, extent, &writer.location.cipher)?;
            writer.save(|id| journal.checkpoint(id, records)).map_err(|mut error| {
                let journal = writer.journal.display();
                error.detail += &format!(" The results of an earlier run are still in {journal}.");
                error
            })?;
        }
        LeftoverJournal::Foreign { .. } => {
            let kept = set_aside(&writer.journal)?;
            warnings.extend(leftover.warning(&writer.location, &kept));
        }
    }
    writer.remove_run_files()?;
    if repair_copy.is_some() || writer.snapshot_id != before {
        let detail =
            format!("The last run did not finish. Its results are now in {}.", writer.location);
        warnings.push(Diagnostic::warning("State recovered from the journal", detail));
    }
    writer.backup = backup.map(|path| (path, plain));
    let (state, snapshot_id) = (writer.working.document.state.clone(), writer.snapshot_id.clone());
    Ok((writer, LoadedState { state, snapshot_id, warnings }))
}

fn set_aside(path: &Path) -> Result<PathBuf> {
    let kept = files::unused(&files::suffixed(path, ".kept"));
    fs::rename(path, &kept).map_err(cannot("rename", path))?;
    Ok(kept)
}
