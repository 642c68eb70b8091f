//! Finds the *late* deletes of a plan, which come after the writes that they are ordered with.

use std::collections::{HashMap, HashSet};

use trueup_model::plan::Change;
use trueup_model::{Action, BlockAddress};

use super::Strictness;
use crate::plan_entry::PlanEntry;

/// Whether a change's delete is late only because of a rule.
pub(super) fn is_delayed_by_rule(change: &Change) -> bool {
    !change.lifecycle.create_before_destroy
        && (change.action == Action::CreateThenDelete || change.adjustments.recheck.is_some())
}

/// The entries whose deletes are late. As in OpenTofu, a delete that is not part of a replacement
/// is late if the state says so. Where a rule delays a delete, it delays the deletes of that
/// object's dependencies too, since they could otherwise form a cycle with it. Under
/// [`Strictness::Lenient`], every late delete has that effect.
pub(super) fn find(entries: &[PlanEntry], strictness: Strictness) -> HashSet<usize> {
    let (mut late, mut early) = (HashSet::new(), HashMap::<BlockAddress, Vec<usize>>::new());
    for (at, entry) in entries.iter().enumerate() {
        let change = entry.change();
        match change.action {
            _ if change.adjustments.recheck.is_some() => _ = late.insert(at),
            Action::CreateThenDelete => _ = late.insert(at),
            Action::Delete if change.lifecycle.create_before_destroy => _ = late.insert(at),
            Action::Delete => early.entry(entry.block()).or_default().push(at),
            _ => {}
        }
    }
    let spreads =
        |at: &usize| strictness == Strictness::Lenient || is_delayed_by_rule(entries[*at].change());
    let mut spreading: Vec<usize> = late.iter().copied().filter(spreads).collect();
    while let Some(at) = spreading.pop() {
        late.insert(at);
        let dependencies = entries[at].dependencies().iter();
        spreading.extend(dependencies.filter_map(|block| early.remove(block)).flatten());
    }
    late
}
