//! What is known before anything is evaluated: a graph of the configuration's blocks and named
//! values, without instances, and each body bound to its provider's schema.

mod closure;
mod dependencies;
mod link;
mod nodes;
mod reference;
mod selection;

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use trueup_config::{Config, ModuleId, Referent, ResolvedProvider, ResourceBlock};
use trueup_diagnostic::{Diagnostics, Sources, Span};
use trueup_model::{BlockAddress, InstanceKey, ProviderAddress, ResourceSchema};
use trueup_value::{Path, Str};

pub(crate) use reference::{ProviderFunction, path_of, picks_output};
pub(crate) use selection::Selection;

use crate::form::Form;
use crate::registry::Registry;

pub(crate) type NodeId = usize;

pub(crate) struct Outline {
    pub config: Arc<Config>,
    pub nodes: Vec<Node>,
    /// Indexed by [`ModuleId`].
    modules: Vec<Names>,
    providers: HashMap<ProviderAddress, NodeId>,
    /// Every node after all that it has edges to. Incomplete if there is a cycle.
    pub order: Vec<NodeId>,
    /// The providers whose functions are called.
    pub function_providers: BTreeSet<ProviderAddress>,
}

/// The nodes of one module.
#[derive(Default)]
pub(crate) struct Names {
    pub nodes: Range<NodeId>,
    /// A module call leads to its `Close` node.
    pub referents: HashMap<Referent, NodeId>,
    pub outputs: HashMap<Str, NodeId>,
    /// The node in the parent that makes this module's instances.
    pub expand: Option<NodeId>,
    /// The nodes in the parent that stand for this module's outputs.
    pub exports: HashMap<Str, NodeId>,
}

pub(crate) struct Node {
    /// It is evaluated once in each instance of this module.
    pub module: ModuleId,
    pub kind: Kind,
    pub span: Span,
    pub edges: Vec<Edge>,
    /// The named values that its value is made from. Conditions and provisioners do not count.
    pub sources: Vec<NodeId>,
    /// The resources that its value is made from, and what it reads of them.
    pub reads: Vec<Read>,
}

pub(crate) type Read = (NodeId, InstanceKey, Path);

pub(crate) enum Kind {
    Variable(Str),
    Local(Str),
    Output(Str),
    Resource(Box<ResourceNode>),
    Provider(Box<ProviderNode>),
    Check(Str),
    /// The `import` block at this position.
    Import(usize),
    /// A call's `count`, `for_each` and `depends_on`, which all inside the module wait for.
    Expand(ModuleId),
    /// One output, in every instance of a call.
    Export(ModuleId, Str),
    /// Everything in every instance of a call.
    Close(ModuleId),
}

pub(crate) struct ResourceNode {
    pub address: BlockAddress,
    pub provider: ResolvedProvider,
    /// `None` after an error, which is reported.
    pub bound: Option<Bound>,
    pub dependencies: Arc<[BlockAddress]>,
    pub create_before_destroy: bool,
    /// The managed resources whose pending changes put off reading it.
    pub deferred_by: Vec<NodeId>,
    /// Some `replace_triggered_by` names it.
    pub is_trigger: bool,
}

pub(crate) struct ProviderNode {
    pub address: ProviderAddress,
    /// `None` if the block is empty.
    pub form: Option<Form>,
    /// Where the block does not fit the schema. That matters only if the provider is used.
    pub flaws: Diagnostics,
}

pub(crate) struct Bound {
    pub schema: Arc<ResourceSchema>,
    pub form: Form,
    pub meta: Option<Form>,
    /// Where the block does not fit the schema. The `import` command does not mind.
    pub flaws: Diagnostics,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Edge {
    pub to: NodeId,
    pub cause: Cause,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cause {
    Referenced,
    Written,
    /// The engine itself makes an instance wait for its provider's settings.
    Provider,
}

impl Outline {
    /// After errors the outline is good only for finding more of them.
    pub(crate) async fn build(
        config: &Arc<Config>,
        registry: &Registry,
        sources: &Sources,
        problems: &mut Diagnostics,
    ) -> Outline {
        let mut outline = Outline {
            config: config.clone(),
            nodes: Vec::new(),
            modules: config.modules.iter().map(|_| Names::default()).collect(),
            providers: HashMap::new(),
            order: Vec::new(),
            function_providers: BTreeSet::new(),
        };
        let catalogs = nodes::catalogs(config, registry, problems).await;
        config.modules.iter().for_each(|module| outline.add_module(module, &catalogs, problems));
        outline.link(problems);
        outline.sort(sources, problems);
        outline.close_over_dependencies();
        outline
    }

    pub(crate) fn names(&self, module: ModuleId) -> &Names {
        &self.modules[module.0]
    }

    pub(crate) fn referent(&self, module: ModuleId, referent: &Referent) -> Option<NodeId> {
        self.names(module).referents.get(referent).copied()
    }

    pub(crate) fn find(&self, address: &BlockAddress) -> Option<NodeId> {
        let module = self.config.node(&address.module)?.id;
        self.referent(module, &Referent::Resource(address.resource.clone()))
    }

    /// The node of a provider's block, whatever the key of `address`.
    pub(crate) fn provider(&self, address: &ProviderAddress) -> Option<NodeId> {
        self.providers.get(&ProviderAddress { key: InstanceKey::None, ..address.clone() }).copied()
    }

    pub(crate) fn resource(&self, id: NodeId) -> Option<(&ResourceNode, &ResourceBlock)> {
        let node = &self.nodes[id];
        let Kind::Resource(resource) = &node.kind else { return None };
        Some((resource, &self.config[node.module].module.resources[&resource.address.resource]))
    }

    pub(crate) fn resources(
        &self,
    ) -> impl Iterator<Item = (NodeId, &ResourceNode, &ResourceBlock)> {
        (0..self.nodes.len()).filter_map(|id| self.resource(id).map(|(it, block)| (id, it, block)))
    }

    /// Whether the node is a `check` block or its data source, which come after everything else.
    pub(crate) fn is_check(&self, id: NodeId) -> bool {
        matches!(self.nodes[id].kind, Kind::Check(_))
            || self.resource(id).is_some_and(|(_, block)| block.check.is_some())
    }

    /// The node's name within its module.
    pub(crate) fn local_name(&self, id: NodeId) -> String {
        let call = |module: &ModuleId| self.config.call(*module).map_or("", |call| &call.name);
        match &self.nodes[id].kind {
            Kind::Variable(name) => format!("var.{name}"),
            Kind::Local(name) => format!("local.{name}"),
            Kind::Output(name) => format!("output.{name}"),
            Kind::Resource(resource) => resource.address.resource.to_string(),
            Kind::Provider(provider) => {
                ProviderAddress { module: Default::default(), ..provider.address.clone() }
                    .to_string()
            }
            Kind::Check(name) => format!("check.{name}"),
            Kind::Import(_) => "import".into(),
            Kind::Expand(module) | Kind::Close(module) => format!("module.{}", call(module)),
            Kind::Export(module, name) => format!("module.{}.{name}", call(module)),
        }
    }

    pub(crate) fn name(&self, id: NodeId) -> String {
        within(&self.config[self.nodes[id].module].path, self.local_name(id))
    }
}

/// `name` behind the address of its module.
pub(crate) fn within(module: &impl std::fmt::Display, name: String) -> String {
    let module = module.to_string();
    if module.is_empty() { name } else { format!("{module}.{name}") }
}
