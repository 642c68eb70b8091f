//! Taking the lock, and saving what an interrupted run left.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::JoinHandle;

use tokio::sync::oneshot;
use trueup_diagnostic::{Diagnostic, Diagnostics};

use crate::files::{self, Files, cannot};
use crate::journal::JournalFile;
use crate::keeper::{Keeper, Medium};
use crate::local::LocalState;
use crate::location::Place;
use crate::lock::{self, StateFile};
use crate::lock_info::lock_error;
use crate::recover::{Found, Leftover, Recovered};
use crate::remote::{Link, RemoteLock, RemoteState};
use crate::{
    Access, LoadedState, StateClient, StateLocation, StoreOptions, off_thread, threads, writer,
};

pub(crate) struct Held {
    pub(crate) keeper: Keeper,
    /// The draft comes from somewhere else than it goes to.
    pub(crate) redirected: bool,
}

/// No hold if the options call only for reading.
type Opening = Result<(Option<Held>, LoadedState), Diagnostic>;

pub(crate) async fn open(options: &StoreOptions) -> Opening {
    let target = options.target()?;
    let only_reads = options.access == Access::Plan && options.lock_timeout.is_none();
    match &target.place {
        Place::File(_) if only_reads => Ok((None, target.read()?)),
        Place::File(path) => open_file(options, Files::of(path), target).await,
        Place::Backend { .. } if only_reads => Ok((None, off_thread(move || target.read()).await?)),
        Place::Backend { remote, .. } => open_remote(options.clone(), remote).await,
    }
}

async fn open_file(options: &StoreOptions, files: Files, target: StateLocation) -> Opening {
    // An empty file made for a lock could not be removed safely: a waiting OpenTofu keeps its
    // descriptor, and would write its state to a file that has no name.
    if options.access == Access::Plan && !files.state.exists() && !files.journal.exists() {
        return Ok((None, target.read()?));
    }
    let backup = options.backup_path(&target)?;
    let held = match options.lock_timeout {
        Some(wait) => StateFile::locked(&files.state, options, wait).await?,
        None => StateFile::unlocked(&files.state)?,
    };
    ensure_alone(&files.journal)?;
    let source = options.location.path().filter(|source| *source != files.state);
    let redirected = source.is_some_and(|source| !files::is_at(&held.file, source));
    let (found, medium) = (Found::read(&files)?, Medium::Local(LocalState { files, held }));
    let (mut keeper, mut loaded) = take_over(target, medium, found, backup)?;
    if redirected {
        let (source, warnings) = options.location.read_unlocked()?;
        loaded.warnings.extend(warnings);
        loaded.snapshot_id =
            source.draft.next_snapshot()?.map_or(source.snapshot_id, |it| it.snapshot_id);
        loaded.state = source.draft.document.state.clone();
        keeper.draft = source.draft;
        if let Some((_, earlier)) = keeper.backup.as_mut().filter(|(_, it)| it.is_empty()) {
            *earlier = source.opened.plain;
        }
    }
    Ok((Some(Held { keeper, redirected }), loaded))
}

/// The thread that takes a remote lock. Dropping this has it give up, and waits for the unlocking.
struct Attempt {
    link: Link,
    outcome: oneshot::Receiver<Opening>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for Attempt {
    fn drop(&mut self) {
        if !self.outcome.is_terminated() {
            self.link.cancel();
        }
        _ = self.thread.take().map(JoinHandle::join);
    }
}

async fn open_remote(options: StoreOptions, remote: &Arc<dyn StateClient>) -> Opening {
    let (link, journal) = (Link::new(remote, &options.location), options.location.journal());
    let ((reply, outcome), theirs) = (oneshot::channel(), link.clone());
    let thread = threads::spawn("locking", move || _ = reply.send(hold_remote(options, theirs)));
    let thread = Some(thread.map_err(cannot("start writing", &journal))?);
    let mut attempt = Attempt { link, outcome, thread };
    (&mut attempt.outcome).await.unwrap_or_else(|_| Err(writer::stopped()))
}

fn hold_remote(options: StoreOptions, link: Link) -> Opening {
    let (journal, backup) = (options.location.journal(), options.backup_path(&options.location)?);
    let lock = match options.lock_timeout {
        Some(wait) => RemoteLock::take(&link, &options, wait, &journal)?,
        None => None,
    };
    if options.access == Access::Plan && lock.is_none() && lock::is_locked(&journal) {
        return Ok((None, options.location.read()?));
    }
    ensure_alone(&journal)?;
    let (remote, snapshot) = RemoteState::fetch(link, lock)?;
    let spare = options.location.spare_journal();
    if let Some(spare) = spare.filter(|it| it.exists() && !journal.exists()) {
        files::duplicate(&spare, &journal).map_err(cannot("restore the journal from", &spare))?;
    }
    let found = Found::remote(snapshot, &options.location)?;
    let (keeper, loaded) = take_over(options.location, Medium::Backend(remote), found, backup)?;
    Ok((Some(Held { keeper, redirected: false }), loaded))
}

fn ensure_alone(journal: &Path) -> Result<(), Diagnostic> {
    if !lock::is_locked(journal) {
        return Ok(());
    }
    Err(lock_error(format!("Another trueup is writing {}.", journal.display()))
        .hint("Wait for it to end. Two applies cannot share a state, even with -lock=false."))
}

/// Leaves the state whole and up to date, with no journal.
fn take_over(
    location: StateLocation,
    medium: Medium,
    found: Found,
    backup: Option<PathBuf>,
) -> Result<(Keeper, LoadedState), Diagnostic> {
    let Recovered { draft, opened, snapshot_id, mend, leftover } = found.recover(&location)?;
    if let (Medium::Local(file), Some(copy)) = (&medium, &mend) {
        file.rewrite(copy)?;
    }
    let (journal, by_fallback, before) =
        (location.journal(), opened.by_fallback, snapshot_id.clone());
    // Recovery writes no backup, so the one from before the interrupted run stays.
    let mut keeper =
        Keeper { location, journal, medium, draft, snapshot_id, by_fallback, backup: None };
    let (mut plain, mut warnings) = (opened.plain, Diagnostics::new());
    match leftover {
        Leftover::Nothing => {}
        Leftover::Own { extent, records } => {
            plain = keeper.draft.next_snapshot()?.map_or(plain, |it| it.bytes);
            let mut journal =
                JournalFile::resume(&keeper.journal, extent, &keeper.location.sealing)?;
            keeper.save(|snapshot_id| journal.checkpoint(snapshot_id, records)).map_err(
                |mut error| {
                    let journal = keeper.journal.display();
                    error.detail +=
                        &format!(" The results of an earlier run are still in {journal}.");
                    error
                },
            )?;
        }
        Leftover::Foreign { .. } => {
            let kept = keep_aside(&keeper.journal)?;
            warnings.extend(leftover.warning(&keeper.location, &kept));
        }
    }
    keeper.tidy()?;
    if mend.is_some() || keeper.snapshot_id != before {
        let detail =
            format!("The last run did not finish. Its results are now in {}.", keeper.location);
        warnings.push(Diagnostic::warning("State recovered from the journal", detail));
    }
    keeper.backup = backup.map(|path| (path, plain));
    let (state, snapshot_id) = (keeper.draft.document.state.clone(), keeper.snapshot_id.clone());
    Ok((keeper, LoadedState { state, snapshot_id, warnings }))
}

fn keep_aside(path: &Path) -> Result<PathBuf, Diagnostic> {
    let kept = files::unused(&files::suffixed(path, ".kept"));
    fs::rename(path, &kept).map_err(cannot("rename", path))?;
    Ok(kept)
}
