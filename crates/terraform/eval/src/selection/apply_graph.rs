//! The graph from which OpenTofu selects the steps of an apply, and in which it spreads
//! `create_before_destroy` for the state.
//!
//! It has the nodes of the config graph, and one for each step that changes something or checks
//! conditions. It differs from the plan's graph in three ways, and each can leave a planned step out:
//!
//! - A reference such as `a[0]` leads only to that instance, if it has a step.
//! - A block that no step needs is pruned, so that naming it selects nothing.
//! - A delete is selected only if the flags name it, or if a selected step has to wait for it.

use std::collections::{HashMap, HashSet};

use trueup_config::ModuleId;
use trueup_model::plan::{Change, LeftOut, Node, Step, Suppression};
use trueup_model::{Action, ApplyScope, Draft, InstanceAddress, InstanceKey, Mode, ModuleAddress};

use super::flags::Flags;
use super::graph::{SelectionGraph, Subject};
use crate::Options;
use crate::config_graph::{ConfigGraph, NodeId, NodeKind};

pub(crate) struct ApplyGraph<'a> {
    config: &'a ConfigGraph,
    mode: Mode,
    changes: &'a [&'a Change],
    graph: SelectionGraph<'a>,
    /// One for each change.
    steps: Vec<StepNodes>,
    /// A barrier for the value steps of each group of instances.
    groups: HashMap<InstanceGroup<'a>, usize>,
}

/// The instances of a block, which may be limited to one module instance and to one key.
type InstanceGroup<'a> = (NodeId, Option<&'a ModuleAddress>, Option<&'a InstanceKey>);

#[derive(Clone, Copy)]
struct StepNodes {
    block: Option<NodeId>,
    value: Option<usize>,
    removal: Option<usize>,
}

impl<'a> ApplyGraph<'a> {
    /// A change that a rule has `suppressed` keeps its node, so that no rule narrows the apply.
    pub(crate) fn new(
        config: &'a ConfigGraph,
        mode: Mode,
        changes: &'a [&'a Change],
        suppressed: &[Suppression],
    ) -> Self {
        let (graph, (steps, groups)) = (SelectionGraph::with_nodes_of(config), Default::default());
        let mut new = Self { config, mode, changes, graph, steps, groups };
        let suppressed = suppressed.iter().map(|it| &it.address).collect();
        changes.iter().for_each(|change| new.add_steps(change, &suppressed));
        for id in 0..config.nodes.len() {
            let references = new.references(id, None);
            new.graph.needs[id].extend(references);
        }
        new.link_value_steps();
        new
    }

    /// Whether an apply lists this node among the values that it evaluates, if it selects it.
    pub(super) fn is_listed(config: &ConfigGraph, id: NodeId) -> bool {
        use NodeKind::{Check, Expand, Output, Variable};
        matches!(config.nodes[id].kind, Variable(_) | Output(_) | Check(_) | Expand(_))
    }

    /// For each change, whether the object that it writes is stored with `create_before_destroy`.
    /// The setting spreads only from objects that have a step.
    pub(crate) fn stored_create_first(&self) -> Vec<bool> {
        let sources = self.steps.iter().zip(self.changes).filter_map(|(steps, change)| {
            let is_set = steps.block.is_some_and(|id| self.config.sets_create_first(id));
            match change.action {
                Action::Delete if change.lifecycle.create_before_destroy => steps.removal,
                Action::CreateThenDelete => steps.value,
                _ => steps.value.filter(|_| is_set),
            }
        });
        let spread = self.graph.upstream(sources);
        self.steps.iter().map(|steps| steps.value.is_some_and(|node| spread[node])).collect()
    }

    /// Selects from a draft whose changes this graph was built from.
    pub(crate) fn scope(mut self, draft: &Draft<'_>, options: &Options) -> ApplyScope {
        self.link_triggered_actions();
        self.prune();
        self.add_order_of_deletes(&draft.order);
        self.put_checks_last();
        let selected = self.graph.select(&Flags::of(options));
        // A destroy's plan has followed `-target` through the same deletes, and also through those
        // of data sources, which this graph lacks.
        let takes_all = self.mode == Mode::Destroy && !options.targets.is_empty();
        let is_out = |step: Option<usize>| step.is_some_and(|node| !selected[node] && !takes_all);
        let left_out = self
            .steps
            .iter()
            .map(|it| LeftOut { value: is_out(it.value), removal: is_out(it.removal) });
        let values = (0..self.config.nodes.len())
            .filter(|&id| selected[id] && Self::is_listed(self.config, id))
            .map(|id| self.config.name(id));
        ApplyScope { left_out: left_out.collect(), evaluated: values.collect() }
    }

    /// For each node of the config graph, whether it waits for the step of an instance that
    /// `has_failed`. The failure of a `check` block's data source holds nothing back.
    pub(crate) fn held_back_by(
        mut self,
        has_failed: impl Fn(&InstanceAddress) -> bool,
    ) -> Vec<bool> {
        self.prune();
        self.put_checks_last();
        let failed = self.steps.iter().zip(self.changes).filter_map(|(steps, change)| {
            steps
                .value
                .filter(|_| !change.lifecycle.advisory && has_failed(&change.address.instance))
        });
        let mut held = self.graph.downstream(failed);
        held.truncate(self.config.nodes.len());
        held
    }

    fn add_steps(&mut self, change: &'a Change, suppressed: &HashSet<&InstanceAddress>) {
        let (config, address) = (self.config, &change.address.instance);
        let block = config.find(&address.block());
        let has_value = |id: &NodeId| match change.action {
            Action::Delete | Action::Forget => false,
            Action::NoOp if self.mode != Mode::Normal || change.after.value.is_null() => false,
            Action::NoOp => config.is_checked_at_apply(*id) || suppressed.contains(address),
            _ => true,
        };
        let value = block.filter(has_value).map(|id| {
            let node = self.graph.add(Subject::Object(address));
            let is_picked =
                config.resource(id).is_some_and(|it| it.0.picked.contains(&address.key));
            for key in [None].into_iter().chain(is_picked.then_some(Some(&address.key))) {
                for module in [None, Some(&address.module)] {
                    let group = self.groups.entry((id, module, key));
                    let barrier = *group.or_insert_with(|| self.graph.add(Subject::Other));
                    self.graph.needs[barrier].push(node);
                }
            }
            node
        });
        let removal = (change.action.deletes() || change.action == Action::Forget).then(|| {
            let node = self.graph.add(Subject::Object(address));
            self.graph.needs[node].extend(config.provider(&change.provider));
            if change.action == Action::Forget {
                self.graph.enclose(config, address, node);
            }
            node
        });
        self.steps.push(StepNodes { block, value, removal });
    }

    /// The nodes that the references of `id` lead to. Those of a resource instance, which is in
    /// `module`, lead to no instance in another instance of that module.
    fn references(&self, id: NodeId, module: Option<&'a ModuleAddress>) -> Vec<usize> {
        let (config, mut found) = (self.config, Vec::new());
        for to in config.nodes[id].edges.iter().map(|edge| edge.to) {
            let group = |module, key| self.groups.get(&(to, module, key)).copied();
            let picked = config.nodes[id].picked.get(&to);
            match picked.filter(|keys| keys.iter().all(|key| group(None, Some(key)).is_some())) {
                Some(keys) => found.extend(keys.iter().filter_map(|key| group(module, Some(key)))),
                None if matches!(config.nodes[to].kind, NodeKind::Import(_)) => {}
                None => found.extend([to].into_iter().chain(group(module, None))),
            }
        }
        found
    }

    /// The instances of a block in one module instance share a barrier for their references.
    fn link_value_steps(&mut self) {
        let mut barriers = HashMap::new();
        for (steps, &change) in self.steps.clone().into_iter().zip(self.changes) {
            let Some((id, node)) = steps.block.zip(steps.value) else { continue };
            let module = &change.address.instance.module;
            let barrier = *barriers.entry((id, module)).or_insert_with(|| {
                let barrier = self.graph.add(Subject::Other);
                self.graph.needs[barrier] = self.references(id, Some(module));
                // OpenTofu links an instance to its own block only outside of repeated modules.
                let has_no_keys = module.0.iter().all(|step| step.key == InstanceKey::None);
                self.graph.needs[barrier].extend(has_no_keys.then_some(id));
                barrier
            });
            self.graph.needs[node].push(barrier);
        }
    }

    /// A step also needs what the actions that it triggers do. The config graph has those edges only
    /// where they close no cycle.
    fn link_triggered_actions(&mut self) {
        for (id, node) in self.steps.iter().filter_map(|it| it.block.zip(it.value)) {
            let cyclic = self.config.triggers.cyclic.range((id, 0)..(id + 1, 0));
            self.graph.needs[node].extend(cyclic.map(|(_, triggered)| *triggered));
        }
    }

    /// Removes the blocks and values that no step needs. A root output keeps the values that it
    /// reads, but not the blocks. The end of a module call keeps only the module's outputs, and only
    /// if something refers to it.
    fn prune(&mut self) {
        let (config, graph) = (self.config, &mut self.graph);
        let (mut is_needed, mut is_read) =
            (vec![false; graph.needs.len()], vec![false; graph.needs.len()]);
        graph.needs[config.nodes.len()..].iter().flatten().for_each(|&to| is_needed[to] = true);
        for &id in config.order.iter().rev() {
            let (node, is_used) = (&config.nodes[id], is_needed[id] || is_read[id]);
            let is_reported = matches!(graph.subjects[id], Subject::Reported);
            let stays = match &node.kind {
                NodeKind::Close(child) => {
                    config.module(*child).outputs.values().for_each(|&it| is_read[it] |= is_used);
                    continue;
                }
                NodeKind::Resource(_) | NodeKind::Expand(_) => is_needed[id],
                NodeKind::Check(_) => self.mode != Mode::Destroy,
                _ => is_used || is_reported && self.mode != Mode::Destroy,
            };
            if !stays {
                (graph.subjects[id], graph.needs[id]) = (Subject::Other, Vec::new());
            }
            let is_root_output =
                node.module == ModuleId::ROOT && matches!(node.kind, NodeKind::Output(_));
            let marks = if is_root_output { &mut is_read } else { &mut is_needed };
            graph.needs[id].iter().for_each(|&to| marks[to] = true);
        }
    }

    fn add_order_of_deletes(&mut self, order: &[Node]) {
        let nodes = order.iter().map(|node| {
            let step = node.operation.and_then(|it| match it.step {
                Step::Delete | Step::Forget => self.steps[it.change].removal,
                _ => self.steps[it.change].value,
            });
            step.unwrap_or_else(|| self.graph.add(Subject::Other))
        });
        let nodes: Vec<usize> = nodes.collect();
        for (&node, ordered) in nodes.iter().zip(order) {
            self.graph.needs[node].extend(ordered.after.iter().map(|edge| nodes[edge.from]));
        }
    }

    /// The data source of a `check` block waits for the value step of every managed instance.
    fn put_checks_last(&mut self) {
        let barrier = self.graph.add(Subject::Other);
        for (steps, change) in self.steps.iter().zip(self.changes) {
            match steps.value {
                Some(node) if change.lifecycle.advisory => self.graph.needs[node].push(barrier),
                Some(node) if change.address.instance.is_managed() => {
                    self.graph.needs[barrier].push(node);
                }
                _ => {}
            }
        }
    }
}
