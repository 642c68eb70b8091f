//! What one round leaves to the next.

use std::collections::HashSet;
use std::time::Duration;

use trueup_model::plan::Change;
use trueup_model::state::Edit;
use trueup_model::{Action, InstanceAddress, Postponed, Reason};

use super::Applying;

/// How far an apply got with a plan that it did not have to finish.
#[derive(Default)]
pub struct Leftovers {
    /// The instances that have their final values, which no later round plans again. It is filled
    /// only if there may be such a round.
    pub settled: HashSet<InstanceAddress>,
    /// The instances whose changes were stopped, because they came out otherwise with the final
    /// settings of their provider.
    pub stopped: Vec<InstanceAddress>,
    /// The instances whose changes were not made, because they come after one that was stopped.
    pub skipped: Vec<InstanceAddress>,
}

impl Applying<'_> {
    pub(super) fn note_settled(&self, address: &InstanceAddress) {
        if !self.plan.waiting.is_empty() || !self.plan.assumptions.is_empty() {
            self.leftovers.borrow_mut().settled.insert(address.clone());
        }
    }

    /// Notes what was stopped, and records in the state the replacements that are still to be made.
    /// `unfinished` are nodes of the plan's graph.
    pub(super) async fn leave_to_next_round(&self, unfinished: &[usize]) {
        let mut postponed = self.plan.postponed.clone();
        if self.confirmations.has_stopped_any() {
            let (plan, stopped) = (self.plan, self.confirmations.stopped.borrow());
            let mut leftovers = self.leftovers.borrow_mut();
            let operations = unfinished.iter().filter_map(|&at| plan.graph.get(at)?.operation);
            let unfinished: HashSet<usize> = operations.map(|it| it.change).collect();
            for (at, change) in plan.changes.iter().enumerate() {
                let instance = &change.address.instance;
                if stopped.contains(&change.address) {
                    leftovers.stopped.push(instance.clone());
                    if change.address.deposed.is_none() {
                        leftovers.settled.remove(instance);
                    }
                } else if unfinished.contains(&at) {
                    leftovers.skipped.push(instance.clone());
                }
                if !leftovers.settled.contains(instance) {
                    postponed.extend(replacement_of(change));
                }
            }
        }
        let marks = postponed.iter().filter(|it| self.is_due(it)).filter_map(|it| self.mark(it));
        _ = self.record(marks.collect()).await;
    }

    /// How long this round's changes need to take effect before the next round may use them. A
    /// change that was stopped may be one that had to wait for a grant.
    pub(super) fn handover(&self) -> Duration {
        let orders =
            self.plan.order.inferred.iter().filter(|_| self.confirmations.has_stopped_any());
        orders.map(|order| order.settle).fold(self.plan.propagation_wait, Duration::max)
    }

    /// A run that failed can be repeated with its flags, but a trigger does not fire twice.
    fn is_due(&self, postponed: &Postponed) -> bool {
        let has_changed = |source: &InstanceAddress| {
            let is_deleted = self.plan.change(&source.current()).is_some_and(|change| {
                change.action == Action::Delete
                    && self.state.borrow().object(&change.address).is_none()
            });
            is_deleted || self.leftovers.borrow().settled.contains(source)
        };
        match postponed.triggers.is_empty() {
            true => postponed.reason == Reason::ReplaceByTriggers || !self.phase.has_failed(),
            false => postponed.triggers.iter().any(has_changed),
        }
    }

    fn mark(&self, postponed: &Postponed) -> Option<Edit> {
        let state = self.state.borrow();
        let instance = state.instances.get(&postponed.address)?;
        let mut object = instance.current.clone()?;
        crate::replace_mark::mark(&mut object, postponed.reason);
        let (address, provider) = (postponed.address.current(), instance.provider.clone());
        Some(Edit::Put { address, provider, object })
    }
}

fn replacement_of(change: &Change) -> Option<Postponed> {
    let reason = change.reason.filter(|_| change.action.is_replace())?;
    Some(Postponed { address: change.address.instance.clone(), reason, triggers: Vec::new() })
}
