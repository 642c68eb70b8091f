//! The blocks that are gone from a child module and still have objects in the state.
//!
//! Whatever depends on the whole module depends on these too, until they are removed. So they defer
//! its reads, and its objects list them as dependencies.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use trueup_model::state::Instance;
use trueup_model::{BlockAddress, InstanceAddress};

use crate::config_graph::{ConfigGraph, NodeId};

#[derive(Default)]
pub(super) struct Orphans {
    /// The complete lists of dependencies, for the resources that depend on an orphan.
    dependencies: HashMap<NodeId, Arc<[BlockAddress]>>,
    /// Indexed by node: whether it depends on an orphan that this plan removes. It is empty if there
    /// are no orphans.
    awaits_removal: Vec<bool>,
}

impl Orphans {
    /// `is_removed` tells whether the plan removes the current object of an orphan.
    pub(super) fn new(
        graph: &ConfigGraph,
        state: &[(InstanceAddress, Instance)],
        is_removed: impl Fn(&InstanceAddress) -> bool,
    ) -> Self {
        // Both are keyed by the `Close` node of the module.
        let (mut blocks, mut removing) = (HashMap::<_, BTreeSet<_>>::new(), BTreeSet::new());
        for (address, instance) in state.iter().filter(|(it, _)| !it.module.is_root()) {
            let block = address.block();
            let close = graph.config.node(&block.module).and_then(|it| graph.close_of(it.id));
            let Some(close) = close.filter(|_| graph.find(&block).is_none()) else { continue };
            blocks.entry(close).or_default().insert(block);
            if address.is_managed() && instance.current.is_some() && is_removed(address) {
                removing.insert(close);
            }
        }
        if blocks.is_empty() {
            return Self::default();
        }
        let mut awaits_removal = graph.downstream(|id| removing.contains(&id));
        removing.into_iter().for_each(|close| awaits_removal[close] = true);
        Self { dependencies: lists_with(graph, blocks), awaits_removal }
    }

    /// What the resource `id` depends on, if that includes an orphan.
    pub(super) fn dependencies(&self, id: NodeId) -> Option<&Arc<[BlockAddress]>> {
        self.dependencies.get(&id)
    }

    /// Whether the node is or depends on the end of a module from which this plan removes an orphan.
    pub(super) fn is_awaited_by(&self, id: NodeId) -> bool {
        self.awaits_removal.get(id) == Some(&true)
    }
}

/// Passes the orphans of each module on to the nodes that depend on it. Nodes share their sets
/// wherever they can.
fn lists_with(
    graph: &ConfigGraph,
    mut blocks: HashMap<NodeId, BTreeSet<BlockAddress>>,
) -> HashMap<NodeId, Arc<[BlockAddress]>> {
    let mut sets = HashMap::<NodeId, Rc<BTreeSet<BlockAddress>>>::new();
    for &id in &graph.order {
        let inherited = graph.nodes[id].edges.iter().filter_map(|it| sets.get(&it.to).cloned());
        let mut all: Vec<_> = inherited.chain(blocks.remove(&id).map(Rc::new)).collect();
        all.sort_by_key(Rc::as_ptr);
        all.dedup_by_key(|set| Rc::as_ptr(set));
        let union = match &all[..] {
            [] => continue,
            [only] => only.clone(),
            several => Rc::new(several.iter().flat_map(|set| set.iter().cloned()).collect()),
        };
        sets.insert(id, union);
    }
    let lists = graph.resources().filter_map(|(id, resource)| {
        let mut all: Vec<_> =
            sets.get(&id)?.iter().chain(&*resource.dependencies).cloned().collect();
        all.sort_by_cached_key(BlockAddress::to_string);
        Some((id, all.into()))
    });
    lists.collect()
}
