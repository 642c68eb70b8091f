//! How a command wants to open a state.

use std::path::PathBuf;

use std::time::Duration;

use trueup_diagnostic::Diagnostic;

use crate::location::{LocationKind, StateLocation};
use crate::lock_info::{LockRequest, LockWait};
use crate::{Result, files};

/// The time between the snapshots of a remote state that OpenTofu keeps, and the least it accepts.
pub const LEAST_PERSIST_INTERVAL: Duration = Duration::from_secs(20);
const LOCAL_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct StoreOptions {
    pub location: StateLocation,
    /// The path from `-state-out`. If it is set, that file is the one that is locked and written.
    pub out: Option<PathBuf>,
    pub backup: Backup,
    pub access: Access,
    /// How long to wait for the lock. With `None`, no lock is taken.
    pub lock_timeout: Option<Duration>,
    pub lock_wait: LockWait,
    /// How far the snapshot may fall behind the journal, in results that need not be in it at once.
    pub snapshot_lag: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// The command appends no records. If there is no state file yet, none is created, and so no
    /// lock is taken.
    Plan,
    Apply,
}

/// Where the state is backed up before it is first changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Backup {
    /// At the state file's path with `.backup` added. A remote state then gets no backup.
    Beside,
    At(PathBuf),
    Off,
}

impl StoreOptions {
    /// OpenTofu's defaults: lock without waiting, and keep a backup.
    pub fn new(location: StateLocation, access: Access) -> Self {
        let is_remote = location.path().is_none();
        Self {
            location,
            out: None,
            backup: Backup::Beside,
            access,
            lock_timeout: Some(Duration::ZERO),
            lock_wait: LockWait::default(),
            snapshot_lag: if is_remote { LEAST_PERSIST_INTERVAL } else { LOCAL_INTERVAL },
        }
    }

    /// Returns `None` if locking is turned off.
    pub(crate) fn lock_request(&self) -> Option<LockRequest> {
        let operation = match self.access {
            Access::Plan => "OperationTypePlan",
            Access::Apply => "OperationTypeApply",
        };
        Some(LockRequest { operation, timeout: self.lock_timeout?, waited: self.lock_wait.clone() })
    }

    /// The location that results are written to.
    pub(crate) fn target(&self) -> Result<StateLocation> {
        match self.out.as_ref().filter(|_| self.access == Access::Apply) {
            None => Ok(self.location.clone()),
            Some(out) if self.location.path().is_some() => {
                Ok(StateLocation { kind: LocationKind::File(out.clone()), ..self.location.clone() })
            }
            Some(_) => Err(Diagnostic::unsupported("-state-out with a remote state")
                .hint("Leave it out. `trueup state pull` gives a copy afterwards.")),
        }
    }

    /// Checks the backup's path early, so that a bad one stops a run before its first change.
    pub(crate) fn backup_path(&self, target: &StateLocation) -> Result<Option<PathBuf>> {
        match &self.backup {
            Backup::Beside => Ok(target.path().map(|path| files::suffixed(path, ".backup"))),
            Backup::At(path) if path.is_dir() || !trueup_os::parent_folder(path).is_dir() => {
                let detail =
                    format!("{} is a folder, or lies in one that is missing.", path.display());
                Err(Diagnostic::error("Invalid backup path", detail).hint("Name a file to write."))
            }
            Backup::At(path) => Ok(Some(path.clone())),
            Backup::Off => Ok(None),
        }
    }
}
