//! The first pass over the configuration: creates a node for everything that a module declares,
//! and binds resource and provider blocks to their schemas.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use futures_util::future::join_all;
use trueup_config::{ActionBlock, Config, ModuleId, ModuleNode, Referent, ResourceBlock};
use trueup_diagnostic::{Diagnostic, Diagnostics, Span, did_you_mean};
use trueup_model::{
    BlockAddress, Catalog, ProviderAddress, ProviderSource, Resource, ResourceMode, ResourceSchema,
};

use super::{
    ActionNode, BoundResource, CALLER, ConfigGraph, Node, NodeId, NodeKind, ProviderNode,
    ResourceNode,
};
use crate::bound_body::{BoundBody, References};
use crate::provider_pool::ProviderPool;

type Catalogs = BTreeMap<ProviderSource, Rc<dyn Catalog>>;

/// Loads the schemas of each provider that has a resource, an action or a non-empty provider block.
pub(super) async fn load_catalogs(
    config: &Config,
    providers: &ProviderPool,
    problems: &mut Diagnostics,
) -> Catalogs {
    let mut sources = BTreeSet::new();
    for node in &config.modules {
        let blocks = node.module.providers.values().filter(|block| !block.is_empty);
        sources.extend(blocks.map(|block| node.module.provider_source(&block.name.local_name)));
        let used = node.module.used_providers();
        let used = used.filter_map(|provider| config.resolve_provider(node.id, provider));
        sources.extend(used.map(|provider| provider.address.source));
    }
    let loaded = join_all(sources.iter().map(|source| providers.catalog(source))).await;
    let loaded = sources.into_iter().zip(loaded).filter_map(|(source, catalog)| {
        let required_at = config.requirements.get(&source).map(|it| it.span);
        let with_span = |problem: Diagnostic| problem.clone().at(problem.span.or(required_at));
        Some((source, problems.keep(catalog.map_err(with_span))?))
    });
    loaded.collect()
}

/// Returns a graph that has all of its nodes, but no edges yet.
pub(super) fn create(
    config: Arc<Config>,
    catalogs: Catalogs,
    problems: &mut Diagnostics,
) -> ConfigGraph {
    let modules = config.modules.iter().map(|_| Default::default()).collect();
    let (nodes, providers, order, function_providers, triggers) = Default::default();
    let graph =
        ConfigGraph { config, nodes, modules, providers, order, function_providers, triggers };
    let mut builder = NodeBuilder { graph, catalogs, importers: BTreeMap::new(), problems };
    builder.graph.config.clone().modules.iter().for_each(|module| builder.add_module(module));
    mark_used_providers(&mut builder.graph);
    builder.graph
}

fn mark_used_providers(graph: &mut ConfigGraph) {
    let of_actions = (0..graph.nodes.len()).filter_map(|id| Some(&graph.action(id)?.0.provider));
    let used = graph.resources().map(|it| &it.1.provider).chain(of_actions);
    for id in BTreeSet::from_iter(used.filter_map(|it| graph.provider(&it.address))) {
        if let NodeKind::Provider(provider) = &mut graph.nodes[id].kind {
            provider.is_used = true;
        }
    }
}

struct NodeBuilder<'a> {
    graph: ConfigGraph,
    catalogs: Catalogs,
    /// The outermost module that imports into each resource. Callers are added before their modules.
    importers: BTreeMap<BlockAddress, ModuleId>,
    problems: &'a mut Diagnostics,
}

impl NodeBuilder<'_> {
    fn add_module(&mut self, tree: &ModuleNode) {
        let (id, module, first) = (tree.id, &tree.module, self.graph.nodes.len());
        for (name, variable) in &module.variables {
            let node = self.add(id, NodeKind::Variable(name.clone()), variable.span);
            self.graph.modules[id.0].referents.insert(Referent::Variable(name.clone()), node);
        }
        for (name, local) in &module.locals {
            let node = self.add(id, NodeKind::Local(name.clone()), local.name.span);
            self.graph.modules[id.0].referents.insert(Referent::Local(name.clone()), node);
        }
        for (name, output) in &module.outputs {
            let node = self.add(id, NodeKind::Output(name.clone()), output.span);
            self.graph.modules[id.0].outputs.insert(name.clone(), node);
        }
        module.resources.values().for_each(|block| self.add_resource(tree, block));
        module.actions.values().for_each(|block| self.add_action(tree, block));
        self.add_providers(tree);
        self.add_calls(tree);
        for (name, check) in &module.checks {
            self.add(id, NodeKind::Check(name.clone()), check.span);
        }
        for (position, import) in module.imports.iter().enumerate() {
            // As in Terraform, a module's block gives way to a caller's for the same resource.
            if *self.importers.entry(import.target(&tree.path)).or_insert(id) == id {
                self.add(id, NodeKind::Import(position), import.span);
            }
        }
        self.graph.modules[id.0].nodes = first..self.graph.nodes.len();
    }

    fn add(&mut self, module: ModuleId, kind: NodeKind, span: Span) -> NodeId {
        let (edges, inputs, picked) = Default::default();
        self.graph.nodes.push(Node { module, kind, span, edges, inputs, picked });
        self.graph.nodes.len() - 1
    }

    fn add_calls(&mut self, tree: &ModuleNode) {
        let (config, id) = (self.graph.config.clone(), tree.id);
        for (name, &child) in &tree.children {
            let span = tree.module.calls[name].span;
            self.graph.modules[child.0].expand = Some(self.add(id, NodeKind::Expand(child), span));
            for output in config[child].module.outputs.keys() {
                let node = self.add(id, NodeKind::Export(child, output.clone()), span);
                self.graph.modules[child.0].exports.insert(output.clone(), node);
            }
            let close = self.add(id, NodeKind::Close(child), span);
            self.graph.modules[id.0].referents.insert(Referent::ModuleCall(name.clone()), close);
        }
    }

    fn add_providers(&mut self, tree: &ModuleNode) {
        for block in tree.module.providers.values() {
            let source = tree.module.provider_source(&block.name.local_name);
            let catalog = self.catalogs.get(&source).filter(|_| !block.is_empty);
            let (schema, mut schema_errors) = (catalog.map(|it| it.provider()), Diagnostics::new());
            let body = schema.map(|it| BoundBody::bind(&block.body, &it, &mut schema_errors));
            let address = ProviderAddress {
                module: tree.path.clone(),
                alias: block.name.alias.clone(),
                ..ProviderAddress::default_for(source)
            };
            let provider =
                ProviderNode { address: address.clone(), body, schema_errors, is_used: false };
            let node = self.add(tree.id, NodeKind::Provider(Box::new(provider)), block.span);
            self.graph.providers.insert(address, node);
        }
    }

    fn add_resource(&mut self, tree: &ModuleNode, block: &ResourceBlock) {
        let (id, problems) = (tree.id, &mut *self.problems);
        let Some(provider) = self.graph.config.resolve_provider(id, &block.provider) else {
            let detail = format!("No provider block configures {}.", block.provider.name);
            let problem = Diagnostic::error("Provider configuration not present", detail);
            return problems.push(problem.at(block.provider.span).hint("Add the provider block."));
        };
        let source = &provider.address.source;
        let catalog = self.catalogs.get(source);
        let resource = ResourceNode {
            address: BlockAddress::new(tree.path.clone(), block.address.clone()),
            bound: catalog.and_then(|it| bind(tree, block, source, &**it, problems)),
            provider,
            dependencies: Default::default(),
            create_before_destroy: false,
            deferred_by: Vec::new(),
            deferred_through: Vec::new(),
            picked: Default::default(),
            is_trigger: false,
            named_siblings: BTreeSet::new(),
        };
        let node = self.add(id, NodeKind::Resource(Box::new(resource)), block.span);
        self.graph.modules[id.0].referents.insert(Referent::Resource(block.address.clone()), node);
        for (position, trigger) in block.action_triggers.iter().enumerate() {
            if trigger.condition.is_some() {
                let condition =
                    self.add(id, NodeKind::TriggerCondition(node, position), trigger.span);
                self.graph.triggers.conditions.insert((node, position), condition);
            }
        }
    }

    fn add_action(&mut self, tree: &ModuleNode, block: &ActionBlock) {
        // A configuration that names a provider which is not there has failed to load.
        let Some(provider) = self.graph.config.resolve_provider(tree.id, &block.provider) else {
            return;
        };
        let source = &provider.address.source;
        let schema = self.catalogs.get(source).and_then(|catalog| {
            let schema = schema_of(&block.address, source, &**catalog);
            self.problems.keep(schema.map_err(|problem| problem.at(block.span)))
        });
        let bound = schema.map(|schema| {
            let mut schema_errors = Diagnostics::new();
            let body = BoundBody::bind(&block.body, &schema.block, &mut schema_errors);
            BoundResource { body, schema, meta: None, schema_errors }
        });
        let mut references = References::default();
        bound.iter().for_each(|bound| references.add_body(&bound.body));
        let reads_caller = references.traversals.iter().any(|it| it.root.as_str() == CALLER);
        let address = BlockAddress::new(tree.path.clone(), block.address.clone());
        let action = ActionNode { address, provider, bound, reads_caller };
        let node = self.add(tree.id, NodeKind::Action(Box::new(action)), block.span);
        let referents = &mut self.graph.modules[tree.id.0].referents;
        referents.insert(Referent::Resource(block.address.clone()), node);
    }
}

fn bind(
    tree: &ModuleNode,
    block: &ResourceBlock,
    source: &ProviderSource,
    catalog: &dyn Catalog,
    problems: &mut Diagnostics,
) -> Option<BoundResource> {
    let schema = schema_of(&block.address, source, catalog);
    let schema = problems.keep(schema.map_err(|problem| problem.at(block.span)))?;
    let meta = tree.module.meta_for(source).and_then(|body| match catalog.provider_meta() {
        Some(schema) => Some(BoundBody::bind(body, &schema, problems)),
        None => {
            let detail = format!("The provider {} takes no provider_meta.", source.short());
            let problem = Diagnostic::error("Unsupported provider_meta block", detail);
            problems.push(problem.at(body.span()).hint("Remove the block."));
            None
        }
    });
    let mut schema_errors = Diagnostics::new();
    let body = BoundBody::bind(&block.body, &schema.block, &mut schema_errors);
    Some(BoundResource { body, schema, meta, schema_errors })
}

fn schema_of(
    block: &Resource,
    source: &ProviderSource,
    catalog: &dyn Catalog,
) -> Result<Arc<ResourceSchema>, Diagnostic> {
    let schema = catalog.resource(block.mode, &block.type_name)?;
    schema.ok_or_else(|| unknown_type(block, source, catalog))
}

fn unknown_type(block: &Resource, source: &ProviderSource, catalog: &dyn Catalog) -> Diagnostic {
    let noun = |mode| match mode {
        ResourceMode::Managed => "resource type",
        ResourceMode::Data => "data source",
        ResourceMode::Ephemeral => "ephemeral resource",
        ResourceMode::Action => "action type",
    };
    let (mode, name) = (block.mode, &block.type_name);
    let modes =
        [ResourceMode::Managed, ResourceMode::Data, ResourceMode::Ephemeral, ResourceMode::Action];
    let other = modes.into_iter().find(|it| catalog.resource_names(*it).contains(name));
    let detail = format!("The provider {} has no {} {name:?}.", source.short(), noun(mode));
    Diagnostic::error(format!("Invalid {}", noun(mode)), detail)
        .hint("Check the name against the documentation of the installed provider version.")
        .maybe_hint(did_you_mean(name, catalog.resource_names(mode)))
        .maybe_hint(other.map(|mode| format!("Did you mean the {} of that name?", noun(mode))))
}
