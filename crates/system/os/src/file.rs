use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::folder_of;

/// The next content of a file.
#[must_use = "nothing changes until it is committed"]
pub struct Draft {
    new: NamedTempFile,
    target: PathBuf,
}

impl Draft {
    /// Makes the folder if need be. The umask narrows `mode`.
    pub fn beside(target: &Path, mode: u32) -> io::Result<Self> {
        let (folder, mode) = (folder_of(target), Permissions::from_mode(mode));
        fs::create_dir_all(folder)?;
        let new = tempfile::Builder::new().permissions(mode).tempfile_in(folder)?;
        Ok(Self { new, target: target.into() })
    }

    /// For a file of the user's: a link to it stays a link, and it keeps its mode and, as far as
    /// this process may give them, its owner and group.
    pub fn like(existing: &Path) -> io::Result<Self> {
        let target = fs::canonicalize(existing)?;
        // A rename would go through even if the file is not ours to write.
        let old = File::options().write(true).open(&target)?.metadata()?;
        let draft = Self::beside(&target, 0o600)?;
        // Only root can give a file away, and anyone else may still keep its group.
        _ = fchown(draft.file(), Some(old.uid()), Some(old.gid()))
            .or_else(|_| fchown(draft.file(), None, Some(old.gid())));
        draft.file().set_permissions(old.permissions())?;
        Ok(draft)
    }

    pub fn file(&self) -> &File {
        self.new.as_file()
    }

    /// Syncs too, or a power cut could leave an empty file under the target's name.
    pub fn fill(self, mut content: impl Read) -> io::Result<Self> {
        io::copy(&mut content, &mut self.file())?;
        self.file().sync_all()?;
        Ok(self)
    }

    pub fn commit(self) -> io::Result<()> {
        Ok(self.new.persist(self.target).map(drop)?)
    }
}

/// For its owner alone. It is not synced, so its reader must be able to tell a torn one.
pub fn write_cache(path: &Path, content: &[u8]) -> io::Result<()> {
    let draft = Draft::beside(path, 0o600)?;
    draft.file().write_all(content)?;
    draft.commit()
}
