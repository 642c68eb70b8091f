//! Tracks the nodes that cannot be planned until this plan has been applied.
//!
//! A block is postponed to a later round if its `count` or `for_each` is unknown, or if the engine
//! postpones one of its instances. So is every node that depends on a postponed one.

use std::cell::RefCell;
use std::collections::HashSet;

use trueup_model::{BlockAddress, Mode, Planner};

use crate::config_graph::{ConfigGraph, NodeId};
use crate::evaluation::{Evaluation, Expansion, NodeInstance};

#[derive(Default)]
pub(super) struct LaterRound(RefCell<HashSet<NodeId>>);

impl LaterRound {
    pub(super) fn contains(&self, id: NodeId) -> bool {
        self.0.borrow().contains(&id)
    }

    /// Returns false if the node was postponed already.
    pub(super) fn postpone(&self, id: NodeId) -> bool {
        self.0.borrow_mut().insert(id)
    }

    /// Postpones a node if one of its dependencies is postponed, and returns whether one is.
    pub(super) fn inherit(&self, graph: &ConfigGraph, id: NodeId) -> bool {
        let (mut postponed, edges) = (self.0.borrow_mut(), &graph.nodes[id].edges);
        let found = !postponed.is_empty() && edges.iter().any(|edge| postponed.contains(&edge.to));
        postponed.extend(found.then_some(id));
        found
    }

    /// Postpones a resource or module call whose instances are unknown, and tells the engine what
    /// it waits for. Returns whether the node has unknown instances and is postponed.
    pub(super) fn postpone_if_unknown(
        &self,
        evaluation: &Evaluation,
        planner: &dyn Planner,
        node: &NodeInstance,
    ) -> bool {
        let graph = &evaluation.graph;
        if planner.mode() != Mode::Normal || !matches!(node.expansion(), Some(Expansion::Unknown)) {
            return false;
        }
        if self.inherit(graph, node.id) {
            return true;
        }
        let Some((argument, awaited)) = evaluation.awaited_by_expansion(node) else { return false };
        if self.postpone(node.id) {
            let upstream = graph.upstream_resources(&[node.id]).into_iter();
            let needs: Vec<BlockAddress> = upstream.map(|(_, it)| it.address.clone()).collect();
            planner.postpone(graph.name(node.id), argument, &awaited, &needs);
        }
        true
    }
}
