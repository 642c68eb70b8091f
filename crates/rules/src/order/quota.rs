//! Objects that could not hold their old grants and their new ones at once.

use std::collections::{HashMap, HashSet};

use trueup_model::Action;

use crate::pack::Quota;
use crate::policy;
use crate::survey::{Id, Survey, View, read};

/// The subjects that must keep OpenTofu's order, because adding first could pass a quota.
pub(super) fn crowded(survey: &Survey<'_>) -> HashSet<usize> {
    survey.library.quotas.iter().flat_map(|quota| over(survey, quota)).collect()
}

#[derive(Default)]
struct Load {
    held: usize,
    added: usize,
    holders: Vec<usize>,
}

fn over(survey: &Survey<'_>, quota: &Quota) -> Vec<usize> {
    let weigh = |at: usize, view| {
        let subject = &survey.subjects[at];
        let name =
            survey.library.grant(&subject.address.resource).and_then(|it| it.document.as_ref());
        let document = || read::attribute(subject, view, name?);
        if quota.size.is_some() { document().as_ref().map_or(0, policy::size) } else { 1 }
    };
    let mut loads = HashMap::<Id, Load>::new();
    let mut held = HashSet::new();
    for named in survey.select(&quota.holders, &quota.kind, View::Prior, |_| true) {
        let load = loads.entry(named.object).or_default();
        load.held += weigh(named.subject, View::Prior);
        load.holders.push(named.subject);
        held.insert((named.object, named.subject));
    }
    for named in survey.select(&quota.holders, &quota.kind, View::Planned, |it| it.action.writes())
    {
        let subject = &survey.subjects[named.subject];
        let Some(load) = loads.get_mut(&named.object) else { continue };
        let stays =
            subject.action == Action::Update && held.contains(&(named.object, named.subject));
        load.added += match stays {
            true if quota.size.is_some() => growth(survey, named.subject),
            true => 0,
            false => weigh(named.subject, View::Planned),
        };
    }
    if let Some((selector, list)) = &quota.listed_by {
        for named in
            survey.select(std::slice::from_ref(selector), &quota.kind, View::Prior, |_| true)
        {
            let listed = survey.texts(list, named.subject, View::Prior).len();
            loads.entry(named.object).and_modify(|load| load.held = load.held.max(listed));
        }
    }
    let limit = quota.size.or(quota.count).unwrap_or(usize::MAX);
    let full = loads.into_values().filter(|load| load.added > 0 && load.held + load.added > limit);
    full.flat_map(|load| load.holders).collect()
}

/// How much larger than the old document the union of old and new is.
fn growth(survey: &Survey<'_>, at: usize) -> usize {
    let subject = &survey.subjects[at];
    let grown = || {
        let name = survey.library.grant(&subject.address.resource)?.document.as_ref()?;
        let [old, new] =
            [View::Prior, View::Planned].map(|view| read::attribute(subject, view, name));
        let (old, new) = (old?, new?);
        let union = policy::union(&old, &new, usize::MAX);
        let size = union.map_or_else(|_| policy::size(&new), |it| policy::size_of_json(&it));
        Some(size.saturating_sub(policy::size(&old)))
    };
    grown().unwrap_or(0)
}
