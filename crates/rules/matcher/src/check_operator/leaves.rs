//! Finds the innermost values at an attribute path, each with its own path and marks.

use std::collections::HashSet;

use trueup_model::rules::RuleSubject;
use trueup_value::{Data, Path, Shape, Step, Type, Value};

use crate::attribute::{self, View};
use crate::placeholder;
use crate::selector::AttributePath;

#[derive(Clone)]
pub struct Leaf {
    pub path: Path,
    pub value: Value,
    /// The plan sends this value to the cloud, which does not have it yet.
    pub is_new: bool,
}

impl Leaf {
    /// The value as text, with a placeholder for each unknown part.
    pub fn text(&self) -> Option<String> {
        placeholder::render(&self.value)
    }

    pub fn known_text(&self) -> Option<String> {
        self.text().filter(|text| placeholder::is_known(text))
    }

    pub fn number(&self) -> Option<f64> {
        self.text()?.parse().ok().filter(|number: &f64| number.is_finite())
    }
}

/// The planned values at a dotted path in the subject itself.
pub fn all(subject: &RuleSubject<'_>, dotted: &str) -> Vec<Leaf> {
    planned(subject, &AttributePath::own(dotted))
}

/// The planned value at a dotted path that holds at most one.
pub fn single(subject: &RuleSubject<'_>, dotted: &str) -> Option<Leaf> {
    all(subject, dotted).pop()
}

pub fn known_text(subject: &RuleSubject<'_>, dotted: &str) -> Option<String> {
    single(subject, dotted)?.known_text()
}

/// The planned values at `path`. Nulls and empty strings count as absent.
pub(crate) fn planned(subject: &RuleSubject<'_>, path: &AttributePath) -> Vec<Leaf> {
    let (found, before) = match path {
        AttributePath::Own(names) => {
            let outer =
                names.first().and_then(|it| attribute::top_level(subject, View::Planned, it));
            let object = Value::object(names.first().map(String::as_str).zip(outer));
            (search(&object, names), Some(search(subject.prior, names)))
        }
        AttributePath::Provider(names) => {
            let found = subject.settings.into_iter().flat_map(|it| search(it, names));
            let name = Step::Attribute("provider".into());
            (found.map(|(at, it)| (Path([vec![name.clone()], at.0].concat()), it)).collect(), None)
        }
        AttributePath::Anywhere(_) => Default::default(),
    };
    // A value's hash and equality do not depend on the summaries that it caches.
    #[allow(clippy::mutable_key_type)]
    let old = before.as_ref().map(|all| all.iter().map(|it| &it.1).collect::<HashSet<_>>());
    let leaves = found.into_iter().map(|(path, value)| {
        let differs = old.as_ref().is_some_and(|old| !old.contains(&value));
        let is_new = subject.action.creates() || subject.action.writes() && differs;
        Leaf { path, value, is_new }
    });
    leaves.collect()
}

/// At most one value that the configuration itself sets at `path`. A new value is preferred. An
/// unknown about which nothing is known does not count, because it may turn out to be null.
pub(crate) fn configured(subject: &RuleSubject<'_>, path: &AttributePath) -> Vec<Leaf> {
    let is_present = |value: &Value| {
        value.as_unknown().is_none_or(|unknown| !matches!(unknown.shape, Shape::Opaque))
    };
    let is_written = match path {
        AttributePath::Own(names) => {
            search(subject.config, names).iter().any(|it| is_present(&it.1))
        }
        _ => true,
    };
    let leaves =
        planned(subject, path).into_iter().filter(|it| is_written && is_present(&it.value));
    Vec::from_iter(leaves.rev().max_by_key(|leaf| leaf.is_new))
}

/// A null leaf if the configuration certainly sets nothing at `path`, and otherwise no leaf.
pub(crate) fn absent(subject: &RuleSubject<'_>, path: &AttributePath) -> Vec<Leaf> {
    let (is_missing, was_present) = match path {
        AttributePath::Own(names) => {
            (search(subject.config, names).is_empty(), !search(subject.prior, names).is_empty())
        }
        _ => (subject.settings.is_some() && planned(subject, path).is_empty(), false),
    };
    let path = Path(path.to_string().split('.').map(|it| Step::Attribute(it.into())).collect());
    let is_new = subject.action.creates() || subject.action.writes() && was_present;
    Vec::from_iter(is_missing.then_some(Leaf { path, value: Value::null(Type::Dynamic), is_new }))
}

fn search(value: &Value, names: &[String]) -> Vec<(Path, Value)> {
    let mut found = Vec::new();
    descend(value, names, &Path::root(), &mut found);
    found
}

fn descend(value: &Value, names: &[String], at: &Path, found: &mut Vec<(Path, Value)>) {
    match (value.data(), names) {
        (Data::Null(_), _) => {}
        (Data::String(text), _) if text.is_empty() => {}
        (Data::Map(_) | Data::Object(_), [name, rest @ ..]) => {
            if let Some(inner) = value.get(name) {
                descend(&inner, rest, &at.join(Step::Attribute(name.as_str().into())), found);
            }
        }
        (Data::List(_) | Data::Set(_) | Data::Tuple(_) | Data::Map(_) | Data::Object(_), _) => {
            for (step, child) in value.steps() {
                // The keys of a secret map are secret, so they must stay out of the path.
                let is_hidden = value.marks().is_secret() && step.name().is_some();
                let inside = if is_hidden { at.clone() } else { at.join(as_attribute(step)) };
                descend(&child.clone().with_marks(value.marks()), names, &inside, found);
            }
        }
        (_, []) => found.push((at.clone(), value.clone())),
        // An unknown on the way may hold anything, so it stands for the value at the end.
        (Data::Unknown(unknown), _) => {
            found.push((at.clone(), Value::unknown(unknown.ty.clone()).with_marks(value.marks())));
        }
        _ => {}
    }
}

/// Turns a key into an attribute where it can, since `tags.owner` reads better than
/// `tags["owner"]`.
fn as_attribute(step: Step) -> Step {
    let is_name = |key: &str| {
        key.starts_with(char::is_alphabetic) && key.chars().all(|c| c.is_alphanumeric() || c == '_')
    };
    match step {
        Step::Key(key) if is_name(&key) => Step::Attribute(key),
        step => step,
    }
}
