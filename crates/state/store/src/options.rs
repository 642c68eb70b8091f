//! How a command wants to hold a state.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use trueup_diagnostic::Diagnostic;

use crate::files;
use crate::location::{Place, StateLocation};
use crate::threads::locked;

#[derive(Clone)]
pub struct StoreOptions {
    pub location: StateLocation,
    /// Where to write, if not to the location's file. This is then the file that is locked.
    pub out: Option<PathBuf>,
    pub backup: Backup,
    pub access: Access,
    /// How long to wait for the lock. `None` takes no lock.
    pub lock_timeout: Option<Duration>,
    pub lock_wait: LockWait,
    /// How far the snapshot may fall behind the journal.
    pub snapshot_lag: Duration,
}

/// How long someone else has held the lock. It can be read even if opening fails or is given up.
#[derive(Clone, Default)]
pub struct LockWait(Arc<Mutex<Duration>>);

impl LockWait {
    pub fn so_far(&self) -> Duration {
        *locked(&self.0)
    }

    pub(crate) fn set(&self, waited: Duration) {
        *locked(&self.0) = waited;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Appends nothing. Where there is no state file yet, it creates none and so takes no lock.
    Plan,
    Apply,
}

/// Where the state goes before it is first changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Backup {
    /// The written path, with `.backup` added. For a remote state, nowhere.
    Beside,
    At(PathBuf),
    Off,
}

impl StoreOptions {
    /// OpenTofu's defaults: lock without waiting, and keep a backup.
    pub fn new(location: StateLocation, access: Access) -> Self {
        Self {
            location,
            out: None,
            backup: Backup::Beside,
            access,
            lock_timeout: Some(Duration::ZERO),
            lock_wait: LockWait::default(),
            snapshot_lag: Duration::from_secs(2),
        }
    }

    /// Where the results go.
    pub(crate) fn target(&self) -> Result<StateLocation, Diagnostic> {
        match self.out.as_ref().filter(|_| self.access == Access::Apply) {
            None => Ok(self.location.clone()),
            Some(out) if self.location.path().is_some() => {
                Ok(StateLocation { place: Place::File(out.clone()), ..self.location.clone() })
            }
            Some(_) => Err(Diagnostic::unsupported("-state-out with a remote state")
                .hint("Leave it out. `trueup state pull` gives a copy afterwards.")),
        }
    }

    /// A backup that cannot be written should stop a run before its first change.
    pub(crate) fn backup_path(
        &self,
        target: &StateLocation,
    ) -> Result<Option<PathBuf>, Diagnostic> {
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

impl Access {
    /// As a lock names it.
    pub(crate) fn operation(self) -> &'static str {
        match self {
            Self::Plan => "OperationTypePlan",
            Self::Apply => "OperationTypeApply",
        }
    }
}
