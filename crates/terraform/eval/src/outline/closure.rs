//! What follows from the edges: an order, cycles, and what leads where.

use std::collections::HashMap;

use trueup_diagnostic::{Diagnostic, Diagnostics, Sources};
use trueup_graph::{Graph, Schedule, Turn, Wait};
use trueup_model::BlockAddress;

use super::{Cause, Kind, NodeId, Outline};

impl Outline {
    pub(crate) fn schedule(&self) -> Schedule {
        Schedule::new(
            self.nodes.iter().map(|node| node.edges.iter().map(|edge| (edge.to, Wait::Required))),
        )
    }

    pub(super) fn sort(&mut self, sources: &Sources, problems: &mut Diagnostics) {
        let mut schedule = self.schedule();
        while let Some(Turn::Run(id)) = schedule.next_turn() {
            self.order.push(id);
            schedule.end(id, true);
        }
        if self.order.len() < self.nodes.len() {
            let mut graph = Graph::new(self.nodes.len());
            for (id, node) in self.nodes.iter().enumerate() {
                node.edges.iter().for_each(|edge| graph.connect(edge.to, id, ()));
            }
            problems.extend(graph.cycles().iter().map(|group| self.cycle(group, sources)));
        }
    }

    /// Describes one loop among nodes that all wait for each other. `group` is sorted.
    fn cycle(&self, group: &[NodeId], sources: &Sources) -> Diagnostic {
        let (mut trail, mut places) = (Vec::new(), HashMap::new());
        let mut next = group.first().copied();
        while let Some(id) = next.filter(|id| !places.contains_key(id)) {
            places.insert(id, trail.len());
            trail.push(id);
            let mut targets = self.nodes[id].edges.iter().map(|edge| edge.to);
            next = targets.find(|to| group.binary_search(to).is_ok());
        }
        let mut members = trail.split_off(next.map_or(0, |id| places[&id]));
        members.retain(|id| !matches!(self.nodes[*id].kind, Kind::Export(..)));
        let lines = members.iter().map(|&id| {
            format!("\n  {} ({})", self.name(id), sources.describe(self.nodes[id].span))
        });
        let lines: String = lines.collect();
        let detail = format!("Each of these needs the next, and the last needs the first:{lines}");
        Diagnostic::error("Cycle", detail)
            .at(members.first().map(|id| self.nodes[*id].span))
            .hint("Remove one of these references or depends_on entries.")
    }

    /// Marks everything that `from` leads to, and `from` itself.
    pub(crate) fn upstream(&self, from: impl IntoIterator<Item = NodeId>) -> Vec<bool> {
        let mut marked = vec![false; self.nodes.len()];
        let mut pending: Vec<NodeId> = from.into_iter().collect();
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut marked[id], true) {
                pending.extend(self.nodes[id].edges.iter().map(|edge| edge.to));
            }
        }
        marked
    }

    /// Marks everything that leads to one of `from`, but not `from` for its own sake.
    pub(crate) fn downstream(&self, from: impl Fn(NodeId) -> bool) -> Vec<bool> {
        let mut marked = vec![false; self.nodes.len()];
        for &id in &self.order {
            marked[id] = self.nodes[id].edges.iter().any(|edge| marked[edge.to] || from(edge.to));
        }
        marked
    }

    /// The resources behind the `depends_on` of a node and of the calls around it.
    pub(crate) fn written_before(&self, id: NodeId) -> Vec<BlockAddress> {
        let holders =
            std::iter::successors(Some(id), |id| self.names(self.nodes[*id].module).expand);
        let edges = holders.flat_map(|holder| &self.nodes[holder].edges);
        let named: Vec<NodeId> =
            edges.filter(|it| it.cause == Cause::Written).map(|it| it.to).collect();
        if named.is_empty() {
            return Vec::new();
        }
        let behind = self.upstream(named);
        self.resources()
            .filter(|(id, ..)| behind[*id])
            .map(|(_, it, _)| it.address.clone())
            .collect()
    }
}
