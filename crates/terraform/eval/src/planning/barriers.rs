//! Passes the configuration's dependencies on to the engine's graph.
//!
//! Each node instance gets a barrier that stands for all the resource instances behind it. Readers
//! wait for the barrier, so N instances that read N others cost 2N edges instead of N².

use std::cell::RefCell;
use std::collections::HashMap;

use trueup_config::ModuleId;
use trueup_model::{Barrier, BarrierEdges, InstanceAddress, InstanceKey, Planner};

use crate::config_graph::{ConfigGraph, EdgeKind, NodeId, NodeKind};
use crate::evaluation::{Evaluation, NodeInstance};

type NodeBarriers = HashMap<NodeId, Option<Barrier>>;

pub(super) struct Barriers {
    /// Indexed by node, and then by the instance of its module.
    nodes: RefCell<Vec<Vec<Option<Barrier>>>>,
    /// The resource instances that a reader can wait for apart from their blocks.
    instances: RefCell<HashMap<(NodeInstance, InstanceKey), Barrier>>,
    /// The nodes inside calls that have no instances, by the module instance that makes the call.
    in_empty_calls: RefCell<HashMap<(ModuleId, usize), NodeBarriers>>,
}

impl Barriers {
    pub(super) fn new(graph: &ConfigGraph) -> Self {
        let nodes = RefCell::new(vec![Vec::new(); graph.nodes.len()]);
        Self { nodes, instances: RefCell::default(), in_empty_calls: RefCell::default() }
    }

    /// The barrier that readers of a node wait for, or `None` if they need not wait for anything.
    pub(super) fn get(&self, node: &NodeInstance) -> Option<Barrier> {
        *self.nodes.borrow()[node.id].get(node.module.index)?
    }

    /// Lets readers that name an instance of `block` by a literal key wait for that one alone.
    pub(super) fn set_instance(
        &self,
        planner: &dyn Planner,
        block: &NodeInstance,
        address: InstanceAddress,
    ) {
        let key = (block.clone(), address.key.clone());
        let edges = BarrierEdges { instances: vec![address], ..BarrierEdges::default() };
        self.instances.borrow_mut().insert(key, planner.barrier(edges));
    }

    /// Makes readers of a node wait for `edges`.
    pub(super) fn set(&self, planner: &dyn Planner, node: &NodeInstance, edges: BarrierEdges) {
        let Some(barrier) = barrier_for(planner, edges) else { return };
        let (row, index) = (&mut self.nodes.borrow_mut()[node.id], node.module.index);
        row.resize(row.len().max(index + 1), None);
        row[index] = Some(barrier);
    }

    /// The barriers of a node's dependencies.
    pub(super) fn of_dependencies(
        &self,
        planner: &dyn Planner,
        node: &NodeInstance,
        Evaluation { graph, modules, .. }: &Evaluation,
    ) -> BarrierEdges {
        let mut edges = BarrierEdges::default();
        for (dependency, kind) in modules.dependencies(node) {
            let barriers = self.of_reference(graph, node.id, &dependency);
            match kind {
                EdgeKind::DependsOn => edges.written.extend(barriers),
                _ => edges.referenced.extend(barriers),
            }
        }
        if let NodeKind::Export(child, _) | NodeKind::Close(child) = graph.nodes[node.id].kind
            && modules.children(&node.module, child).is_empty()
        {
            edges.referenced.extend(self.through_empty_call(planner, graph, node));
        }
        edges.referenced.sort_unstable();
        edges.referenced.dedup();
        edges
    }

    /// The barrier of a resource's provider block.
    pub(super) fn of_provider(&self, graph: &ConfigGraph, node: &NodeInstance) -> Option<Barrier> {
        let id = graph.provider(&graph.resource(node.id)?.0.provider.address)?;
        self.get(&node.module.enclosing(graph.nodes[id].module)?.node(id))
    }

    /// What `reader` waits for because it depends on `target`.
    fn of_reference(
        &self,
        graph: &ConfigGraph,
        reader: NodeId,
        target: &NodeInstance,
    ) -> Vec<Barrier> {
        let instances = self.instances.borrow();
        let of_key = |key: &InstanceKey| instances.get(&(target.clone(), key.clone())).copied();
        let keys = graph.nodes[reader].picked.get(&target.id);
        let picked: Option<Vec<_>> = keys.and_then(|keys| keys.iter().map(of_key).collect());
        picked.unwrap_or_else(|| Vec::from_iter(self.get(target)))
    }

    /// As in OpenTofu, order passes through a module call even if that has no instances. This makes
    /// a barrier for each node that `start` reaches inside the call, and returns its own.
    fn through_empty_call(
        &self,
        planner: &dyn Planner,
        graph: &ConfigGraph,
        start: &NodeInstance,
    ) -> Option<Barrier> {
        let (caller, mut made) = (&start.module, self.in_empty_calls.borrow_mut());
        let made = made.entry((caller.id, caller.index)).or_default();
        let mut stack = vec![start.id];
        while let Some(id) = stack.pop() {
            if made.contains_key(&id) {
                continue;
            }
            let (mut referenced, mut missing) = (Vec::new(), Vec::new());
            for to in graph.nodes[id].edges.iter().map(|edge| edge.to) {
                match (caller.enclosing(graph.nodes[to].module), made.get(&to)) {
                    (Some(module), _) => {
                        referenced.extend(self.of_reference(graph, id, &module.node(to)));
                    }
                    (None, Some(barrier)) => referenced.extend(*barrier),
                    (None, None) => missing.push(to),
                }
            }
            if missing.is_empty() {
                referenced.sort_unstable();
                referenced.dedup();
                let edges = BarrierEdges { referenced, ..BarrierEdges::default() };
                made.insert(id, barrier_for(planner, edges));
            } else {
                stack.push(id);
                stack.extend(missing);
            }
        }
        made.get(&start.id).copied().flatten()
    }
}

/// Adds a barrier only if no existing one will do.
fn barrier_for(planner: &dyn Planner, edges: BarrierEdges) -> Option<Barrier> {
    match (&edges.instances[..], &edges.written[..], &edges.referenced[..]) {
        ([], [], []) => None,
        ([], [], [only]) => Some(*only),
        _ => Some(planner.barrier(edges)),
    }
}
