//! Making the next snapshot, and putting it in place without changing the file's inode.

use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use trueup_diagnostic::Diagnostic;
use trueup_state::Record;

use crate::Basis;
use crate::basis::content_hash;
use crate::files::{self, Files, cannot};
use crate::format::{Document, encode_content, with_header};
use crate::lock::StateFile;

/// A state as it moves on from its last snapshot.
pub(crate) struct Draft {
    pub(crate) document: Document,
    saved: Saved,
}

/// What the state file holds, compared with the draft.
enum Saved {
    /// The same, with no record since. Its hash is worked out only if one comes.
    Same,
    Content(String),
    /// No state, or one that must be written over whatever the content.
    Nothing,
}

pub(crate) struct Snapshot {
    pub(crate) bytes: Vec<u8>,
    pub(crate) basis: Basis,
    content_hash: String,
}

impl Draft {
    pub(crate) fn new(document: Document) -> Self {
        Self { document, saved: Saved::Same }
    }

    /// Gives a state that has never been saved its lineage.
    pub(crate) fn adopt_lineage(&mut self, lineage: impl FnOnce() -> String) {
        if self.document.lineage.is_empty() {
            self.document.lineage = lineage();
            self.saved = Saved::Nothing;
        }
    }

    pub(crate) fn mark_unsaved(&mut self) {
        self.saved = Saved::Nothing;
    }

    pub(crate) fn apply(&mut self, record: Record) {
        if matches!(self.saved, Saved::Same) {
            let content = encode_content(&self.document);
            self.saved =
                content.map_or(Saved::Nothing, |it| Saved::Content(content_hash(it.as_bytes())));
        }
        self.document.state.apply(record);
    }

    /// `None` if the content is what was last saved.
    pub(crate) fn next_snapshot(&self) -> Result<Option<Snapshot>, Diagnostic> {
        if matches!(self.saved, Saved::Same) {
            return Ok(None);
        }
        let content = encode_content(&self.document)?;
        let hash = content_hash(content.as_bytes());
        if matches!(&self.saved, Saved::Content(saved) if *saved == hash) {
            return Ok(None);
        }
        let (lineage, serial) =
            (self.document.lineage.clone(), self.document.serial.saturating_add(1));
        let bytes = with_header(&lineage, serial, &content);
        let basis = Basis { lineage, serial, hash: content_hash(&bytes) };
        Ok(Some(Snapshot { bytes, basis, content_hash: hash }))
    }
}

/// The locked state file, and the draft of what it is to hold.
pub(crate) struct Keeper {
    pub(crate) files: Files,
    pub(crate) held: StateFile,
    pub(crate) draft: Draft,
    /// Names what the file holds.
    pub(crate) basis: Basis,
    /// Where the file's earlier bytes go before it first changes.
    pub(crate) backup: Option<(PathBuf, Vec<u8>)>,
}

impl Keeper {
    /// Writes a snapshot if the content has changed. `announce` records it in the journal first.
    pub(crate) fn save(
        &mut self,
        announce: impl FnOnce(&Basis) -> Result<(), Diagnostic>,
    ) -> Result<(), Diagnostic> {
        let Some(snapshot) = self.draft.next_snapshot()? else { return Ok(()) };
        self.write_backup()?;
        announce(&snapshot.basis)?;
        files::replace(&self.files.copy, &snapshot.bytes)
            .map_err(cannot("write", &self.files.copy))?;
        self.draft.mark_unsaved();
        self.rewrite(&snapshot.bytes)?;
        self.draft.document.serial = snapshot.basis.serial;
        self.draft.saved = Saved::Content(snapshot.content_hash);
        self.basis = snapshot.basis;
        files::remove_if_present(&self.files.copy)
    }

    fn write_backup(&mut self) -> Result<(), Diagnostic> {
        if let Some((path, bytes)) = self.backup.as_ref().filter(|(_, bytes)| !bytes.is_empty()) {
            files::write_synced(path, bytes).map_err(cannot("write", path))?;
        }
        self.backup = None;
        Ok(())
    }

    /// OpenTofu's lock is on the inode, so a rename would let it walk past ours.
    pub(crate) fn rewrite(&self, bytes: &[u8]) -> Result<(), Diagnostic> {
        let file = &self.held.file;
        // Padded with spaces, a shorter snapshot is valid JSON even before the file is cut.
        let write = || {
            let mut padded = bytes.to_vec();
            padded.resize(bytes.len().max(file.metadata()?.len() as usize), b' ');
            file.write_all_at(&padded, 0)?;
            file.set_len(bytes.len() as u64)?;
            file.sync_data()
        };
        self.ensure_in_place()?;
        write().map_err(cannot("write", &self.files.state))
    }

    pub(crate) fn ensure_in_place(&self) -> Result<(), Diagnostic> {
        if files::is_at(&self.held.file, &self.files.state) {
            return Ok(());
        }
        let detail =
            format!("{} was removed or replaced during the run.", self.files.state.display());
        Err(Diagnostic::error("Failed to save state", detail))
    }

    /// Removes what only an unfinished run needs.
    pub(crate) fn tidy(&self) -> Result<(), Diagnostic> {
        let Files { copy, journal, .. } = &self.files;
        [&files::partial(copy), copy, journal]
            .into_iter()
            .try_for_each(|it| files::remove_if_present(it))
    }
}
