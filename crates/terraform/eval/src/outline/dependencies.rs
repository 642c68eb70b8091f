//! The indirect dependencies of each resource, which the state records.

use std::collections::HashMap;
use std::rc::Rc;

use trueup_config::{Repetition, ResourceBlock};
use trueup_model::{BlockAddress, DependencyIndex, ResourceMode};

use super::{Cause, Kind, NodeId, Outline};

/// A resource with a longer chain of links behind it gets an abridged list. See [`Ancestry`].
const LONGEST_WHOLE_CHAIN: u32 = 128;

/// How many links back such a list reaches.
const NEAREST_LINKS: u32 = 8;

/// Resources by their rank in the order of their addresses' text, sorted. Each comes with the
/// fewest links that it takes to get there.
type Reach = Rc<[(u32, u32)]>;

impl Outline {
    pub(super) fn close_over_dependencies(&mut self) {
        let resources = self.resources().map(|(id, it, _)| (Some(id), it.address.clone()));
        let mut ranked: Vec<(Option<NodeId>, BlockAddress)> =
            resources.chain([(None, DependencyIndex::mark())]).collect();
        ranked.sort_by_cached_key(|(_, address)| address.to_string());
        let ranks: HashMap<_, u32> = ranked.iter().map(|(id, _)| *id).zip(0..).collect();
        let mark = Reach::from([(ranks[&None], 0)]);

        let eager = self.resources().filter(|(.., it)| it.create_before_destroy == Some(true));
        let eager = self.upstream(eager.map(|(id, ..)| id));

        // What a reader of each node depends on, and the most links on one way there.
        let mut reach = vec![Reach::default(); self.nodes.len()];
        let mut depths = vec![0; self.nodes.len()];
        for id in self.order.clone() {
            let edges = &self.nodes[id].edges;
            let depth = edges.iter().map(|edge| depths[edge.to]).max().unwrap_or(0);
            let mut before = union(edges.iter().map(|edge| &reach[edge.to]));
            let Some((_, block)) = self.resource(id) else {
                (reach[id], depths[id]) = (before, depth);
                continue;
            };
            if depth > LONGEST_WHOLE_CHAIN {
                let near = before.iter().copied().filter(|(_, links)| *links < NEAREST_LINKS);
                before = union([&near.collect(), &mark].into_iter());
            }
            let behind = |from: NodeId| match depths[from] > LONGEST_WHOLE_CHAIN {
                true => (self.upstream([from]).into_iter().enumerate())
                    .filter_map(|(id, is_behind)| is_behind.then_some(id))
                    .collect(),
                false => reach[from].iter().filter_map(|it| ranked[it.0 as usize].0).collect(),
            };
            let deferred_by = self.deferred_by(id, block, &behind);
            let step = u32::from(self.surely_has_object(id));
            let further = before.iter().map(|&(rank, links)| (rank, links + step)).collect();
            reach[id] = union([&further, &Reach::from([(ranks[&Some(id)], 0)])].into_iter());
            depths[id] = depth + step;
            if let Kind::Resource(resource) = &mut self.nodes[id].kind {
                resource.dependencies =
                    before.iter().map(|it| ranked[it.0 as usize].1.clone()).collect();
                resource.create_before_destroy = eager[id];
                resource.deferred_by = deferred_by;
            }
        }
    }

    /// Only such a block counts as a link, since it takes an object's list to carry a chain on.
    pub(crate) fn surely_has_object(&self, id: NodeId) -> bool {
        let Some((_, block)) = self.resource(id) else { return false };
        let is_sure = |repetition: &Repetition| match repetition {
            Repetition::Single => true,
            Repetition::Count(count) => count
                .constant()
                .is_ok_and(|it| it.as_number().and_then(|it| it.to_usize()) > Some(0)),
            Repetition::ForEach(_) | Repetition::Enabled(_) => false,
        };
        let modules =
            std::iter::successors(Some(self.nodes[id].module), |it| self.config[*it].parent);
        let mut calls = modules.filter_map(|module| self.config.call(module));
        block.address.mode == ResourceMode::Managed
            && block.repetition.expr().is_none_or(|it| it.variables().is_empty())
            && is_sure(&block.repetition)
            && calls.all(|call| matches!(call.repetition, Repetition::Single))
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
    let mut all: Vec<(u32, u32)> = sets.iter().flat_map(|set| set.iter().copied()).collect();
    all.sort();
    all.dedup_by_key(|(rank, _)| *rank);
    all.into()
}
