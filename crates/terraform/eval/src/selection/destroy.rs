//! Works out what `-target` and `-exclude` mean in a destroy, where dependencies count in reverse.
//!
//! Destroying a target also destroys whatever depends on it, and excluding an instance also keeps
//! whatever it depends on. Both follow the dependencies in the state, not the configuration.

use std::collections::{HashMap, HashSet};

use trueup_model::InstanceAddress;
use trueup_model::state::Instance;

use super::flags::Flags;
use super::graph::{SelectionGraph, Subject};

/// The instances whose current objects a destroy removes.
pub(super) fn select(
    flags: &Flags,
    instances: &[(InstanceAddress, Instance)],
) -> HashSet<InstanceAddress> {
    let objects: Vec<_> =
        instances.iter().filter_map(|(at, it)| Some((at, it.current.as_ref()?))).collect();
    let mut graph = SelectionGraph::default();
    objects.iter().for_each(|(address, _)| _ = graph.add(Subject::Object(address)));

    // A barrier gathers the dependents of each block. Those in the block's own module count only
    // within their instance of it.
    let mut barriers = HashMap::new();
    for (node, (address, object)) in objects.iter().enumerate() {
        let path = address.module.path();
        for block in object.dependencies.iter() {
            let scope = (block.module == path).then_some(&address.module);
            let barrier = *barriers
                .entry((block.clone(), scope))
                .or_insert_with(|| graph.add(Subject::Other));
            graph.needs[barrier].push(node);
        }
    }
    for (node, (address, _)) in objects.iter().enumerate() {
        let scopes = [None, Some(&address.module)].map(|scope| (address.block(), scope));
        graph.needs[node].extend(scopes.iter().filter_map(|it| barriers.get(it)));
    }
    let marked = objects.iter().zip(graph.select(flags));
    marked.filter(|(_, is_selected)| *is_selected).map(|(it, _)| it.0.clone()).collect()
}
