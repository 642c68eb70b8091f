//! Checks that concern more than one module.

mod actions;
mod providers;

use trueup_diagnostic::{Diagnostic, Diagnostics, did_you_mean};
use trueup_model::BlockAddress;

use crate::{Config, Import, Module, ModuleCall, ModuleNode, Removed, ResourceBlock};
pub(crate) use providers::requirements;

pub(crate) fn tree(
    modules: Vec<ModuleNode>,
    backend: Option<crate::Backend>,
    problems: &mut Diagnostics,
) -> Config {
    let requirements = requirements(modules.iter().map(|node| &*node.module));
    let (validation_errors, plan_errors, tests) = Default::default();
    let mut config =
        Config { modules, requirements, backend, validation_errors, plan_errors, tests };
    let mut plan_errors = Diagnostics::new();
    for node in &config.modules {
        providers::check(&config, node, problems, &mut plan_errors);
        actions::check(&node.module, problems);
        plan_errors
            .extend(node.module.removed.iter().filter_map(|it| still_declared(&config, node, it)));
    }
    let root = &config.root().module;
    for (node, import) in config
        .modules
        .iter()
        .flat_map(|it| it.module.imports.iter().map(move |import| (it, import)))
    {
        let address = import.target(&node.path);
        match config.resource(&address) {
            Some(resource) => problems.extend(import_provider(import, resource)),
            None => plan_errors.push(no_import_target(&config, import, &address)),
        }
    }
    let mut validation_errors = providers::unavailable_to_pass(&config);
    validation_errors.extend(providers::unknown_builtins(&config));
    validation_errors.extend(root.outputs.values().filter(|it| it.ephemeral).map(|output| {
        let detail = "The root module's outputs are kept in the state, so none can be ephemeral.";
        Diagnostic::error("Invalid output configuration", detail)
            .at(output.span)
            .hint("Remove ephemeral = true, or the output.")
    }));
    config.validation_errors = validation_errors.deduplicated();
    config.plan_errors = plan_errors.deduplicated();
    config
}

pub(crate) fn arguments(call: &ModuleCall, callee: &Module, problems: &mut Diagnostics) {
    for (name, argument) in &call.arguments {
        if !callee.variables.contains_key(name) {
            let detail = format!("The module in {} has no variable named {name:?}.", callee.dir);
            let problem = Diagnostic::error("Unsupported argument", detail)
                .at(argument.name.span)
                .hint("Remove the argument, or declare the variable.");
            problems.push(problem.maybe_hint(did_you_mean(name, callee.variables.keys())));
        }
    }
    for (name, variable) in &callee.variables {
        if variable.default.is_none() && !call.arguments.contains_key(name) {
            let detail = format!("The argument {name:?} is required, but is not set.");
            let problem = Diagnostic::error("Missing required argument", detail).at(call.span);
            problems.push(problem.hint(format!("Add {name} = ... here.")));
        }
    }
}

fn still_declared(config: &Config, node: &ModuleNode, removed: &Removed) -> Option<Diagnostic> {
    let target = config.descendant(node.id, &removed.module)?;
    let (kind, address) = match removed.resource.clone() {
        Some(resource) if !target.module.resources.contains_key(&resource) => return None,
        Some(resource) => {
            ("resource", BlockAddress::new(target.path.clone(), resource).to_string())
        }
        None => ("module", target.path.to_string()),
    };
    let detail = format!("This block says that {address} is removed, but it is still declared.");
    let problem = Diagnostic::error(format!("Removed {kind} block still exists"), detail);
    Some(problem.at(removed.span).hint("Delete its declaration, or this block."))
}

fn no_import_target(config: &Config, import: &Import, address: &BlockAddress) -> Diagnostic {
    let module = config.node(&address.module).map(|node| &node.module);
    let detail = format!("No resource block declares {address}.");
    Diagnostic::error("Configuration for import target does not exist", detail)
        .at(import.to_span)
        .hint("Write a resource block for the object.")
        .maybe_hint(module.and_then(|module| module.suggest_resource(&address.resource)))
}

fn import_provider(import: &Import, resource: &ResourceBlock) -> Option<Diagnostic> {
    let named = import.provider.as_ref()?;
    let detail = if !import.module.is_empty() {
        "A resource in a child module is imported with the provider that the module gets.".into()
    } else if !resource.has_provider_argument || named.name != resource.provider.name {
        format!("The block of {} does not have provider = {}.", resource.address, named.name)
    } else {
        return None;
    };
    let problem = Diagnostic::error("Invalid import provider argument", detail).at(named.span);
    Some(problem.hint("Remove this argument: the resource's own provider is used."))
}
