//! Matches an `[[order]]` rule's changing prerequisites with the consumers that name the same
//! object.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use trueup_model::Action;
use trueup_model::rules::{Advice, RuleSubject, SubjectStep};

use super::effect::{Effect, Prerequisite, Presence};
use crate::attribute::View;
use crate::index::{ObjectId, ResourceIndex};
use crate::rule::{ConsumerEvent, OrderRule, Rule};
use crate::selector::Extractor;

/// The changing resources that one rule finds for one remote object.
pub(super) struct RuleMatch<'a> {
    pub rule: &'a Rule,
    pub order: &'a OrderRule,
    pub prerequisites: Vec<(usize, Effect)>,
    /// The consumers that are created or updated, and will need the new prerequisites.
    pub new_consumers: Vec<usize>,
    /// The consumers that may need the old prerequisites until they have been updated.
    pub updated_consumers: Vec<usize>,
    /// The consumers that need the old prerequisites until they have been deleted.
    pub deleted_consumers: Vec<usize>,
}

impl RuleMatch<'_> {
    /// Whether some consumer may rely on the old prerequisites until its own step has ended.
    pub(super) fn has_old_consumers(&self) -> bool {
        !self.updated_consumers.is_empty() || !self.deleted_consumers.is_empty()
    }

    /// The steps after which the consumers no longer need the old grants, or the other old objects.
    pub(super) fn releasing_steps(&self, of_grants: bool) -> impl Iterator<Item = SubjectStep> {
        let updates_count =
            of_grants && self.order.as_grants || self.order.on.contains(&ConsumerEvent::Release);
        let updates = self.updated_consumers.iter().filter(move |_| updates_count);
        let deletes = self.deleted_consumers.iter().map(|&at| SubjectStep::Delete(at));
        updates.map(|&at| SubjectStep::Write(at)).chain(deletes)
    }
}

/// Also records in `advice` which consumers trigger another resource, as a mapping does a function.
pub(super) fn find<'a>(
    index: &ResourceIndex<'_>,
    rule: &'a Rule,
    order: &'a OrderRule,
    advice: &mut Advice,
) -> Vec<RuleMatch<'a>> {
    let on = |event| order.on.contains(&event);
    let needs_new = |it: &RuleSubject<'_>| match it.action {
        Action::Update => on(ConsumerEvent::Update),
        action => (action.creates() || action == Action::Read) && on(ConsumerEvent::Create),
    };
    let needs_old = |it: &RuleSubject<'_>| match it.action {
        Action::Update => on(ConsumerEvent::Update) || on(ConsumerEvent::Release),
        action => action.deletes() && on(ConsumerEvent::Destroy),
    };
    let changes = |it: &RuleSubject<'_>| match it.action {
        action if order.on == [ConsumerEvent::Release] => action == Action::Delete,
        action => action.writes() || action.deletes(),
    };
    let subjects = |selectors| index.each_covered(selectors).map(|(_, at)| &index.subjects[at]);
    if !subjects(&order.first).any(changes)
        || !subjects(&order.then).any(|it| needs_new(it) || needs_old(it))
    {
        return Vec::new();
    }

    let presences = Presence::of_each(|view| {
        let references = index.select(&order.first, &order.kind, view, changes);
        references.into_iter().map(|it| (it.object, it.subject))
    });
    let mut matches = BTreeMap::<ObjectId, RuleMatch<'a>>::new();
    for ((object, at), presence) in presences {
        let (prerequisites, [new_consumers, updated_consumers, deleted_consumers]) =
            Default::default();
        let empty = RuleMatch {
            rule,
            order,
            prerequisites,
            new_consumers,
            updated_consumers,
            deleted_consumers,
        };
        let effect = effect(index, order, object, at, presence);
        matches.entry(object).or_insert(empty).prerequisites.push((at, effect));
    }

    let mut remaining = HashSet::new();
    let may_remain = |it: &RuleSubject<'_>| needs_new(it) || it.action == Action::Update;
    for reference in index.select(&order.then, &order.kind, View::Planned, may_remain) {
        let Some(found) = matches.get_mut(&reference.object) else { continue };
        let is_first_reference = remaining.insert((reference.object, reference.subject));
        if needs_new(&index.subjects[reference.subject]) {
            found.new_consumers.extend(is_first_reference.then_some(reference.subject));
            if let Some(triggered) = reference.through {
                advice.triggers.entry(triggered).or_default().push(reference.subject);
            }
        }
    }
    let old = index.select(&order.then, &order.kind, View::Prior, needs_old).into_iter();
    for (object, at) in old.map(|it| (it.object, it.subject)).collect::<BTreeSet<_>>() {
        let Some(found) = matches.get_mut(&object) else { continue };
        match index.action(at) {
            Action::Update if on(ConsumerEvent::Release) && remaining.contains(&(object, at)) => {}
            Action::Update if advice.inert.contains(&at) => {}
            Action::Update => found.updated_consumers.push(at),
            _ => found.deleted_consumers.push(at),
        }
    }
    matches.into_values().collect()
}

fn effect(
    index: &ResourceIndex<'_>,
    order: &OrderRule,
    object: ObjectId,
    at: usize,
    presence: Presence,
) -> Effect {
    let mut selectors = order.first.iter().filter(|it| it.covers(index.resource(at)));
    let is_matched_by_principal =
        selectors.any(|it| matches!(it.extractor, Extractor::Principals(_)));
    let may_be_consumer = &|principal: &str| {
        let named = is_matched_by_principal.then(|| index.resolve(&order.kind, principal, at));
        named.is_none_or(|named| named == object || !index.is_certain(&order.kind, named))
    };
    let grant = index.grant(at).filter(|_| order.as_grants);
    Prerequisite { index, at, grant, may_be_consumer }.effect(presence)
}
