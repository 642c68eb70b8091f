//! The second pass over the configuration: adds the config graph's edges, which are the same as
//! OpenTofu's, and reports references that are invalid whatever the values.

use std::collections::{BTreeMap, BTreeSet};

use trueup_config::{
    Condition, ModuleId, ProviderKey, Reference, Referent, ResourceBlock, Trigger,
};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_hcl::{Body, Expr, Name, Traversal};
use trueup_model::{InstanceKey, ProviderAddress, ResourceMode};
use trueup_value::Path;

use super::reference::{self, ProviderFunction, named_output, path_of};
use super::{
    ActionNode, CALLER, ConfigGraph, Edge, EdgeKind, NodeId, NodeKind, ResourceNode, ValueInputs,
};
use crate::bound_body::References;

pub(super) fn add_edges(graph: &mut ConfigGraph, problems: &mut Diagnostics) {
    for id in 0..graph.nodes.len() {
        let mut linker = Linker::new(graph, id, problems);
        linker.link();
        let Linker { mut edges, inputs, function_providers, keyed, own_keys, .. } = linker;
        graph.function_providers.extend(function_providers);
        record_picked(graph, id, &edges, keyed);
        let node = &mut graph.nodes[id];
        edges.append(&mut node.edges);
        edges.sort();
        edges.dedup();
        (node.edges, node.inputs) = (edges, inputs);
        if let NodeKind::Resource(resource) = &mut node.kind {
            resource.named_siblings = own_keys;
        }
        update_named_resources(graph, id);
    }
}

/// Notes the resources that a node names only with literal keys. `edges` has one for each of the
/// node's references, and `keyed` an entry for each of those that has such a key.
fn record_picked(
    graph: &mut ConfigGraph,
    id: NodeId,
    edges: &[Edge],
    mut keyed: BTreeMap<NodeId, Vec<InstanceKey>>,
) {
    let mut counts = BTreeMap::<NodeId, usize>::new();
    for edge in edges.iter().filter(|edge| keyed.contains_key(&edge.to)) {
        *counts.entry(edge.to).or_default() += 1;
    }
    keyed.retain(|to, keys| counts.get(to) == Some(&keys.len()) && graph.is_resource(*to));
    for (to, keys) in &keyed {
        if let NodeKind::Resource(resource) = &mut graph.nodes[*to].kind {
            resource.picked.extend(keys.iter().cloned());
        }
    }
    graph.nodes[id].picked = keyed;
}

/// Finds what flows into the attribute at `path` of a resource, rather than into the whole block.
pub(crate) fn inputs_of_attribute(graph: &ConfigGraph, id: NodeId, path: &Path) -> ValueInputs {
    let Some((resource, block)) = graph.resource(id) else { return Default::default() };
    let mut found = Vec::new();
    resource.bound.iter().for_each(|bound| bound.body.expressions(&path.0, &mut found));
    let exprs = || found.iter().map(|(expr, _)| *expr);
    let reads_key = exprs().flat_map(Expr::variables).any(is_iterator);
    // Any problems were reported when the whole block was linked.
    let mut ignored = Diagnostics::new();
    let mut linker = Linker::new(graph, id, &mut ignored);
    let repetition = block.repetition.expr().filter(|_| reads_key);
    linker.exprs(graph.nodes[id].module, exprs().chain(repetition));
    linker.inputs
}

/// Makes the target of an `import` block depend on that block, and flags the resources that a
/// `replace_triggered_by` names.
fn update_named_resources(graph: &mut ConfigGraph, id: NodeId) {
    let module = graph.nodes[id].module;
    if let NodeKind::Import(position) = graph.nodes[id].kind {
        let import = &graph.config[module].module.imports[position];
        if let Some(target) = graph.find(&import.target(&graph.config[module].path)) {
            graph.nodes[target].edges.push(Edge { to: id, kind: EdgeKind::Reference });
        }
    }
    let triggers = graph.resource(id).into_iter().flat_map(|(_, it)| &it.replace_triggered_by);
    let triggers = triggers.map(|trigger| Referent::Resource(trigger.resource.clone()));
    for source in triggers.filter_map(|it| graph.referent(module, &it)).collect::<Vec<_>>() {
        if let NodeKind::Resource(resource) = &mut graph.nodes[source].kind {
            resource.is_trigger = true;
        }
    }
}

fn is_iterator(traversal: &Traversal) -> bool {
    matches!(traversal.root.as_str(), "count" | "each")
}

fn condition_exprs(all: &[Condition]) -> impl Iterator<Item = &Expr> {
    all.iter().flat_map(|it| [&it.condition, &it.error_message])
}

/// The node that a reference leads to. It is `None` for names such as `path.module` or `each.key`.
type Resolved = Result<Option<NodeId>, Diagnostics>;

/// Collects the edges and value inputs of one node.
struct Linker<'a> {
    graph: &'a ConfigGraph,
    id: NodeId,
    edges: Vec<Edge>,
    inputs: ValueInputs,
    function_providers: Vec<ProviderAddress>,
    /// The literal instance keys of the references so far, by the node that each leads to.
    keyed: BTreeMap<NodeId, Vec<InstanceKey>>,
    /// The instance key of each reference to the node itself.
    own_keys: BTreeSet<InstanceKey>,
    problems: &'a mut Diagnostics,
}

impl<'a> Linker<'a> {
    fn new(graph: &'a ConfigGraph, id: NodeId, problems: &'a mut Diagnostics) -> Self {
        let (edges, inputs, function_providers, keyed, own_keys) = Default::default();
        Self { graph, id, edges, inputs, function_providers, keyed, own_keys, problems }
    }

    fn link(&mut self) {
        let graph = self.graph;
        let (node, config) = (&graph.nodes[self.id], &graph.config);
        let (here, module) = (node.module, &config[node.module].module);
        self.add(graph.module(here).expand, EdgeKind::Reference);
        match &node.kind {
            NodeKind::Variable(name) => {
                let validations = condition_exprs(&module.variables[name].validations);
                self.allowing_self_reference(|it| it.exprs(here, validations));
                if let (Some(parent), Some(call)) = (config[here].parent, config.call(here)) {
                    self.exprs(parent, call.arguments.get(name).map(|argument| &argument.expr));
                }
            }
            NodeKind::Local(name) => self.exprs(here, [&module.locals[name].expr]),
            NodeKind::Output(name) => {
                let output = &module.outputs[name];
                self.exprs(here, [&output.value]);
                self.edges_only(|it| it.exprs(here, condition_exprs(&output.preconditions)));
                self.depends_on(here, &output.depends_on);
            }
            NodeKind::Resource(resource) => {
                self.resource(here, resource, &module.resources[&resource.address.resource]);
            }
            NodeKind::Provider(provider) => {
                let mut references = References::default();
                provider.body.iter().for_each(|body| references.add_body(body));
                // Only objects in the state can need a block that no other block uses. Its errors
                // then come when it is evaluated.
                self.reporting_if(provider.is_used, |it| it.references(here, references));
                self.exprs(here, graph.repetition(self.id).expr());
            }
            NodeKind::Action(action) => self.action(here, action),
            NodeKind::TriggerCondition(resource, position) => {
                self.exprs(here, &graph.action_triggers(*resource)[*position].condition);
            }
            NodeKind::Check(name) => {
                let check = &module.checks[name];
                self.exprs(here, condition_exprs(&check.assertions));
                let data = check.data.clone().map(Referent::Resource);
                self.add(data.and_then(|it| graph.referent(here, &it)), EdgeKind::Reference);
            }
            NodeKind::Import(position) => {
                let import = &module.imports[*position];
                let keys = import.module.iter().map(|(_, key)| key);
                let optional = keys.chain([&import.key, &import.for_each]).flatten();
                self.exprs(here, optional.chain([import.by.expr()]));
            }
            NodeKind::Expand(child) => self.module_call(here, *child),
            NodeKind::Export(child, name) => {
                self.add(graph.module(*child).expand, EdgeKind::Reference);
                self.add(graph.module(*child).outputs.get(name).copied(), EdgeKind::Reference);
            }
            NodeKind::Close(child) => {
                let inside = graph.module(*child).nodes.clone().filter(|it| !graph.is_check(*it));
                self.add(inside.chain(graph.module(*child).expand), EdgeKind::Reference);
            }
        }
    }

    fn module_call(&mut self, here: ModuleId, child: ModuleId) {
        let Some(call) = self.graph.config.call(child) else { return };
        let keys = call.providers.iter().filter_map(|passed| passed.in_parent.key.as_ref());
        self.exprs(here, keys.chain(call.repetition.expr()));
        self.depends_on(here, &call.depends_on);
        for (name, argument) in &call.arguments {
            let variable = self.graph.config[child].module.variables.get(name);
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
        let mut references = References::default();
        if let Some(bound) = &resource.bound {
            bound.meta.iter().chain([&bound.body]).for_each(|body| references.add_body(body));
            reference::check_ignore_changes(block, &bound.schema.block, self.problems);
        }
        // `count` or `for_each` flows into the resource only if the body reads `count` or `each`.
        let reads_key = references.traversals.iter().any(|it| is_iterator(it));
        self.references(here, references);
        self.exprs(here, block.repetition.expr().filter(|_| reads_key));
        let unread = block.repetition.expr().filter(|_| !reads_key);
        self.edges_only(|it| it.exprs(here, condition_exprs(&block.preconditions).chain(unread)));
        self.edges_only(|it| it.exprs(here, &block.prevent_destroy));
        if let Some(ProviderKey::OfResource(key)) = &resource.provider.key {
            self.exprs(here, [key]);
        }
        if self.edges.iter().any(|edge| edge.to == self.id) {
            let detail = format!("The configuration of {} refers to itself.", block.address);
            let problem = Diagnostic::error("Self-referential block", detail).at(block.span);
            self.problems.push(problem.hint("Move the shared value to a local value."));
        }
        self.allowing_self_reference(|linker| {
            linker.depends_on(here, &block.depends_on);
            linker.exprs(here, condition_exprs(&block.postconditions));
            let arguments = block.provisioners.iter().flat_map(|it| it.arguments());
            linker.exprs(here, arguments.map(|(_, expr)| expr));
            let connections = block.provisioners.iter().filter_map(|it| it.connection.as_ref());
            let connections = connections.chain(&block.connections).flat_map(Body::expressions);
            // OpenTofu never evaluates a connection block that no provisioner uses.
            linker.reporting_if(!block.provisioners.is_empty(), |it| it.exprs(here, connections));
            block.replace_triggered_by.iter().for_each(|trigger| linker.trigger(here, trigger));
        });
        // The engine never sees an ephemeral resource, so evaluation must wait for its provider.
        let is_ephemeral = block.address.mode == ResourceMode::Ephemeral;
        let kind = if is_ephemeral { EdgeKind::Reference } else { EdgeKind::Provider };
        self.add(self.graph.provider(&resource.provider.address), kind);
    }

    fn action(&mut self, here: ModuleId, action: &ActionNode) {
        let mut references = References::default();
        action.bound.iter().for_each(|bound| references.add_body(&bound.body));
        references.traversals.retain(|it| it.root.as_str() != CALLER);
        self.references(here, references);
        self.exprs(here, self.graph.repetition(self.id).expr());
        if let Some(ProviderKey::OfResource(key)) = &action.provider.key {
            self.exprs(here, [key]);
        }
        self.add(self.graph.provider(&action.provider.address), EdgeKind::Provider);
    }

    /// Links, and keeps the problems that this finds only if `is_reported`.
    fn reporting_if(&mut self, is_reported: bool, link: impl FnOnce(&mut Self)) {
        let before = (!is_reported).then(|| std::mem::take(self.problems));
        link(self);
        before.into_iter().for_each(|problems| *self.problems = problems);
    }

    /// Like [`Self::edges_only`], but a reference to the node itself is not treated as a cycle.
    fn allowing_self_reference(&mut self, link: impl FnOnce(&mut Self)) {
        self.edges_only(link);
        self.edges.retain(|edge| edge.to != self.id);
    }

    /// Keeps the edges that `link` adds, but does not count their targets as inputs to the value.
    fn edges_only(&mut self, link: impl FnOnce(&mut Self)) {
        let inputs = std::mem::take(&mut self.inputs);
        link(self);
        self.inputs = inputs;
    }

    fn add(&mut self, targets: impl IntoIterator<Item = NodeId>, kind: EdgeKind) {
        self.edges.extend(targets.into_iter().map(|to| Edge { to, kind }));
    }

    /// Adds an edge if the reference leads to a node, or reports why it is invalid.
    fn add_resolved(&mut self, target: Resolved, kind: EdgeKind) -> Option<NodeId> {
        let target = self.problems.keep(target).flatten();
        self.add(target, kind);
        target
    }

    fn note_key(&mut self, target: Option<NodeId>, key: InstanceKey) {
        if let Some(target) = target.filter(|_| key != InstanceKey::None) {
            self.keyed.entry(target).or_default().push(key);
        }
    }

    /// Links expressions that are written in `module`. For the argument of a module call, that is
    /// the parent of the variable node's own module.
    fn exprs<'e>(&mut self, module: ModuleId, exprs: impl IntoIterator<Item = &'e Expr>) {
        let mut references = References::default();
        exprs.into_iter().for_each(|expr| references.add(expr));
        self.references(module, references);
    }

    fn references(&mut self, module: ModuleId, references: References) {
        for traversal in references.traversals {
            let target = self.resolve_reference(module, traversal);
            self.add_resolved(target, EdgeKind::Reference);
        }
        for name in references.functions {
            let provider = self.resolve_function(module, name);
            self.add_resolved(provider, EdgeKind::Reference);
        }
    }

    fn depends_on(&mut self, module: ModuleId, traversals: &[Traversal]) {
        for traversal in traversals {
            let parsed = reference::parse_depends_on(traversal).map_err(Diagnostics::from);
            let key = parsed.as_ref().map(|it| it.key.clone()).unwrap_or_default();
            let target = parsed.and_then(|it| self.resolve(module, &it));
            let target = self.add_resolved(target, EdgeKind::DependsOn);
            self.note_key(target, key);
        }
    }

    fn trigger(&mut self, module: ModuleId, trigger: &Trigger) {
        let (referent, key) = (Referent::Resource(trigger.resource.clone()), InstanceKey::None);
        let reference = Reference { referent, steps: 1, key, output: None, span: trigger.span };
        let target = self.resolve(module, &reference);
        let target = self.add_resolved(target, EdgeKind::Reference);
        self.note_key(target, reference::literal_key(trigger));
        if let Some(bound) = target.and_then(|it| self.graph.resource(it)?.0.bound.as_ref()) {
            self.problems.keep(reference::check_trigger(trigger, &bound.schema.block));
        }
    }

    /// A call to a provider's function depends on that provider's block, if there is one.
    fn resolve_function(&mut self, module: ModuleId, name: &Name) -> Resolved {
        let function = ProviderFunction::parse(&self.graph.config, module, name);
        let function = function.map_err(|problem| problem.at(name.span))?;
        let Some(ProviderFunction { provider, .. }) = function else { return Ok(None) };
        let node = self.graph.provider(&provider);
        self.function_providers.push(provider);
        Ok(node)
    }

    /// Resolves a reference in an expression, and checks the attributes that it goes on to read.
    fn resolve_reference(&mut self, module: ModuleId, traversal: &Traversal) -> Resolved {
        let reference = Reference::parse(traversal)?;
        let own = self.graph.resource(self.id).and_then(|(it, _)| it.bound.as_ref());
        if let (Referent::SelfObject, Some(bound)) = (&reference.referent, own) {
            reference::check_steps(&bound.schema.block, &traversal.steps)?;
        }
        let Some(target) = self.resolve(module, &reference)? else { return Ok(None) };
        if let Some((resource, block)) = self.graph.resource(target) {
            let is_keyed = reference.key != InstanceKey::None;
            let steps = &traversal.steps[reference.steps + usize::from(is_keyed)..];
            reference::check_key(block, is_keyed, !steps.is_empty(), traversal.span())?;
            if let Some(bound) = &resource.bound {
                reference::check_steps(&bound.schema.block, steps)?;
                self.problems.extend(reference::deprecation(&bound.schema.block, steps));
            }
            self.note_key(Some(target), reference.key.clone());
            self.inputs.attributes.push((target, reference.key, path_of(steps)));
        } else {
            self.inputs.named_values.push((target, reference.key));
        }
        if let NodeKind::Export(child, name) = &self.graph.nodes[target].kind
            && let Some(reason) = &self.graph.config[*child].module.outputs[name].deprecated
        {
            let detail = format!("{traversal} is deprecated: {reason}");
            let problem = Diagnostic::warning("Value derived from a deprecated source", detail);
            self.problems.push(problem.at(traversal.span()));
        }
        Ok(Some(target))
    }

    fn resolve(&mut self, module: ModuleId, reference: &Reference) -> Resolved {
        let graph = self.graph;
        graph.config[module].module.check_declared(reference)?;
        let Some(target) = graph.referent(module, &reference.referent) else { return Ok(None) };
        if let Some((_, block)) = graph.resource(target) {
            reference::check_key(block, reference.key != InstanceKey::None, false, reference.span)?;
        }
        if target == self.id {
            self.own_keys.insert(reference.key.clone());
        }
        if let Some((child, output)) = named_output(graph, target, reference) {
            return Ok(graph.module(child).exports.get(output).copied());
        }
        if let Some(owner) = graph.resource(target).and_then(|(_, block)| block.check.as_ref())
            && target != self.id
            && !matches!(&graph.nodes[self.id].kind, NodeKind::Check(name) if name == owner)
        {
            let detail = format!("{} belongs to the check block {owner:?}.", reference.referent);
            let problem = Diagnostic::error("Reference to scoped resource", detail);
            return Err(problem.at(reference.span).hint("Move it out of the check block.").into());
        }
        Ok(Some(target))
    }
}
