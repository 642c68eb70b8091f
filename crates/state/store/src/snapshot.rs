//! Making the next snapshot.

use trueup_diagnostic::Diagnostic;
use trueup_model::state::Record;

use crate::SnapshotId;
use crate::format::{Document, encode_content, with_header};
use crate::snapshot_id::content_hash;

/// A state as it moves on from its last snapshot.
pub(crate) struct Draft {
    pub(crate) document: Document,
    saved: Saved,
}

/// What is stored, compared with the draft.
enum Saved {
    /// The same, with no record since. Its hash is worked out only if one comes.
    Same,
    Content(String),
    /// No state, or one that must be written over whatever the content.
    Nothing,
}

pub(crate) struct Snapshot {
    pub(crate) bytes: Vec<u8>,
    pub(crate) snapshot_id: SnapshotId,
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

    /// Gives the snapshot's name.
    pub(crate) fn mark_saved(&mut self, snapshot: Snapshot) -> SnapshotId {
        self.document.serial = snapshot.snapshot_id.serial;
        self.saved = Saved::Content(snapshot.content_hash);
        snapshot.snapshot_id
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
        let snapshot_id = SnapshotId { lineage, serial, hash: content_hash(&bytes) };
        Ok(Some(Snapshot { bytes, snapshot_id, content_hash: hash }))
    }
}
