//! Tells what an update changes, and whether that can affect what the resource needs.

use std::collections::HashSet;

use trueup_model::Action;
use trueup_model::rules::RuleSubject;

use crate::index::ResourceIndex;
use crate::values::is_empty;

/// The updates that change only arguments which the packs list as inert, such as tags.
pub(super) fn inert(index: &ResourceIndex<'_>) -> HashSet<usize> {
    let is_inert = |subject: &RuleSubject<'_>| {
        let listed =
            index.definitions.inert.iter().filter(|it| it.covers(&subject.address.resource));
        let listed: Vec<&str> = listed.filter_map(|it| Some(&**it.own_path().first()?)).collect();
        let names = subject.planned.as_entries().into_iter().flat_map(|it| it.keys());
        let changed: Vec<_> = names.filter(|name| changes(subject, name)).collect();
        // An update that seems to change nothing is a repair, which may change anything.
        !changed.is_empty() && changed.iter().all(|name| listed.contains(&&***name))
    };
    let subjects = index.subjects.iter().enumerate();
    subjects.filter(|(_, it)| it.action == Action::Update && is_inert(it)).map(|it| it.0).collect()
}

/// Whether the plan gives an attribute another value. An attribute that the provider only computes
/// again, such as a modification time, does not count.
pub(super) fn changes(subject: &RuleSubject<'_>, name: &str) -> bool {
    let Some((old, new)) = subject.prior.get(name).zip(subject.planned.get(name)) else {
        return false;
    };
    let is_computed = !new.is_known() && !is_configured(subject, name);
    let is_same = old.known_equal(&new) == Some(true) || is_empty(&old) && is_empty(&new);
    !is_computed && !is_same
}

/// Whether the configuration gives an argument a value, or has any nested block of that name.
pub(super) fn is_configured(subject: &RuleSubject<'_>, name: &str) -> bool {
    subject.config.get(name).is_some_and(|it| !is_empty(&it))
}
