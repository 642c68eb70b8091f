//! A setting that moves from a resource of its own into the object that it belongs to. Deleting
//! the resource clears the setting, so that must happen before the object is given the new value.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use trueup_diagnostic::Diagnostic;
use trueup_model::rules::{Advice, Order, Purpose, RuleSubject, SubjectStep};
use trueup_model::{Action, Resource};

use super::is_configured;
use crate::pack::{Body, Library, Rule};
use crate::survey::{Id, Survey, View};

/// Whether resources of the type `part` are settings of objects of the type `owner`. Providers
/// name most such types after the owner, and a pack lists the others.
pub(crate) fn is_setting_of(library: &Library, part: &Resource, owner: &Resource) -> bool {
    let suffix = part.type_name.strip_prefix(&*owner.type_name);
    suffix.is_some_and(|it| it.starts_with('_'))
        || library.rules.iter().any(|rule| match &rule.body {
            Body::Settings { pairs, .. } => pairs.iter().any(|pair| {
                pair.parts.iter().any(|it| it.covers(part))
                    && pair.owners.iter().any(|it| it.holder.covers(owner))
            }),
            _ => false,
        })
}

/// Adds the orders, and returns the deletes that must not be put off. Those are returned for a
/// rule that is off too, since other rules rely on that.
pub(super) fn order(survey: &Survey<'_>, advice: &mut Advice) -> HashSet<usize> {
    let mut urgent = HashSet::new();
    for rule in &survey.library.rules {
        let Body::Settings { pairs, .. } = &rule.body else { continue };
        for pair in pairs {
            let mut going = BTreeMap::<Id, Vec<usize>>::new();
            for part in
                survey.select(&pair.parts, &pair.kind, View::Prior, |it| it.action.deletes())
            {
                going.entry(part.object).or_default().push(part.subject);
            }
            for owner in pair.owners.iter().filter(|_| !going.is_empty()) {
                let argument = owner.path.first_name();
                let sets_it = |it: &RuleSubject<'_>| is_configured(it, argument);
                let holder = std::slice::from_ref(&owner.holder);
                for named in survey.select(holder, &pair.kind, View::Planned, sets_it) {
                    let Some(parts) = going.get(&named.object) else { continue };
                    urgent.extend(parts);
                    if !rule.is_off {
                        advise(survey, rule, parts, (named.subject, argument), advice);
                    }
                }
            }
        }
    }
    urgent
}

fn advise(
    survey: &Survey<'_>,
    rule: &Rule,
    parts: &[usize],
    (owner, argument): (usize, &str),
    advice: &mut Advice,
) {
    let subject = &survey.subjects[owner];
    let is_unchanged = !subject.action.creates() && !super::updates::changes(subject, argument);
    if !is_unchanged {
        return advice.orders.push(Order {
            rule: rule.id.clone(),
            reason: rule.reason.clone(),
            purpose: Purpose::SameObject,
            first: parts.iter().map(|&at| SubjectStep::Delete(at)).collect(),
            then: vec![SubjectStep::Write(owner)],
            settle: Duration::ZERO,
        });
    }
    for &at in parts.iter().filter(|&&at| survey.subjects[at].action == Action::Delete) {
        let detail = format!(
            "{} sets the same value in its {argument} argument, which shows no change, so destroying {} will clear it (rule {}).",
            subject.address, survey.subjects[at].address, rule.id
        );
        let warning = Diagnostic::warning("Destroy removes a setting that should stay", detail);
        let hint = "Use a removed block with destroy = false for it, or apply twice.";
        advice.warnings.push((at, warning.hint(hint)));
    }
}
