//! The limit on a state's size. It holds for writing as for reading, so that no run leaves a state
//! that the next one refuses.

use trueup_diagnostic::Diagnostic;

use crate::files::MAX_FILE_BYTES;
use crate::{Result, StateLocation};

/// Every backend's client reads a state of this size.
const MAX_REMOTE_BYTES: u64 = 1 << 30;

impl StateLocation {
    /// Checks that values of about this size may be planned. Half of the limit is kept free for
    /// what a plan does not know, for the format around the values and for encryption.
    pub fn ensure_room_for(&self, bytes: u64) -> Result<()> {
        self.ensure_within("The planned objects", bytes, self.size_limit() / 2)
    }

    pub(crate) fn ensure_readable(&self, stored: &[u8]) -> Result<()> {
        self.ensure_within("The state", stored.len() as u64, self.size_limit())
    }

    fn size_limit(&self) -> u64 {
        if self.path().is_some() { MAX_FILE_BYTES } else { MAX_REMOTE_BYTES }
    }

    fn ensure_within(&self, what: &str, bytes: u64, limit: u64) -> Result<()> {
        if bytes <= limit {
            return Ok(());
        }
        let (size, limit) = (bytes.div_ceil(1 << 20), limit >> 20);
        let detail =
            format!("{what} would take {size} MiB in {self}, and the limit is {limit} MiB.");
        Err(Diagnostic::error("State too large", detail)
            .hint("Keep large values out of the state, or split the configuration."))
    }
}
