//! An apply takes several rounds of planning and applying if some of its work cannot be planned at
//! first, such as a `for_each` over unknown values. This module tracks what the rounds have done.

use std::collections::{BTreeSet, HashSet};

use trueup_diagnostic::Diagnostic;
use trueup_engine::Leftovers;
use trueup_model::InstanceAddress;
use trueup_model::plan::{Change, Plan};

#[derive(Default)]
pub struct Rounds {
    applied: usize,
    /// The instances that are finished, and that later rounds do not plan again.
    pub settled: HashSet<InstanceAddress>,
    /// The addresses that the first plan showed as destroyed or replaced, whether in the first
    /// round or in a later one.
    shown_destroyed: HashSet<String>,
}

impl Rounds {
    /// Records a round that was applied, and returns whether another one is needed. Fails if the
    /// rounds have stopped making progress.
    pub fn conclude(&mut self, plan: &Plan, left: Leftovers) -> Result<bool, Diagnostic> {
        let Some(remaining) = remaining(plan, &left) else { return Ok(false) };
        if self.applied == 0 {
            let now = destructive(plan).map(|change| change.address.instance.to_string());
            let later = plan.waiting.iter().filter(|it| it.destroys).map(|it| it.subject.clone());
            self.shown_destroyed = now.chain(later).collect();
        }
        // A stopped change loses its approval. With different provider settings, the same address
        // may refer to an object that nobody has reviewed.
        left.stopped.iter().for_each(|it| _ = self.shown_destroyed.remove(&it.to_string()));
        let settled_before = self.settled.len();
        self.settled.extend(left.finished);
        self.applied += 1;
        if self.applied > 1 && self.settled.len() == settled_before {
            let detail =
                format!("Planning and applying again would still leave these undone:{remaining}");
            let hint = "Apply what these depend on with -target, and then apply again.";
            return Err(Diagnostic::error("Round makes no progress", detail).hint(hint));
        }
        Ok(true)
    }

    /// Fails if a later round would destroy an object that the first plan did not show as
    /// destroyed. This guards rounds that are approved automatically.
    pub(crate) fn refuse_unreviewed_destruction(&self, plan: &Plan) -> Result<(), Diagnostic> {
        let is_shown =
            |address: &InstanceAddress| self.shown_destroyed.contains(&address.to_string());
        let unseen = destructive(plan).filter(|change| {
            let Change { address, moved_from, .. } = change;
            !is_shown(&address.instance)
                && !self.shown_destroyed.contains(&address.to_string())
                && !moved_from.as_ref().is_some_and(is_shown)
        });
        let list: String = unseen.map(|change| format!("\n  - {}", change.address)).collect();
        if self.applied == 0 || list.is_empty() {
            return Ok(());
        }
        let detail = format!(
            "Round {} was not applied, because it would destroy or replace objects that the first plan did not show:{list}",
            self.next()
        );
        let hint = "The earlier rounds are applied. Review the plan above and apply again. To approve this in advance, pass -allow-later-destroy.";
        Err(Diagnostic::error("Later round needs approval", detail).hint(hint))
    }

    pub(crate) fn next(&self) -> usize {
        self.applied + 1
    }
}

fn destructive(plan: &Plan) -> impl Iterator<Item = &Change> {
    plan.changes.iter().filter(|change| change.action.deletes())
}

/// A bulleted list of what is left for another round, or `None` if nothing is.
fn remaining(plan: &Plan, left: &Leftovers) -> Option<String> {
    let undone = left.stopped.iter().chain(&left.skipped).map(ToString::to_string);
    let all: BTreeSet<_> = plan.waiting.iter().map(|it| it.subject.clone()).chain(undone).collect();
    (!all.is_empty()).then(|| all.iter().map(|subject| format!("\n  - {subject}")).collect())
}

/// Warns of changes that were not applied because their plan no longer held.
pub(crate) fn stopped(left: &Leftovers) -> Option<Diagnostic> {
    let list: String = left.stopped.iter().map(|address| format!("\n  - {address}")).collect();
    let detail = format!(
        "Once their providers' settings were known, these changes no longer matched the plan. They and everything that depends on them were not applied, and must be planned again:{list}"
    );
    (!list.is_empty()).then(|| Diagnostic::warning("Changes were stopped", detail))
}

/// Warns that a saved plan, which applies only one round, has left work undone.
pub(crate) fn work_left(plan: &Plan, left: &Leftovers) -> Option<Diagnostic> {
    let list = remaining(plan, left)?;
    let detail = format!(
        "These could not be planned or applied until the rest of the saved plan was applied:{list}"
    );
    Some(Diagnostic::warning("Work is left", detail).hint("Plan and apply again."))
}
