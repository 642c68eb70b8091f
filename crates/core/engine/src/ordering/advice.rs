//! Asking the rules, and taking the advice that changes more than edges.

use std::collections::{HashMap, HashSet};

use trueup_diagnostic::Diagnostic;
use trueup_model::rules::{Advice, Purpose};
use trueup_model::{Action, BlockAddress, DependencyIndex, ObjectAddress};
use trueup_value::{Path, Str};

use crate::planning::Entry;
use crate::session::Session;
use crate::subjects::Subjects;

pub(crate) fn ask(entries: &[Entry], session: &Session<'_>) -> Advice {
    let changes_something = |entry: &Entry| entry.decision.change.action != Action::NoOp;
    let Some(rules) = session.rules.filter(|_| entries.iter().any(changes_something)) else {
        return Advice::default();
    };
    let seen = Subjects::among(entries.iter().map(|it| &it.decision.change), session.program);
    rules.advise(&Vec::from_iter(entries.iter().map(|entry| seen.of_entry(entry))))
}

/// Turns replacements round where nothing that they depend on is deleted first. The lifecycle is
/// left alone, so this neither spreads nor enters the state.
pub(super) fn create_first(entries: &mut [Entry], advice: &Advice) -> Vec<(ObjectAddress, Str)> {
    if advice.create_first.is_empty() {
        return Vec::new();
    }
    let is_early = |entry: &Entry| entry.decision.change.action == Action::DeleteThenCreate;
    let block = |entry: &Entry| entry.decision.change.address.instance.block();
    let mut early = HashMap::<BlockAddress, usize>::new();
    entries
        .iter()
        .filter(|it| is_early(it))
        .for_each(|it| *early.entry(block(it)).or_default() += 1);
    // Creating first puts off the object's own delete, and those of all that it depends on.
    let urgent = advice.orders.iter().filter(|it| it.purpose <= Purpose::Teardown);
    let urgent: HashSet<usize> = urgent.flat_map(|it| &it.first).map(|it| it.subject()).collect();
    let urgent_blocks: HashSet<BlockAddress> =
        urgent.iter().map(|&at| block(&entries[at])).collect();

    // Dependencies are transitive, so this puts each entry after all that it depends on.
    let mut wishes: Vec<&(usize, Str)> = advice.create_first.iter().collect();
    wishes.sort_by_key(|(at, _)| (entries[*at].dependencies().len(), *at));
    let mut turned = Vec::new();
    for (at, rule) in wishes {
        let entry = &mut entries[*at];
        let is_held = DependencyIndex::is_abridged(entry.dependencies())
            || entry.dependencies().iter().any(|it| early.get(it).is_some_and(|n| *n > 0))
            || urgent.contains(at)
            || entry.dependencies().iter().any(|it| urgent_blocks.contains(it));
        // The commands that run before a delete are skipped for an object that is set aside.
        if is_early(entry) && !is_held && !entry.decision.change.lifecycle.keeps_all_edges {
            early.entry(block(entry)).and_modify(|count| *count -= 1);
            entry.decision.change.action = Action::CreateThenDelete;
            turned.push((entry.decision.change.address.clone(), rule.clone()));
        }
    }
    turned.sort();
    turned
}

pub(super) fn take_warnings(
    entries: &[Entry],
    advice: &mut Advice,
    session: &Session<'_>,
) -> Vec<Diagnostic> {
    let warnings = std::mem::take(&mut advice.warnings).into_iter();
    warnings.map(|(at, warning)| placed(warning, &entries[at], session)).collect()
}

pub(super) fn cannot_widen(entry: &Entry, session: &Session<'_>) -> Diagnostic {
    let detail = format!(
        "{} both gains and loses permissions, and its consumers cannot all change between two writes of it. It is written once, so they may be denied for a moment.",
        entry.decision.change.address
    );
    let hint = "Add the new permissions in one apply, and remove the old ones in the next.";
    placed(Diagnostic::warning("Policy has no safe order", detail).hint(hint), entry, session)
}

fn placed(warning: Diagnostic, entry: &Entry, session: &Session<'_>) -> Diagnostic {
    let address = &entry.decision.change.address;
    warning.at(session.program.locate(&address.instance, &Path::root())).about(address)
}
