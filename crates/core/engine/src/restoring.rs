//! The steps of a plan that bring back an object which it deletes first. Neither a rule nor a check
//! may keep such a step from running, since the object would then be lost.

use std::collections::HashSet;

use trueup_model::Action;
use trueup_model::plan::{Edge, EdgeCause, Operation, Plan, Step};
use trueup_model::rules::Purpose;

/// The nodes that make again what was deleted first, and all that those need. A replacement that is
/// rechecked does not count: it keeps its object until its inputs are ready.
pub(crate) fn restoring(plan: &Plan) -> HashSet<usize> {
    let follows_delete = |node: usize, edge: &Edge| match plan.purpose_of(edge) {
        Some(purpose) => purpose <= Purpose::Quota,
        None => {
            let is_second_half = |it: Operation| {
                it.step == Step::Create
                    && plan.changes[it.change].action == Action::DeleteThenCreate
            };
            edge.cause == EdgeCause::Replacement
                && plan.graph[node].operation.is_some_and(is_second_half)
        }
    };
    let edges = |node: usize| plan.graph[node].after.iter();
    let mut pending: Vec<usize> =
        (0..plan.graph.len()).filter(|&at| edges(at).any(|it| follows_delete(at, it))).collect();
    let mut found = HashSet::new();
    while let Some(node) = pending.pop() {
        if found.insert(node) {
            let needed = edges(node).filter(|edge| {
                !follows_delete(node, edge)
                    && plan.purpose_of(edge).is_none_or(|it| it == Purpose::Restriction)
            });
            pending.extend(needed.map(|edge| edge.from));
        }
    }
    found
}
