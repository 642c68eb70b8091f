//! The changing resources that one rule finds at one remote object.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use trueup_model::Action;
use trueup_model::rules::{Advice, RuleSubject, SubjectStep};

use super::effect::{self, Effect, Presence};
use crate::pack::{Occasion, OrderRule, Reading, Rule};
use crate::policy;
use crate::survey::{Id, Survey, View};

pub(super) struct Meeting<'a> {
    pub rule: &'a Rule,
    pub order: &'a OrderRule,
    pub prerequisites: Vec<(usize, Effect)>,
    /// Consumers that will need the prerequisites.
    pub arriving: Vec<usize>,
    /// Consumers that may need the old ones until they have been updated.
    pub updated: Vec<usize>,
    /// Consumers that need the old ones until they are gone.
    pub deleted: Vec<usize>,
}

impl Meeting<'_> {
    /// Whether some consumer may rely on the old prerequisites until its own step has ended.
    pub(super) fn has_departures(&self) -> bool {
        !self.updated.is_empty() || !self.deleted.is_empty()
    }

    /// The steps after which the consumers no longer need what they did.
    pub(super) fn departures(&self, is_grant: bool) -> Vec<SubjectStep> {
        let waits_for_updates =
            is_grant && self.order.as_grants || self.order.on.contains(&Occasion::Release);
        let updates =
            self.updated.iter().filter(|_| waits_for_updates).map(|&at| SubjectStep::Write(at));
        updates.chain(self.deleted.iter().map(|&at| SubjectStep::Delete(at))).collect()
    }
}

pub(super) fn find<'a>(
    survey: &Survey<'_>,
    rule: &'a Rule,
    order: &'a OrderRule,
    advice: &mut Advice,
) -> Vec<Meeting<'a>> {
    let on = |occasion| order.on.contains(&occasion);
    let arrives = |it: &RuleSubject<'_>| match it.action {
        Action::Update => on(Occasion::Update),
        action => (action.creates() || action == Action::Read) && on(Occasion::Create),
    };
    let departs = |it: &RuleSubject<'_>| match it.action {
        Action::Update => on(Occasion::Update) || on(Occasion::Release),
        action => action.deletes() && on(Occasion::Destroy),
    };
    let only_releases = order.on == [Occasion::Release];
    let changes = |it: &RuleSubject<'_>| match it.action {
        action if only_releases => action == Action::Delete,
        action => action.writes() || action.deletes(),
    };
    let is_present = |side, wanted: &dyn Fn(&RuleSubject<'_>) -> bool| {
        survey.each_covered(side).any(|(_, at)| wanted(&survey.subjects[at]))
    };
    if !is_present(&order.first, &changes)
        || !is_present(&order.then, &|it| arrives(it) || departs(it))
    {
        return Vec::new();
    }

    let mut presences = BTreeMap::<(Id, usize), Presence>::new();
    for view in [View::Prior, View::Planned] {
        for named in survey.select(&order.first, &order.kind, view, changes) {
            let presence = presences.entry((named.object, named.subject)).or_default();
            *(if view == View::Prior { &mut presence.before } else { &mut presence.after }) = true;
        }
    }
    let mut meetings = BTreeMap::<Id, Meeting<'a>>::new();
    for ((object, at), presence) in presences {
        let subject = &survey.subjects[at];
        let grant = survey.library.grant(&subject.address.resource).filter(|_| order.as_grants);
        let by_principal = order.first.iter().any(|it| {
            matches!(it.reading, Reading::Principals(_)) && it.covers(&subject.address.resource)
        });
        let may_be_user = |principal: &str| {
            let named = || survey.resolve(&order.kind, principal, at);
            !by_principal
                || policy::is_many_principals(principal)
                || named() == object
                || !survey.is_certain(&order.kind, named())
        };
        let effect = effect::of(subject, grant, presence, &may_be_user);
        let [arriving, updated, deleted] = Default::default();
        let new = || Meeting { rule, order, prerequisites: Vec::new(), arriving, updated, deleted };
        meetings.entry(object).or_insert_with(new).prerequisites.push((at, effect));
    }

    let mut staying = HashSet::new();
    let is_needed = |it: &RuleSubject<'_>| arrives(it) || it.action == Action::Update;
    for named in survey.select(&order.then, &order.kind, View::Planned, is_needed) {
        let Some(meeting) = meetings.get_mut(&named.object) else { continue };
        let is_new = staying.insert((named.object, named.subject));
        if arrives(&survey.subjects[named.subject]) {
            meeting.arriving.extend(is_new.then_some(named.subject));
            if let Some(consumer) = named.through {
                advice.triggers.entry(consumer).or_default().push(named.subject);
            }
        }
    }
    let leaving = survey.select(&order.then, &order.kind, View::Prior, departs).into_iter();
    for (object, at) in leaving.map(|it| (it.object, it.subject)).collect::<BTreeSet<_>>() {
        let Some(meeting) = meetings.get_mut(&object) else { continue };
        match survey.subjects[at].action {
            Action::Update if on(Occasion::Release) && staying.contains(&(object, at)) => {}
            Action::Update if advice.inert.contains(&at) => {}
            Action::Update => meeting.updated.push(at),
            _ => meeting.deleted.push(at),
        }
    }
    meetings.into_values().collect()
}
