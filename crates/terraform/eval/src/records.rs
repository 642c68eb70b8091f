//! Decides what the state holds about an object once a plan has written it.
//!
//! OpenTofu works out an object's `dependencies` and `create_before_destroy` again for the apply,
//! where only the planned steps count. The result matters, because it orders the object's delete if
//! its block is removed before the next refresh.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use trueup_model::plan::Change;
use trueup_model::{Action, BlockAddress, Mode};

use crate::config_graph::ConfigGraph;
use crate::selection::ApplyGraph;

pub(crate) fn revise(graph: &ConfigGraph, changes: &mut [&mut Change]) {
    drop_deleted_dependencies(graph, changes);
    let has = |test: fn(&Change) -> bool| changes.iter().any(|it| test(it));
    if !has(|it| it.lifecycle.create_before_destroy) || !has(|it| it.action.writes()) {
        return;
    }
    let shared: Vec<&Change> = changes.iter().map(|it| &**it).collect();
    let flags = ApplyGraph::new(graph, Mode::Normal, &shared, &[]).stored_create_first();
    for (change, flag) in changes.iter_mut().zip(flags).filter(|(it, _)| it.action.writes()) {
        // An update of nothing but sensitive marks keeps the setting that the plan has stored.
        let changes_value =
            || change.before.value.unmarked_deep() != change.after.value.unmarked_deep();
        if flag != change.lifecycle.create_before_destroy
            && (change.action != Action::Update || changes_value())
        {
            change.lifecycle.create_before_destroy = flag;
        }
    }
}

/// Of the blocks that are gone from the configuration, only those that the plan forgets stay among
/// the dependencies of an instance that it writes or reads.
fn drop_deleted_dependencies(graph: &ConfigGraph, changes: &mut [&mut Change]) {
    let forgotten = changes.iter().filter(|it| it.action == Action::Forget);
    let forgotten: HashSet<_> = forgotten.map(|it| it.address.instance.block()).collect();
    let mut lists = HashMap::<_, Arc<[BlockAddress]>>::new();
    let stays = |block: &&BlockAddress| graph.find(block).is_some() || forgotten.contains(block);
    for change in changes.iter_mut().filter(|it| it.action.writes() || it.action == Action::Read) {
        let Some(id) = graph.find(&change.address.instance.block()) else { continue };
        let declared = graph.resource(id).map_or(0, |(it, _)| it.dependencies.len());
        if change.dependencies.len() > declared {
            let filtered = || change.dependencies.iter().filter(stays).cloned().collect();
            change.dependencies = lists.entry(id).or_insert_with(filtered).clone();
        }
    }
}
