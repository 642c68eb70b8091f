//! Checks on how modules configure, pass and use providers.

use std::collections::{BTreeMap, HashSet};

use trueup_diagnostic::{Diagnostic, Diagnostics, Span, did_you_mean};
use trueup_hcl::FixedSchema;
use trueup_model::{Constraints, ProviderSource};

use crate::{
    Config, Module, ModuleCall, ModuleNode, PassedProvider, ProviderName, ProviderRef, Repetition,
    Requirement, ResourceBlock,
};

pub(crate) fn requirements<'a>(
    modules: impl IntoIterator<Item = &'a Module>,
) -> BTreeMap<ProviderSource, Requirement> {
    let mut seen = HashSet::new();
    let modules: Vec<_> =
        modules.into_iter().filter(|it| seen.insert(std::ptr::from_ref(*it))).collect();
    let mut all = BTreeMap::new();
    let first = |span, names_host| Requirement {
        constraints: Constraints::default(),
        span,
        uses_store: false,
        names_host,
    };
    for it in modules.iter().flat_map(|module| module.required_providers.values()) {
        let requirement = all.entry(it.source.clone()).or_insert(first(it.span, it.names_host));
        requirement.constraints.merge(&it.constraints);
    }
    let mut add = |source, span, constraints: Option<&Constraints>| {
        let requirement = all.entry(source).or_insert(first(span, false));
        constraints.into_iter().for_each(|more| requirement.constraints.merge(more));
    };
    for module in &modules {
        for block in module.providers.values() {
            add(module.provider_source(&block.name.local_name), block.span, block.version.as_ref());
        }
        for resource in module.resources.values() {
            add(module.provider_source(&resource.provider.name.local_name), resource.span, None);
        }
        for action in module.actions.values() {
            add(module.provider_source(&action.provider.name.local_name), action.span, None);
        }
    }
    if modules.iter().flat_map(|it| it.resources.values()).any(has_store) {
        all.iter_mut().for_each(|(source, it)| it.uses_store = source.is_builtin());
    }
    all
}

fn has_store(resource: &ResourceBlock) -> bool {
    const STORE: FixedSchema =
        FixedSchema { blocks: &[("store", &[]), ("dynamic", &["type"])], ..FixedSchema::EMPTY };
    // Errors in the body are reported when it is matched against the whole schema.
    let blocks = || resource.body.partial_content(&STORE, &mut Diagnostics::new()).0.blocks;
    &*resource.address.type_name == "terraform_data"
        && blocks().iter().any(|it| it.generated_kind() == "store")
}

pub(super) fn check(
    config: &Config,
    node: &ModuleNode,
    problems: &mut Diagnostics,
    plan_errors: &mut Diagnostics,
) {
    let module = &node.module;
    let passed = module.calls.values().flat_map(|call| &call.providers).map(|it| &it.in_parent);
    for used in module.used_providers().chain(passed) {
        problems.extend(instance_key(module, used));
        match config.resolve_provider(node.id, used) {
            None => problems.push(not_present(module, used)),
            Some(found)
                if found.address.alias.is_some()
                    && config.provider_block(&found.address).is_none() =>
            {
                plan_errors.push(not_present(module, used));
            }
            Some(_) => {}
        }
    }
    let (Some(parent), Some(call)) = (node.parent, config.call(node.id)) else { return };
    for passed in &call.providers {
        problems.extend(passed_provider(&config[parent].module, module, passed));
        problems.extend(undeclared_in_parent(&config[parent].module, &passed.in_parent));
    }
    missing_aliases(module, call, problems);
    own_configurations(config, node, problems);
}

/// Reports each default configuration in a call's `providers` that the calling module does not have.
/// A missing alias is reported by [`check`].
pub(super) fn unavailable_to_pass(config: &Config) -> Diagnostics {
    let mut problems = Diagnostics::new();
    for node in &config.modules {
        let passed = node.module.calls.values().flat_map(|call| &call.providers);
        for ProviderRef { name, span, .. } in passed.map(|it| &it.in_parent) {
            if name.alias.is_some() || config.can_pass(node.id, name) {
                continue;
            }
            let (detail, hint) = match node.parent {
                None => (
                    format!("The root module neither requires nor configures {name}."),
                    format!("Declare {name} in required_providers."),
                ),
                Some(_) => (
                    format!("{} only inherits {name}, so it cannot pass it on.", node.path),
                    format!("Add providers = {{ {name} = {name} }} to the call of {}.", node.path),
                ),
            };
            problems.push(error(*span, "Provider configuration not present", detail, hint));
        }
    }
    problems
}

/// Reports each required provider that claims to be built in, and is not.
pub(super) fn unknown_builtins(config: &Config) -> impl Iterator<Item = Diagnostic> {
    let is_unknown = |it: &ProviderSource| it.is_builtin() && &*it.name != "terraform";
    config.requirements.iter().filter(move |it| is_unknown(it.0)).map(|(source, required)| {
        let detail = format!("There is no built-in provider named {:?}.", source.name);
        let hint = "The only built-in provider is terraform.io/builtin/terraform.";
        error(required.span, "Missing required provider", detail, hint)
    })
}

fn error(span: Span, summary: &str, detail: String, hint: impl Into<String>) -> Diagnostic {
    Diagnostic::error(summary, detail).at(span).hint(hint)
}

fn not_present(module: &Module, used: &ProviderRef) -> Diagnostic {
    let ProviderName { local_name, alias } = &used.name;
    let alias = alias.as_deref().unwrap_or_default();
    let detail = format!("{} is neither configured in this module nor passed to it.", used.name);
    let hint =
        format!("Add provider {local_name:?} {{ alias = {alias:?} }}, or pass it in providers.");
    let declared = module.providers.keys().map(ProviderName::to_string);
    error(used.span, "Provider configuration not present", detail, hint)
        .maybe_hint(did_you_mean(&used.name.to_string(), declared))
}

fn instance_key(module: &Module, used: &ProviderRef) -> Option<Diagnostic> {
    let name = &used.name;
    let has_instances = module.providers.get(name).is_some_and(|block| block.for_each.is_some());
    let (detail, hint) = match (has_instances, &used.key) {
        (true, None) => ("has for_each, so one instance must be chosen", format!("{name}[KEY]")),
        (false, Some(_)) => {
            ("has no for_each in this module, so it takes no key", name.to_string())
        }
        _ => return None,
    };
    let summary = "Invalid provider configuration reference";
    Some(error(used.span, summary, format!("{name} {detail}."), format!("Write {hint}.")))
}

fn passed_provider(parent: &Module, child: &Module, passed: &PassedProvider) -> Option<Diagnostic> {
    let PassedProvider { in_child: ProviderRef { name, span, .. }, in_parent } = passed;
    let given = parent.provider_source(&in_parent.name.local_name);
    let wanted = child.provider_source(&name.local_name);
    let block = child.providers.get(name);

    if block.is_some_and(|block| !block.is_empty) {
        let detail = format!("The module in {} configures {name} itself.", child.dir);
        let hint = "Remove this element, or the module's provider block.";
        Some(error(*span, "Cannot override provider configuration", detail, hint))
    } else if given != wanted {
        let (given, wanted) = (given.short(), wanted.short());
        let detail = format!("{} is {given}, but the module's {name} is {wanted}.", in_parent.name);
        let hint = "Give both the same source in required_providers.";
        Some(error(in_parent.span, "Provider type mismatch", detail, hint))
    } else if block.is_none() && !child.expects(name) {
        let detail = format!("The module in {} does not declare {name}.", child.dir);
        let hint = format!("Declare {name} in the required_providers of {}.", child.dir);
        Some(Diagnostic::warning("Reference to undefined provider", detail).at(*span).hint(hint))
    } else {
        None
    }
}

fn undeclared_in_parent(parent: &Module, given: &ProviderRef) -> Option<Diagnostic> {
    let name = &given.name;
    let is_declared = name.alias.is_some()
        || parent.required_providers.contains_key(&name.local_name)
        || parent.providers.get(name).is_some_and(|block| !block.is_empty);
    (!is_declared).then(|| {
        let assumed = parent.provider_source(&name.local_name).short();
        let detail =
            format!("This module does not declare {name}, so it is taken to be {assumed}.");
        Diagnostic::warning("Reference to undefined provider", detail)
            .at(given.span)
            .hint(format!("Declare {name} in this module's required_providers."))
    })
}

fn missing_aliases(module: &Module, call: &ModuleCall, problems: &mut Diagnostics) {
    for (local_name, required) in &module.required_providers {
        for alias in &required.configuration_aliases {
            let name = ProviderName { local_name: local_name.clone(), alias: Some(alias.clone()) };
            let is_passed = call.providers.iter().any(|passed| passed.in_child.name == name);
            if !is_passed && module.providers.get(&name).is_none_or(|block| block.is_empty) {
                let detail = format!("The module in {} expects to be given {name}.", module.dir);
                let hint = format!("Add providers = {{ {name} = ... }}.");
                let summary = "Missing required provider configuration";
                problems.push(error(call.span, summary, detail, hint));
            }
        }
    }
}

/// Checks the `provider` blocks of a child module. A provider is configured once for a node of the
/// tree and not for each instance, so no call above it may use `count`, `for_each`, `enabled` or
/// `depends_on`.
fn own_configurations(config: &Config, node: &ModuleNode, problems: &mut Diagnostics) {
    for block in node.module.providers.values() {
        if block.is_empty && block.version.is_none() {
            let detail = format!("This block sets nothing, and only declares {}.", block.name);
            let warning = Diagnostic::warning("Redundant empty provider block", detail);
            problems.push(warning.at(block.span).hint("Declare it in required_providers instead."));
            continue;
        }
        let ancestors = std::iter::successors(Some(node.id), |&id| config[id].parent);
        let restricted = ancestors.filter_map(|id| config.call(id)).find(|call| {
            !matches!(call.repetition, Repetition::Single) || !call.depends_on.is_empty()
        });
        problems.extend(restricted.map(|call| {
            error(
                call.span,
                "Module is incompatible with count, for_each, enabled and depends_on",
                format!("{} has its own provider block for {}.", node.path, block.name),
                "Move that block to the root module, and pass it down with providers.",
            )
        }));
    }
}
