//! Chooses the replacements to *recheck*. Only unknown inputs call for these, so the apply plans
//! them again with the final inputs, and keeps the old object if nothing has changed.

use std::collections::HashSet;

use trueup_model::plan::Change;
use trueup_model::rules::{Advice, SubjectStep};
use trueup_model::{Action, BlockAddress, Reason};
use trueup_provider_contract::is_blank;
use trueup_value::{Str, Value};

use crate::plan_entry::PlanEntry;
use crate::session::Session;

/// The words that providers use in the names of arguments which exist only to force a replacement.
const TRIGGER_WORDS: [&str; 2] = ["triggers", "keepers"];

/// A replacement is never rechecked if something that it depends on is created or deleted. A new
/// object can have the same id as the old one, and still lack what this resource added to it.
///
/// A delete-first replacement that is rechecked has to delay its delete until its inputs are known.
/// That is allowed only if the delete is ordered against nothing but updates of what it depends on.
pub(super) fn choose(entries: &mut [PlanEntry], advice: &Advice, session: &Session<'_>) {
    let Some(rules) = session.rules else { return };
    // The actions that a replacement triggers are planned too, and some run before it is decided.
    let callers: HashSet<usize> = entries.iter().filter_map(PlanEntry::caller).collect();
    let is_candidate = |at: &usize| may_be_needless(entries[*at].change()) && !callers.contains(at);
    let candidates: Vec<usize> = (0..entries.len()).filter(is_candidate).collect();
    if candidates.is_empty() {
        return;
    }
    let having =
        |test: fn(Action) -> bool| entries.iter().filter(move |entry| test(entry.change().action));
    let created_or_deleted: HashSet<BlockAddress> =
        having(|it| it.creates() || it.deletes()).map(PlanEntry::block).collect();
    let under_deletes: HashSet<BlockAddress> =
        having(Action::deletes).flat_map(|it| it.dependencies().iter().cloned()).collect();
    let ordered = ordered_deletes(entries, advice);
    for at in candidates {
        let entry = &mut entries[at];
        let reads_new_object =
            entry.dependencies().iter().any(|it| created_or_deleted.contains(it));
        let can_wait = entry.change().action == Action::CreateThenDelete
            || !ordered.contains(&at) && !under_deletes.contains(&entry.block());
        if can_wait && !reads_new_object {
            let change = &mut entry.decision.change;
            change.adjustments.recheck = rules.rechecks(&change.address.instance.resource);
        }
    }
}

pub(super) fn has_candidates(entries: &[PlanEntry], session: &Session<'_>) -> bool {
    session.rules.is_some() && entries.iter().any(|entry| may_be_needless(entry.change()))
}

/// Whether a replacement may turn out to be needless. Other resources were planned with the new
/// object's known values, so the old object must have the same ones.
fn may_be_needless(change: &Change) -> bool {
    let (before, after) = (&change.before.value, &change.after.value);
    let is_unknown = |path| after.at(path).is_none_or(|it| !it.is_wholly_known());
    let may_stay = |(name, new): (&Str, &Value)| {
        let old = before.get(name);
        old.is_some_and(|old| {
            old.known_equal(new) != Some(false)
                || is_blank_non_number(&old) && is_blank_non_number(new)
        })
    };
    let is_trigger = |(name, value): (&Str, &Value)| {
        name.split('_').any(|word| TRIGGER_WORDS.contains(&word)) && !is_blank_non_number(value)
    };
    change.reason == Some(Reason::ReplaceBecauseCannotUpdate)
        && change.action.deletes()
        && change.imported.is_none()
        && change.left_out.is_nothing()
        && !(change.lifecycle.provisioned || change.lifecycle.keeps_all_edges)
        && change.replace_paths.iter().all(is_unknown)
        && after.as_entries().into_iter().flatten().all(|it| may_stay(it) && !is_trigger(it))
}

/// Like `is_blank`, except that zero is a value. The legacy SDK plans null where it later reads an
/// empty value, but a trigger of zero, or a change from zero to null, must not be overlooked.
fn is_blank_non_number(value: &Value) -> bool {
    is_blank(value) && value.as_number().is_none()
}

/// The entries whose deletes a rule orders before or after a step of another entry.
fn ordered_deletes(entries: &[PlanEntry], advice: &Advice) -> HashSet<usize> {
    let mut ordered = HashSet::new();
    let sides = advice.orders.iter().flat_map(|it| [(&it.first, &it.then), (&it.then, &it.first)]);
    for (own, other) in sides {
        let action = |at: usize| entries[at].change().action;
        let others = other.iter().filter_map(|step| match *step {
            SubjectStep::Write(at) | SubjectStep::Narrow(at) => {
                (action(at) != Action::NoOp).then_some(at)
            }
            SubjectStep::Delete(at) | SubjectStep::Retire(at) => action(at).deletes().then_some(at),
        });
        let others: HashSet<usize> = others.collect();
        ordered.extend(own.iter().filter_map(|step| match *step {
            SubjectStep::Delete(at) => others.iter().any(|&it| it != at).then_some(at),
            _ => None,
        }));
    }
    ordered
}
