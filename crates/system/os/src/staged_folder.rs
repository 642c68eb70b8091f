//! Replaces a folder only once its new content is complete.

use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::TempDir;

use crate::files::parent_folder;

/// The next content of a folder. It is built in a temporary folder beside the target, which is
/// removed when this value is dropped.
pub struct StagedFolder {
    scratch: TempDir,
    target: PathBuf,
}

impl StagedFolder {
    pub fn beside(target: &Path) -> io::Result<Self> {
        let parent = parent_folder(target);
        fs::create_dir_all(parent)?;
        let scratch = tempfile::Builder::new().prefix(".staging").tempdir_in(parent)?;
        Ok(Self { scratch, target: target.into() })
    }

    /// Where to put the new content. The path does not exist yet, so it can become a folder or a
    /// symbolic link.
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
