//! Stages a package beside its folder and then moves it in, so that the folder never holds half a
//! package.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use trueup_archive::ArchiveFormat;
use trueup_os::{StagedFolder, symlink};

use crate::Progress;
use crate::parallel::Reporter;

/// A staging area for one package's folder, with the lock that allows replacing that folder.
pub(crate) struct PackageStaging {
    staging: StagedFolder,
    _lock: File,
}

impl PackageStaging {
    /// Takes the same lock as OpenTofu, since a plugin cache is shared between runs of both
    /// engines.
    pub(crate) fn claim(target: &Path, report: Reporter) -> io::Result<Self> {
        let parent = target.parent().unwrap_or(target);
        fs::create_dir_all(parent)?;
        let lock =
            OpenOptions::new().create(true).append(true).open(target.with_extension("lock"))?;
        trueup_os::lock_for_process(&lock, || report(Progress::Waiting(target.into())))?;
        Ok(Self { staging: StagedFolder::beside(target)?, _lock: lock })
    }

    /// The path at which the staged package can be checked.
    pub(crate) fn staged(&self) -> PathBuf {
        self.staging.path()
    }

    /// Links to the package's canonical path. A link along the given path could be the very folder
    /// that is about to be replaced.
    pub(crate) fn stage_link(&self, package: &Path) -> io::Result<()> {
        symlink(package.canonicalize()?, self.staged())
    }

    pub(crate) fn stage_zip(&self, zip: &File) -> io::Result<()> {
        ArchiveFormat::Zip.unpack(zip, &self.staged())
    }

    /// Moves the staged package into place, unless it is only a link to what is already there.
    pub(crate) fn commit(self) -> io::Result<()> {
        if self.staging.target().canonicalize().ok() == Some(self.staged().canonicalize()?) {
            return Ok(());
        }
        self.staging.commit()
    }
}
