//! Asks the rules for their advice on order, and takes the parts of it that are not edges.

use std::collections::{HashMap, HashSet};

use trueup_diagnostic::Diagnostic;
use trueup_model::rules::{Advice, Purpose};
use trueup_model::{Action, BlockAddress, ObjectAddress};
use trueup_value::{Path, Str};

use crate::phase::Phase;
use crate::plan_entry::PlanEntry;
use crate::session::Session;
use crate::subjects::ProviderSettings;

pub(crate) fn ask(entries: &[PlanEntry], Phase { session, .. }: &Phase<'_>) -> Advice {
    let changes_something = |entry: &PlanEntry| entry.change().action != Action::NoOp;
    let Some(rules) = session.rules.filter(|_| entries.iter().any(changes_something)) else {
        return Advice::default();
    };
    let settings = ProviderSettings::of(entries.iter().map(PlanEntry::change), session.program);
    rules.advise(&Vec::from_iter(entries.iter().map(|entry| settings.subject_of_entry(entry))))
}

/// Switches the advised replacements to create-before-destroy, unless something that they depend on
/// has to be deleted first. It leaves the lifecycle alone, so the switch neither spreads to
/// dependencies nor enters the state. Returns the switched objects, each with its rule.
pub(super) fn create_first(
    entries: &mut [PlanEntry],
    advice: &Advice,
) -> Vec<(ObjectAddress, Str)> {
    if advice.create_first.is_empty() {
        return Vec::new();
    }
    let is_early = |entry: &PlanEntry| entry.change().action == Action::DeleteThenCreate;
    let mut early = HashMap::<BlockAddress, usize>::new();
    for entry in entries.iter().filter(|it| is_early(it)) {
        *early.entry(entry.block()).or_default() += 1;
    }
    // Creating first delays the object's own delete, and the deletes of everything that it depends
    // on. So it is ruled out where a rule needs one of those deletes early.
    let urgent = advice.orders.iter().filter(|it| it.purpose <= Purpose::Teardown);
    let urgent: HashSet<usize> = urgent.flat_map(|it| &it.first).map(|it| it.subject()).collect();
    let urgent_blocks: HashSet<BlockAddress> =
        urgent.iter().map(|&at| entries[at].block()).collect();

    // The lists of dependencies are transitive, so sorting by their length puts each entry after
    // everything that it depends on.
    let mut advised: Vec<&(usize, Str)> = advice.create_first.iter().collect();
    advised.sort_by_key(|(at, _)| (entries[*at].dependencies().len(), *at));
    let mut switched = Vec::new();
    for (at, rule) in advised {
        let entry = &mut entries[*at];
        let is_held = entry.dependencies().iter().any(|it| early.get(it).is_some_and(|n| *n > 0))
            || !entry.change().left_out.is_nothing()
            || urgent.contains(at)
            || entry.dependencies().iter().any(|it| urgent_blocks.contains(it));
        // Destroy-time provisioners do not run for a deposed object, so a resource with
        // provisioners is not switched.
        if is_early(entry) && !is_held && !entry.change().lifecycle.keeps_all_edges {
            early.entry(entry.block()).and_modify(|count| *count -= 1);
            entry.decision.change.action = Action::CreateThenDelete;
            switched.push((entry.change().address.clone(), rule.clone()));
        }
    }
    switched.sort();
    switched
}

pub(super) fn take_warnings(
    entries: &[PlanEntry],
    advice: &mut Advice,
    session: &Session<'_>,
) -> Vec<Diagnostic> {
    let warnings = std::mem::take(&mut advice.warnings).into_iter();
    warnings.map(|(at, warning)| located(warning, &entries[at], session)).collect()
}

pub(super) fn cannot_widen(entry: &PlanEntry, session: &Session<'_>) -> Diagnostic {
    let detail = format!(
        "{} both gains and loses permissions, and its consumers cannot all change between two writes of it. It is written once, so they may be denied for a moment.",
        entry.change().address
    );
    let hint = "Add the new permissions in one apply, and remove the old ones in the next.";
    located(Diagnostic::warning("Policy has no safe order", detail).hint(hint), entry, session)
}

fn located(warning: Diagnostic, entry: &PlanEntry, session: &Session<'_>) -> Diagnostic {
    let address = &entry.change().address;
    warning.at(session.program.locate(&address.instance, &Path::root())).about(address)
}
