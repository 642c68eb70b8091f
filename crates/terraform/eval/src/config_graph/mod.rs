//! The config graph: one node for each block and named value in the tree of modules, with an edge
//! to each node that it depends on.
//!
//! The graph holds what is known before anything is evaluated, so it has no instances. It is built
//! once per command, by the passes that [`ConfigGraph::build`] lists, and is read-only after that.

mod actions;
mod deferral;
mod link;
mod nodes;
mod order;
mod reference;
mod resource_dependencies;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use trueup_config::{Config, ModuleId, Referent, Repetition, ResolvedProvider, ResourceBlock};
use trueup_diagnostic::{Diagnostics, Sources, Span};
use trueup_graph::{Schedule, Wait};
use trueup_model::{
    BlockAddress, InstanceAddress, InstanceKey, ProviderAddress, ResourceMode, ResourceSchema,
};
use trueup_value::{Path, Str};

pub(crate) use actions::{ActionNode, CALLER};
pub(crate) use link::inputs_of_attribute;
pub(crate) use reference::{ProviderFunction, named_output, path_of, static_prefix};

use crate::bound_body::BoundBody;
use crate::provider_pool::ProviderPool;

/// An index into [`ConfigGraph::nodes`].
pub(crate) type NodeId = usize;

pub(crate) struct ConfigGraph {
    pub config: Arc<Config>,
    pub nodes: Vec<Node>,
    /// Indexed by [`ModuleId`].
    modules: Vec<ModuleNodes>,
    providers: HashMap<ProviderAddress, NodeId>,
    /// The nodes, each after its dependencies. Nodes in or after a cycle are missing.
    pub order: Vec<NodeId>,
    /// The providers whose functions the configuration calls.
    pub function_providers: BTreeSet<ProviderAddress>,
    pub triggers: actions::TriggerNodes,
}

/// Finds the nodes of one module by name.
#[derive(Default)]
pub(crate) struct ModuleNodes {
    pub nodes: Range<NodeId>,
    /// The node for each name that an expression can use. `module.NAME` is the call's `Close` node.
    pub referents: HashMap<Referent, NodeId>,
    pub outputs: HashMap<Str, NodeId>,
    /// The `Expand` node of this module's call, which is in the parent module.
    pub expand: Option<NodeId>,
    /// The `Export` node for each of this module's outputs. These are in the parent module.
    pub exports: HashMap<Str, NodeId>,
    /// Whether this module, or one below it, has a variable with validations.
    pub has_validations: bool,
}

pub(crate) struct Node {
    /// The node is evaluated once in each instance of this module.
    pub module: ModuleId,
    pub kind: NodeKind,
    pub span: Span,
    /// The nodes that this one depends on.
    pub edges: Vec<Edge>,
    pub inputs: ValueInputs,
    /// The resources that this node names only with literal keys, as in `a[0]`, and those keys.
    pub picked: BTreeMap<NodeId, Vec<InstanceKey>>,
}

/// What flows into a node's value. Unlike the node's edges, this leaves out what only its
/// conditions, provisioners and `depends_on` refer to.
#[derive(Clone, Default)]
pub(crate) struct ValueInputs {
    /// The variables, local values and module outputs that are read, each with the literal key of
    /// its module call.
    pub named_values: Vec<(NodeId, InstanceKey)>,
    /// The resources that are read, each with the instance key and attribute path that is used.
    pub attributes: Vec<(NodeId, InstanceKey, Path)>,
}

pub(crate) enum NodeKind {
    Variable(Str),
    Local(Str),
    Output(Str),
    Resource(Box<ResourceNode>),
    Provider(Box<ProviderNode>),
    Check(Str),
    /// An `action` block. It has instances, but no value.
    Action(Box<ActionNode>),
    /// The condition of this resource's `action_trigger` block at this position.
    TriggerCondition(NodeId, usize),
    /// The `import` block at this position in its module's list.
    Import(usize),
    /// The start of a module call. It evaluates the call's `count` or `for_each` and carries its
    /// `depends_on`. Every node inside the module depends on it.
    Expand(ModuleId),
    /// One output of a module call, gathered from all of the call's instances.
    Export(ModuleId, Str),
    /// The end of a module call. It depends on everything in the module, and has all the outputs.
    Close(ModuleId),
}

pub(crate) struct ResourceNode {
    pub address: BlockAddress,
    pub provider: ResolvedProvider,
    /// `None` if the schema is not available. That error is reported when the graph is built.
    pub bound: Option<BoundResource>,
    /// The resources that this one depends on, directly or not, as the state records them.
    pub dependencies: Arc<[BlockAddress]>,
    /// Whether this resource, or one that depends on it, sets `create_before_destroy`.
    pub create_before_destroy: bool,
    /// For a data source or ephemeral resource, the resources whose pending changes defer reading
    /// it until the apply. The list is sorted.
    pub deferred_by: Vec<NodeId>,
    /// The nodes of which every dependency, direct or not, counts for `deferred_by`.
    pub deferred_through: Vec<NodeId>,
    /// The keys of this resource that are in some node's [`Node::picked`].
    pub picked: BTreeSet<InstanceKey>,
    /// Whether another resource names this one in `replace_triggered_by`.
    pub is_trigger: bool,
    /// The keys with which the block's provisioners and `depends_on` refer to the block itself.
    /// `InstanceKey::None` stands for a reference without a literal key.
    pub named_siblings: BTreeSet<InstanceKey>,
}

pub(crate) struct ProviderNode {
    pub address: ProviderAddress,
    /// `None` if the block is empty.
    pub body: Option<BoundBody>,
    /// The ways in which the block does not fit the schema. They are reported only if the
    /// provider configuration is used.
    pub schema_errors: Diagnostics,
    /// Whether a resource or an action uses this configuration.
    pub is_used: bool,
}

/// A resource block matched against its schema.
pub(crate) struct BoundResource {
    pub schema: Arc<ResourceSchema>,
    pub body: BoundBody,
    /// The module's `provider_meta` block for this resource's provider.
    pub meta: Option<BoundBody>,
    /// The ways in which the block does not fit the schema. Validation reports them, so that the
    /// `import` command, which skips validation, accepts an incomplete block.
    pub schema_errors: Diagnostics,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Edge {
    pub to: NodeId,
    pub kind: EdgeKind,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum EdgeKind {
    /// An expression refers to the target, or the structure of modules implies the edge.
    Reference,
    /// `depends_on` names the target.
    DependsOn,
    /// The target is the resource's provider block. Evaluation ignores this edge, because the
    /// engine itself makes an instance wait for its provider's settings.
    Provider,
}

impl ConfigGraph {
    /// If this reports an error, the graph may be incomplete and is only fit for validation.
    pub(crate) async fn build(
        config: &Arc<Config>,
        providers: &ProviderPool,
        sources: &Sources,
        problems: &mut Diagnostics,
    ) -> Self {
        let catalogs = nodes::load_catalogs(config, providers, problems).await;
        let mut graph = nodes::create(config.clone(), catalogs, problems);
        link::add_edges(&mut graph, problems);
        actions::add_trigger_edges(&mut graph);
        graph.order = order::sort(&graph, sources, problems);
        resource_dependencies::compute(&mut graph);
        for id in Vec::from_iter((0..graph.nodes.len()).filter(|id| graph.is_validated(*id))) {
            for module in
                std::iter::successors(Some(graph.nodes[id].module), |it| config[*it].parent)
            {
                graph.modules[module.0].has_validations = true;
            }
        }
        graph
    }

    pub(crate) fn module(&self, module: ModuleId) -> &ModuleNodes {
        &self.modules[module.0]
    }

    pub(crate) fn referent(&self, module: ModuleId, referent: &Referent) -> Option<NodeId> {
        self.module(module).referents.get(referent).copied()
    }

    /// Finds the node of a resource or action block.
    pub(crate) fn find(&self, address: &BlockAddress) -> Option<NodeId> {
        let module = self.config.node(&address.module)?.id;
        self.referent(module, &Referent::Resource(address.resource.clone()))
    }

    /// Finds the node of a provider block. The instance key in `address` is ignored.
    pub(crate) fn provider(&self, address: &ProviderAddress) -> Option<NodeId> {
        self.providers.get(&ProviderAddress { key: InstanceKey::None, ..address.clone() }).copied()
    }

    /// Finds the provider block that is needed to remove an instance whose provider in the state is
    /// `recorded`. Dropping a data source needs none.
    pub(crate) fn provider_for_removal(
        &self,
        address: &InstanceAddress,
        recorded: &ProviderAddress,
    ) -> Option<NodeId> {
        let declared = self.find(&address.block()).and_then(|id| self.resource(id));
        let provider = declared.map_or(recorded, |(resource, _)| &resource.provider.address);
        self.provider(provider).filter(|_| address.is_managed())
    }

    /// Finds the `Close` node of a module's call.
    pub(crate) fn close_of(&self, module: ModuleId) -> Option<NodeId> {
        let (parent, call) = self.config[module].parent.zip(self.config.call(module))?;
        self.referent(parent, &Referent::ModuleCall(call.name.clone()))
    }

    /// Whether the node is a resource whose own block sets `create_before_destroy`.
    pub(crate) fn sets_create_first(&self, id: NodeId) -> bool {
        self.resource(id).is_some_and(|(_, block)| block.create_before_destroy == Some(true))
    }

    /// Whether the node is a managed resource with conditions. An apply checks those even for an
    /// instance that does not change.
    pub(crate) fn is_checked_at_apply(&self, id: NodeId) -> bool {
        self.resource(id).is_some_and(|(_, block)| {
            block.address.mode == ResourceMode::Managed
                && !(block.preconditions.is_empty() && block.postconditions.is_empty())
        })
    }

    /// Whether the node is a managed resource or a data source that an apply leaves alone unless it
    /// has a change.
    pub(crate) fn is_unchecked_object(&self, id: NodeId) -> bool {
        self.resource_mode(id).is_some_and(|mode| mode != ResourceMode::Ephemeral)
            && !self.is_checked_at_apply(id)
    }

    /// Whether the node is a variable with validations.
    pub(crate) fn is_validated(&self, id: NodeId) -> bool {
        let Node { module, kind: NodeKind::Variable(name), .. } = &self.nodes[id] else {
            return false;
        };
        !self.config[*module].module.variables[name].validations.is_empty()
    }

    /// Whether an apply has to evaluate the target of an edge before the node `id`. Of a module call,
    /// it needs only the outputs and the validations. The engine waits for the module's steps.
    pub(crate) fn is_needed_in_apply(&self, id: NodeId, edge: &Edge) -> bool {
        let is_inside = matches!(self.nodes[id].kind, NodeKind::Close(child)
            if child == self.nodes[edge.to].module);
        match self.nodes[edge.to].kind {
            NodeKind::Close(child) if is_inside || edge.kind == EdgeKind::DependsOn => {
                let called = self.module(child);
                called.has_validations || !is_inside && !called.outputs.is_empty()
            }
            NodeKind::Output(_) => true,
            _ => !is_inside || self.is_validated(edge.to),
        }
    }

    pub(crate) fn resource(&self, id: NodeId) -> Option<(&ResourceNode, &ResourceBlock)> {
        let node = &self.nodes[id];
        let NodeKind::Resource(resource) = &node.kind else { return None };
        Some((resource, &self.config[node.module].module.resources[&resource.address.resource]))
    }

    /// Returns `None` if the node is not a resource.
    pub(crate) fn resource_mode(&self, id: NodeId) -> Option<ResourceMode> {
        let NodeKind::Resource(resource) = &self.nodes[id].kind else { return None };
        Some(resource.address.resource.mode)
    }

    pub(crate) fn is_resource(&self, id: NodeId) -> bool {
        self.resource_mode(id).is_some()
    }

    pub(crate) fn resources(&self) -> impl Iterator<Item = (NodeId, &ResourceNode)> {
        (0..self.nodes.len()).filter_map(|id| Some((id, self.resource(id)?.0)))
    }

    /// Whether the node is a `check` block or its data source. These run after everything else.
    pub(crate) fn is_check(&self, id: NodeId) -> bool {
        matches!(self.nodes[id].kind, NodeKind::Check(_))
            || self.resource(id).is_some_and(|(_, block)| block.check.is_some())
    }

    /// The `count`, `for_each` or `enabled` of a resource, action, module call or provider block.
    pub(crate) fn repetition(&self, id: NodeId) -> Repetition {
        let written = match &self.nodes[id].kind {
            NodeKind::Expand(module) => self.config.call(*module).map(|it| it.repetition.clone()),
            NodeKind::Provider(provider) => (self.config.provider_block(&provider.address))
                .and_then(|(_, block)| block.for_each.clone().map(Repetition::ForEach)),
            NodeKind::Action(_) => self.action(id).map(|(_, block)| block.repetition.clone()),
            _ => self.resource(id).map(|(_, block)| block.repetition.clone()),
        };
        written.unwrap_or_default()
    }

    /// Whether the node is a managed resource that has an instance whatever the variables are.
    pub(crate) fn always_has_object(&self, id: NodeId) -> bool {
        let Some((_, block)) = self.resource(id) else { return false };
        let has_instance = || match &block.repetition {
            Repetition::Single => true,
            Repetition::Count(count) if count.variables().is_empty() => count
                .constant()
                .is_ok_and(|it| it.as_number().and_then(|it| it.to_usize()) > Some(0)),
            _ => false,
        };
        let mut calls = self.with_enclosing_calls(id).skip(1);
        block.address.mode == ResourceMode::Managed
            && has_instance()
            && calls.all(|call| matches!(self.repetition(call), Repetition::Single))
    }

    /// The node itself, then the `Expand` node of each module call around it, innermost first.
    pub(crate) fn with_enclosing_calls(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(id), |id| self.module(self.nodes[*id].module).expand)
    }

    /// The nodes that this node's own `depends_on` names.
    pub(crate) fn depends_on(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        self.nodes[id].edges.iter().filter(|it| it.kind == EdgeKind::DependsOn).map(|it| it.to)
    }

    /// The nodes that are named by this node's `depends_on`, or that of a module call around it.
    pub(crate) fn inherited_depends_on(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        self.with_enclosing_calls(id).flat_map(|it| self.depends_on(it))
    }

    /// Marks the nodes in `from` and everything that they depend on, directly or not.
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

    /// The resources among the nodes that [`Self::upstream`] marks.
    pub(crate) fn upstream_resources(&self, from: &[NodeId]) -> Vec<(NodeId, &ResourceNode)> {
        if from.is_empty() {
            return Vec::new();
        }
        let marked = self.upstream(from.iter().copied());
        self.resources().filter(|(id, _)| marked[*id]).collect()
    }

    /// Marks every node that depends, directly or not, on a node that `from` selects. A selected
    /// node is not marked merely for being selected.
    pub(crate) fn downstream(&self, from: impl Fn(NodeId) -> bool) -> Vec<bool> {
        let mut marked = vec![false; self.nodes.len()];
        for &id in &self.order {
            marked[id] = self.nodes[id].edges.iter().any(|edge| marked[edge.to] || from(edge.to));
        }
        marked
    }

    /// A ready queue that hands out each node once its dependencies have ended.
    pub(crate) fn schedule(&self) -> Schedule {
        Schedule::new(
            self.nodes.iter().map(|node| node.edges.iter().map(|edge| (edge.to, Wait::Required))),
        )
    }

    /// The node's address within its module, such as `var.region`.
    pub(crate) fn local_name(&self, id: NodeId) -> String {
        let call = |module: &ModuleId| self.config.call(*module).map_or("", |call| &call.name);
        match &self.nodes[id].kind {
            NodeKind::Variable(name) => format!("var.{name}"),
            NodeKind::Local(name) => format!("local.{name}"),
            NodeKind::Output(name) => format!("output.{name}"),
            NodeKind::Resource(resource) => resource.address.resource.to_string(),
            NodeKind::Provider(it) => {
                ProviderAddress { module: Default::default(), ..it.address.clone() }.to_string()
            }
            NodeKind::Check(name) => format!("check.{name}"),
            NodeKind::Action(action) => action.address.resource.to_string(),
            NodeKind::TriggerCondition(of, _) => {
                format!("{} (action_trigger)", self.local_name(*of))
            }
            NodeKind::Import(_) => "import".into(),
            NodeKind::Expand(it) | NodeKind::Close(it) => format!("module.{}", call(it)),
            NodeKind::Export(module, name) => format!("module.{}.{name}", call(module)),
        }
    }

    /// The node's address from the root module, without instance keys.
    pub(crate) fn name(&self, id: NodeId) -> String {
        qualified_name(&self.config[self.nodes[id].module].path, self.local_name(id))
    }
}

/// Prefixes `name` with the address of its module, unless that is the root module.
pub(crate) fn qualified_name(module: &impl std::fmt::Display, name: String) -> String {
    let module = module.to_string();
    if module.is_empty() { name } else { format!("{module}.{name}") }
}
