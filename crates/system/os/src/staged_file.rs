//! Replaces a file in one step, so that no reader and no crash ever finds half of it.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};

use crate::files::{or_plain_fsync, parent_folder, sync_parent_folder};
use crate::permissions::{PRIVATE_FILE, private_file};

/// The next content of a file. It is written to a temporary file in the target's folder, which is
/// renamed on commit and removed if this value is dropped first.
#[must_use = "nothing changes until it is committed"]
pub struct StagedFile {
    new: NamedTempFile,
    target: PathBuf,
}

impl StagedFile {
    /// Creates the target's folder if it is missing. The umask narrows `mode`.
    pub fn beside(target: &Path, mode: u32) -> io::Result<Self> {
        let (folder, mode) = (parent_folder(target), Permissions::from_mode(mode));
        fs::create_dir_all(folder)?;
        let new = tempfile::Builder::new().permissions(mode).tempfile_in(folder)?;
        Ok(Self { new, target: target.into() })
    }

    /// Keeps the mode of an existing target. A new one gets `default_mode`, whatever the umask.
    pub fn keeping_mode(target: &Path, default_mode: u32) -> io::Result<Self> {
        let mode = fs::metadata(target).map_or(default_mode, |old| old.mode());
        let staged = Self::beside(target, mode)?;
        staged.file().set_permissions(Permissions::from_mode(mode))?;
        Ok(staged)
    }

    /// For editing one of the user's files. A symbolic link to the file stays a link, and the file
    /// keeps its mode. It also keeps its owner and group if this process may set them.
    pub fn like(existing: &Path) -> io::Result<Self> {
        let target = fs::canonicalize(existing)?;
        // Opening for writing checks the permission, which a rename would not need.
        let old = File::options().write(true).open(&target)?.metadata()?;
        let staged = Self::beside(&target, PRIVATE_FILE)?;
        // Only root can change the owner, but other users may still be able to keep the group.
        _ = fchown(staged.file(), Some(old.uid()), Some(old.gid()))
            .or_else(|_| fchown(staged.file(), None, Some(old.gid())));
        staged.file().set_permissions(old.permissions())?;
        Ok(staged)
    }

    /// Whether a commit would keep the target's owner and group, and break none of its hard links.
    pub fn keeps_owner_and_links(&self) -> bool {
        let traits = |file: fs::Metadata| (file.uid(), file.gid(), file.nlink());
        let (old, new) = (fs::metadata(&self.target), self.file().metadata());
        matches!((old.map(traits), new.map(traits)), (Ok(old), Ok(new)) if old == new)
    }

    /// Writes the content and syncs it. Without the sync, a power cut after the commit could leave
    /// an empty file under the target's name.
    pub fn fill(self, mut content: impl Read) -> io::Result<Self> {
        io::copy(&mut content, &mut self.file())?;
        or_plain_fsync(self.file().sync_all(), self.file())?;
        Ok(self)
    }

    pub fn commit(self) -> io::Result<()> {
        Ok(self.new.persist(self.target).map(drop)?)
    }

    fn file(&self) -> &File {
        self.new.as_file()
    }
}

/// Writes a private file without syncing it, so its reader must be able to detect a damaged one.
pub fn write_cache(path: &Path, content: &[u8]) -> io::Result<()> {
    let staged = StagedFile::beside(path, PRIVATE_FILE)?;
    staged.file().write_all(content)?;
    staged.commit()
}

/// Writes a private file, and returns once its content and its name would survive a power cut.
/// After a crash, `path` holds either all of `content` or what it held before.
pub fn replace_durably(path: &Path, content: &[u8]) -> io::Result<()> {
    let partial = partial_path(path);
    let file = private_file().create(true).truncate(true).open(&partial)?;
    let new = NamedTempFile::from_parts(file, TempPath::try_from_path(partial)?);
    StagedFile { new, target: path.into() }.fill(content)?.commit()?;
    sync_parent_folder(path)
}

/// The temporary file of [`replace_durably`]. Its name is fixed, so that one which a crash left
/// behind, with secrets in it, can be found and removed.
pub fn partial_path(path: &Path) -> PathBuf {
    path.with_added_extension("partial")
}
