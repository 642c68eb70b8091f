//! Turns ordering rules into advice: grants go first, then their consumers, then revocations.

mod effect;
mod lost_parts;
mod matches;
mod permissions;
mod quota;
mod same_object;
mod settings;
mod updates;

use std::collections::{BTreeMap, HashSet};

use trueup_diagnostic::Diagnostic;
use trueup_model::Action;
use trueup_model::rules::{Advice, Order, Purpose, SubjectStep, Widening};
use trueup_value::{Str, Value};

use crate::attribute::{self, View};
use crate::index::ResourceIndex;
use crate::rule::{RuleBody, RuleSet};
use crate::{placeholder, policy};
use matches::RuleMatch;
pub(crate) use quota::is_quota_error;
use same_object::Identities;
pub(crate) use settings::is_setting_of;

pub(crate) fn advise<'a>(rules: &'a RuleSet, index: &ResourceIndex<'a>) -> Advice {
    let mut advice = Advice { inert: updates::inert(index), ..Advice::default() };
    let mut identities = same_object::order(rules, index, &mut advice);
    identities.early_deletes.extend(settings::order(rules, index, &mut advice));
    let near_quota = quota::order(rules, index, &mut advice);
    let urgent_denials = permissions::order(rules, index, &mut advice);
    lost_parts::warn(rules, index, &mut advice);
    let mut matches = Vec::new();
    for rule in rules.active() {
        if let RuleBody::Order(order) = &rule.body {
            matches.extend(matches::find(index, rule, order, &mut advice));
        }
    }
    for triggers in advice.triggers.values_mut() {
        triggers.sort_unstable();
        triggers.dedup();
    }
    let prerequisites_where = |holds: fn(&&RuleMatch<'_>) -> bool| {
        matches.iter().filter(holds).flat_map(|it| &it.prerequisites).map(|it| it.0).collect()
    };
    let relied_on = prerequisites_where(|it| it.has_old_consumers());
    let awaited = prerequisites_where(|it| !it.new_consumers.is_empty());
    let adviser = Adviser { index, identities, near_quota, urgent_denials, relied_on, awaited };
    adviser.create_grants_first(&mut advice);
    adviser.widen(&matches, &mut advice);
    matches.iter().for_each(|found| adviser.order(found, &mut advice));
    advice
}

/// Holds what is known about prerequisites across all rules, since several may match the same one.
struct Adviser<'s, 'a> {
    index: &'s ResourceIndex<'a>,
    identities: Identities,
    /// The prerequisites whose old and new versions together could exceed a quota.
    near_quota: HashSet<usize>,
    /// The prerequisites with a new denial that another step of the plan may need to be in force.
    urgent_denials: HashSet<usize>,
    /// The prerequisites whose old version some changing consumer still relies on.
    relied_on: HashSet<usize>,
    /// The prerequisites whose new version some consumer waits for.
    awaited: HashSet<usize>,
}

impl Adviser<'_, '_> {
    fn is_grant(&self, at: usize) -> bool {
        self.index.grant(at).is_some()
    }

    /// Whether the old version of a prerequisite can safely stay until its consumers have changed.
    fn may_be_delayed(&self, at: usize) -> bool {
        !self.near_quota.contains(&at) && !self.identities.early_deletes.contains(&at)
    }

    /// Whether a prerequisite's removal may wait for anything at all. If it is not a grant and no
    /// rule can tell such objects apart, another one that is being written may need its place.
    fn may_outlast_siblings(&self, at: usize, written: &[usize]) -> bool {
        self.is_grant(at)
            || self.identities.with_known_identity.contains(&at)
            || written.iter().all(|&it| it == at)
    }

    /// The prerequisites, other than grants, that are being written. Two are enough to tell whether
    /// there is one besides any given subject.
    fn written_siblings(&self, found: &RuleMatch<'_>) -> Vec<usize> {
        let all = found.prerequisites.iter().map(|it| it.0);
        all.filter(|&at| self.index.action(at).writes() && !self.is_grant(at)).take(2).collect()
    }

    /// Switches replaced grants to create-before-destroy. Deleting a grant first would leave a gap
    /// in permissions, even for consumers that do not change.
    fn create_grants_first(&self, advice: &mut Advice) {
        for (&at, rule) in &self.identities.distinct_replacements {
            if self.index.grant(at).is_some_and(|it| it.members.is_empty())
                && self.may_be_delayed(at)
            {
                advice.create_first.push((at, rule.clone()));
            }
        }
    }

    /// A policy that both gains and loses statements has no safe place in the order if consumers
    /// need both versions. It gets an interim document, or else a warning.
    fn widen(&self, matches: &[RuleMatch<'_>], advice: &mut Advice) {
        let mut conflicts = BTreeMap::<usize, &Str>::new();
        for found in matches.iter().filter(|it| it.has_old_consumers()) {
            for &(at, effect) in &found.prerequisites {
                let is_mixed = effect.write.gains && effect.write.loses;
                if is_mixed && self.index.action(at) == Action::Update && self.awaited.contains(&at)
                {
                    conflicts.entry(at).or_insert(&found.rule.id);
                }
            }
        }
        for (subject, rule) in conflicts {
            match self.widening(subject, rule) {
                Ok(widening) => advice.widenings.push(widening),
                Err(why) => advice.warnings.push((subject, self.no_safe_order(subject, rule, why))),
            }
        }
    }

    fn widening(&self, at: usize, rule: &Str) -> Result<Widening, &'static str> {
        let widenable =
            self.index.grant(at).and_then(|it| it.document.as_ref().zip(it.widen_up_to));
        let (name, limit) = widenable.ok_or("it is not an identity policy")?;
        if self.near_quota.contains(&at) {
            return Err("the role's policies together would be too large");
        }
        let documents =
            View::BOTH.map(|view| attribute::top_level(&self.index.subjects[at], view, name));
        let union = policy::interim_document(self.index.dialect(at), documents.clone(), limit)?;
        let text = placeholder::fill_json(&format!("{union:#}"), placeholder::KNOWN_AFTER_APPLY);
        let marks = documents.iter().flatten().map(Value::deep_marks);
        let interim = marks.fold(Value::string(text), |text, marks| text.with_marks(&marks));
        Ok(Widening { subject: at, rule: rule.clone(), attribute: name.as_str().into(), interim })
    }

    fn no_safe_order(&self, at: usize, rule: &str, why: &str) -> Diagnostic {
        let detail = format!(
            "{} both gains and loses permissions while its consumers change, and old and new cannot be in force together: {why}. It goes first, so the consumers may be denied until they have changed (rule {rule}).",
            self.index.subjects[at].address
        );
        Diagnostic::warning("Policy has no safe order", detail)
            .hint("Add the new permissions in one apply, and remove the old ones in the next.")
    }

    fn order(&self, found: &RuleMatch<'_>, advice: &mut Advice) {
        let (rule, settle) = (found.rule, found.order.settle);
        let consumers = found.new_consumers.iter().map(|&at| SubjectStep::Write(at));
        let before = rule.order(Purpose::Prerequisite, self.leading_steps(found), consumers);
        let mut orders = vec![Order { settle, ..before }];
        for of_grants in [true, false] {
            let then = self.trailing_steps(found, of_grants);
            orders.push(rule.order(Purpose::Withdrawal, found.releasing_steps(of_grants), then));
        }
        // A delete that cannot be delayed still waits for the consumers that are deleted early too.
        let is_early = |at: &&usize| self.index.action(**at) != Action::CreateThenDelete;
        let early =
            found.deleted_consumers.iter().filter(is_early).map(|&at| SubjectStep::Delete(at));
        let written = self.written_siblings(found);
        let undelayed = found.prerequisites.iter().filter(|(at, effect)| {
            effect.delete.loses
                && (self.index.action(*at) == Action::DeleteThenCreate || !self.may_be_delayed(*at))
                && self.may_outlast_siblings(*at, &written)
        });
        let (grants, objects): (Vec<usize>, Vec<usize>) =
            undelayed.map(|it| it.0).partition(|&at| found.order.as_grants && self.is_grant(at));
        for (purpose, deleted) in [(Purpose::Withdrawal, grants), (Purpose::Teardown, objects)] {
            orders.push(rule.order(
                purpose,
                early.clone(),
                deleted.into_iter().map(SubjectStep::Delete),
            ));
        }
        orders.retain(|it| !it.first.is_empty() && !it.then.is_empty());
        advice.orders.extend(orders);
    }

    /// The steps that go before the consumers. They are those that give something, and the creation
    /// of a restricting grant that no old consumer could be hurt by.
    fn leading_steps(&self, found: &RuleMatch<'_>) -> Vec<SubjectStep> {
        let mut steps = Vec::new();
        for &(at, effect) in &found.prerequisites {
            let hurts = effect.write.loses && self.relied_on.contains(&at);
            let is_new_grant = self.is_grant(at) && self.index.action(at).creates();
            let is_harmless_limit = effect.write.loses && !hurts && is_new_grant;
            if effect.write.gains && (!hurts || self.awaited.contains(&at)) || is_harmless_limit {
                steps.push(SubjectStep::Write(at));
            }
            steps.extend(
                (effect.delete.gains && !effect.delete.loses).then_some(SubjectStep::Delete(at)),
            );
        }
        steps
    }

    /// The steps that go after the consumers, because they take something away.
    fn trailing_steps(&self, found: &RuleMatch<'_>, of_grants: bool) -> Vec<SubjectStep> {
        let (mut steps, written) = (Vec::new(), self.written_siblings(found));
        for &(at, effect) in &found.prerequisites {
            if self.is_grant(at) != of_grants || !self.may_outlast_siblings(at, &written) {
                continue;
            }
            let (is_update, may_wait) =
                (self.index.action(at) == Action::Update, self.may_be_delayed(at));
            match (effect.write.loses, effect.write.gains && self.awaited.contains(&at)) {
                (true, true) if is_update => steps.push(SubjectStep::Narrow(at)),
                (true, false) if may_wait && !self.urgent_denials.contains(&at) => {
                    steps.push(SubjectStep::Write(at));
                }
                _ => {}
            }
            steps.extend((effect.delete.loses && may_wait).then_some(SubjectStep::Retire(at)));
        }
        steps
    }
}
