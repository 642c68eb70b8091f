//! Reads a subject's attributes, known or not, before or after the plan.

use trueup_model::rules::RuleSubject;
use trueup_value::{Data, Origins, Value};

use crate::pattern::wildcard_matches;
use crate::placeholder;
use crate::selector::AttributePath;
use crate::values::non_null;

/// Which of a subject's two values to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum View {
    Prior,
    Planned,
}

impl View {
    pub(crate) const BOTH: [Self; 2] = [Self::Prior, Self::Planned];

    pub(crate) fn of<'s>(self, subject: &RuleSubject<'s>) -> &'s Value {
        match self {
            Self::Prior => subject.prior,
            Self::Planned => subject.planned,
        }
    }
}

/// The texts at `path`, sorted and without repeats. Unknown parts become placeholders.
pub(crate) fn texts(subject: &RuleSubject<'_>, view: View, path: &AttributePath) -> Vec<String> {
    let mut found = Vec::new();
    let mut keep = |value: &Value, outer: &Origins| {
        let text = placeholder::render_within(value, outer);
        found.extend(text.filter(|text| !placeholder::says_nothing(text)));
    };
    let none = Origins::default();
    match path {
        AttributePath::Provider(names) => {
            subject.settings.into_iter().for_each(|it| descend(it, names, &none, &mut keep));
        }
        AttributePath::Own(names) => {
            if let Some((name, rest)) = names.split_first() {
                versions(subject, view, name).for_each(|it| descend(it, rest, &none, &mut keep));
            }
        }
        AttributePath::Anywhere(wildcard) => {
            for name in view.of(subject).as_entries().into_iter().flat_map(|it| it.keys()) {
                for value in versions(subject, view, name) {
                    search(name, value, wildcard, &none, &mut keep);
                }
            }
        }
    }
    found.sort_unstable();
    found.dedup();
    found
}

/// The values at a path in the subject itself, other than nulls and empty strings.
pub fn values(subject: &RuleSubject<'_>, view: View, path: &AttributePath) -> Vec<Value> {
    let AttributePath::Own(names) = path else { return Vec::new() };
    let mut found = Vec::new();
    if let Some(outer) = top_level(subject, view, &names[0]) {
        descend(&outer, &names[1..], &Origins::default(), &mut |it, _| found.push(it.clone()));
    }
    found.retain(|it| !it.is_null() && it.as_str() != Some(""));
    found
}

/// A top-level attribute. If it has unknown parts, the configured value is preferred, because that
/// says more about where they come from.
pub(crate) fn top_level(subject: &RuleSubject<'_>, view: View, name: &str) -> Option<Value> {
    let value = view.of(subject).get(name)?;
    Some(non_null(subject.config, name).filter(|_| !value.is_wholly_known()).unwrap_or(value))
}

/// Whether the top-level attribute on `path` has an unknown part.
pub(crate) fn is_unknown(subject: &RuleSubject<'_>, view: View, path: &AttributePath) -> bool {
    let AttributePath::Own(names) = path else { return false };
    view.of(subject).get(&names[0]).is_some_and(|value| !value.is_wholly_known())
}

/// A top-level attribute, and also its configured value if it has unknown parts. A provider's plan
/// loses the origins of the unknowns inside sets, and the configuration keeps them.
fn versions<'s>(
    subject: &RuleSubject<'s>,
    view: View,
    name: &str,
) -> impl Iterator<Item = &'s Value> {
    let of = |value: &'s Value| value.as_entries()?.get(name);
    let viewed = of(view.of(subject));
    let has_unknowns = viewed.is_some_and(|it| !it.is_wholly_known());
    let configured = of(subject.config).filter(|it| has_unknowns && !it.is_null());
    viewed.filter(|it| configured.is_none() || it.is_known()).into_iter().chain(configured)
}

/// Receives a value, and the origins of the collections that contain it.
type Visitor<'a> = &'a mut dyn FnMut(&Value, &Origins);

fn descend(value: &Value, names: &[String], outer: &Origins, keep: Visitor<'_>) {
    let inner = || outer.union(&value.marks().origins);
    match (value.data(), names) {
        (Data::Map(entries) | Data::Object(entries), [name, rest @ ..]) => {
            entries.get(&**name).into_iter().for_each(|it| descend(it, rest, &inner(), keep));
        }
        (Data::List(_) | Data::Set(_) | Data::Tuple(_) | Data::Map(_), _) => {
            let inner = inner();
            value.children().for_each(|child| descend(child, names, &inner, keep));
        }
        (Data::Unknown(_), _) | (_, []) => keep(value, outer),
        _ => {}
    }
}

/// Finds the attributes whose names match `wildcard`. Maps are skipped, because tags and
/// environment variables only mention other objects and do not depend on them.
fn search(name: &str, value: &Value, wildcard: &str, outer: &Origins, keep: Visitor<'_>) {
    let inner = outer.union(&value.marks().origins);
    match value.data() {
        Data::Object(entries) => {
            entries.iter().for_each(|(name, it)| search(name, it, wildcard, &inner, keep));
        }
        Data::List(items) | Data::Set(items) | Data::Tuple(items) => {
            items.iter().for_each(|item| search(name, item, wildcard, &inner, keep));
        }
        Data::String(_) | Data::Unknown(_) if wildcard_matches(wildcard, name) => {
            keep(value, outer)
        }
        _ => {}
    }
}
