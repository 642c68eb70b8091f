//! Works out how to find the object that an interrupted create may have left in the cloud.

use trueup_model::{RecoveryHint, Resource, quoted};
use trueup_value::Value;

use crate::rule::{RecoveryRule, Rule, RuleBody, RuleSet};
use crate::selector::{AttributePath, Condition, Extractor, Selector, TemplatePart};

/// Prefers an import id. Without one, it gives a name by which a person can look for the object.
pub(crate) fn hint(rules: &RuleSet, resource: &Resource, planned: &Value) -> Option<RecoveryHint> {
    let hint = |rule: &Rule, id, label| RecoveryHint {
        rule: rule.id.clone(),
        id,
        label,
        generated_by: None,
    };
    let label = |selector: &Selector| {
        let text = read(selector, resource, planned)?;
        Some(format!("{} = {}", selector.extractor.paths().first()?, quoted(&text)))
    };
    let by_id = recovery_rules(rules).find_map(|(rule, body)| {
        Some(hint(rule, Some(body.ids.iter().find_map(|it| read(it, resource, planned))?), None))
    });
    by_id.or_else(|| {
        recovery_rules(rules).find_map(|(rule, body)| {
            Some(hint(rule, None, Some(body.labels.iter().find_map(label)?)))
        })
    })
}

/// The random values in a newly created object that are too long to be drawn twice.
pub(crate) fn generated(rules: &RuleSet, resource: &Resource, created: &Value) -> Vec<String> {
    let selectors = recovery_rules(rules).flat_map(|(_, body)| &body.generated);
    selectors.filter_map(|selector| read(selector, resource, created)).collect()
}

fn recovery_rules(rules: &RuleSet) -> impl Iterator<Item = (&Rule, &RecoveryRule)> {
    rules.active().filter_map(|rule| match &rule.body {
        RuleBody::Recovery(body) => Some((rule, body)),
        _ => None,
    })
}

fn read(selector: &Selector, resource: &Resource, object: &Value) -> Option<String> {
    let holds = |it: &Condition| {
        public_text(object, &it.path).is_some_and(|text| it.pattern.is_match(&text))
            != it.is_negated
    };
    let part = |part: &TemplatePart| match part {
        TemplatePart::Text(text) => Some(text.clone()),
        TemplatePart::Attribute(path, _) => public_text(object, path),
    };
    match &selector.extractor {
        _ if !selector.covers(resource) || !selector.conditions.iter().all(holds) => None,
        Extractor::Attribute(path) => public_text(object, path),
        Extractor::Template(parts) if !parts.is_empty() => parts.iter().map(part).collect(),
        _ => None,
    }
}

/// The single string at `path`, unless it is unknown, empty or sensitive.
fn public_text(object: &Value, path: &AttributePath) -> Option<String> {
    let AttributePath::Own(names) = path else { return None };
    let found = names.iter().try_fold(object.clone(), |value, name| match value.as_items() {
        Some([_]) => value.index(0)?.get(name),
        _ => value.get(name),
    })?;
    found.as_str().filter(|text| !text.is_empty() && !found.marks().is_secret()).map(String::from)
}
