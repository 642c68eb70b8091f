//! Compares the root module's outputs with those in the state.

use std::collections::{BTreeMap, BTreeSet};

use trueup_model::plan::OutputChange;
use trueup_model::{Action, Mode, Output, ProgramOutcome};
use trueup_value::{Str, Type, Value};

use crate::compare::same;

/// The planned change of every output that this run has evaluated or removes, by name.
pub(crate) fn changes(
    recorded: &BTreeMap<Str, Output>,
    outcome: &ProgramOutcome,
    mode: Mode,
) -> Vec<OutputChange> {
    // As in OpenTofu, a destroy with `-target` or `-exclude` removes no output.
    if mode == Mode::Destroy && outcome.is_partial {
        return Vec::new();
    }
    let nothing = BTreeMap::new();
    let wanted = if mode == Mode::Destroy { &nothing } else { &outcome.outputs };
    let names: BTreeSet<&Str> = recorded.keys().chain(wanted.keys()).collect();
    let is_untouched = untouched(outcome);
    let touched = names.into_iter().filter(|name| !is_untouched(name));
    touched.map(|name| change(name, recorded.get(name), wanted.get(name))).collect()
}

/// Tells whether the run has left an output as the state has it.
fn untouched(outcome: &ProgramOutcome) -> impl Fn(&Str) -> bool {
    let named: BTreeSet<&Str> = outcome.untouched_outputs.iter().collect();
    move |name| named.contains(name) || outcome.is_partial && !outcome.outputs.contains_key(name)
}

fn change(name: &Str, old: Option<&Output>, new: Option<&Output>) -> OutputChange {
    let value = |output: Option<&Output>| {
        output.map_or(Value::null(Type::Dynamic), |it| it.value.unmarked_deep())
    };
    let (before, after) = (value(old), value(new));
    let action = match (old, new) {
        (_, None) => Action::Delete,
        _ if before.is_null() && after.is_null() => Action::NoOp,
        (None, _) => Action::Create,
        (Some(old), Some(new)) if same(&before, &after) && old.sensitive == new.sensitive => {
            Action::NoOp
        }
        _ => Action::Update,
    };
    let sensitive = old.into_iter().chain(new).any(|output| output.sensitive);
    let after = if action == Action::NoOp { before.clone() } else { after };
    OutputChange { name: name.clone(), action, sensitive, before, after }
}

/// The outputs of the plan's prior state: those in the state, updated with the new values that are
/// known already.
pub(crate) fn refreshed(
    recorded: &BTreeMap<Str, Output>,
    outcome: &ProgramOutcome,
) -> BTreeMap<Str, Output> {
    let mut outputs = recorded.clone();
    for (name, output) in outcome.outputs.iter().filter(|(_, it)| it.value.is_wholly_known()) {
        if output.value.is_null() {
            outputs.remove(name);
        } else {
            outputs.insert(name.clone(), Output { value: output.value.unmarked_deep(), ..*output });
        }
    }
    outputs
}

/// The outputs to store after an apply. The state does not keep a null output, but one that is
/// still unknown after a partial run is stored as null.
pub(crate) fn to_record(
    recorded: &BTreeMap<Str, Output>,
    outcome: &ProgramOutcome,
) -> BTreeMap<Str, Output> {
    let is_untouched = untouched(outcome);
    let kept = recorded.iter().filter(|(name, _)| is_untouched(name));
    let stored = kept.chain(outcome.outputs.iter().filter(|(_, it)| !it.value.is_null())).map(
        |(name, output)| {
            let value = output.value.unmarked_deep().unknown_as_null();
            (name.clone(), Output { value, ..output.clone() })
        },
    );
    stored.collect()
}
