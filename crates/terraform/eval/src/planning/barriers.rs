//! Passes the configuration's dependencies on to the engine's graph.
//!
//! Each node instance gets a barrier that stands for all the resource instances behind it. Readers
//! wait for the barrier, so N instances that read N others cost 2N edges instead of N².

use std::cell::RefCell;

use trueup_model::{Barrier, BarrierEdges, Planner};

use crate::config_graph::{ConfigGraph, EdgeKind};
use crate::evaluation::{ModuleTree, NodeInstance};

/// Indexed by node, and then by the instance of its module.
pub(super) struct Barriers(RefCell<Vec<Vec<Option<Barrier>>>>);

impl Barriers {
    pub(super) fn new(graph: &ConfigGraph) -> Self {
        Self(RefCell::new(vec![Vec::new(); graph.nodes.len()]))
    }

    /// The barrier that readers of a node wait for, or `None` if they need not wait for anything.
    pub(super) fn get(&self, node: &NodeInstance) -> Option<Barrier> {
        *self.0.borrow()[node.id].get(node.module.index)?
    }

    /// Makes readers of a node wait for `edges`. A barrier is added only if no existing one will do.
    pub(super) fn set(&self, planner: &dyn Planner, node: &NodeInstance, edges: BarrierEdges) {
        let barrier = match (&edges.instances[..], &edges.written[..], &edges.referenced[..]) {
            ([], [], []) => return,
            ([], [], [only]) => *only,
            _ => planner.barrier(edges),
        };
        let (row, index) = (&mut self.0.borrow_mut()[node.id], node.module.index);
        row.resize(row.len().max(index + 1), None);
        row[index] = Some(barrier);
    }

    /// The barriers of a node's dependencies.
    pub(super) fn of_dependencies(&self, node: &NodeInstance, tree: &ModuleTree) -> BarrierEdges {
        let mut edges = BarrierEdges::default();
        for (dependency, kind) in tree.dependencies(node) {
            match kind {
                EdgeKind::DependsOn => edges.written.extend(self.get(&dependency)),
                _ => edges.referenced.extend(self.get(&dependency)),
            }
        }
        edges.referenced.sort_unstable();
        edges.referenced.dedup();
        edges
    }
}
