//! Checks that each `action_trigger` block names actions that its module declares.

use trueup_diagnostic::{Diagnostic, Diagnostics, did_you_mean};

use crate::{ActionReference, Module, Repetition};

pub(super) fn check(module: &Module, problems: &mut Diagnostics) {
    let triggers = module.resources.values().flat_map(|it| &it.action_triggers);
    let references = triggers.flat_map(|it| &it.actions);
    problems.extend(references.filter_map(|it| Some(mismatch(module, it)?.at(it.span))));
}

fn mismatch(module: &Module, reference: &ActionReference) -> Option<Diagnostic> {
    let address = &reference.action;
    let Some(action) = module.actions.get(address) else {
        let detail = format!("{address} is not declared in this module.");
        let declared = module.actions.keys().map(ToString::to_string);
        let declaration = format!("action {:?} {:?} {{ ... }}", address.type_name, address.name);
        let problem =
            Diagnostic::error("action_trigger actions references non-existent action", detail);
        return Some(
            problem
                .hint(format!("Declare it with {declaration}."))
                .maybe_hint(did_you_mean(&address.to_string(), declared)),
        );
    };
    let (argument, key) = match (&action.repetition, &reference.key) {
        (Repetition::Count(_), None) => ("count", "0"),
        (Repetition::ForEach(_), None) => ("for_each", "\"KEY\""),
        (Repetition::Single, Some(_)) => {
            let detail = format!("{address} has neither count nor for_each, so it takes no key.");
            return Some(Diagnostic::error("Invalid index", detail).hint("Remove the index."));
        }
        _ => return None,
    };
    let detail = format!("{address} has {argument}, so a trigger must name one of its instances.");
    Some(Diagnostic::error("Missing index", detail).hint(format!("Write {address}[{key}].")))
}
