//! Decides which outputs and conditions are still evaluated after some steps of an apply failed.

use std::collections::HashMap;

use trueup_config::ModuleId;
use trueup_model::plan::{Change, Plan};
use trueup_model::{Action, ApplyResults, InstanceKey, InstanceStatus, Resource};
use trueup_value::Value;

use crate::evaluation::{Certainty, Evaluation, Expansion};
use crate::selection::ApplyGraph;

/// Marks the nodes that wait for a failed step in OpenTofu's graph, in whichever module instance.
pub(super) fn held_back(evaluation: &Evaluation, plan: &Plan, results: &ApplyResults) -> Vec<bool> {
    let changes: Vec<&Change> = plan.changes.iter().collect();
    let graph = ApplyGraph::new(&evaluation.graph, plan.mode, &changes, &plan.suppressed);
    let held =
        graph.held_back_by(|address| matches!(results.get(address), Some(InstanceStatus::Failed)));
    if plan.waiting.is_empty() && !evaluation.context.options.has_targeting() {
        settle_unchanged_blocks(evaluation, plan, &held);
    }
    held
}

/// Gives their values to the root module's blocks that are not held back and have no change. A root
/// output reads such a block even if one of the block's own dependencies has failed.
fn settle_unchanged_blocks(evaluation: &Evaluation, plan: &Plan, held: &[bool]) {
    let mut blocks = HashMap::<&Resource, HashMap<&InstanceKey, &Change>>::new();
    let stays = |it: &&Change| it.action != Action::Delete && !it.after.value.is_null();
    for change in plan.changes.iter().filter(stays) {
        let address = &change.address.instance;
        if address.module.is_root() {
            blocks.entry(&address.resource).or_default().insert(&address.key, change);
        }
    }
    for id in evaluation.graph.module(ModuleId::ROOT).nodes.clone().filter(|id| !held[*id]) {
        let Ok(resource) = evaluation.resource(&evaluation.modules.root().node(id)) else {
            continue;
        };
        let (block, node) = (resource.block, &resource.node);
        let changes = blocks.remove(&block.address).unwrap_or_default();
        let is_unchanged = changes.values().all(|it| it.action == Action::NoOp);
        if is_unchanged && evaluation.graph.is_unchecked_object(id) && node.value().is_none() {
            let expansion = Expansion::of_existing(&block.repetition, changes.keys().copied());
            let value_of = |key: &InstanceKey| -> Value {
                changes.get(key).map_or_else(|| resource.unknown(), |it| it.before.value.clone())
            };
            node.store(Ok((resource.assemble(&expansion, value_of), Certainty::Final)));
        }
    }
}
