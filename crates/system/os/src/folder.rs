use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::TempDir;

use crate::folder_of;

/// Where the next content of a folder waits until it is whole.
pub struct Staging {
    scratch: TempDir,
    target: PathBuf,
}

impl Staging {
    pub fn beside(target: &Path) -> io::Result<Self> {
        let parent = folder_of(target);
        fs::create_dir_all(parent)?;
        let scratch = tempfile::Builder::new().prefix(".staging").tempdir_in(parent)?;
        Ok(Self { scratch, target: target.into() })
    }

    /// Nothing is there yet, so that it can become a folder or a link.
    pub fn path(&self) -> PathBuf {
        self.scratch.path().join("new")
    }

    pub fn target(&self) -> &Path {
        &self.target
    }

    pub fn commit(self) -> io::Result<()> {
        if self.target.symlink_metadata().is_ok() {
            fs::rename(&self.target, self.scratch.path().join("old"))?;
        }
        fs::rename(self.path(), &self.target)
    }
}
