//! Instances that this run has dealt with already.

use trueup_diagnostic::Diagnostic;
use trueup_model::{Desired, Halted, Mode};

use super::{Decision, Handle, Known};

impl Handle<'_> {
    /// The decision to leave an object or a data source as the state has it, without reading it.
    pub(crate) async fn keep(
        &self,
        desired: &Desired,
        known: Option<&Known>,
    ) -> Result<Decision, Halted> {
        // A destroy without a refresh starts from exactly this.
        self.decide(desired, known, Mode::Destroy, false).await
    }

    pub(crate) fn warn(&self, warning: Diagnostic) {
        self.phase.warn(warning);
    }
}
