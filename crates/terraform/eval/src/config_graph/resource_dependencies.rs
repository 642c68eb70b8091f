//! The last pass over the config graph: works out what follows from each resource's indirect
//! dependencies. That is its `dependencies` list in the state, whether it inherits
//! `create_before_destroy`, and which pending changes defer reading it.
//!
//! Listing every indirect dependency would make the state of a long chain quadratic in size, so a
//! resource far down a chain lists only its nearest ones. [`DependencyIndex`] finds the rest
//! in the lists of those. Distances here count only resources that always have an
//! object, because only an object in the state has a list that can continue the chain.

use std::collections::HashMap;
use std::rc::Rc;

use trueup_model::{BlockAddress, DependencyIndex};

use super::{ConfigGraph, NodeId, NodeKind, deferral};

/// A resource at the end of a longer chain than this gets an abridged list.
const MAX_UNABRIDGED_DEPTH: u32 = 128;

/// An abridged list keeps the dependencies that are nearer than this.
const ABRIDGED_DISTANCE: u32 = 8;

/// A sorted list of resources, each with its shortest distance. A resource is identified by its
/// rank in the alphabetical order of addresses, which is the order that the state lists them in.
type ResourceSet = Rc<[(u32, u32)]>;

pub(super) fn compute(graph: &mut ConfigGraph) {
    let resources = graph.resources().map(|(id, it)| (Some(id), it.address.clone()));
    let mut ranked: Vec<(Option<NodeId>, BlockAddress)> =
        resources.chain([(None, DependencyIndex::mark())]).collect();
    ranked.sort_by_cached_key(|(_, address)| address.to_string());
    let ranks: HashMap<_, u32> = ranked.iter().map(|(id, _)| *id).zip(0..).collect();
    let abridged_mark = ResourceSet::from([(ranks[&None], 0)]);

    let sets_flag = |id: &NodeId| graph.sets_create_first(*id);
    let create_before_destroy = graph.upstream((0..graph.nodes.len()).filter(sets_flag));

    // For each node: the resources that a dependent inherits from it, and the longest chain to it.
    let mut inherited = vec![ResourceSet::default(); graph.nodes.len()];
    let mut depths = vec![0; graph.nodes.len()];
    for id in graph.order.clone() {
        let edges = &graph.nodes[id].edges;
        let depth = edges.iter().map(|edge| depths[edge.to]).max().unwrap_or(0);
        let mut own = union(edges.iter().map(|edge| &inherited[edge.to]));
        let Some((_, block)) = graph.resource(id) else {
            (inherited[id], depths[id]) = (own, depth);
            continue;
        };
        if depth > MAX_UNABRIDGED_DEPTH {
            let near = own.iter().copied().filter(|(_, distance)| *distance < ABRIDGED_DISTANCE);
            own = union([&near.collect(), &abridged_mark].into_iter());
        }
        let upstream = |from: NodeId| match depths[from] > MAX_UNABRIDGED_DEPTH {
            true => graph.upstream_resources(&[from]).iter().map(|it| it.0).collect(),
            false => inherited[from].iter().filter_map(|it| ranked[it.0 as usize].0).collect(),
        };
        let (deferred_by, deferred_through) = deferral::causes(graph, id, block, &upstream);
        let step = u32::from(graph.always_has_object(id));
        let further = own.iter().map(|&(rank, distance)| (rank, distance + step)).collect();
        inherited[id] = union([&further, &ResourceSet::from([(ranks[&Some(id)], 0)])].into_iter());
        depths[id] = depth + step;
        if let NodeKind::Resource(node) = &mut graph.nodes[id].kind {
            node.dependencies = own.iter().map(|it| ranked[it.0 as usize].1.clone()).collect();
            node.create_before_destroy = create_before_destroy[id];
            (node.deferred_by, node.deferred_through) = (deferred_by, deferred_through);
        }
    }
}

/// Merges sets, keeping each resource's shortest distance. A lone set is shared, not copied.
fn union<'a>(sets: impl Iterator<Item = &'a ResourceSet>) -> ResourceSet {
    let mut sets: Vec<&ResourceSet> = sets.filter(|set| !set.is_empty()).collect();
    sets.sort_by_key(|set| set.as_ptr());
    sets.dedup_by_key(|set| set.as_ptr());
    if let [only] = sets[..] {
        return only.clone();
    }
    let mut all: Vec<(u32, u32)> = sets.iter().flat_map(|set| set.iter().copied()).collect();
    all.sort();
    all.dedup_by_key(|(rank, _)| *rank);
    all.into()
}
