//! The values at an attribute path, each with its own path and marks.

use trueup_model::rules::RuleSubject;
use trueup_value::{Data, Origins, Path, Shape, Step, Value};

use crate::pack::AttributePath;
use crate::survey::{View, read, text};

#[derive(Clone)]
pub(super) struct Leaf {
    pub path: Path,
    pub value: Value,
    /// The plan sends it to the cloud, which does not hold it yet.
    pub is_new: bool,
}

impl Leaf {
    /// With a placeholder for each unknown part.
    pub(super) fn text(&self) -> Option<String> {
        text::render(&self.value, &Origins::default())
    }
}

pub(super) fn own(dotted: &str) -> AttributePath {
    AttributePath::Own(dotted.split('.').map(String::from).collect())
}

/// The one value at a path that holds no more.
pub(super) fn single(subject: &RuleSubject<'_>, dotted: &str) -> Option<Leaf> {
    planned(subject, &own(dotted)).pop()
}

pub(super) fn known_text(subject: &RuleSubject<'_>, dotted: &str) -> Option<String> {
    single(subject, dotted)?.text().filter(|it| text::is_known(it))
}

/// Nulls and empty strings count as absent.
pub(super) fn planned(subject: &RuleSubject<'_>, path: &AttributePath) -> Vec<Leaf> {
    let (found, before) = match path {
        AttributePath::Own(names) => {
            let outer = names.first().and_then(|it| read::attribute(subject, View::Planned, it));
            let holder = Value::object(names.first().map(String::as_str).zip(outer));
            (search(&holder, names), Some(search(subject.prior, names)))
        }
        AttributePath::Provider(names) => {
            let found = subject.settings.into_iter().flat_map(|it| search(it, names));
            let name = Step::Attribute("provider".into());
            (found.map(|(at, it)| (Path([vec![name.clone()], at.0].concat()), it)).collect(), None)
        }
        AttributePath::Anywhere(_) => Default::default(),
    };
    let old = before.as_ref().map(|all| all.iter().map(|(_, value)| value));
    // A value's hash and equality do not depend on the summaries that it caches.
    #[allow(clippy::mutable_key_type)]
    let old: Option<std::collections::HashSet<&Value>> = old.map(Iterator::collect);
    let leaves = found.into_iter().map(|(path, value)| {
        let differs = old.as_ref().is_some_and(|old| !old.contains(&value));
        let is_new = subject.action.creates() || subject.action.writes() && differs;
        Leaf { path, value, is_new }
    });
    leaves.collect()
}

/// The first value that is sure to be there because the configuration puts it there.
pub(super) fn configured(subject: &RuleSubject<'_>, path: &AttributePath) -> Vec<Leaf> {
    let is_there = |value: &Value| {
        value.as_unknown().is_none_or(|unknown| !matches!(unknown.shape, Shape::Opaque))
    };
    let is_written = match path {
        AttributePath::Own(names) => search(subject.config, names).iter().any(|it| is_there(&it.1)),
        _ => true,
    };
    let leaves = planned(subject, path).into_iter().filter(|it| is_written && is_there(&it.value));
    Vec::from_iter(leaves.rev().max_by_key(|leaf| leaf.is_new))
}

/// A null in place of the value, if there is sure to be none.
pub(super) fn absent(subject: &RuleSubject<'_>, path: &AttributePath) -> Vec<Leaf> {
    let (is_missing, was_there) = match path {
        AttributePath::Own(names) => {
            (search(subject.config, names).is_empty(), !search(subject.prior, names).is_empty())
        }
        _ => (subject.settings.is_some() && planned(subject, path).is_empty(), false),
    };
    let path = Path(path.to_string().split('.').map(|it| Step::Attribute(it.into())).collect());
    let is_new = subject.action.creates() || subject.action.writes() && was_there;
    let value = Value::null(trueup_value::Type::Dynamic);
    Vec::from_iter(is_missing.then_some(Leaf { path, value, is_new }))
}

/// Whether more will be known of it later.
pub(super) fn is_open(subject: &RuleSubject<'_>, path: &AttributePath) -> bool {
    read::is_unknown(subject, View::Planned, path)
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
                // The keys of a secret map are secret.
                let hides = value.marks().is_secret() && step.name().is_some();
                let inside = if hides { at.clone() } else { at.join(plainest(step)) };
                descend(&child.clone().with_marks(value.marks()), names, &inside, found);
            }
        }
        (_, []) => found.push((at.clone(), value.clone())),
        // An unknown on the way may hold anything.
        (Data::Unknown(unknown), _) => {
            found.push((at.clone(), Value::unknown(unknown.ty.clone()).with_marks(value.marks())));
        }
        _ => {}
    }
}

/// `data.mapRoles` reads better than `data["mapRoles"]`.
fn plainest(step: Step) -> Step {
    let is_name = |key: &str| {
        key.starts_with(char::is_alphabetic) && key.chars().all(|c| c.is_alphanumeric() || c == '_')
    };
    match step {
        Step::Key(key) if is_name(&key) => Step::Attribute(key),
        step => step,
    }
}
