//! Puts a package in its folder, so that the folder never holds half of one.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use trueup_http::archive::Format;
use trueup_os::{StagedFolder, symlink};

use crate::Progress;
use crate::parallel::Reporter;

/// The right to replace one package's folder.
pub(crate) struct Slot {
    staging: StagedFolder,
    _lock: File,
}

impl Slot {
    /// Takes the lock that OpenTofu takes, as a plugin cache is shared between runs.
    pub(crate) fn claim(target: &Path, report: Reporter) -> io::Result<Self> {
        let parent = target.parent().unwrap_or(target);
        fs::create_dir_all(parent)?;
        let lock =
            OpenOptions::new().create(true).append(true).open(target.with_extension("lock"))?;
        trueup_os::lock_for_process(&lock, || report(Progress::Waiting(target.into())))?;
        Ok(Self { staging: StagedFolder::beside(target)?, _lock: lock })
    }

    /// Where a package waits to be checked.
    pub(crate) fn staged(&self) -> PathBuf {
        self.staging.path()
    }

    /// The link skips any links on the way, one of which could be the target itself.
    pub(crate) fn stage_link(&self, package: &Path) -> io::Result<()> {
        symlink(package.canonicalize()?, self.staged())
    }

    pub(crate) fn stage_zip(&self, zip: &File) -> io::Result<()> {
        Format::Zip.unpack(zip, &self.staged())
    }

    pub(crate) fn commit(self) -> io::Result<()> {
        if self.staging.target().canonicalize().ok() == Some(self.staged().canonicalize()?) {
            return Ok(());
        }
        self.staging.commit()
    }
}
