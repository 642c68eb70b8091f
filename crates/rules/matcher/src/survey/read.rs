//! Finding the texts at an attribute path.

use trueup_model::rules::RuleSubject;
use trueup_value::{Data, Origins, Value};

use super::{View, text};
use crate::pack::{AttributePath, fits};

pub(crate) fn texts(subject: &RuleSubject<'_>, view: View, path: &AttributePath) -> Vec<String> {
    let mut found = Vec::new();
    let mut keep = |value: &Value, around: &Origins| {
        found.extend(text::render(value, around).filter(|text| !text::is_blank(text)));
    };
    let none = Origins::default();
    match path {
        AttributePath::Provider(names) => {
            subject.settings.into_iter().for_each(|it| descend(it, names, &none, &mut keep));
        }
        AttributePath::Own(names) => {
            if let Some((name, rest)) = names.split_first() {
                sources(subject, view, name).for_each(|it| descend(it, rest, &none, &mut keep));
            }
        }
        AttributePath::Anywhere(wildcard) => {
            for name in view.of(subject).as_entries().into_iter().flat_map(|it| it.keys()) {
                for value in sources(subject, view, name) {
                    search(name, value, wildcard, &none, &mut keep);
                }
            }
        }
    }
    found.sort_unstable();
    found.dedup();
    found
}

/// The strings and unknowns at a path of the subject's own attributes.
pub(crate) fn values(subject: &RuleSubject<'_>, view: View, path: &AttributePath) -> Vec<Value> {
    let AttributePath::Own(names) = path else { return Vec::new() };
    let mut found = Vec::new();
    if let Some(outer) = attribute(subject, view, &names[0]) {
        descend(&outer, &names[1..], &Origins::default(), &mut |it, _| found.push(it.clone()));
    }
    found.retain(|it| !it.is_null() && it.as_str() != Some(""));
    found
}

/// The top-level attribute with the most to say about where its unknown parts come from.
pub(crate) fn attribute(subject: &RuleSubject<'_>, view: View, name: &str) -> Option<Value> {
    let outer = view.of(subject).get(name)?;
    let configured = subject.config.get(name).filter(|it| !it.is_null());
    Some(if outer.is_wholly_known() { outer } else { configured.unwrap_or(outer) })
}

/// A provider's plan loses track of the unknowns inside sets, and the configuration does not.
fn sources<'s>(
    subject: &RuleSubject<'s>,
    view: View,
    name: &str,
) -> impl Iterator<Item = &'s Value> {
    let of = |value: &'s Value| value.as_entries()?.get(name);
    let seen = of(view.of(subject));
    let is_vague = seen.is_some_and(|it| !it.is_wholly_known());
    let configured = of(subject.config).filter(|it| is_vague && !it.is_null());
    let is_superseded = |seen: &&Value| configured.is_some() && !seen.is_known();
    seen.filter(|it| !is_superseded(it)).into_iter().chain(configured)
}

fn descend(
    value: &Value,
    names: &[String],
    around: &Origins,
    keep: &mut impl FnMut(&Value, &Origins),
) {
    let inside = || around.union(&value.marks().origins);
    match (value.data(), names) {
        (Data::Map(entries) | Data::Object(entries), [name, rest @ ..]) => {
            entries.get(&**name).into_iter().for_each(|it| descend(it, rest, &inside(), keep));
        }
        (Data::List(_) | Data::Set(_) | Data::Tuple(_) | Data::Map(_), _) => {
            let inside = inside();
            value.children().for_each(|child| descend(child, names, &inside, keep));
        }
        (Data::Unknown(_), _) | (_, []) => keep(value, around),
        _ => {}
    }
}

/// Maps are not entered: tags and variables only mention things.
fn search(
    name: &str,
    value: &Value,
    wildcard: &str,
    around: &Origins,
    keep: &mut impl FnMut(&Value, &Origins),
) {
    let inside = around.union(&value.marks().origins);
    match value.data() {
        Data::Object(entries) => {
            entries.iter().for_each(|(name, it)| search(name, it, wildcard, &inside, keep));
        }
        Data::List(items) | Data::Set(items) | Data::Tuple(items) => {
            items.iter().for_each(|item| search(name, item, wildcard, &inside, keep));
        }
        Data::String(_) | Data::Unknown(_) if fits(wildcard, name) => keep(value, around),
        _ => {}
    }
}

/// Whether the top-level attribute on the way to `path` has an unknown part.
pub(crate) fn is_unknown(subject: &RuleSubject<'_>, view: View, path: &AttributePath) -> bool {
    let AttributePath::Own(names) = path else { return false };
    let outer = names.first().and_then(|name| view.of(subject).get(name));
    outer.is_some_and(|value| !value.is_wholly_known())
}
