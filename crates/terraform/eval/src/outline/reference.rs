//! The node that a reference leads to, and what can be seen to be wrong with it beforehand.

use trueup_config::{
    Config, ModuleCall, ModuleId, ProviderName, ProviderRef, Reference, Referent, Repetition,
    ResourceBlock, Trigger,
};
use trueup_diagnostic::{Diagnostic, Diagnostics, Span};
use trueup_hcl::{DynamicStep, Key, Name, Step, StepKind, Traversal, traverse};
use trueup_model::{Block, InstanceKey, ProviderAddress};
use trueup_value::{self as value, Path, Str, Value};

use super::link::Linker;
use super::{Cause, Kind, NodeId};

/// The output that a reference to a module call names, if it names one of one instance.
pub(crate) fn picks_output<'a>(call: &ModuleCall, reference: &'a Reference) -> Option<&'a Str> {
    let is_keyed = reference.key != InstanceKey::None;
    reference.output.as_ref().filter(|_| is_keyed == is_repeated(&call.repetition))
}

fn is_repeated(repetition: &Repetition) -> bool {
    matches!(repetition, Repetition::Count(_) | Repetition::ForEach(_))
}

/// `provider::NAME::FUNCTION` or `provider::NAME::ALIAS::FUNCTION`.
pub(crate) struct ProviderFunction<'a> {
    pub provider: ProviderAddress,
    pub name: &'a str,
}

impl<'a> ProviderFunction<'a> {
    /// `None` for a built-in function.
    pub(crate) fn parse(
        config: &Config,
        module: ModuleId,
        text: &'a str,
    ) -> Result<Option<Self>, Diagnostic> {
        let Some(rest) = text.strip_prefix("provider::") else { return Ok(None) };
        let unknown = |detail: String| Diagnostic::error("Unknown function provider", detail);
        let (local_name, alias, name) = match rest.split("::").collect::<Vec<_>>()[..] {
            [provider, name] => (provider, None, name),
            [provider, alias, name] => (provider, Some(alias.into()), name),
            _ => {
                let problem = unknown(format!("{text} does not name a provider and a function."));
                return Err(problem.hint("Write provider::NAME::FUNCTION."));
            }
        };
        let Some(required) = config[module].module.required_providers.get(local_name) else {
            let problem =
                unknown(format!("This module does not require a provider {local_name:?}."));
            return Err(problem.hint("Add it to required_providers."));
        };
        let used = ProviderName { local_name: local_name.into(), alias };
        let used = ProviderRef { name: used, key: None, span: required.span };
        match config.resolve_provider(module, &used) {
            Some(resolved) => Ok(Some(Self { provider: resolved.address, name })),
            None => Err(unknown(format!("No provider block configures {}.", used.name))
                .hint("Add the block, or leave the alias out.")),
        }
    }
}

type Linked = Result<Option<NodeId>, Diagnostics>;

impl Linker<'_> {
    pub(super) fn function(&mut self, module: ModuleId, name: &Name) -> Linked {
        let function = ProviderFunction::parse(&self.outline.config, module, name);
        let function = function.map_err(|problem| problem.at(name.span))?;
        let Some(ProviderFunction { provider, .. }) = function else { return Ok(None) };
        let node = self.outline.provider(&provider);
        self.called.push(provider);
        Ok(node)
    }

    pub(super) fn reference(&mut self, module: ModuleId, traversal: &Traversal) -> Linked {
        let reference = Reference::parse(traversal)?;
        let Some(target) = self.target(module, &reference)? else { return Ok(None) };
        if let Some((resource, block)) = self.outline.resource(target) {
            let is_keyed = reference.key != InstanceKey::None;
            let steps = &traversal.steps[reference.steps + usize::from(is_keyed)..];
            check_key(block, is_keyed, !steps.is_empty(), traversal.span())?;
            if let Some(bound) = &resource.bound {
                check_steps(&bound.schema.block, steps)?;
                self.problems.extend(deprecation(&bound.schema.block, steps));
            }
            self.reads.push((target, reference.key, path_of(steps)));
        }
        if let Kind::Export(child, name) = &self.outline.nodes[target].kind
            && let Some(reason) = &self.outline.config[*child].module.outputs[name].deprecated
        {
            let detail = format!("{traversal} is deprecated: {reason}");
            let problem = Diagnostic::warning("Value derived from a deprecated source", detail);
            self.problems.push(problem.at(traversal.span()));
        }
        Ok(Some(target))
    }

    /// An element of `depends_on`.
    pub(super) fn dependency(&mut self, module: ModuleId, traversal: &Traversal) -> Linked {
        let reference = Reference::parse(traversal)?;
        let named = usize::from(reference.key != InstanceKey::None)
            + usize::from(reference.output.is_some());
        if traversal.steps.len() > reference.steps + named {
            let detail = "depends_on takes whole objects, not their attributes.";
            let problem = Diagnostic::error("Invalid depends_on reference", detail);
            let hint = format!("Write {}.", reference.referent);
            return Err(problem.at(traversal.span()).hint(hint).into());
        }
        self.target(module, &reference)
    }

    fn target(&self, module: ModuleId, reference: &Reference) -> Linked {
        let outline = self.outline;
        outline.config[module].module.check_declared(reference)?;
        let Some(target) = outline.referent(module, &reference.referent) else { return Ok(None) };
        if let Kind::Close(child) = outline.nodes[target].kind
            && let Some(output) =
                outline.config.call(child).and_then(|it| picks_output(it, reference))
        {
            return Ok(outline.names(child).exports.get(output).copied());
        }
        if let Some(owner) = outline.resource(target).and_then(|(_, block)| block.check.as_ref())
            && target != self.id
            && !matches!(&outline.nodes[self.id].kind, Kind::Check(name) if name == owner)
        {
            let detail = format!("{} belongs to the check block {owner:?}.", reference.referent);
            let problem = Diagnostic::error("Reference to scoped resource", detail);
            return Err(problem.at(reference.span).hint("Move it out of the check block.").into());
        }
        Ok(Some(target))
    }

    pub(super) fn trigger(&mut self, module: ModuleId, trigger: &Trigger) {
        let referent = Referent::Resource(trigger.resource.clone());
        let key = InstanceKey::None;
        let reference = Reference { referent, steps: 1, key, output: None, span: trigger.span };
        let target = self.target(module, &reference);
        let Some(target) = self.problems.keep(target).flatten() else { return };
        self.add([target], Cause::Referenced);
        let steps = trigger.steps.iter().skip_while(|step| {
            !matches!(step, DynamicStep::Static(Step { kind: StepKind::Attribute(_), .. }))
        });
        let steps = steps.map_while(|step| match step {
            DynamicStep::Static(step) => Some(step.clone()),
            DynamicStep::Index(_) => None,
        });
        if let Some(bound) = self.outline.resource(target).and_then(|(it, _)| it.bound.as_ref()) {
            self.problems.keep(check_steps(&bound.schema.block, &steps.collect::<Vec<_>>()));
        }
    }

    pub(super) fn check_ignored(&mut self, block: &ResourceBlock, schema: &Block) {
        for (path, span) in &block.ignored_spans {
            let steps = path.0.iter().map(|step| match step {
                value::Step::Attribute(name) => StepKind::Attribute(name.clone()),
                value::Step::Key(key) => StepKind::Index(Key::String(key.clone())),
                value::Step::Index(at) => StepKind::Index(Key::Int(*at as u64)),
            });
            let steps: Vec<_> = steps.map(|kind| Step { kind, span: *span }).collect();
            self.problems.keep(check_steps(schema, &steps));
            let attribute = path.0.first().and_then(|it| schema.attributes.get(it.name()?));
            if attribute.is_some_and(|it| it.computed && !it.optional) {
                let detail =
                    format!("Only the provider sets {path}, so there is nothing to ignore.");
                let problem = Diagnostic::warning("Redundant ignore_changes element", detail);
                self.problems.push(problem.at(*span).hint("Remove it from ignore_changes."));
            }
        }
    }
}

fn check_key(
    block: &ResourceBlock,
    is_keyed: bool,
    reads_attribute: bool,
    span: Span,
) -> Result<(), Diagnostic> {
    let address = &block.address;
    let (argument, key) = match block.repetition {
        Repetition::Count(_) => ("count", "count.index"),
        Repetition::ForEach(_) => ("for_each", "each.key"),
        _ if is_keyed => {
            let detail = format!("{address} has neither count nor for_each, so it takes no key.");
            let problem = Diagnostic::error("Unexpected resource instance key", detail);
            return Err(problem.at(span).hint("Remove the index."));
        }
        _ => return Ok(()),
    };
    if is_keyed || !reads_attribute {
        return Ok(());
    }
    let detail = format!("{address} has {argument}, so its attributes belong to its instances.");
    let problem = Diagnostic::error("Missing resource instance key", detail);
    Err(problem.at(span).hint(format!("Pick an instance, as in {address}[{key}].")))
}

fn check_steps(schema: &Block, steps: &[Step]) -> Result<(), Diagnostics> {
    traverse(Value::unknown(schema.ty().clone()), steps).map(drop)
}

fn deprecation(schema: &Block, steps: &[Step]) -> Option<Diagnostic> {
    let Step { kind: StepKind::Attribute(name), span } = steps.first()? else { return None };
    schema.attributes.get(name).filter(|attribute| attribute.deprecated)?;
    let detail = format!("The provider has deprecated the attribute {name:?}.");
    let problem = Diagnostic::warning("Deprecated attribute", detail).at(*span);
    Some(problem.hint("The provider's documentation says what replaces it."))
}

pub(crate) fn path_of(steps: &[Step]) -> Path {
    let steps = steps.iter().map(|step| match &step.kind {
        StepKind::Attribute(name) => value::Step::Attribute(name.clone()),
        StepKind::Index(Key::String(key)) => value::Step::Key(key.clone()),
        StepKind::Index(Key::Int(at)) => value::Step::Index(*at as usize),
    });
    Path(steps.collect())
}
