//! Orders a setting that moves from a separate resource into an argument of its object.
//!
//! Deleting the separate resource clears the setting, so the delete must come before the object is
//! given the new value.

use std::collections::{BTreeMap, HashSet};

use trueup_diagnostic::Diagnostic;
use trueup_model::rules::{Advice, Purpose, SubjectStep};
use trueup_model::{Action, Resource};

use super::updates::{changes, is_configured};
use crate::attribute::View;
use crate::index::{ObjectId, ResourceIndex};
use crate::rule::{Rule, RuleBody, RuleSet};
use crate::selector::any_covers;

/// Whether resources of the type `part` are settings of objects of the type `owner`. Providers
/// name most such types after the owner, and packs list the others.
pub(crate) fn is_setting_of(rules: &RuleSet, part: &Resource, owner: &Resource) -> bool {
    let suffix = part.type_name.strip_prefix(&*owner.type_name);
    suffix.is_some_and(|it| it.starts_with('_'))
        || rules.all.iter().any(|rule| {
            let RuleBody::Settings { pairs, .. } = &rule.body else { return false };
            let of_part = pairs.iter().filter(|pair| any_covers(&pair.resources, part));
            of_part.flat_map(|pair| &pair.arguments).any(|it| it.owner.covers(owner))
        })
}

/// Adds the orders, and returns the deletes that must not be delayed. Those are returned even for
/// a rule that is off, because other rules would otherwise delay them.
pub(super) fn order(
    rules: &RuleSet,
    index: &ResourceIndex<'_>,
    advice: &mut Advice,
) -> HashSet<usize> {
    let mut early_deletes = HashSet::new();
    for rule in &rules.all {
        let RuleBody::Settings { pairs, .. } = &rule.body else { continue };
        for pair in pairs {
            let mut deleted = BTreeMap::<ObjectId, Vec<usize>>::new();
            for it in
                index.select(&pair.resources, &pair.kind, View::Prior, |it| it.action.deletes())
            {
                deleted.entry(it.object).or_default().push(it.subject);
            }
            for argument in pair.arguments.iter().filter(|_| !deleted.is_empty()) {
                let (name, owners) =
                    (argument.path.first_name(), std::slice::from_ref(&argument.owner));
                for owner in
                    index.select(owners, &pair.kind, View::Planned, |it| is_configured(it, name))
                {
                    let Some(parts) = deleted.get(&owner.object) else { continue };
                    early_deletes.extend(parts);
                    if !rule.is_off {
                        order_or_warn(index, rule, parts, (owner.subject, name), advice);
                    }
                }
            }
        }
    }
    early_deletes
}

/// If the owner's argument shows no change, nothing will write the setting again after the delete.
fn order_or_warn(
    index: &ResourceIndex<'_>,
    rule: &Rule,
    parts: &[usize],
    (owner, argument): (usize, &str),
    advice: &mut Advice,
) {
    let subject = &index.subjects[owner];
    if subject.action.creates() || changes(subject, argument) {
        let deletes = parts.iter().map(|&at| SubjectStep::Delete(at));
        return advice.orders.push(rule.order(
            Purpose::SameObject,
            deletes,
            [SubjectStep::Write(owner)],
        ));
    }
    for &at in parts.iter().filter(|&&at| index.action(at) == Action::Delete) {
        let detail = format!(
            "{} sets the same value in its {argument} argument, which shows no change, so destroying {} will clear it (rule {}).",
            subject.address, index.subjects[at].address, rule.id
        );
        let warning = Diagnostic::warning("Destroy removes a setting that should stay", detail);
        let hint = "Use a removed block with destroy = false for it, or apply twice.";
        advice.warnings.push((at, warning.hint(hint)));
    }
}
