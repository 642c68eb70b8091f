//! The nodes of `action` blocks and of their triggers' conditions, and the edges that lead to them.
//!
//! As in Terraform 1.16, a resource depends on the actions that it triggers and on the conditions of
//! its triggers. So it is never changed in a run that cannot also invoke them. But an action often
//! refers back to the resource, which is then its *caller*. Such an edge would close a cycle, so the
//! resource depends instead on those of the action's dependencies that do not need it.

use std::collections::{BTreeSet, HashMap};

use trueup_config::{ActionBlock, ActionTrigger, ModuleId, Referent, ResolvedProvider};
use trueup_graph::Graph;
use trueup_model::{BlockAddress, Resource};

use super::{BoundResource, ConfigGraph, Edge, EdgeKind, NodeId, NodeKind};

/// The name under which an action's arguments refer to the instance that invokes it.
pub(crate) const CALLER: &str = "caller";

pub(crate) struct ActionNode {
    pub address: BlockAddress,
    pub provider: ResolvedProvider,
    /// `None` if the schema is not available. That error is reported when the graph is built.
    pub bound: Option<BoundResource>,
    pub reads_caller: bool,
}

#[derive(Default)]
pub(crate) struct TriggerNodes {
    /// The node of each condition, by its resource and the position of its `action_trigger` block.
    pub conditions: HashMap<(NodeId, usize), NodeId>,
    /// Each resource with an action or a condition of its own triggers that depends on it.
    pub cyclic: BTreeSet<(NodeId, NodeId)>,
}

impl ConfigGraph {
    pub(crate) fn action(&self, id: NodeId) -> Option<(&ActionNode, &ActionBlock)> {
        let node = &self.nodes[id];
        let NodeKind::Action(action) = &node.kind else { return None };
        Some((action, &self.config[node.module].module.actions[&action.address.resource]))
    }

    pub(crate) fn find_action(&self, module: ModuleId, action: &Resource) -> Option<NodeId> {
        self.referent(module, &Referent::Resource(action.clone()))
    }

    /// The `action_trigger` blocks of a node, which has some only if it is a resource.
    pub(crate) fn action_triggers(&self, id: NodeId) -> &[ActionTrigger] {
        self.resource(id).map_or(&[], |(_, block)| &block.action_triggers)
    }

    /// The nodes of the actions and conditions in a resource's triggers.
    pub(crate) fn triggered_by(&self, id: NodeId) -> BTreeSet<NodeId> {
        let triggers = self.action_triggers(id);
        let references = triggers.iter().flat_map(|it| &it.actions);
        let actions =
            references.filter_map(|it| self.find_action(self.nodes[id].module, &it.action));
        let conditions =
            (0..triggers.len()).filter_map(|at| self.triggers.conditions.get(&(id, at)));
        actions.chain(conditions.copied()).collect()
    }
}

/// Makes each resource depend on what its triggers need. The graph must have all its other edges.
pub(super) fn add_trigger_edges(graph: &mut ConfigGraph) {
    let to_triggered = |id| {
        let targets = graph.triggered_by(id).into_iter();
        targets.map(move |to| (id, Edge { to, kind: EdgeKind::Reference }))
    };
    let direct = (0..graph.nodes.len()).flat_map(to_triggered).collect();
    let cyclic = add_unless_cyclic(graph, direct);
    let to_dependencies = |&(id, edge): &(NodeId, Edge)| {
        graph.nodes[edge.to].edges.iter().filter(move |it| it.to != id).map(move |it| (id, *it))
    };
    let indirect = cyclic.iter().flat_map(to_dependencies).collect();
    add_unless_cyclic(graph, indirect);
    graph.triggers.cyclic = cyclic.into_iter().map(|(id, edge)| (id, edge.to)).collect();
}

/// Adds each of the `wanted` edges to its node, and returns those that would be on a cycle instead.
fn add_unless_cyclic(graph: &mut ConfigGraph, wanted: Vec<(NodeId, Edge)>) -> Vec<(NodeId, Edge)> {
    if wanted.is_empty() {
        return wanted;
    }
    let mut trial = Graph::new(graph.nodes.len());
    for (id, node) in graph.nodes.iter().enumerate() {
        node.edges.iter().for_each(|edge| trial.connect(edge.to, id, ()));
    }
    wanted.iter().for_each(|(id, edge)| trial.connect(edge.to, *id, ()));
    let cycles = trial.cycles().into_iter().enumerate();
    let cycle_of: HashMap<NodeId, usize> =
        cycles.flat_map(|(cycle, ids)| ids.into_iter().map(move |id| (id, cycle))).collect();
    let (cyclic, safe): (Vec<_>, Vec<_>) = wanted.into_iter().partition(|(id, edge)| {
        cycle_of.get(id).is_some_and(|cycle| cycle_of.get(&edge.to) == Some(cycle))
    });
    safe.iter().for_each(|(id, edge)| graph.nodes[*id].edges.push(*edge));
    for id in safe.into_iter().map(|it| it.0).collect::<BTreeSet<_>>() {
        graph.nodes[id].edges.sort();
        graph.nodes[id].edges.dedup();
    }
    cyclic
}
