//! Drift that a provider's plan misses, and changes in it that change nothing.

mod additions;
mod containers;
mod content;
mod firewall;
mod hazards;
mod imports;
mod modes;
pub(crate) mod package;
mod phantoms;
mod response;
mod sources;
#[cfg(test)]
mod tests;

use trueup_model::drift::{
    DriftMode, Finding, FindingKind, Response, Review, ReviewContext, Unobserved,
};
use trueup_model::rules::RuleSubject;
use trueup_model::{Action, Ignored, InstanceAddress, Resource};
use trueup_value::{Data, Path, Step, Str, Value};

pub(crate) use content::upload;
pub(crate) use hazards::hazards;
pub use hazards::{Hazard, HazardKind};
pub(crate) use modes::Modes;
pub(crate) use phantoms::equivalences;
pub(crate) use response::examine;

use crate::pack::drift::Drift;
use crate::pack::{AttributePath, Library, Rule, Selector};
use crate::survey::Survey;

pub(crate) fn rechecks(library: &Library, resource: &Resource) -> Option<Str> {
    library.drift_rules().find_map(|(rule, drift)| match drift {
        Drift::Recheck(types) => {
            types.iter().any(|it| it.covers(resource)).then(|| rule.id.clone())
        }
        _ => None,
    })
}

pub(crate) fn reviews(library: &Library, resource: &Resource) -> bool {
    let covers = |side: &[Selector]| side.iter().any(|it| it.covers(resource));
    library.drift_rules().any(|(_, drift)| match drift {
        Drift::Addition(it) => {
            it.declared_by.iter().chain([&it.listed_by]).any(|it| it.holder.covers(resource))
                || covers(&it.exclusive)
        }
        Drift::Source(it) => covers(&it.users) || covers(&it.sources),
        Drift::Unobserved(types) => covers(types),
        Drift::Content(_) | Drift::Equivalent(..) | Drift::Recheck(_) => false,
    })
}

pub(crate) fn review(
    library: &Library,
    subjects: &[RuleSubject<'_>],
    backgrounds: &[ReviewContext<'_>],
) -> Review {
    let (survey, mut review) = (Survey::new(library, subjects), Review::default());
    for (rule, drift) in library.drift_rules() {
        match drift {
            Drift::Addition(it) => {
                review.findings.extend(additions::find(&survey, rule, it, backgrounds))
            }
            Drift::Source(it) => sources::review(&survey, rule, it, backgrounds, &mut review),
            Drift::Unobserved(types) => review.unobserved.extend(unobserved(&survey, rule, types)),
            Drift::Content(_) | Drift::Equivalent(..) | Drift::Recheck(_) => {}
        }
    }
    for finding in &mut review.findings {
        finding.mode = library.drift_modes.of(&finding.address);
    }
    review
}

fn unobserved(survey: &Survey<'_>, rule: &Rule, types: &[Selector]) -> Option<Unobserved> {
    let covered = survey.each_covered(types).map(|(selector, at)| (selector, &survey.subjects[at]));
    let concerned = covered.filter(|(selector, it)| stays(it) && holds(selector, it.prior));
    let mut addresses: Vec<_> = concerned.map(|(_, it)| it.address.clone()).collect();
    addresses.sort();
    addresses.dedup();
    let (rule, reason) = (rule.id.clone(), rule.reason.clone());
    (!addresses.is_empty()).then_some(Unobserved { rule, reason, addresses })
}

fn stays(subject: &RuleSubject<'_>) -> bool {
    matches!(subject.action, Action::NoOp | Action::Update) && !subject.prior.is_null()
}

fn finding(rule: &Rule, address: &InstanceAddress, kind: FindingKind, attribute: &str) -> Finding {
    Finding {
        address: address.clone(),
        rule: rule.id.clone(),
        reason: rule.reason.clone(),
        kind,
        attribute: attribute.into(),
        detail: String::new(),
        members: Vec::new(),
        response: Response::Reported,
        mode: DriftMode::default(),
    }
}

/// Whether the selector's conditions are known to hold for `object`.
fn holds(selector: &Selector, object: &Value) -> bool {
    selector.conditions.iter().all(|condition| {
        let AttributePath::Own(names) = &condition.path else { return false };
        let values = leaves(object, names);
        let mut texts = values.iter().filter_map(|(_, value)| scalar(value));
        texts.any(|text| condition.pattern.is_match(&text)) != condition.is_negated
    })
}

/// The values at `names`, with the lists and sets on the way and at the end entered.
fn leaves(object: &Value, names: &[String]) -> Vec<(Path, Value)> {
    let elements = |(path, value): (Path, Value)| match value.as_items() {
        Some(items) => {
            let step = |at: usize| path.join(Step::Index(at as _));
            let marked = |item: &Value| item.clone().with_marks(value.marks());
            items.iter().enumerate().map(|(at, item)| (step(at), marked(item))).collect()
        }
        None => vec![(path, value)],
    };
    names.iter().fold(vec![(Path::root(), object.clone())], |outer, name| {
        let inner = outer.into_iter().filter_map(|(path, value)| {
            Some((path.join(Step::Attribute(name.as_str().into())), value.get(name)?))
        });
        inner.flat_map(elements).collect()
    })
}

fn scalar(value: &Value) -> Option<String> {
    match value.data() {
        Data::String(text) => Some(text.to_string()),
        Data::Number(number) => Some(number.to_string()),
        Data::Bool(flag) => Some(flag.to_string()),
        _ => None,
    }
}

/// A top-level attribute's text, if it is known and not empty.
fn text<'v>(object: &'v Value, name: &str) -> Option<&'v str> {
    object.as_entries()?.get(name)?.as_str().filter(|text| !text.is_empty())
}

/// The old SDK does not tell null from empty.
fn is_blank(value: &Value) -> bool {
    match value.data() {
        Data::Unknown(_) | Data::Number(_) => false,
        Data::String(text) => text.is_empty(),
        Data::Bool(flag) => !flag,
        Data::Map(entries) => entries.is_empty(),
        Data::Set(items) => items.is_empty(),
        _ => value.children().all(is_blank),
    }
}

fn is_set(object: &Value, name: &str) -> bool {
    object.get(name).is_some_and(|value| !is_blank(&value))
}

/// Whether `ignore_changes` covers a top-level attribute, or any part of it.
fn is_ignored(ignored: &Ignored, name: &str) -> bool {
    let is_named =
        |path: &Path| path.0.first().and_then(Step::name).is_some_and(|it| **it == *name);
    match ignored {
        Ignored::Nothing => false,
        Ignored::Paths(paths) => paths.iter().any(is_named),
        Ignored::All => true,
    }
}
