//! The part of the configuration and the state that a run covers under `-target`, `-exclude` or the
//! `import` command.
//!
//! As in OpenTofu, the flags are followed twice. [`Selection`] follows them through the blocks for
//! the plan, and [`ApplyGraph`] through the planned steps for the apply.

mod apply_graph;
mod destroy;
mod flags;
mod graph;

use std::collections::HashSet;

use trueup_config::ModuleId;
use trueup_model::state::Instance;
use trueup_model::{BlockAddress, InstanceAddress, ModuleAddress};

pub(crate) use apply_graph::ApplyGraph;

use crate::Options;
use crate::config_graph::{ConfigGraph, NodeId};
use flags::Flags;
use graph::{SelectionGraph, Subject};

#[derive(Clone)]
pub(crate) struct Selection {
    flags: Flags,
    /// Indexed by node. It is empty if the run covers everything.
    coverage: Vec<Coverage>,
    /// The covered objects that no block stands for.
    objects: HashSet<(InstanceAddress, Leftover)>,
    /// The blocks to which `create_before_destroy` would spread only from blocks that are not
    /// covered.
    deleting_first: HashSet<NodeId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Coverage {
    Nothing,
    /// The flags name the block or a part of it, so the run covers only what they allow.
    Named,
    Whole,
}

/// The objects of an instance that are selected apart from any block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Leftover {
    /// The current object, if its block is gone from the configuration.
    Orphan,
    Deposed,
}

impl Selection {
    /// `state` holds the instances of the prior state, at the addresses that they have after moves.
    pub(crate) fn new(
        config: &ConfigGraph,
        options: &Options,
        state: &[(InstanceAddress, Instance)],
    ) -> Self {
        let mut selection = Self::unrestricted(options);
        if !selection.is_partial() {
            return selection;
        }
        let mut graph = SelectionGraph::with_nodes_of(config);
        for (needs, node) in graph.needs.iter_mut().zip(&config.nodes) {
            needs.extend(node.edges.iter().map(|edge| edge.to));
        }
        let leftovers = add_leftovers(&mut graph, config, state);
        let (flags, selected) = (&selection.flags, graph.select(&selection.flags));
        let coverage = (0..config.nodes.len()).map(|id| match selected[id] {
            false => Coverage::Nothing,
            true if graph.is_named(id, flags) => Coverage::Named,
            true => Coverage::Whole,
        });
        selection.coverage = coverage.collect();
        let covered = leftovers.into_iter().filter(|(node, ..)| selected[*node]);
        selection.objects = covered.map(|(_, address, kind)| (address.clone(), kind)).collect();
        if options.import.is_some() {
            selection.cover_constant_outputs(config);
        } else {
            let covered = || config.resources().map(|(id, _)| id).filter(|id| selected[*id]);
            let spread = graph.upstream(covered().filter(|id| config.sets_create_first(*id)));
            selection.deleting_first = covered().filter(|id| !spread[*id]).collect();
        }
        selection
    }

    /// The selection of an apply that evaluates only the values with these names.
    pub(crate) fn of_values(
        config: &ConfigGraph,
        options: &Options,
        names: &HashSet<String>,
    ) -> Self {
        let coverage = (0..config.nodes.len()).map(|id| {
            let is_listed = ApplyGraph::is_listed(config, id) && names.contains(&config.name(id));
            if is_listed { Coverage::Whole } else { Coverage::Nothing }
        });
        Self { coverage: coverage.collect(), ..Self::unrestricted(options) }
    }

    fn unrestricted(options: &Options) -> Self {
        let (coverage, objects, deleting_first) = Default::default();
        Self { flags: Flags::of(options), coverage, objects, deleting_first }
    }

    /// Also covers these nodes and everything that they depend on.
    pub(crate) fn add_with_dependencies(
        &mut self,
        config: &ConfigGraph,
        nodes: impl IntoIterator<Item = NodeId>,
    ) {
        for (coverage, is_added) in self.coverage.iter_mut().zip(config.upstream(nodes)) {
            if is_added && *coverage == Coverage::Nothing {
                *coverage = Coverage::Whole;
            }
        }
    }

    /// Covers the root outputs that depend on no resource.
    fn cover_constant_outputs(&mut self, config: &ConfigGraph) {
        let has_resource = config.downstream(|id| config.is_resource(id));
        let outputs = config.module(ModuleId::ROOT).outputs.values().copied();
        self.add_with_dependencies(config, outputs.filter(|id| !has_resource[*id]));
    }

    /// Returns the selection without the nodes that are postponed to a later round, and without the
    /// nodes that depend on those.
    pub(crate) fn without(
        &self,
        graph: &ConfigGraph,
        is_postponed: impl Fn(NodeId) -> bool,
    ) -> Self {
        let (dependent, mut rest) = (graph.downstream(&is_postponed), self.clone());
        rest.coverage.resize(dependent.len(), Coverage::Whole);
        for id in (0..dependent.len()).filter(|id| dependent[*id] || is_postponed(*id)) {
            rest.coverage[id] = Coverage::Nothing;
        }
        rest
    }

    pub(crate) fn is_partial(&self) -> bool {
        !self.flags.is_empty()
    }

    pub(crate) fn covers(&self, id: NodeId) -> bool {
        self.coverage.get(id) != Some(&Coverage::Nothing)
    }

    /// Whether the run covers this instance of the resource `id`.
    pub(crate) fn covers_instance(&self, id: NodeId, address: &InstanceAddress) -> bool {
        match self.coverage.get(id) {
            Some(Coverage::Nothing) => false,
            Some(Coverage::Named) => self.flags_allow(address),
            Some(Coverage::Whole) | None => true,
        }
    }

    pub(crate) fn covers_leftover(&self, address: &InstanceAddress, kind: Leftover) -> bool {
        !self.is_partial() || self.objects.contains(&(address.clone(), kind))
    }

    /// Whether `-target` and `-exclude` allow this address directly, ignoring dependencies.
    pub(crate) fn flags_allow(&self, address: &InstanceAddress) -> bool {
        self.flags.allow(address)
    }

    /// Whether a resource has `create_before_destroy` in this run.
    pub(crate) fn creates_first(&self, config: &ConfigGraph, id: NodeId) -> bool {
        config.resource(id).is_some_and(|(resource, _)| resource.create_before_destroy)
            && !self.deleting_first.contains(&id)
    }

    /// The instances whose current objects a destroy removes.
    pub(crate) fn destroyed(
        &self,
        state: &[(InstanceAddress, Instance)],
    ) -> HashSet<InstanceAddress> {
        destroy::select(&self.flags, state)
    }
}

/// Whether the flags leave out a whole block in one instance of its module, although the run covers
/// that block in others.
pub(crate) fn skips_block(options: &Options, block: &BlockAddress, module: &ModuleAddress) -> bool {
    Flags::of(options).skip(block, module)
}

/// Adds a node for each orphan, and for the deposed objects of each instance. Such a node depends
/// only on its provider and on the call of its module.
fn add_leftovers<'a>(
    graph: &mut SelectionGraph<'a>,
    config: &ConfigGraph,
    state: &'a [(InstanceAddress, Instance)],
) -> Vec<(usize, &'a InstanceAddress, Leftover)> {
    let mut added = Vec::new();
    for (address, instance) in state {
        let is_orphan = instance.current.is_some() && config.find(&address.block()).is_none();
        let kinds =
            [(Leftover::Orphan, is_orphan), (Leftover::Deposed, !instance.deposed.is_empty())];
        for (kind, _) in kinds.into_iter().filter(|(_, exists)| *exists) {
            let node = graph.add(Subject::Object(address));
            graph.enclose(config, address, node);
            graph.needs[node].extend(config.provider_for_removal(address, &instance.provider));
            added.push((node, address, kind));
        }
    }
    added
}
