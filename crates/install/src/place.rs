//! Puts a package in its folder, so that the folder never holds half of one.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;
use tempfile::TempDir;

use crate::Progress;

const MAX_UNPACKED_BYTES: u64 = 16 << 30;

/// The right to replace one package's folder.
pub(crate) struct Slot {
    target: PathBuf,
    /// Beside the target, so that a rename can join them.
    staging: TempDir,
    _lock: File,
}

impl Slot {
    /// Takes the lock that OpenTofu takes, as a plugin cache is shared between runs.
    pub(crate) fn claim(target: &Path, report: &mut dyn FnMut(Progress)) -> io::Result<Self> {
        let parent = target.parent().unwrap_or(target);
        fs::create_dir_all(parent)?;
        let lock =
            OpenOptions::new().create(true).append(true).open(target.with_extension("lock"))?;
        match fcntl_lock(&lock, FlockOperation::NonBlockingLockExclusive) {
            Err(Errno::AGAIN | Errno::ACCESS) => {
                report(Progress::Waiting(target.into()));
                fcntl_lock(&lock, FlockOperation::LockExclusive)?;
            }
            other => other?,
        }
        let staging = tempfile::Builder::new().prefix(".staging").tempdir_in(parent)?;
        Ok(Self { target: target.into(), staging, _lock: lock })
    }

    /// Where a package waits to be checked.
    pub(crate) fn staged(&self) -> PathBuf {
        self.staging.path().join("new")
    }

    /// The link skips any links on the way, one of which could be the target itself.
    pub(crate) fn stage_link(&self, package: &Path) -> io::Result<()> {
        symlink(package.canonicalize()?, self.staged())
    }

    pub(crate) fn stage_zip(&self, zip: &Path) -> io::Result<()> {
        let mut archive = zip::ZipArchive::new(File::open(zip)?)?;
        let mut room = MAX_UNPACKED_BYTES;
        fs::create_dir(self.staged())?;
        for index in 0..archive.len() {
            let mut entry = archive.by_index(index)?;
            let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
            let path = self.staged().join(enclosed(&name)?);
            if entry.is_dir() {
                fs::create_dir_all(path)?;
                continue;
            }
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            // A link becomes a plain file too, so that no later entry can be written through it.
            let mode = entry.unix_mode().unwrap_or(0o755) & 0o777 | 0o600;
            let mut file = OpenOptions::new().write(true).create_new(true).mode(mode).open(path)?;
            room -= io::copy(&mut entry.by_ref().take(room), &mut file)?;
            if room == 0 {
                return Err(io::Error::other("it unpacks to more than 16 GiB"));
            }
        }
        Ok(())
    }

    pub(crate) fn commit(self) -> io::Result<()> {
        if self.target.canonicalize().ok() == Some(self.staged().canonicalize()?) {
            return Ok(());
        }
        if self.target.symlink_metadata().is_ok() {
            fs::rename(&self.target, self.staging.path().join("old"))?;
        }
        fs::rename(self.staged(), &self.target)
    }
}

fn enclosed(name: &str) -> io::Result<&Path> {
    let path = Path::new(name);
    match path.components().all(|it| matches!(it, Component::Normal(_) | Component::CurDir)) {
        true => Ok(path),
        false => {
            Err(io::Error::other(format!("its entry {name:?} would land outside the package")))
        }
    }
}
