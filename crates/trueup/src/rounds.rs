//! Keeping the rounds of one apply from going on for ever.

use std::collections::HashSet;

use trueup_diagnostic::Diagnostic;
use trueup_plan::Plan;

#[derive(Default)]
pub(crate) struct Rounds {
    admitted: usize,
    /// What has waited for an unknown value. Each round makes those values known.
    have_waited: HashSet<String>,
}

impl Rounds {
    pub(crate) fn admit(&mut self, plan: &Plan) -> Result<(), Diagnostic> {
        self.admitted += 1;
        let mut unknown = plan.waiting.iter().filter(|it| it.cause.is_unknown_value());
        let Some(stuck) = unknown.find(|it| !self.have_waited.insert(it.subject.clone())) else {
            return Ok(());
        };
        let detail = format!("{} would wait again: {}.", stuck.subject, stuck.reason);
        Err(Diagnostic::error("Round makes no progress", detail).hint(
            "What it depends on changes in every plan. Make that settle, or use ignore_changes.",
        ))
    }

    pub(crate) fn next(&self) -> usize {
        self.admitted + 1
    }
}

/// The warning that ends the apply of a saved plan which leaves work.
pub(crate) fn work_left(plan: &Plan) -> Option<Diagnostic> {
    let list: String = plan.waiting.iter().map(|it| format!("\n  - {}", it.subject)).collect();
    let detail = format!("A saved plan applies one round. These wait for the next:{list}");
    let warning = Diagnostic::warning("Work is left", detail).hint("Plan and apply again.");
    (!plan.waiting.is_empty()).then_some(warning)
}
