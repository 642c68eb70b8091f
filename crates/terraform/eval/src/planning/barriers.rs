//! Passes the configuration's dependencies on to the engine's graph.
//!
//! Each node instance gets a barrier that stands for all the resource instances behind it. Readers
//! wait for the barrier, so N instances that read N others cost 2N edges instead of N².
//!
//! The order is that of OpenTofu's apply, in which only the changes of resources are kept apart by
//! module instance. Whatever else a node depends on, it waits for in every instance of the module.
//! Those waits carry no data, so they are *incidental*, and are shared by the node's instances.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use trueup_config::ModuleId;
use trueup_model::{Barrier, BarrierEdges, InstanceAddress, InstanceKey, Planner, ResourceMode};

use crate::config_graph::{ConfigGraph, EdgeKind, NodeId, NodeKind};
use crate::evaluation::{Evaluation, NodeInstance};

pub(super) struct Barriers {
    /// Indexed by node.
    nodes: RefCell<Vec<NodeBarriers>>,
    /// The modules in which the plan forgets an object.
    forgetting: HashSet<ModuleId>,
}

#[derive(Clone, Default)]
struct NodeBarriers {
    /// What readers wait for, indexed by the instance of the node's module.
    each: Vec<Option<Barrier>>,
    /// What readers wait for in all instances of the module together.
    all: Option<Barrier>,
    /// What the node depends on in all instances of the module, unless `each` covers that.
    shared: Option<Barrier>,
    /// For a key that a reader names, its instances that have a step, by the instance of the module.
    picked: HashMap<InstanceKey, HashMap<usize, Barrier>>,
    /// For a resource in a child module, its instances that have a step.
    changing: Vec<InstanceAddress>,
    /// For the end of a module call, what it waits for apart from the module's outputs.
    contents: Option<Barrier>,
}

impl Barriers {
    pub(super) fn new(graph: &ConfigGraph, forgetting: HashSet<ModuleId>) -> Self {
        Self { nodes: RefCell::new(vec![NodeBarriers::default(); graph.nodes.len()]), forgetting }
    }

    /// The barrier that readers of a node wait for, or `None` if they need not wait for anything.
    pub(super) fn get(&self, node: &NodeInstance) -> Option<Barrier> {
        *self.nodes.borrow()[node.id].each.get(node.module.index)?
    }

    /// Like [`Self::get`], for all instances of the node's module together.
    pub(super) fn get_all(&self, id: NodeId) -> Option<Barrier> {
        self.nodes.borrow()[id].all
    }

    /// Call this before a node is visited in the instances of its module.
    pub(super) fn begin(&self, planner: &dyn Planner, evaluation: &Evaluation, id: NodeId) {
        let graph = &evaluation.graph;
        let incidental = match graph.nodes[id].kind {
            NodeKind::Close(child) => {
                let contents = self.of_contents(planner, graph, child);
                self.nodes.borrow_mut()[id].contents = contents;
                let inside = graph.module(child).nodes.clone();
                let outputs = inside.filter(|it| is_output(graph, *it));
                outputs.filter_map(|it| self.get_all(it)).chain(contents).collect()
            }
            NodeKind::Export(child, _) if !has_one_instance(evaluation, child) => {
                self.of_all_references(graph, id)
            }
            _ if has_one_instance(evaluation, graph.nodes[id].module) => return,
            _ => self.of_all_references(graph, id),
        };
        let shared = barrier_for(planner, BarrierEdges { incidental, ..Default::default() });
        self.nodes.borrow_mut()[id].shared = shared;
    }

    /// Call this after a node has been visited in every instance of its module.
    pub(super) fn end(&self, planner: &dyn Planner, id: NodeId) {
        let own = &mut self.nodes.borrow_mut()[id];
        let incidental: Vec<_> = own.each.iter().flatten().copied().collect();
        own.all = match incidental[..] {
            [] => own.shared,
            [only] => Some(only),
            _ => Some(planner.barrier(BarrierEdges { incidental, ..Default::default() })),
        };
    }

    /// Notes an instance for which the apply has something to do. As in OpenTofu, a reference such
    /// as `a[0]` then waits only for that instance, and otherwise for the whole block.
    pub(super) fn add_step(
        &self,
        planner: &dyn Planner,
        block: &NodeInstance,
        address: InstanceAddress,
        is_picked: bool,
    ) {
        let own = &mut self.nodes.borrow_mut()[block.id];
        if is_picked {
            let edges = BarrierEdges { instances: vec![address.clone()], ..Default::default() };
            let by_module = own.picked.entry(address.key.clone()).or_default();
            by_module.insert(block.module.index, planner.barrier(edges));
        }
        own.changing.extend((!address.module.is_root()).then_some(address));
    }

    /// Makes readers of a node wait for `edges`, and for what its instances share.
    pub(super) fn set(&self, planner: &dyn Planner, node: &NodeInstance, mut edges: BarrierEdges) {
        let (own, index) = (&mut self.nodes.borrow_mut()[node.id], node.module.index);
        edges.incidental.extend(own.shared);
        own.each.resize(own.each.len().max(index + 1), None);
        own.each[index] = barrier_for(planner, edges);
    }

    /// The barriers of a node's dependencies.
    pub(super) fn of_dependencies(
        &self,
        node: &NodeInstance,
        Evaluation { graph, modules, .. }: &Evaluation,
    ) -> BarrierEdges {
        let mut edges = BarrierEdges::default();
        let is_close = matches!(graph.nodes[node.id].kind, NodeKind::Close(_));
        for (dependency, kind) in modules.dependencies(node) {
            let barriers = self.of_reference(graph, node.id, dependency.id, Some(&dependency));
            match kind {
                _ if is_close && !is_output(graph, dependency.id) => {}
                EdgeKind::DependsOn => edges.written.extend(barriers),
                _ => edges.referenced.extend(barriers),
            }
        }
        edges.referenced.sort_unstable();
        edges.referenced.dedup();
        edges
    }

    /// The barrier of a resource's provider block.
    pub(super) fn of_provider(&self, graph: &ConfigGraph, node: &NodeInstance) -> Option<Barrier> {
        self.get_all(graph.provider(&graph.resource(node.id)?.0.provider.address)?)
    }

    /// What `reader` waits for because it depends on `target`, in one `instance` of that or in all.
    fn of_reference(
        &self,
        graph: &ConfigGraph,
        reader: NodeId,
        target: NodeId,
        instance: Option<&NodeInstance>,
    ) -> Vec<Barrier> {
        let nodes = self.nodes.borrow();
        let keys = graph.nodes[reader].picked.get(&target);
        let picked: Option<Vec<_>> =
            keys.and_then(|keys| keys.iter().map(|key| nodes[target].picked.get(key)).collect());
        match (picked, instance) {
            (Some(picked), Some(node)) => {
                picked.into_iter().filter_map(|it| it.get(&node.module.index)).copied().collect()
            }
            (Some(picked), None) => picked.into_iter().flat_map(HashMap::values).copied().collect(),
            (None, Some(node)) => Vec::from_iter(self.get(node)),
            (None, None) => Vec::from_iter(nodes[target].all),
        }
    }

    /// What a node depends on in all instances of its module, even if there are none.
    fn of_all_references(&self, graph: &ConfigGraph, id: NodeId) -> Vec<Barrier> {
        let edges = graph.nodes[id].edges.iter();
        let mut all: Vec<_> =
            edges.flat_map(|it| self.of_reference(graph, id, it.to, None)).collect();
        all.sort_unstable();
        all.dedup();
        all
    }

    /// The steps and conditions in a module and the modules below it. What depends on the module
    /// does not wait for an input that none of these, and none of the module's outputs, needs.
    fn of_contents(
        &self,
        planner: &dyn Planner,
        graph: &ConfigGraph,
        module: ModuleId,
    ) -> Option<Barrier> {
        let mut edges = BarrierEdges::default();
        for id in graph.module(module).nodes.clone() {
            let is_ephemeral = graph.resource_mode(id) == Some(ResourceMode::Ephemeral);
            if graph.is_check(id) {
                edges.incidental.extend(self.of_all_references(graph, id));
            } else if is_ephemeral || graph.is_validated(id) {
                edges.incidental.extend(self.get_all(id));
            } else {
                let inner = &mut self.nodes.borrow_mut()[id];
                edges.instances.append(&mut inner.changing);
                edges.incidental.extend(inner.contents);
            }
        }
        let start = graph.module(module).expand.filter(|_| self.forgetting.contains(&module));
        edges.incidental.extend(start.and_then(|id| self.get_all(id)));
        barrier_for(planner, edges)
    }
}

fn is_output(graph: &ConfigGraph, id: NodeId) -> bool {
    matches!(graph.nodes[id].kind, NodeKind::Output(_))
}

/// Whether a module, and each module around it, has exactly one instance.
fn has_one_instance(Evaluation { graph, modules, .. }: &Evaluation, module: ModuleId) -> bool {
    std::iter::successors(Some(module), |it| graph.config[*it].parent)
        .all(|it| modules.count(it) == 1)
}

/// Adds a barrier only if no existing one will do.
pub(super) fn barrier_for(planner: &dyn Planner, edges: BarrierEdges) -> Option<Barrier> {
    let BarrierEdges { instances, written, referenced, incidental } = &edges;
    match (&instances[..], &written[..], &referenced[..], &incidental[..]) {
        ([], [], [], []) => None,
        ([], [], [only], []) => Some(*only),
        _ => Some(planner.barrier(edges)),
    }
}
