//! What the rounds of one apply remember, so that together they act as one run.

use std::collections::{BTreeSet, HashSet};

use trueup_diagnostic::Diagnostic;
use trueup_engine::Leftovers;
use trueup_model::InstanceAddress;
use trueup_model::plan::{Change, Plan};

#[derive(Default)]
pub struct Rounds {
    applied: usize,
    /// The instances that no later round plans again.
    pub settled: HashSet<InstanceAddress>,
    /// What the first plan said would be destroyed or replaced, at once or in a later round.
    shown_destroyed: HashSet<String>,
}

impl Rounds {
    /// Takes note of a round that was applied, and says whether another has to follow.
    pub fn conclude(&mut self, plan: &Plan, left: Leftovers) -> Result<bool, Diagnostic> {
        let Some(remaining) = remaining(plan, &left) else { return Ok(false) };
        if self.applied == 0 {
            let now = destructive(plan).map(|change| change.address.instance.to_string());
            let later = plan.waiting.iter().filter(|it| it.destroys).map(|it| it.subject.clone());
            self.shown_destroyed = now.chain(later).collect();
        }
        // With other settings, the same address may stand for an object that nobody has reviewed.
        left.stopped.iter().for_each(|it| _ = self.shown_destroyed.remove(&it.to_string()));
        let settled_before = self.settled.len();
        self.settled.extend(left.settled);
        self.applied += 1;
        if self.applied > 1 && self.settled.len() == settled_before {
            let detail = format!("Another round would leave the same work again:{remaining}");
            let hint = "Apply what these depend on with -target, and then apply again.";
            return Err(Diagnostic::error("Round makes no progress", detail).hint(hint));
        }
        Ok(true)
    }

    /// For a round that nobody is asked about.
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

/// A list of what is left for another round, if anything is.
fn remaining(plan: &Plan, left: &Leftovers) -> Option<String> {
    let undone = left.stopped.iter().chain(&left.skipped).map(ToString::to_string);
    let all: BTreeSet<_> = plan.waiting.iter().map(|it| it.subject.clone()).chain(undone).collect();
    (!all.is_empty()).then(|| all.iter().map(|subject| format!("\n  - {subject}")).collect())
}

/// The warning that some changes were stopped during the apply.
pub(crate) fn stopped(left: &Leftovers) -> Option<Diagnostic> {
    let list: String = left.stopped.iter().map(|address| format!("\n  - {address}")).collect();
    let detail = format!(
        "With the final settings of their providers, these no longer come out as planned. They were left as they are, with all that depends on them, and have to be planned again:{list}"
    );
    (!list.is_empty()).then(|| Diagnostic::warning("Changes were stopped", detail))
}

/// The warning that ends the apply of a saved plan which leaves work.
pub(crate) fn work_left(plan: &Plan, left: &Leftovers) -> Option<Diagnostic> {
    let list = remaining(plan, left)?;
    let detail = format!("A saved plan applies one round. These wait for the next:{list}");
    Some(Diagnostic::warning("Work is left", detail).hint("Plan and apply again."))
}
