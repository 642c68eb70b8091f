//! Finds the steps of a plan that recreate an object which the plan deletes first. Neither a rule
//! nor a check may keep such a step from running, because the object would then be lost.

use std::collections::HashSet;

use trueup_model::Action;
use trueup_model::invocation::TriggerEvent;
use trueup_model::plan::{Edge, EdgeCause, Plan, Step};
use trueup_model::rules::Purpose;

/// The nodes that recreate an object, and all the nodes that those need. A rechecked replacement
/// does not count, since it keeps its old object until its inputs are ready.
pub(crate) fn required_nodes(plan: &Plan) -> HashSet<usize> {
    let follows_delete = |node: usize, edge: &Edge| match (plan.purpose_of(edge), plan.step(node)) {
        (Some(purpose), _) => purpose <= Purpose::Quota,
        (None, Some((change, Step::Create))) => {
            edge.cause == EdgeCause::Replacement && change.action == Action::DeleteThenCreate
        }
        // An action that goes before the create waits for the delete as the create does.
        (None, _) => {
            let event = plan.invocation(node).and_then(|it| it.invocation.event());
            edge.cause == EdgeCause::Replacement && event == Some(TriggerEvent::BeforeCreate)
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
