//! What follows from the edges: an order, cycles, and each resource's indirect dependencies.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use trueup_config::ResourceBlock;
use trueup_diagnostic::{Diagnostic, Diagnostics, Sources};
use trueup_graph::{Graph, Schedule, Turn};
use trueup_model::{BlockAddress, ResourceMode};

use super::{Cause, Kind, NodeId, Outline};

/// Resources by their rank in the order of their addresses' text, sorted.
type Reach = Rc<[u32]>;

impl Outline {
    pub(crate) fn schedule(&self) -> Schedule {
        Schedule::new(self.nodes.iter().map(|node| node.edges.iter().map(|edge| (edge.to, false))))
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

    pub(super) fn close_over_dependencies(&mut self) {
        let mut ranked: Vec<(NodeId, BlockAddress)> =
            self.resources().map(|(id, resource, _)| (id, resource.address.clone())).collect();
        ranked.sort_by_cached_key(|(_, address)| address.to_string());
        let ranks: HashMap<NodeId, u32> = ranked.iter().map(|(id, _)| *id).zip(0..).collect();
        let eager = self.resources().filter(|(.., it)| it.create_before_destroy == Some(true));
        let eager = self.upstream(eager.map(|(id, ..)| id));
        let mut reach = vec![Reach::default(); self.nodes.len()];
        for id in self.order.clone() {
            let edges = &self.nodes[id].edges;
            let before = union(edges.iter().map(|edge| &reach[edge.to]));
            let Some((_, block)) = self.resource(id) else {
                reach[id] = before;
                continue;
            };
            let nodes_of = |it: &Reach| it.iter().map(|rank| ranked[*rank as usize].0).collect();
            let deferred_by = self.deferred_by(id, block, &|id| nodes_of(&reach[id]));
            let dependencies: Arc<[_]> =
                before.iter().map(|it| ranked[*it as usize].1.clone()).collect();
            reach[id] = union([&before, &Reach::from([ranks[&id]])].into_iter());
            if let Kind::Resource(resource) = &mut self.nodes[id].kind {
                resource.dependencies = dependencies;
                resource.create_before_destroy = eager[id];
                resource.deferred_by = deferred_by;
            }
        }
    }

    /// As in OpenTofu: the resources that a block names, and all behind its own and its modules'
    /// `depends_on`. With conditions, everything that it depends on.
    fn deferred_by(
        &self,
        id: NodeId,
        block: &ResourceBlock,
        reach: &dyn Fn(NodeId) -> Vec<NodeId>,
    ) -> Vec<NodeId> {
        if block.address.mode == ResourceMode::Managed {
            return Vec::new();
        }
        let has_conditions = !block.preconditions.is_empty() || !block.postconditions.is_empty();
        let expand_of = |id: &NodeId| self.names(self.nodes[*id].module).expand;
        let mut found = Vec::new();
        for holder in std::iter::successors(Some(id), expand_of) {
            for edge in &self.nodes[holder].edges {
                let is_resource = self.resource(edge.to).is_some();
                match edge.cause {
                    _ if has_conditions => found.extend(reach(edge.to)),
                    Cause::Written if !is_resource => found.extend(reach(edge.to)),
                    Cause::Written => found.push(edge.to),
                    _ => found.extend((holder == id).then_some(edge.to)),
                }
            }
        }
        found.sort();
        found.dedup();
        let mode = |id: &NodeId| self.resource(*id).map(|(_, block)| block.address.mode);
        found.retain(|id| mode(id) == Some(ResourceMode::Managed));
        found
    }
}

fn union<'a>(sets: impl Iterator<Item = &'a Reach>) -> Reach {
    let mut sets: Vec<&Reach> = sets.filter(|set| !set.is_empty()).collect();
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
