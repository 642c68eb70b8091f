//! The last pass over the config graph: works out what follows from each resource's indirect
//! dependencies. That is its `dependencies` list in the state, whether it inherits
//! `create_before_destroy`, and which pending changes defer reading it.

use std::collections::HashMap;
use std::rc::Rc;

use trueup_model::BlockAddress;

use super::{ConfigGraph, NodeId, NodeKind, deferral};

/// A sorted list of resources. A resource is identified by its rank in the alphabetical order of
/// addresses, which is the order that the state lists them in.
type ResourceSet = Rc<[u32]>;

pub(super) fn compute(graph: &mut ConfigGraph) {
    let mut ranked: Vec<(NodeId, BlockAddress)> =
        graph.resources().map(|(id, it)| (id, it.address.clone())).collect();
    ranked.sort_by(|(_, a), (_, b)| a.as_str().cmp(b.as_str()));
    let ranks: HashMap<_, u32> = ranked.iter().map(|(id, _)| *id).zip(0..).collect();

    let sets_flag = |id: &NodeId| graph.sets_create_first(*id);
    let create_before_destroy = graph.upstream((0..graph.nodes.len()).filter(sets_flag));

    // For each node, the resources that a dependent inherits from it.
    let mut inherited = vec![ResourceSet::default(); graph.nodes.len()];
    for id in graph.order.clone() {
        let own = union(graph.nodes[id].edges.iter().map(|edge| &inherited[edge.to]));
        let Some((_, block)) = graph.resource(id) else {
            inherited[id] = own;
            continue;
        };
        let upstream =
            |from: NodeId| inherited[from].iter().map(|&rank| ranked[rank as usize].0).collect();
        let (deferred_by, deferred_through) = deferral::causes(graph, id, block, &upstream);
        inherited[id] = union([&own, &ResourceSet::from([ranks[&id]])].into_iter());
        if let NodeKind::Resource(node) = &mut graph.nodes[id].kind {
            node.dependencies = own.iter().map(|&rank| ranked[rank as usize].1.clone()).collect();
            node.create_before_destroy = create_before_destroy[id];
            (node.deferred_by, node.deferred_through) = (deferred_by, deferred_through);
        }
    }
}

/// Merges sets. A lone set is shared, not copied.
fn union<'a>(sets: impl Iterator<Item = &'a ResourceSet>) -> ResourceSet {
    let mut sets: Vec<&ResourceSet> = sets.filter(|set| !set.is_empty()).collect();
    sets.sort_by_key(|set| set.as_ptr());
    sets.dedup_by_key(|set| set.as_ptr());
    if let [only] = sets[..] {
        return only.clone();
    }
    let mut all: Vec<u32> = sets.iter().flat_map(|set| set.iter().copied()).collect();
    all.sort();
    all.dedup();
    all.into()
}
