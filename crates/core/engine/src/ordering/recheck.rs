//! Choosing the replacements that apply looks at again, since only unknown inputs call for them.

use std::collections::HashSet;

use trueup_model::plan::Change;
use trueup_model::rules::{Advice, SubjectStep};
use trueup_model::{Action, BlockAddress, DependencyIndex, Reason};
use trueup_value::Value;

use crate::planning::Entry;
use crate::session::Session;

/// The words by which providers name an argument that exists only to force a replacement.
const TRIGGER_WORDS: [&str; 2] = ["triggers", "keepers"];

/// A replacement is never called off if something that it depends on is created or deleted: a new
/// object can have the same id as the old one, and yet lack what this one added to it.
///
/// One that deletes first has to put that off until its inputs are known. It may do so only where
/// nothing else is ordered by the delete, but for updates of what it depends on.
pub(super) fn choose(entries: &mut [Entry], advice: &Advice, session: &Session<'_>) {
    let Some(rules) = session.rules else { return };
    let open: Vec<usize> =
        (0..entries.len()).filter(|&at| may_be_needless(&entries[at].decision.change)).collect();
    if open.is_empty() {
        return;
    }
    let block = |entry: &Entry| entry.decision.change.address.instance.block();
    let having = |test: fn(Action) -> bool| {
        entries.iter().filter(move |entry| test(entry.decision.change.action))
    };
    let unsettled: HashSet<BlockAddress> =
        having(|it| it.creates() || it.deletes()).map(block).collect();
    let mut under_deletes: HashSet<BlockAddress> =
        having(Action::deletes).flat_map(|it| it.dependencies().iter().cloned()).collect();
    Entry::ancestry(entries).inspect(|ancestry| ancestry.complete(&mut under_deletes));
    let ordered = ordered_deletes(entries, advice);
    for at in open {
        let entry = &mut entries[at];
        let reads_new_object = DependencyIndex::is_abridged(entry.dependencies())
            || entry.dependencies().iter().any(|it| unsettled.contains(it));
        let can_wait = entry.decision.change.action == Action::CreateThenDelete
            || !ordered.contains(&at) && !under_deletes.contains(&block(entry));
        if can_wait && !reads_new_object {
            let change = &mut entry.decision.change;
            change.adjustments.recheck = rules.rechecks(&change.address.instance.resource);
        }
    }
}

/// Readers have seen the new object's known values, so the old one must have them too.
fn may_be_needless(change: &Change) -> bool {
    let (before, after) = (&change.before.value, &change.after.value);
    let is_open = |path| after.at(path).is_none_or(|it| !it.is_wholly_known());
    let may_stay = |(name, new): (&trueup_value::Str, &Value)| {
        let old = before.get(name);
        old.is_some_and(|old| {
            old.known_equal(new) != Some(false) || is_empty(&old) && is_empty(new)
        })
    };
    let is_trigger = |(name, value): (&trueup_value::Str, &Value)| {
        name.split('_').any(|word| TRIGGER_WORDS.contains(&word)) && !is_empty(value)
    };
    change.reason == Some(Reason::ReplaceBecauseCannotUpdate)
        && change.imported.is_none()
        && !(change.lifecycle.provisioned || change.lifecycle.keeps_all_edges)
        && change.replace_paths.iter().all(is_open)
        && after.as_entries().into_iter().flatten().all(|it| may_stay(it) && !is_trigger(it))
}

/// The old SDK plans null where it later reads an empty value.
fn is_empty(value: &Value) -> bool {
    value.is_null()
        || value.as_str() == Some("")
        || value.as_bool() == Some(false)
        || value.as_items().is_some_and(<[_]>::is_empty)
        || value.as_entries().is_some_and(|it| it.is_empty())
}

/// The entries whose delete a rule puts before or after a step of another.
fn ordered_deletes(entries: &[Entry], advice: &Advice) -> HashSet<usize> {
    let mut ordered = HashSet::new();
    let sides = advice.orders.iter().flat_map(|it| [(&it.first, &it.then), (&it.then, &it.first)]);
    for (own, other) in sides {
        let action = |at: usize| entries[at].decision.change.action;
        let acting = other.iter().filter_map(|act| match *act {
            SubjectStep::Write(at) | SubjectStep::Narrow(at) => {
                (action(at) != Action::NoOp).then_some(at)
            }
            SubjectStep::Delete(at) | SubjectStep::Retire(at) => action(at).deletes().then_some(at),
        });
        let acting: HashSet<usize> = acting.collect();
        ordered.extend(own.iter().filter_map(|act| match *act {
            SubjectStep::Delete(at) => acting.iter().any(|&it| it != at).then_some(at),
            _ => None,
        }));
    }
    ordered
}
