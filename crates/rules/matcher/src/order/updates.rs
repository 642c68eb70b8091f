//! What an update changes, and whether that can bear on what the resource needs.

use std::collections::HashSet;

use trueup_model::Action;
use trueup_model::rules::RuleSubject;
use trueup_value::Value;

use crate::pack::{AttributePath, Reading, Selector};
use crate::survey::Survey;

/// The updates that change only arguments which the packs call inert, such as tags.
pub(super) fn inert(survey: &Survey<'_>) -> HashSet<usize> {
    let is_inert = |subject: &RuleSubject<'_>| {
        let listed = survey.library.inert.iter().filter(|it| it.covers(&subject.address.resource));
        let listed: Vec<&str> = listed.filter_map(argument).collect();
        let names = subject.planned.as_entries().into_iter().flat_map(|it| it.keys());
        let changed: Vec<_> = names.filter(|name| changes(subject, name)).collect();
        // An update that seems to change nothing is a repair, which may change anything.
        !changed.is_empty() && changed.iter().all(|name| listed.contains(&&***name))
    };
    let subjects = survey.subjects.iter().enumerate();
    subjects.filter(|(_, it)| it.action == Action::Update && is_inert(it)).map(|it| it.0).collect()
}

fn argument(selector: &Selector) -> Option<&str> {
    match &selector.reading {
        Reading::Attribute(path @ AttributePath::Own(_)) => Some(path.first_name()),
        _ => None,
    }
}

/// Whether the plan gives an attribute another value. One that the provider only computes anew,
/// such as a time of modification, does not count.
pub(super) fn changes(subject: &RuleSubject<'_>, name: &str) -> bool {
    let (Some(old), Some(new)) = (subject.prior.get(name), subject.planned.get(name)) else {
        return false;
    };
    let is_result = !new.is_known() && !is_configured(subject, name);
    let is_same = old.known_equal(&new) == Some(true) || is_blank(&old) && is_blank(&new);
    !is_result && !is_same
}

/// Whether the configuration gives an argument a value, or a nested block any entry.
pub(super) fn is_configured(subject: &RuleSubject<'_>, name: &str) -> bool {
    subject.config.get(name).is_some_and(|it| !is_blank(&it))
}

fn is_blank(value: &Value) -> bool {
    value.is_null()
        || value.as_str() == Some("")
        || value.as_items().is_some_and(<[_]>::is_empty)
        || value.as_entries().is_some_and(|it| it.is_empty())
}
