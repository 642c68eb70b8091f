//! How to find what an interrupted create has made.

use trueup_model::{RecoveryHint, Resource, quoted};
use trueup_value::Value;

use crate::pack::{AttributePath, Body, Library, Part, Reading, Recovery, Rule, Selector};

pub(crate) fn recovery_hint(
    library: &Library,
    resource: &Resource,
    planned: &Value,
) -> Option<RecoveryHint> {
    let blank = |rule: &Rule| RecoveryHint {
        rule: rule.id.clone(),
        id: None,
        label: None,
        generated_by: None,
    };
    let by_id = rules(library).find_map(|(rule, recovery)| {
        let id = recovery.ids.iter().find_map(|it| read(it, resource, planned));
        id.is_some().then(|| RecoveryHint { id, ..blank(rule) })
    });
    by_id.or_else(|| {
        rules(library).find_map(|(rule, recovery)| {
            let label = recovery.labels.iter().find_map(|selector| {
                let text = read(selector, resource, planned)?;
                Some(format!("{} = {}", selector.reading.paths().first()?, quoted(&text)))
            });
            label.is_some().then(|| RecoveryHint { label, ..blank(rule) })
        })
    })
}

pub(crate) fn generated(library: &Library, resource: &Resource, created: &Value) -> Vec<String> {
    let selectors = rules(library).flat_map(|(_, recovery)| &recovery.generated);
    selectors.filter_map(|selector| read(selector, resource, created)).collect()
}

fn rules(library: &Library) -> impl Iterator<Item = (&Rule, &Recovery)> {
    library.active().filter_map(|rule| match &rule.body {
        Body::Recovery(recovery) => Some((rule, recovery)),
        _ => None,
    })
}

fn read(selector: &Selector, resource: &Resource, object: &Value) -> Option<String> {
    let holds = |path, pattern: &crate::pack::Pattern| {
        text(object, path).is_some_and(|it| pattern.is_match(&it))
    };
    let mut conditions = selector.conditions.iter();
    if !selector.covers(resource)
        || conditions.any(|it| holds(&it.path, &it.pattern) == it.is_negated)
    {
        return None;
    }
    match &selector.reading {
        Reading::Attribute(path) => text(object, path),
        Reading::Template(parts) if !parts.is_empty() => (parts.iter())
            .map(|part| match part {
                Part::Text(text) => Some(text.clone()),
                Part::Hole(path, _) => text(object, path),
            })
            .collect(),
        _ => None,
    }
}

/// The one string at `path`, unless it is unknown, empty or sensitive.
fn text(object: &Value, path: &AttributePath) -> Option<String> {
    let AttributePath::Own(names) = path else { return None };
    let found = names.iter().try_fold(object.clone(), |value, name| match value.as_items() {
        Some([_]) => value.index(0)?.get(name),
        _ => value.get(name),
    })?;
    found.as_str().filter(|text| !text.is_empty() && !found.marks().is_secret()).map(String::from)
}
