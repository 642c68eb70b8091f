//! Exports and imports a whole state, as `state pull`, `state push` and migration do.

use std::path::Path;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::state::State;

use crate::format::{Document, StateHeader, decode, encode_content, with_header};
use crate::{Result, StateLocation};

/// A state with its lineage and serial, which is not tied to any location.
pub struct PortableState(pub(crate) Document);

impl StateLocation {
    /// Returns the unencrypted state with any journal applied, exactly as the next run would save
    /// it, or no bytes if there is no state. This call blocks, but takes no lock.
    pub fn export(&self) -> Result<(Vec<u8>, Diagnostics)> {
        let (recovered, warnings) = self.read_unlocked()?;
        let Document { lineage, serial, .. } = &recovered.working.document;
        let bytes = match recovered.working.next_snapshot()? {
            Some(snapshot) => snapshot.bytes,
            None if !recovered.snapshot_id.exists() => Vec::new(),
            None => with_header(lineage, *serial, &encode_content(&recovered.working.document)?),
        };
        Ok((bytes, warnings))
    }

    /// Parses a state that is to be stored at this location. It may be plain, or encrypted with
    /// this location's keys.
    pub fn portable(&self, bytes: &[u8], origin: &Path) -> Result<PortableState> {
        if !StateHeader::of(bytes).is_some_and(|label| label.is_encrypted()) {
            return PortableState::parse(bytes, origin);
        }
        PortableState::parse(&self.cipher.open(bytes, &origin.display().to_string())?.plain, origin)
    }
}

impl PortableState {
    /// `origin` names the bytes in an error.
    pub fn parse(bytes: &[u8], origin: &Path) -> Result<Self> {
        if bytes.is_empty() {
            let detail = format!("{} is empty.", origin.display());
            return Err(Diagnostic::error("No state to copy", detail).hint("Name a state file."));
        }
        let mut document =
            decode(bytes, origin).map_err(|it| it.hint("Nothing has been changed."))?;
        document.state.fill_in_dependencies();
        Ok(Self(document))
    }

    /// Encodes a state that has existed only in memory as an unencrypted file with a new lineage.
    pub fn first_snapshot(state: State) -> Result<Vec<u8>> {
        let content = encode_content(&Document { state, ..Document::default() })?;
        Ok(with_header(&uuid::Uuid::new_v4().to_string(), 1, &content))
    }

    pub fn state(&mut self) -> &mut State {
        &mut self.0.state
    }

    /// Keeps the content, but makes it the first snapshot of a new lineage.
    pub fn unrelated(self) -> Self {
        Self(Document { lineage: String::new(), serial: 0, ..self.0 })
    }

    /// Checks that this is a later version of `old`, and so may replace it.
    pub(crate) fn ensure_follows(&self, old: &Document) -> Result<()> {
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

    /// Whether this may be the `errored.tfstate` of the run from whose journal `recovered` was just
    /// saved. Both then have the same serial, and this one has the results that missed the journal.
    pub(crate) fn completes(&self, recovered: &Document) -> bool {
        let new = &self.0;
        (&new.lineage, new.serial) == (&recovered.lineage, recovered.serial)
            && recovered.state.objects().all(|(address, ..)| new.state.object(&address).is_some())
    }

    pub(crate) fn differs_from(&self, old: &Document) -> Result<bool> {
        Ok(encode_content(&self.0)? != encode_content(old)?)
    }
}
