//! Rewrites a locked state file in place, so that it keeps its inode.

use trueup_diagnostic::Diagnostic;

use crate::Result;
use crate::files::{self, Files, cannot};
use crate::lock::StateFile;

pub(crate) struct LocalState {
    pub(crate) files: Files,
    pub(crate) locked: StateFile,
}

impl LocalState {
    /// Writes a copy first, so that after a crash either the file or the copy is complete.
    pub(crate) fn write(&self, stored: &[u8]) -> Result<()> {
        trueup_os::replace_durably(&self.files.copy, stored)
            .map_err(cannot("write", &self.files.copy))?;
        self.rewrite(stored)?;
        files::remove_if_present(&self.files.copy)
    }

    /// Overwrites the file in place. OpenTofu locks the inode, so after a rename it would not see
    /// our lock.
    pub(crate) fn rewrite(&self, bytes: &[u8]) -> Result<()> {
        let file = &self.locked.file;
        // A shorter snapshot is padded with spaces, so the file is valid JSON even before it is
        // truncated.
        let write = || {
            let mut padded = bytes.to_vec();
            padded.resize(bytes.len().max(file.metadata()?.len() as usize), b' ');
            trueup_os::write_all_at(file, &padded, 0)?;
            file.set_len(bytes.len() as u64)?;
            trueup_os::sync_file(file)
        };
        self.ensure_in_place()?;
        write().map_err(cannot("write", &self.files.state))
    }

    pub(crate) fn ensure_in_place(&self) -> Result<()> {
        if files::is_at(&self.locked.file, &self.files.state) {
            return Ok(());
        }
        let detail =
            format!("{} was removed or replaced during the run.", self.files.state.display());
        Err(Diagnostic::error("Failed to save state", detail))
    }

    pub(crate) fn remove_copies(&self) -> Result<()> {
        files::remove_if_present(&trueup_os::partial_path(&self.files.copy))?;
        files::remove_if_present(&self.files.copy)
    }
}
