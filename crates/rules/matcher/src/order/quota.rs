//! Finds the objects whose old and new grants would together exceed a quota.

use std::collections::{BTreeMap, HashSet};

use trueup_model::rules::{Advice, Purpose, SubjectStep};
use trueup_model::{Action, Resource};

use crate::attribute::{self, View};
use crate::definitions::{Definitions, Quota};
use crate::index::{ObjectId, ResourceIndex};
use crate::rule::RuleSet;
use crate::selector::{AttributePath, Extractor, any_covers};
use crate::{placeholder, policy};

/// Whether `message` says that a resource of this type was refused because a quota is used up.
pub(crate) fn is_quota_error(
    definitions: &Definitions,
    resource: &Resource,
    message: &str,
) -> bool {
    let mut quotas = definitions.quotas.iter().filter(|it| any_covers(&it.holders, resource));
    quotas.any(|quota| quota.refusal.as_ref().is_some_and(|it| it.is_match(message)))
}

/// Puts removals first where the additions fit only after them. Returns the subjects that must not
/// be created first, widened or removed last, because that could exceed a quota.
pub(super) fn order(
    rules: &RuleSet,
    index: &ResourceIndex<'_>,
    advice: &mut Advice,
) -> HashSet<usize> {
    let mut near_quota = HashSet::new();
    for quota in &rules.definitions.quotas {
        if index.each_covered(&quota.holders).all(|(_, at)| index.action(at) == Action::NoOp) {
            continue;
        }
        let limit = quota.size.or(quota.count).unwrap_or(usize::MAX);
        let rule = rules.active().find(|it| Some(&it.id) == quota.rule.as_ref());
        for QuotaUsage { shares, reported, has_unknown_size } in
            usage_by_object(index, quota).into_values()
        {
            let sum = |part: fn(&Share) -> usize| shares.values().map(part).sum::<usize>();
            let (used, overlap) = (sum(|share| share.before).max(reported), sum(Share::overlap));
            if has_unknown_size || overlap > 0 && used + overlap > limit {
                near_quota.extend(shares.keys());
            }
            if let Some(rule) = rule.filter(|_| used + sum(Share::growth) > limit) {
                let first = shares.iter().filter_map(|(&at, share)| share.freeing_step(at));
                let growing = shares.iter().filter(|(_, share)| share.growth() > 0);
                let then = growing.map(|(&at, _)| SubjectStep::Write(at));
                advice.orders.push(rule.order(Purpose::Quota, first, then));
            }
        }
    }
    near_quota
}

/// How much of a quota one object uses.
#[derive(Default)]
struct QuotaUsage {
    shares: BTreeMap<usize, Share>,
    /// The usage that the object itself reports, which includes other configurations' resources.
    reported: usize,
    /// The plan writes a document whose size is not known.
    has_unknown_size: bool,
}

/// How much of a quota one subject uses.
struct Share {
    action: Action,
    before: usize,
    after: usize,
    /// The size of the interim document, if the subject could be widened.
    widened: Option<usize>,
}

impl Share {
    /// How much the subject adds while its old version is kept beside the new one.
    fn overlap(&self) -> usize {
        match self.action {
            Action::Update => self.widened.unwrap_or(self.after).saturating_sub(self.before),
            action if action.creates() => self.after,
            _ => 0,
        }
    }

    /// How much the subject adds in OpenTofu's order.
    fn growth(&self) -> usize {
        match self.action {
            Action::Update | Action::DeleteThenCreate => self.after.saturating_sub(self.before),
            _ => self.overlap(),
        }
    }

    fn freeing_step(&self, at: usize) -> Option<SubjectStep> {
        match self.action {
            _ if self.after >= self.before => None,
            Action::Update => Some(SubjectStep::Write(at)),
            action => action.deletes().then_some(SubjectStep::Delete(at)),
        }
    }
}

fn usage_by_object(index: &ResourceIndex<'_>, quota: &Quota) -> BTreeMap<ObjectId, QuotaUsage> {
    let mut all = BTreeMap::<ObjectId, QuotaUsage>::new();
    for view in View::BOTH {
        for reference in index.select(&quota.holders, &quota.kind, view, |_| true) {
            let (at, usage) = (reference.subject, all.entry(reference.object).or_default());
            let (action, size) = (index.action(at), share_size(index, quota, at, view));
            let empty = Share { action, before: 0, after: 0, widened: None };
            let share = usage.shares.entry(at).or_insert(empty);
            usage.has_unknown_size |= size.is_none() && view == View::Planned && action.writes();
            match view {
                View::Prior => share.before = size.unwrap_or(0),
                View::Planned => share.after = size.unwrap_or(share.before),
            }
            if view == View::Planned && action == Action::Update && quota.size.is_some() {
                share.widened = widened_size(index, at);
            }
        }
    }
    let Some((selector, list)) = &quota.listed_by else { return all };
    for reference in index.select_all(selector, &quota.kind, View::Prior) {
        let Some(usage) = all.get_mut(&reference.object) else { continue };
        usage.reported = match (quota.size, list) {
            (Some(_), Extractor::Attribute(path)) => {
                document_sizes(index, path, reference.subject, View::Prior).flatten().sum()
            }
            _ => index.texts(list, reference.subject, View::Prior).len(),
        };
    }
    all
}

/// Returns `None` if the subject has a document that cannot be read.
fn share_size(index: &ResourceIndex<'_>, quota: &Quota, at: usize, view: View) -> Option<usize> {
    if quota.size.is_none() {
        return Some(1);
    }
    let texts =
        quota.measured.iter().flat_map(|it| attribute::texts(&index.subjects[at], view, it));
    let filler = "x".repeat(policy::UNKNOWN_SIZE);
    let measured: usize = texts.map(|it| placeholder::fill(&it, &filler).len()).sum();
    let path = index.grant(at).and_then(|it| it.document.as_deref()).map(AttributePath::own);
    let documents = path.map_or(Some(0), |path| document_sizes(index, &path, at, view).sum());
    Some(quota.overhead + measured + documents?)
}

fn document_sizes(
    index: &ResourceIndex<'_>,
    path: &AttributePath,
    at: usize,
    view: View,
) -> impl Iterator<Item = Option<usize>> {
    let (dialect, policies) = (index.dialect(at), index.policies(path, at, view));
    policies.into_iter().map(move |it| Some(policy::size(&dialect?.to_json(it?))))
}

fn widened_size(index: &ResourceIndex<'_>, at: usize) -> Option<usize> {
    let name = index.grant(at)?.document.as_deref()?;
    let documents = View::BOTH.map(|view| attribute::top_level(&index.subjects[at], view, name));
    Some(policy::size(&policy::interim_document(index.dialect(at), documents, usize::MAX).ok()?))
}
