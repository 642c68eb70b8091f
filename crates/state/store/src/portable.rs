//! A whole state on its way out of a store or into one.

use std::path::Path;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::state::State;

use crate::StateLocation;
use crate::format::{Document, Label, decode, encode_content, with_header};

/// A state with its lineage and serial.
pub struct PortableState(pub(crate) Document);

impl StateLocation {
    /// The plain state as a lock holder would save it now, or no bytes if there is none. Blocks,
    /// but takes no lock.
    pub fn export(&self) -> Result<(Vec<u8>, Diagnostics), Diagnostic> {
        let (recovered, warnings) = self.read_unlocked()?;
        let Document { lineage, serial, .. } = &recovered.draft.document;
        let bytes = match recovered.draft.next_snapshot()? {
            Some(snapshot) => snapshot.bytes,
            None if !recovered.snapshot_id.exists() => Vec::new(),
            None => with_header(lineage, *serial, &encode_content(&recovered.draft.document)?),
        };
        Ok((bytes, warnings))
    }

    /// A state that is to come here. It may be plain, or encrypted as this one is.
    pub fn portable(&self, bytes: &[u8], origin: &Path) -> Result<PortableState, Diagnostic> {
        if !Label::of(bytes).is_some_and(|label| label.is_encrypted()) {
            return PortableState::parse(bytes, origin);
        }
        PortableState::parse(
            &self.sealing.open(bytes, &origin.display().to_string())?.plain,
            origin,
        )
    }
}

impl PortableState {
    /// `origin` names the bytes in an error.
    pub fn parse(bytes: &[u8], origin: &Path) -> Result<Self, Diagnostic> {
        if bytes.is_empty() {
            let detail = format!("{} is empty.", origin.display());
            return Err(Diagnostic::error("No state to copy", detail).hint("Name a state file."));
        }
        decode(bytes, origin).map(Self).map_err(|it| it.hint("Nothing has been changed."))
    }

    /// A plain file, in a new lineage, for a state that has lived only in memory.
    pub fn first_snapshot(state: State) -> Result<Vec<u8>, Diagnostic> {
        let content = encode_content(&Document { state, ..Document::default() })?;
        Ok(with_header(&uuid::Uuid::new_v4().to_string(), 1, &content))
    }

    pub fn state(&mut self) -> &mut State {
        &mut self.0.state
    }

    /// The same content, as the first snapshot of a new lineage.
    pub fn unrelated(self) -> Self {
        Self(Document { lineage: String::new(), serial: 0, ..self.0 })
    }

    /// Refuses to take the place of a state that it is not a later version of.
    pub(crate) fn ensure_follows(&self, old: &Document) -> Result<(), Diagnostic> {
        let new = &self.0;
        let is_empty = old.state.instances.is_empty()
            && old.state.outputs.is_empty()
            && old.state.in_flight.is_empty();
        let detail = if is_empty || old.lineage.is_empty() {
            return Ok(());
        } else if new.lineage != old.lineage {
            format!(
                "Cannot import state with lineage {:?} over unrelated state with lineage {:?}.",
                new.lineage, old.lineage
            )
        } else if new.serial < old.serial {
            format!(
                "Cannot import state with serial {} over newer state with serial {}.",
                new.serial, old.serial
            )
        } else if new.serial == old.serial && self.differs_from(old)? {
            format!(
                "Cannot overwrite existing state with serial {} with a different state that has \
                 the same serial.",
                old.serial
            )
        } else {
            return Ok(());
        };
        Err(Diagnostic::error("Failed to write state", detail)
            .hint("Pull the state, edit that, and raise its serial. -force skips this check."))
    }

    pub(crate) fn differs_from(&self, old: &Document) -> Result<bool, Diagnostic> {
        Ok(encode_content(&self.0)? != encode_content(old)?)
    }
}
