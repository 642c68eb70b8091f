//! Parses references and function names, and checks them against blocks and schemas. These checks
//! need no values, so they also cover blocks that have no instances.

use trueup_config::{
    Config, ModuleId, ProviderName, ProviderRef, Reference, Referent, Repetition, ResourceBlock,
    Trigger,
};
use trueup_diagnostic::{Diagnostic, Diagnostics, Span};
use trueup_hcl::{DynamicStep, Key, Step, StepKind, Traversal, traverse};
use trueup_model::{Block, InstanceKey, ProviderAddress};
use trueup_value::{self as value, Path, Str, Value};

use super::{ConfigGraph, NodeId, NodeKind};

/// If `target` is a module call and `reference` names one output of one of its instances, returns
/// the module and that output. Such a reference depends on the output, not on the whole module.
pub(crate) fn named_output<'a>(
    graph: &ConfigGraph,
    target: NodeId,
    reference: &'a Reference,
) -> Option<(ModuleId, &'a Str)> {
    let NodeKind::Close(child) = graph.nodes[target].kind else { return None };
    let repetition = &graph.config.call(child)?.repetition;
    let needs_key = matches!(repetition, Repetition::Count(_) | Repetition::ForEach(_));
    let is_keyed = reference.key != InstanceKey::None;
    Some((child, reference.output.as_ref().filter(|_| is_keyed == needs_key)?))
}

/// A function name of the form `provider::NAME::FUNCTION` or `provider::NAME::ALIAS::FUNCTION`.
pub(crate) struct ProviderFunction<'a> {
    pub provider: ProviderAddress,
    pub name: &'a str,
}

impl<'a> ProviderFunction<'a> {
    /// Returns `None` if `text` is the name of a built-in function.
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
        let resolve = |alias| {
            let name = ProviderName { local_name: local_name.into(), alias };
            config.resolve_provider(module, &ProviderRef { name, key: None, span: required.span })
        };
        // As in OpenTofu, the alias need not be declared, since a function needs no settings.
        let provider = resolve(alias).or_else(|| resolve(None)).map(|it| it.address);
        let provider =
            provider.unwrap_or_else(|| ProviderAddress::default_for(required.source.clone()));
        Ok(Some(Self { provider, name }))
    }
}

/// Parses an element of `depends_on`, which may not go on to an attribute.
pub(super) fn parse_depends_on(traversal: &Traversal) -> Result<Reference, Diagnostic> {
    let reference = Reference::parse(traversal)?;
    if let Referent::EachKey | Referent::EachValue | Referent::CountIndex | Referent::SelfObject =
        reference.referent
    {
        let detail = format!("A block cannot depend on {}.", reference.referent);
        let problem = Diagnostic::error("Invalid depends_on reference", detail);
        return Err(problem.at(traversal.span()).hint("Name a resource or a module call."));
    }
    let extra =
        usize::from(reference.key != InstanceKey::None) + usize::from(reference.output.is_some());
    if traversal.steps.len() > reference.steps + extra {
        let detail = "depends_on takes whole objects, not their attributes.";
        let problem = Diagnostic::error("Invalid depends_on reference", detail);
        return Err(problem.at(traversal.span()).hint(format!("Write {}.", reference.referent)));
    }
    Ok(reference)
}

/// Checks the attribute path of a `replace_triggered_by` entry, up to its first computed index.
pub(super) fn check_trigger(trigger: &Trigger, schema: &Block) -> Result<(), Diagnostics> {
    let is_attribute = |step: &DynamicStep| {
        matches!(step, DynamicStep::Static(Step { kind: StepKind::Attribute(_), .. }))
    };
    check_steps(schema, &static_prefix(trigger.steps.iter().skip_while(|it| !is_attribute(it))))
}

/// The instance key of a `replace_triggered_by` entry, if it is a literal.
pub(super) fn literal_key(trigger: &Trigger) -> InstanceKey {
    match static_prefix(trigger.steps.first()).pop().map(|step| step.kind) {
        Some(StepKind::Index(Key::Int(at))) => InstanceKey::Index(at as usize),
        Some(StepKind::Index(Key::String(name))) => InstanceKey::Name(name),
        _ => InstanceKey::None,
    }
}

/// The leading steps whose keys are literals.
pub(crate) fn static_prefix<'a>(steps: impl IntoIterator<Item = &'a DynamicStep>) -> Vec<Step> {
    let steps = steps.into_iter().map_while(|step| match step {
        DynamicStep::Static(step) => Some(step.clone()),
        DynamicStep::Index(_) => None,
    });
    steps.collect()
}

pub(super) fn check_ignore_changes(block: &ResourceBlock, schema: &Block, found: &mut Diagnostics) {
    for (path, span) in &block.ignored_spans {
        let steps = path.0.iter().map(|step| match step {
            value::Step::Attribute(name) => StepKind::Attribute(name.clone()),
            value::Step::Key(key) => StepKind::Index(Key::String(key.clone())),
            value::Step::Index(at) => StepKind::Index(Key::Int(*at as u64)),
        });
        let steps: Vec<_> = steps.map(|kind| Step { kind, span: *span }).collect();
        found.keep(check_steps(schema, &steps));
        let attribute = path.0.first().and_then(|it| schema.attributes.get(it.name()?));
        if attribute.is_some_and(|it| it.computed && !it.optional) {
            let detail = format!("Only the provider sets {path}, so there is nothing to ignore.");
            let problem = Diagnostic::warning("Redundant ignore_changes element", detail);
            found.push(problem.at(*span).hint("Remove it from ignore_changes."));
        }
    }
}

/// Checks that a reference uses an instance key exactly when the resource needs one.
pub(super) fn check_key(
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

/// Checks that the schema has the attributes that `steps` read.
pub(super) fn check_steps(schema: &Block, steps: &[Step]) -> Result<(), Diagnostics> {
    traverse(Value::unknown(schema.ty().clone()), steps).map(drop)
}

/// Returns a warning if `steps` start at an attribute that the provider has deprecated.
pub(super) fn deprecation(schema: &Block, steps: &[Step]) -> Option<Diagnostic> {
    let Step { kind: StepKind::Attribute(name), span } = steps.first()? else { return None };
    schema.attributes.get(name).filter(|attribute| attribute.deprecated)?;
    let detail = format!("The provider has deprecated the attribute {name:?}.");
    let problem = Diagnostic::warning("Deprecated attribute", detail).at(*span);
    Some(problem.hint("The provider's documentation says what replaces it."))
}

/// Converts the steps of a reference into a path inside a value.
pub(crate) fn path_of(steps: &[Step]) -> Path {
    let steps = steps.iter().map(|step| match &step.kind {
        StepKind::Attribute(name) => value::Step::Attribute(name.clone()),
        StepKind::Index(Key::String(key)) => value::Step::Key(key.clone()),
        StepKind::Index(Key::Int(at)) => value::Step::Index(*at as usize),
    });
    Path(steps.collect())
}
