//! The local backend: one command's hold on a state file.

use std::cell::RefCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_state::{Journal, Record};

use crate::files::{self, Files, cannot};
use crate::journal::JournalFile;
use crate::lock::{self, StateFile};
use crate::portable::Portable;
use crate::recover::{Found, Leftover, Loaded, Recovered, read, read_unlocked};
use crate::snapshot::{Draft, Keeper};
use crate::writer::{self, Writer};

#[derive(Clone, Debug)]
pub struct Options {
    pub path: PathBuf,
    /// Where to write, if not to `path`. This is then the file that is locked.
    pub out: Option<PathBuf>,
    pub backup: Backup,
    pub access: Access,
    /// How long to wait for the lock. `None` takes no lock.
    pub lock_timeout: Option<Duration>,
    /// How far the snapshot may fall behind the journal.
    pub snapshot_lag: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Appends nothing. Where there is no state yet, it creates no file and so takes no lock.
    Plan,
    Apply,
}

/// Where the state goes before it is first changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Backup {
    /// The written path, with `.backup` added.
    Beside,
    At(PathBuf),
    Off,
}

impl Options {
    /// OpenTofu's defaults: lock without waiting, and keep a backup.
    pub fn new(path: impl Into<PathBuf>, access: Access) -> Self {
        Self {
            path: path.into(),
            out: None,
            backup: Backup::Beside,
            access,
            lock_timeout: Some(Duration::ZERO),
            snapshot_lag: Duration::from_secs(2),
        }
    }
}

/// Holds the lock until it is closed. Dropping it closes it too, but cannot report a failure.
pub struct LocalStore(RefCell<Stage>);

enum Stage {
    /// Nothing has been appended, so nothing has been written.
    Held {
        keeper: Box<Keeper>,
        redirected: bool,
        lag: Duration,
    },
    Writing(Writer),
    Failed(Diagnostic),
    Closed,
}

impl LocalStore {
    /// Takes the lock, and saves at once what an interrupted run left in its journal.
    pub async fn open(options: &Options) -> Result<(Self, Loaded), Diagnostic> {
        let out = options.out.as_ref().filter(|_| options.access == Access::Apply);
        let files = Files::of(out.unwrap_or(&options.path));
        // An empty file made for a lock could not be removed safely: a waiting OpenTofu keeps its
        // descriptor, and would write its state to a file that has no name.
        let is_absent = !files.state.exists() && !files.journal.exists();
        if options.access == Access::Plan && (is_absent || options.lock_timeout.is_none()) {
            return Ok((Self(Stage::Closed.into()), read(&options.path)?));
        }
        let backup = backup_path(options, &files)?;
        let held = hold(options, &files).await?;
        let (mut keeper, mut warnings) = take_over(files, held, backup)?;
        let mut basis = keeper.basis.clone();
        let redirected = out.is_some() && !files::is_at(&keeper.held.file, &options.path);
        if redirected {
            let (source, more) = read_unlocked(&options.path)?;
            warnings.extend(more);
            basis = source.draft.next_snapshot()?.map_or(source.basis, |it| it.basis);
            keeper.draft = source.draft;
            if let Some((_, earlier)) = keeper.backup.as_mut().filter(|(_, it)| it.is_empty()) {
                *earlier = source.bytes;
            }
        }
        let loaded = Loaded { state: keeper.draft.document.state.clone(), basis, warnings };
        let stage = Stage::Held { keeper: keeper.into(), redirected, lag: options.snapshot_lag };
        Ok((Self(stage.into()), loaded))
    }

    /// Puts another state in the place of this one, which nothing has been appended to. Without
    /// `force` it must be a later version of the same.
    pub fn replace(&self, new: Portable, force: bool) -> Result<(), Diagnostic> {
        let Stage::Held { mut keeper, lag, .. } = self.0.replace(Stage::Closed) else {
            return Err(not_open());
        };
        if !force {
            new.ensure_follows(&keeper.draft.document)?;
        }
        // Saving raises the serial, which only new content calls for.
        let is_new = new.differs_from(&keeper.draft.document)?;
        let mut document = new.0;
        document.serial = document.serial.saturating_sub((!is_new).into());
        keeper.draft = Draft::new(document);
        self.0.replace(Stage::Writing(Writer::start(*keeper, true, lag)?));
        Ok(())
    }

    /// Writes the last snapshot, removes the journal and releases the lock. If that fails, the
    /// error says where the results are.
    pub fn close(&self) -> Result<(), Diagnostic> {
        match self.0.replace(Stage::Closed) {
            Stage::Writing(writer) => writer.finish(),
            Stage::Held { .. } | Stage::Failed(_) | Stage::Closed => Ok(()),
        }
    }
}

impl Drop for LocalStore {
    fn drop(&mut self) {
        _ = self.close();
    }
}

#[async_trait(?Send)]
impl Journal for LocalStore {
    async fn append(&self, record: Record) -> Result<(), Diagnostic> {
        let stage = match self.0.replace(Stage::Closed) {
            Stage::Held { keeper, redirected, lag } => {
                Writer::start(*keeper, redirected, lag).map_or_else(Stage::Failed, Stage::Writing)
            }
            stage => stage,
        };
        let outcome = match &stage {
            Stage::Writing(writer) => Ok(writer.send(record)),
            Stage::Failed(error) => Err(error.clone()),
            Stage::Held { .. } | Stage::Closed => Err(not_open()),
        };
        self.0.replace(stage);
        outcome?.await.unwrap_or_else(|_| Err(writer::stopped()))
    }
}

fn not_open() -> Diagnostic {
    Diagnostic::error("Failed to save state", "The state is not open for writing.")
}

/// A backup that cannot be written should stop a run before its first change.
fn backup_path(options: &Options, files: &Files) -> Result<Option<PathBuf>, Diagnostic> {
    match &options.backup {
        Backup::Beside => Ok(Some(files::suffixed(&files.state, ".backup"))),
        Backup::At(path) if path.is_dir() || !files::folder(path).is_dir() => {
            let detail = format!("{} is a folder, or lies in one that is missing.", path.display());
            Err(Diagnostic::error("Invalid backup path", detail).hint("Name a file to write."))
        }
        Backup::At(path) => Ok(Some(path.clone())),
        Backup::Off => Ok(None),
    }
}

async fn hold(options: &Options, files: &Files) -> Result<StateFile, Diagnostic> {
    let operation = match options.access {
        Access::Plan => "OperationTypePlan",
        Access::Apply => "OperationTypeApply",
    };
    let held = match options.lock_timeout {
        Some(timeout) => StateFile::locked(&files.state, operation, timeout).await?,
        None => StateFile::unlocked(&files.state)?,
    };
    if lock::is_locked(&files.journal) {
        let detail = format!("Another trueup is writing {}.", files.journal.display());
        return Err(crate::lock_info::lock_error(detail)
            .hint("Wait for it to end. Two applies cannot share a state, even with -lock=false."));
    }
    Ok(held)
}

/// Leaves the state file whole and up to date, with no journal beside it.
fn take_over(
    files: Files,
    held: StateFile,
    backup: Option<PathBuf>,
) -> Result<(Keeper, Diagnostics), Diagnostic> {
    let Recovered { draft, bytes, basis, torn, leftover } = Found::read(&files)?.recover(&files)?;
    // Recovery writes no backup, so the one from before the interrupted run stays.
    let mut keeper = Keeper { files, held, draft, basis, backup: None };
    if torn {
        keeper.rewrite(&bytes)?;
    }
    let before = keeper.basis.clone();
    let mut warnings = Diagnostics::new();
    match leftover {
        Leftover::Nothing => {}
        Leftover::Own { length, records } => {
            let mut journal = JournalFile::resume(&keeper.files.journal, length)?;
            keeper.save(|basis| journal.checkpoint(basis, records))?;
        }
        Leftover::Foreign { .. } => {
            let kept = keep_aside(&keeper.files.journal)?;
            warnings.extend(leftover.warning(&keeper.files, &kept));
        }
    }
    keeper.tidy()?;
    let path = &keeper.files.state;
    let bytes = if keeper.basis == before {
        bytes
    } else {
        files::read_if_present(path)?.unwrap_or_default()
    };
    if torn || keeper.basis != before {
        let detail =
            format!("The last run did not finish. Its results are now in {}.", path.display());
        warnings.push(Diagnostic::warning("State recovered from the journal", detail));
    }
    keeper.backup = backup.map(|path| (path, bytes));
    Ok((keeper, warnings))
}

fn keep_aside(path: &Path) -> Result<PathBuf, Diagnostic> {
    let kept = files::unused(&files::suffixed(path, ".kept"));
    fs::rename(path, &kept).map_err(cannot("rename", path))?;
    Ok(kept)
}
