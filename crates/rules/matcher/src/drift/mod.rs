//! Finds drift that a provider's plan misses, and planned changes that would change nothing.

mod additions;
mod content;
mod imports;
mod phantoms;
mod response;
mod risks;
mod sources;

use trueup_model::drift::{
    DriftMode, Finding, FindingKind, Response, Review, ReviewContext, Unobserved,
};
use trueup_model::rules::RuleSubject;
use trueup_model::{Action, InstanceAddress, Resource};
use trueup_value::Str;

pub(crate) use content::upload;
pub(crate) use phantoms::equivalences;
pub(crate) use response::examine;
pub(crate) use risks::risks;
pub use risks::{DriftRisk, DriftRiskKind};

use crate::index::ResourceIndex;
use crate::rule::drift::DriftRule;
use crate::rule::{Rule, RuleSet};
use crate::selector::{Selector, any_covers};

/// The rule that lets an apply skip this resource's replacement if its inputs turn out unchanged.
pub(crate) fn recheck_rule(rules: &RuleSet, resource: &Resource) -> Option<Str> {
    let applies =
        |it: &DriftRule| matches!(it, DriftRule::Recheck(types) if any_covers(types, resource));
    rules.drift_rules().find(|(_, drift)| applies(drift)).map(|(rule, _)| rule.id.clone())
}

/// Whether `review` reads resources of this type.
pub(crate) fn is_reviewed(rules: &RuleSet, resource: &Resource) -> bool {
    let covers = |selectors| any_covers(selectors, resource);
    rules.drift_rules().any(|(_, drift)| match drift {
        DriftRule::Addition(it) => {
            it.declared_by.iter().chain([&it.listed_by]).any(|it| it.holder.covers(resource))
                || covers(&it.exclusive)
        }
        DriftRule::Source(it) => covers(&it.users) || covers(&it.sources),
        DriftRule::Unobserved(types) => covers(types),
        DriftRule::Content(_) | DriftRule::Equivalent { .. } | DriftRule::Recheck(_) => false,
    })
}

/// Finds the drift that shows only when several resources are looked at together.
pub(crate) fn review(
    rules: &RuleSet,
    subjects: &[RuleSubject<'_>],
    contexts: &[ReviewContext<'_>],
) -> Review {
    let (index, mut review) = (ResourceIndex::new(&rules.definitions, subjects), Review::default());
    for (rule, drift) in rules.drift_rules() {
        match drift {
            DriftRule::Addition(it) => {
                review.findings.extend(additions::find(&index, rule, it, contexts))
            }
            DriftRule::Source(it) => {
                sources::review(rules, &index, (rule, it), contexts, &mut review)
            }
            DriftRule::Unobserved(types) => {
                review.unobserved.extend(unobserved(&index, rule, types))
            }
            DriftRule::Content(_) | DriftRule::Equivalent { .. } | DriftRule::Recheck(_) => {}
        }
    }
    review.findings.iter_mut().for_each(|it| it.mode = rules.drift_modes.of(&it.address));
    review
}

fn unobserved(index: &ResourceIndex<'_>, rule: &Rule, types: &[Selector]) -> Option<Unobserved> {
    let covered = index.each_covered(types).map(|(selector, at)| (selector, &index.subjects[at]));
    let affected = covered
        .filter(|(selector, it)| is_kept(it) && selector.matches(&it.address.resource, it.prior));
    let mut addresses: Vec<_> = affected.map(|(_, it)| it.address.clone()).collect();
    addresses.sort();
    addresses.dedup();
    let (rule, reason) = (rule.id.clone(), rule.reason.clone());
    (!addresses.is_empty()).then_some(Unobserved { rule, reason, addresses })
}

/// Whether the subject's object exists, and is neither deleted nor replaced.
fn is_kept(subject: &RuleSubject<'_>) -> bool {
    matches!(subject.action, Action::NoOp | Action::Update) && !subject.prior.is_null()
}

/// A finding that is only reported, and has no detail yet.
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
