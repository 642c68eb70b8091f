//! One node for each thing that a module declares.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use futures_util::future::join_all;
use trueup_config::{Config, ModuleId, ModuleNode, Referent, ResourceBlock};
use trueup_diagnostic::{Diagnostic, Diagnostics, Span, did_you_mean};
use trueup_model::{BlockAddress, Catalog, ProviderAddress, ProviderSource, ResourceMode};

use super::{Bound, Kind, Node, NodeId, Outline, ProviderNode, ResourceNode};
use crate::form::Form;
use crate::registry::Registry;

type Catalogs = BTreeMap<ProviderSource, Rc<dyn Catalog>>;

/// The schemas of each provider that has a resource or settings.
pub(super) async fn catalogs(
    config: &Config,
    registry: &Registry,
    problems: &mut Diagnostics,
) -> Catalogs {
    let mut sources = BTreeSet::new();
    for node in &config.modules {
        let blocks = node.module.providers.values().filter(|block| !block.is_empty);
        sources.extend(blocks.map(|block| node.module.provider_source(&block.name.local_name)));
        let used = node.module.resources.values();
        let used = used.filter_map(|block| config.resolve_provider(node.id, &block.provider));
        sources.extend(used.map(|provider| provider.address.source));
    }
    let loaded = join_all(sources.iter().map(|source| registry.providers.catalog(source))).await;
    let loaded = sources.into_iter().zip(loaded).filter_map(|(source, catalog)| {
        let required_at = config.requirements.get(&source).map(|it| it.span);
        let place = |problem: Diagnostic| problem.clone().at(problem.span.or(required_at));
        Some((source, problems.keep(catalog.map_err(place))?))
    });
    loaded.collect()
}

impl Outline {
    pub(super) fn add_module(
        &mut self,
        tree: &ModuleNode,
        catalogs: &Catalogs,
        problems: &mut Diagnostics,
    ) {
        let (id, module, first) = (tree.id, &tree.module, self.nodes.len());
        for (name, variable) in &module.variables {
            let node = self.add(id, Kind::Variable(name.clone()), variable.span);
            self.modules[id.0].referents.insert(Referent::Variable(name.clone()), node);
        }
        for (name, local) in &module.locals {
            let node = self.add(id, Kind::Local(name.clone()), local.name.span);
            self.modules[id.0].referents.insert(Referent::Local(name.clone()), node);
        }
        for (name, output) in &module.outputs {
            let node = self.add(id, Kind::Output(name.clone()), output.span);
            self.modules[id.0].outputs.insert(name.clone(), node);
        }
        for block in module.resources.values() {
            self.add_resource(tree, block, catalogs, problems);
        }
        self.add_providers(tree, catalogs);
        self.add_calls(tree);
        for (name, check) in &module.checks {
            self.add(id, Kind::Check(name.clone()), check.span);
        }
        for (position, import) in module.imports.iter().enumerate() {
            self.add(id, Kind::Import(position), import.span);
        }
        self.modules[id.0].nodes = first..self.nodes.len();
    }

    fn add(&mut self, module: ModuleId, kind: Kind, span: Span) -> NodeId {
        let (edges, reads) = (Vec::new(), Vec::new());
        self.nodes.push(Node { module, kind, span, edges, sources: Vec::new(), reads });
        self.nodes.len() - 1
    }

    fn add_calls(&mut self, tree: &ModuleNode) {
        let config = self.config.clone();
        for (name, &child) in &tree.children {
            let span = tree.module.calls[name].span;
            self.modules[child.0].expand = Some(self.add(tree.id, Kind::Expand(child), span));
            for output in config[child].module.outputs.keys() {
                let node = self.add(tree.id, Kind::Export(child, output.clone()), span);
                self.modules[child.0].exports.insert(output.clone(), node);
            }
            let close = self.add(tree.id, Kind::Close(child), span);
            self.modules[tree.id.0].referents.insert(Referent::ModuleCall(name.clone()), close);
        }
    }

    fn add_providers(&mut self, tree: &ModuleNode, catalogs: &Catalogs) {
        for block in tree.module.providers.values() {
            let source = tree.module.provider_source(&block.name.local_name);
            let catalog = catalogs.get(&source).filter(|_| !block.is_empty);
            let mut flaws = Diagnostics::new();
            let form = catalog.map(|it| Form::bind(&block.body, &it.provider(), &mut flaws));
            let address = ProviderAddress {
                module: tree.path.clone(),
                alias: block.name.alias.clone(),
                ..ProviderAddress::default_for(source)
            };
            let provider = ProviderNode { address: address.clone(), form, flaws };
            let node = self.add(tree.id, Kind::Provider(Box::new(provider)), block.span);
            self.providers.insert(address, node);
        }
    }

    fn add_resource(
        &mut self,
        tree: &ModuleNode,
        block: &ResourceBlock,
        catalogs: &Catalogs,
        problems: &mut Diagnostics,
    ) {
        let Some(provider) = self.config.resolve_provider(tree.id, &block.provider) else {
            let detail = format!("No provider block configures {}.", block.provider.name);
            let problem = Diagnostic::error("Provider configuration not present", detail);
            return problems.push(problem.at(block.provider.span).hint("Add the provider block."));
        };
        let source = &provider.address.source;
        let bound = catalogs.get(source).and_then(|it| bind(tree, block, source, &**it, problems));
        let resource = ResourceNode {
            address: BlockAddress { module: tree.path.clone(), resource: block.address.clone() },
            provider,
            bound,
            dependencies: Default::default(),
            create_before_destroy: false,
            deferred_by: Vec::new(),
            is_trigger: false,
        };
        let node = self.add(tree.id, Kind::Resource(Box::new(resource)), block.span);
        self.modules[tree.id.0].referents.insert(Referent::Resource(block.address.clone()), node);
    }
}

fn bind(
    tree: &ModuleNode,
    block: &ResourceBlock,
    source: &ProviderSource,
    catalog: &dyn Catalog,
    problems: &mut Diagnostics,
) -> Option<Bound> {
    let schema = catalog.resource(block.address.mode, &block.address.type_name);
    let schema = schema.and_then(|it| it.ok_or_else(|| unknown_type(block, source, catalog)));
    let schema = problems.keep(schema.map_err(|problem| problem.at(block.span)))?;
    let meta = tree.module.meta_for(source).and_then(|body| match catalog.provider_meta() {
        Some(schema) => Some(Form::bind(body, &schema, problems)),
        None => {
            let detail = format!("The provider {} takes no provider_meta.", source.short());
            let problem = Diagnostic::error("Unsupported provider_meta block", detail);
            problems.push(problem.at(body.span()).hint("Remove the block."));
            None
        }
    });
    let mut flaws = Diagnostics::new();
    let form = Form::bind(&block.body, &schema.block, &mut flaws);
    Some(Bound { form, schema, meta, flaws })
}

fn unknown_type(
    block: &ResourceBlock,
    source: &ProviderSource,
    catalog: &dyn Catalog,
) -> Diagnostic {
    let noun = |mode| match mode {
        ResourceMode::Managed => "resource type",
        ResourceMode::Data => "data source",
        ResourceMode::Ephemeral => "ephemeral resource",
    };
    let (mode, name) = (block.address.mode, &block.address.type_name);
    let modes = [ResourceMode::Managed, ResourceMode::Data, ResourceMode::Ephemeral];
    let other = modes.into_iter().find(|it| catalog.resource_names(*it).contains(name));
    let detail = format!("The provider {} has no {} {name:?}.", source.short(), noun(mode));
    Diagnostic::error(format!("Invalid {}", noun(mode)), detail)
        .hint("Check the name against the documentation of the installed provider version.")
        .maybe_hint(did_you_mean(name, catalog.resource_names(mode)))
        .maybe_hint(other.map(|mode| format!("Did you mean the {} of that name?", noun(mode))))
}
