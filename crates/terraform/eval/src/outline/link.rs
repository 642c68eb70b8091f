//! The edges of the outline, which are OpenTofu's.

use trueup_config::{Condition, ModuleId, ProviderKey, Referent, ResourceBlock};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_hcl::{Body, Expr, Traversal};
use trueup_model::{BlockAddress, ProviderAddress, ResourceMode};
use trueup_value::Path;

use super::{Cause, Edge, Kind, NodeId, Outline, Read, ResourceNode};
use crate::form::Mentions;

/// Gathers the edges of one node.
pub(super) struct Linker<'a> {
    pub outline: &'a Outline,
    pub id: NodeId,
    pub edges: Vec<Edge>,
    pub reads: Vec<Read>,
    pub sources: Vec<NodeId>,
    /// The providers whose functions it calls.
    pub called: Vec<ProviderAddress>,
    pub problems: &'a mut Diagnostics,
}

impl Outline {
    pub(super) fn link(&mut self, problems: &mut Diagnostics) {
        for id in 0..self.nodes.len() {
            let (edges, reads, sources, called) = Default::default();
            let mut linker = Linker { outline: self, id, edges, reads, sources, called, problems };
            linker.link();
            let Linker { mut edges, reads, sources, called, .. } = linker;
            self.function_providers.extend(called);
            let node = &mut self.nodes[id];
            edges.append(&mut node.edges);
            edges.sort();
            edges.dedup();
            (node.edges, node.reads) = (edges, reads);
            node.sources = sources;
            self.link_backwards(id);
        }
    }

    /// The reads and sources, as in [`super::Node`], of one part of a resource's configuration.
    pub(crate) fn behind(&self, id: NodeId, part: &Path) -> (Vec<Read>, Vec<NodeId>) {
        let Some((resource, block)) = self.resource(id) else { return Default::default() };
        let mut found = Vec::new();
        resource.bound.iter().for_each(|bound| bound.form.expressions(&part.0, &mut found));
        let exprs = || found.iter().map(|(expr, _)| *expr);
        let reads_each = exprs().flat_map(Expr::variables).any(|it| it.root.as_str() == "each");
        let (edges, reads, sources, called) = Default::default();
        // Linking the whole block has reported the problems.
        let problems = &mut Diagnostics::new();
        let mut linker = Linker { outline: self, id, edges, reads, sources, called, problems };
        let repetition = block.repetition.expr().filter(|_| reads_each);
        linker.exprs(self.nodes[id].module, exprs().chain(repetition));
        (linker.reads, linker.sources)
    }

    /// Tells the resources that a node acts on about it.
    fn link_backwards(&mut self, id: NodeId) {
        let (config, module) = (self.config.clone(), self.nodes[id].module);
        if let Kind::Import(position) = self.nodes[id].kind {
            let import = &config[module].module.imports[position];
            let block =
                BlockAddress { module: import.module_path(), resource: import.resource.clone() };
            if let Some(target) = self.find(&block) {
                self.nodes[target].edges.push(Edge { to: id, cause: Cause::Referenced });
            }
        }
        let triggers = self.resource(id).into_iter().flat_map(|(_, it)| &it.replace_triggered_by);
        let triggers = triggers.map(|trigger| Referent::Resource(trigger.resource.clone()));
        for source in triggers.filter_map(|it| self.referent(module, &it)).collect::<Vec<_>>() {
            if let Kind::Resource(resource) = &mut self.nodes[source].kind {
                resource.is_trigger = true;
            }
        }
    }
}

fn conditions(all: &[Condition]) -> impl Iterator<Item = &Expr> {
    all.iter().flat_map(|it| [&it.condition, &it.error_message])
}

impl Linker<'_> {
    fn link(&mut self) {
        let outline = self.outline;
        let (node, config) = (&outline.nodes[self.id], &outline.config);
        let (here, module) = (node.module, &config[node.module].module);
        self.add(outline.names(here).expand, Cause::Referenced);
        match &node.kind {
            Kind::Variable(name) => {
                self.allowing_self(|it| {
                    it.exprs(here, conditions(&module.variables[name].validations))
                });
                if let (Some(parent), Some(call)) = (config[here].parent, config.call(here)) {
                    self.exprs(parent, call.arguments.get(name).map(|argument| &argument.expr));
                }
            }
            Kind::Local(name) => self.exprs(here, [&module.locals[name].expr]),
            Kind::Output(name) => {
                let output = &module.outputs[name];
                self.exprs(here, [&output.value]);
                self.aside(|it| it.exprs(here, conditions(&output.preconditions)));
                self.depends_on(here, &output.depends_on);
            }
            Kind::Resource(resource) => {
                self.resource(here, resource, &module.resources[&resource.address.resource]);
            }
            Kind::Provider(provider) => {
                let mut mentions = Mentions::default();
                provider.form.iter().for_each(|form| mentions.add_form(form));
                self.mentions(here, mentions);
                self.exprs(
                    here,
                    config.provider_block(&provider.address).and_then(|it| it.1.for_each.as_ref()),
                );
            }
            Kind::Check(name) => {
                let check = &module.checks[name];
                self.exprs(here, conditions(&check.assertions));
                let data = check.data.clone().map(Referent::Resource);
                self.add(data.and_then(|it| outline.referent(here, &it)), Cause::Referenced);
            }
            Kind::Import(position) => {
                let import = &module.imports[*position];
                let keys = import.module.iter().map(|(_, key)| key);
                self.exprs(
                    here,
                    keys.chain([&import.key, &import.for_each]).flatten().chain([&import.id]),
                );
            }
            Kind::Expand(child) => self.call(here, *child),
            Kind::Export(child, name) => {
                self.add(outline.names(*child).expand, Cause::Referenced);
                self.add(outline.names(*child).outputs.get(name).copied(), Cause::Referenced);
            }
            Kind::Close(child) => {
                let inside =
                    outline.names(*child).nodes.clone().filter(|it| !outline.is_check(*it));
                self.add(inside.chain(outline.names(*child).expand), Cause::Referenced);
            }
        }
    }

    fn call(&mut self, here: ModuleId, child: ModuleId) {
        let Some(call) = self.outline.config.call(child) else { return };
        let keys = call.providers.iter().filter_map(|passed| passed.in_parent.key.as_ref());
        self.exprs(here, keys.chain(call.repetition.expr()));
        self.depends_on(here, &call.depends_on);
        for (name, argument) in &call.arguments {
            let variable = self.outline.config[child].module.variables.get(name);
            if let Some(reason) = variable.and_then(|it| it.deprecated.as_ref())
                && !argument.expr.is_null()
            {
                let detail = format!("The module's variable {name:?} is deprecated: {reason}");
                let summary = "Variable marked as deprecated by the module author";
                self.problems.push(Diagnostic::warning(summary, detail).at(argument.span()));
            }
        }
    }

    fn resource(&mut self, here: ModuleId, resource: &ResourceNode, block: &ResourceBlock) {
        let mut mentions = Mentions::default();
        if let Some(bound) = &resource.bound {
            bound.meta.iter().chain([&bound.form]).for_each(|form| mentions.add_form(form));
            self.check_ignored(block, &bound.schema.block);
        }
        let reads_each = mentions.references.iter().any(|it| it.root.as_str() == "each");
        self.mentions(here, mentions);
        self.exprs(here, block.repetition.expr().filter(|_| reads_each));
        let repetition = block.repetition.expr().filter(|_| !reads_each);
        self.aside(|it| it.exprs(here, conditions(&block.preconditions).chain(repetition)));
        if let Some(ProviderKey::OfResource(key)) = &resource.provider.key {
            self.exprs(here, [key]);
        }
        self.refuse_self_reference(block);
        self.allowing_self(|linker| {
            linker.depends_on(here, &block.depends_on);
            linker.exprs(here, conditions(&block.postconditions));
            let arguments = block.provisioners.iter().flat_map(|it| it.arguments());
            linker.exprs(here, arguments.map(|(_, expr)| expr));
            let connections = block.provisioners.iter().filter_map(|it| it.connection.as_ref());
            linker.exprs(here, connections.chain(&block.connections).flat_map(Body::expressions));
            block.replace_triggered_by.iter().for_each(|trigger| linker.trigger(here, trigger));
        });
        let is_ephemeral = block.address.mode == ResourceMode::Ephemeral;
        let cause = if is_ephemeral { Cause::Referenced } else { Cause::Provider };
        self.add(self.outline.provider(&resource.provider.address), cause);
    }

    fn refuse_self_reference(&mut self, block: &ResourceBlock) {
        if self.edges.iter().any(|edge| edge.to == self.id) {
            let detail = format!("The configuration of {} refers to itself.", block.address);
            let problem = Diagnostic::error("Self-referential block", detail).at(block.span);
            self.problems.push(problem.hint("Move the shared value to a local value."));
        }
    }

    /// Adds edges, of which one to the node itself is no cycle.
    fn allowing_self(&mut self, link: impl FnOnce(&mut Self)) {
        self.aside(link);
        self.edges.retain(|edge| edge.to != self.id);
    }

    /// Adds edges for what does not go into the node's value.
    fn aside(&mut self, link: impl FnOnce(&mut Self)) {
        let (reads, sources) = (self.reads.len(), self.sources.len());
        link(self);
        self.reads.truncate(reads);
        self.sources.truncate(sources);
    }

    pub(super) fn add(&mut self, targets: impl IntoIterator<Item = NodeId>, cause: Cause) {
        self.edges.extend(targets.into_iter().map(|to| Edge { to, cause }));
    }

    fn exprs<'e>(&mut self, module: ModuleId, exprs: impl IntoIterator<Item = &'e Expr>) {
        let mut mentions = Mentions::default();
        exprs.into_iter().for_each(|expr| mentions.add(expr));
        self.mentions(module, mentions);
    }

    fn mentions(&mut self, module: ModuleId, mentions: Mentions) {
        for traversal in mentions.references {
            let target = self.reference(module, traversal);
            let target = self.problems.keep(target).flatten();
            self.sources.extend(target.filter(|it| self.outline.resource(*it).is_none()));
            if traversal.root.as_str() == "each" && module != self.outline.nodes[self.id].module {
                self.sources.extend(self.outline.names(self.outline.nodes[self.id].module).expand);
            }
            self.add(target, Cause::Referenced);
        }
        for name in mentions.functions {
            let provider = self.function(module, name);
            let provider = self.problems.keep(provider).flatten();
            self.add(provider, Cause::Referenced);
        }
    }

    fn depends_on(&mut self, module: ModuleId, traversals: &[Traversal]) {
        for traversal in traversals {
            let target = self.dependency(module, traversal);
            let target = self.problems.keep(target).flatten();
            self.add(target, Cause::Written);
        }
    }
}
