//! Opens a state: takes the lock, and saves any results that an interrupted run left in its
//! journal.

use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;

use tokio::sync::oneshot;

use crate::files::{self, Files, cannot};
use crate::local::LocalState;
use crate::location::LocationKind;
use crate::lock::{self, StateFile};
use crate::lock_info::lock_error;
use crate::recovery::{FoundPieces, StoredFiles, saving};
use crate::remote::{Fetched, RemoteLock, RemoteState, RetryingClient};
use crate::snapshot_writer::{SnapshotWriter, Storage};
use crate::{
    Access, LoadedState, Result, StateClient, StateLocation, StoreOptions, off_thread, threads,
    writing,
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
    let recovered = found.recover(&target)?;
    let (mut writer, mut loaded) =
        saving::save(target, storage, recovered, (options.access, backup))?;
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
    (&mut attempt.outcome).await.unwrap_or_else(|_| Err(writing::stopped()))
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
    let fetched = Fetched::read(&client)?;
    let pieces = FoundPieces::fetch(&fetched)?;
    if let Ok(stored) = &fetched.pieces {
        _ = stored.delete(&pieces.kept_already);
    }
    options.location.take_over_journal(fetched.bytes());
    let copy = options.location.journal_copy();
    if let Some(copy) = copy.filter(|it| it.exists() && !journal.exists()) {
        let restored = files::duplicate(&copy, &journal);
        let restored =
            restored.or_else(|it| if files::is_read_only(&it) { Ok(()) } else { Err(it) });
        restored.map_err(cannot("restore the journal from", &copy))?;
    }
    let StoreOptions { location, access, .. } = options;
    let found = StoredFiles::remote(fetched.bytes().into(), pieces, &location)?;
    let recovered = found.recover(&location)?;
    let storage = Storage::Backend(RemoteState::new(client, lock, fetched));
    let (writer, mut loaded) = saving::save(location, storage, recovered, (access, backup))?;
    loaded.warnings.extend(writer.location.other_journals_warning());
    Ok((Some(LockedState { writer, redirected: false }), loaded))
}

fn ensure_no_live_writer(journal: &Path) -> Result<()> {
    if !lock::is_locked(journal) {
        return Ok(());
    }
    Err(lock_error(format!("Another trueup is writing {}.", journal.display()))
        .hint("Wait for it to end. Two applies cannot share a state, even with -lock=false."))
}
