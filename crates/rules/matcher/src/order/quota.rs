//! Objects that could not hold their old grants and their new ones at once.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use trueup_model::rules::{Advice, Order, Purpose, SubjectStep};
use trueup_model::{Action, Resource};

use crate::pack::{AttributePath, Library, Quota, Reading};
use crate::policy::{self, Policy};
use crate::survey::{Id, Survey, View, read, text};

/// Whether `message` says that a resource of this type was refused because a quota is used up.
pub(crate) fn is_refusal(library: &Library, resource: &Resource, message: &str) -> bool {
    library.quotas.iter().any(|quota| {
        quota.holders.iter().any(|it| it.covers(resource))
            && quota.refusal.as_ref().is_some_and(|it| it.is_match(message))
    })
}

/// Returns the subjects that must not be created first, widened or removed last, because that could
/// pass a quota. Where the additions fit only after the removals, it adds that order.
pub(super) fn crowded(survey: &Survey<'_>, advice: &mut Advice) -> HashSet<usize> {
    let mut crowded = HashSet::new();
    for quota in &survey.library.quotas {
        let changes = |(_, at): (_, usize)| survey.subjects[at].action != Action::NoOp;
        if !survey.each_covered(&quota.holders).any(changes) {
            continue;
        }
        let limit = quota.size.or(quota.count).unwrap_or(usize::MAX);
        let rule = survey.library.active().find(|it| Some(&it.id) == quota.rule.as_ref());
        for load in loads(survey, quota).into_values() {
            let (overlap, growth) = (load.sum(Share::overlap), load.sum(Share::growth));
            if load.has_unreadable || overlap > 0 && load.held() + overlap > limit {
                crowded.extend(load.shares.keys());
            }
            if let Some(rule) = rule.filter(|_| load.held() + growth > limit) {
                let steps = |pick: fn(usize, &Share) -> Option<SubjectStep>| {
                    load.shares.iter().filter_map(|(&at, share)| pick(at, share)).collect()
                };
                advice.orders.push(Order {
                    rule: rule.id.clone(),
                    reason: rule.reason.clone(),
                    purpose: Purpose::Quota,
                    first: steps(Share::freeing_step),
                    then: steps(|at, share| (share.growth() > 0).then_some(SubjectStep::Write(at))),
                    settle: Duration::ZERO,
                });
            }
        }
    }
    crowded
}

/// How much of a quota one object uses.
#[derive(Default)]
struct Load {
    shares: BTreeMap<usize, Share>,
    /// What the object itself reports, which includes what other configurations have put there.
    listed: usize,
    /// A new document has no known size.
    has_unreadable: bool,
}

/// What one subject takes of the quota.
struct Share {
    action: Action,
    before: usize,
    after: usize,
    /// With its old and its new form in force together.
    together: Option<usize>,
}

impl Load {
    fn sum(&self, part: fn(&Share) -> usize) -> usize {
        self.shares.values().map(part).sum()
    }

    fn held(&self) -> usize {
        self.sum(|share| share.before).max(self.listed)
    }
}

impl Share {
    /// What it adds while the old form is kept beside the new.
    fn overlap(&self) -> usize {
        match self.action {
            Action::Update => self.together.unwrap_or(self.after).saturating_sub(self.before),
            action if action.creates() => self.after,
            _ => 0,
        }
    }

    /// What it adds in OpenTofu's order.
    fn growth(&self) -> usize {
        match self.action {
            Action::Update | Action::DeleteThenCreate => self.after.saturating_sub(self.before),
            _ => self.overlap(),
        }
    }

    fn freeing_step(at: usize, share: &Share) -> Option<SubjectStep> {
        match share.action {
            _ if share.after >= share.before => None,
            Action::Update => Some(SubjectStep::Write(at)),
            Action::Delete | Action::DeleteThenCreate | Action::CreateThenDelete => {
                Some(SubjectStep::Delete(at))
            }
            _ => None,
        }
    }
}

fn loads(survey: &Survey<'_>, quota: &Quota) -> BTreeMap<Id, Load> {
    let mut loads = BTreeMap::<Id, Load>::new();
    for view in [View::Prior, View::Planned] {
        for named in survey.select(&quota.holders, &quota.kind, view, |_| true) {
            let (at, load) = (named.subject, loads.entry(named.object).or_default());
            let action = survey.subjects[at].action;
            let share = load.shares.entry(at).or_insert(Share {
                action,
                before: 0,
                after: 0,
                together: None,
            });
            let weight = weigh(survey, quota, at, view);
            load.has_unreadable |= weight.is_none() && view == View::Planned && action.writes();
            match view {
                View::Prior => share.before = weight.unwrap_or(0),
                View::Planned => share.after = weight.unwrap_or(share.before),
            }
            if view == View::Planned && action == Action::Update && quota.size.is_some() {
                share.together = union_size(survey, at);
            }
        }
    }
    if let Some((selector, list)) = &quota.listed_by {
        let holder = std::slice::from_ref(selector);
        for named in survey.select(holder, &quota.kind, View::Prior, |_| true) {
            let Some(load) = loads.get_mut(&named.object) else { continue };
            load.listed = match (quota.size, list) {
                (Some(_), Reading::Attribute(path)) => {
                    let policies = survey.policies(path, named.subject, View::Prior);
                    policies.iter().flatten().map(Policy::size).sum()
                }
                _ => survey.texts(list, named.subject, View::Prior).len(),
            };
        }
    }
    loads
}

/// `None` for a document that cannot be read.
fn weigh(survey: &Survey<'_>, quota: &Quota, at: usize, view: View) -> Option<usize> {
    if quota.size.is_none() {
        return Some(1);
    }
    let texts = quota.measured.iter().flat_map(|it| read::texts(&survey.subjects[at], view, it));
    let stand_in = "x".repeat(policy::UNKNOWN_SIZE);
    let measured: usize = texts.map(|it| text::filled(&it, &stand_in).len()).sum();
    let path = document_name(survey, at).map(|name| AttributePath::Own(vec![name.into()]));
    let policies = path.iter().flat_map(|path| survey.policies(path, at, view));
    let documents: Option<usize> = policies.map(|it| Some(it?.size())).sum();
    Some(quota.overhead + measured + documents?)
}

fn document_name<'a>(survey: &Survey<'a>, at: usize) -> Option<&'a str> {
    survey.library.grant(&survey.subjects[at].address.resource)?.document.as_deref()
}

/// The size of the interim document, if one can be made.
fn union_size(survey: &Survey<'_>, at: usize) -> Option<usize> {
    let name = document_name(survey, at)?;
    let [old, new] =
        [View::Prior, View::Planned].map(|view| read::attribute(&survey.subjects[at], view, name));
    policy::union(&old?, &new?, usize::MAX).ok().map(|it| policy::size_of_json(&it))
}
