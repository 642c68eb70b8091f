//! Applies records to a state in memory, and encodes its next snapshot.

use trueup_model::state::Record;

use crate::format::{Document, encode_content, with_header};
use crate::snapshot_id::content_hash;
use crate::{Result, SnapshotId};

/// A state with the records that have been applied since its last snapshot.
pub(crate) struct WorkingState {
    pub(crate) document: Document,
    saved: StoredContent,
}

/// What is known of the stored content, which decides whether a new snapshot is needed.
enum StoredContent {
    /// No record has been applied since the state was read. The content is hashed only when the
    /// first one is.
    Same,
    /// Like `Same`, but abridged lists of dependencies have been filled in. They are stored after
    /// the first record and no sooner, since a saved plan may name the snapshot as it is.
    Abridged,
    /// No record has been applied since the content with this hash was saved.
    JustSaved(String),
    /// The hash of the stored content, without its header.
    Content(String),
    /// There is no stored state, or it must be overwritten even if its content is the same.
    Nothing,
}

pub(crate) struct Snapshot {
    pub(crate) bytes: Vec<u8>,
    pub(crate) snapshot_id: SnapshotId,
    content_hash: String,
}

impl WorkingState {
    pub(crate) fn new(document: Document) -> Self {
        Self { document, saved: StoredContent::Same }
    }

    /// Gives the state a lineage if it has never been saved.
    pub(crate) fn adopt_lineage(&mut self, lineage: impl FnOnce() -> String) {
        if self.document.lineage.is_empty() {
            self.document.lineage = lineage();
            self.saved = StoredContent::Nothing;
        }
    }

    pub(crate) fn fill_in_dependencies(&mut self) {
        if self.document.state.fill_in_dependencies() && matches!(self.saved, StoredContent::Same) {
            self.saved = StoredContent::Abridged;
        }
    }

    pub(crate) fn mark_unsaved(&mut self) {
        self.saved = StoredContent::Nothing;
    }

    /// Records that the snapshot has been stored, and returns its id.
    pub(crate) fn mark_saved(&mut self, snapshot: Snapshot) -> SnapshotId {
        self.document.serial = snapshot.snapshot_id.serial;
        self.saved = StoredContent::JustSaved(snapshot.content_hash);
        snapshot.snapshot_id
    }

    pub(crate) fn apply(&mut self, record: Record) {
        if let StoredContent::JustSaved(hash) = &mut self.saved {
            self.saved = StoredContent::Content(std::mem::take(hash));
        } else if matches!(self.saved, StoredContent::Abridged) {
            self.mark_unsaved();
        } else if matches!(self.saved, StoredContent::Same) {
            let content = encode_content(&self.document);
            self.saved = content.map_or(StoredContent::Nothing, |it| {
                StoredContent::Content(content_hash(it.as_bytes()))
            });
        }
        self.document.state.apply(record);
    }

    /// Returns `None` if the content has not changed since it was last saved.
    pub(crate) fn next_snapshot(&self) -> Result<Option<Snapshot>> {
        if matches!(
            self.saved,
            StoredContent::Same | StoredContent::Abridged | StoredContent::JustSaved(_)
        ) {
            return Ok(None);
        }
        let content = encode_content(&self.document)?;
        let hash = content_hash(content.as_bytes());
        if matches!(&self.saved, StoredContent::Content(saved) if *saved == hash) {
            return Ok(None);
        }
        let (lineage, serial) =
            (self.document.lineage.clone(), self.document.serial.saturating_add(1));
        let bytes = with_header(&lineage, serial, &content);
        let snapshot_id = SnapshotId { lineage, serial, hash: content_hash(&bytes) };
        Ok(Some(Snapshot { bytes, snapshot_id, content_hash: hash }))
    }
}
