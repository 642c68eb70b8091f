//! From rules to advice: grants first, then their consumers, then revocations.

mod effect;
mod lost;
mod meeting;
mod permissions;
mod quota;
mod settings;
mod twins;
mod updates;

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use trueup_diagnostic::Diagnostic;
use trueup_model::Action;
use trueup_model::rules::{Advice, Order, Purpose, SubjectStep, Widening};
use trueup_value::{Str, Value};

use crate::pack::Body;
use crate::policy;
use crate::survey::{Survey, View, read};
use meeting::Meeting;
pub(crate) use quota::is_refusal;
pub(crate) use settings::is_setting_of;
use twins::Twins;
use updates::is_configured;

pub(crate) fn advise(survey: &Survey<'_>) -> Advice {
    let mut advice = Advice { inert: updates::inert(survey), ..Advice::default() };
    let mut twins = twins::find(survey, &mut advice);
    twins.urgent.extend(settings::order(survey, &mut advice));
    let crowded = quota::crowded(survey, &mut advice);
    let urgent_denials = permissions::order(survey, &mut advice);
    lost::warn(survey, &mut advice);
    let mut meetings = Vec::new();
    for rule in survey.library.active() {
        if let Body::Order(order) = &rule.body {
            meetings.extend(meeting::find(survey, rule, order, &mut advice));
        }
    }
    for triggers in advice.triggers.values_mut() {
        triggers.sort_unstable();
        triggers.dedup();
    }
    let adviser = Adviser {
        survey,
        twins,
        crowded,
        urgent_denials,
        relied_on: prerequisites_where(&meetings, |it| it.has_departures()),
        awaited: prerequisites_where(&meetings, |it| !it.arriving.is_empty()),
    };
    adviser.turn_replacements(&mut advice);
    adviser.widen(&meetings, &mut advice);
    meetings.iter().for_each(|meeting| adviser.order(meeting, &mut advice));
    advice
}

/// What is decided about a prerequisite holds for every rule that finds it.
struct Adviser<'s, 'a> {
    survey: &'s Survey<'a>,
    twins: Twins,
    /// Prerequisites whose old and new forms together could pass a quota.
    crowded: HashSet<usize>,
    /// Prerequisites with a new Deny that something else in the plan may need to be in force.
    urgent_denials: HashSet<usize>,
    /// Prerequisites whose old form some changing consumer still relies on.
    relied_on: HashSet<usize>,
    /// Prerequisites whose new form some consumer waits for.
    awaited: HashSet<usize>,
}

fn prerequisites_where(
    meetings: &[Meeting<'_>],
    holds: fn(&Meeting<'_>) -> bool,
) -> HashSet<usize> {
    let meetings = meetings.iter().filter(|meeting| holds(meeting));
    meetings.flat_map(|meeting| meeting.prerequisites.iter().map(|it| it.0)).collect()
}

impl Adviser<'_, '_> {
    fn is_grant(&self, at: usize) -> bool {
        self.survey.library.grant(&self.survey.subjects[at].address.resource).is_some()
    }

    fn may_wait(&self, at: usize) -> bool {
        !self.crowded.contains(&at) && !self.twins.urgent.contains(&at)
    }

    /// Whether the removal of a prerequisite that is no grant may wait for anything at all. If no
    /// rule can tell such objects apart, another that is being written may need its place.
    fn may_outlast_siblings(&self, at: usize, written: &[usize]) -> bool {
        self.is_grant(at)
            || self.twins.identified.contains(&at)
            || written.iter().all(|&it| it == at)
    }

    /// The first few prerequisites that are being written, and are no grants.
    fn written_siblings(&self, meeting: &Meeting<'_>) -> Vec<usize> {
        let all = meeting.prerequisites.iter().map(|it| it.0);
        let is_written =
            |&at: &usize| self.survey.subjects[at].action.writes() && !self.is_grant(at);
        all.filter(is_written).take(2).collect()
    }

    /// A grant that is deleted before it is made again leaves a gap, even for code that stays.
    fn turn_replacements(&self, advice: &mut Advice) {
        for (&at, rule) in &self.twins.distinct {
            let grant = self.survey.library.grant(&self.survey.subjects[at].address.resource);
            let gives_itself = grant.is_some_and(|it| it.members.is_empty());
            advice
                .create_first
                .extend((gives_itself && self.may_wait(at)).then(|| (at, rule.clone())));
        }
    }

    fn widen(&self, meetings: &[Meeting<'_>], advice: &mut Advice) {
        let mut torn = BTreeMap::<usize, &Str>::new();
        for meeting in meetings.iter().filter(|it| it.has_departures()) {
            for (at, effect) in &meeting.prerequisites {
                let is_update = self.survey.subjects[*at].action == Action::Update;
                if is_update
                    && effect.write.gains
                    && effect.write.loses
                    && self.awaited.contains(at)
                {
                    torn.entry(*at).or_insert(&meeting.rule.id);
                }
            }
        }
        for (subject, rule) in torn {
            match self.interim(subject) {
                Ok((attribute, interim)) => {
                    advice.widenings.push(Widening {
                        subject,
                        rule: rule.clone(),
                        attribute,
                        interim,
                    });
                }
                Err(why) => advice.warnings.push((subject, self.no_safe_order(subject, rule, why))),
            }
        }
    }

    fn interim(&self, at: usize) -> Result<(Str, Value), &'static str> {
        let subject = &self.survey.subjects[at];
        let grant = self.survey.library.grant(&subject.address.resource);
        let widenable = grant.and_then(|it| it.document.as_ref().zip(it.widen_up_to));
        let (name, limit) = widenable.ok_or("it is not an identity policy")?;
        if self.crowded.contains(&at) {
            return Err("the role's policies together would be too large");
        }
        let [old, new] =
            [View::Prior, View::Planned].map(|view| read::attribute(subject, view, name));
        let (old, new) = old.zip(new).ok_or("it cannot be parsed")?;
        let text = policy::shown(&policy::union(&old, &new, limit)?);
        let marks = old.deep_marks().union(&new.deep_marks());
        Ok((name.as_str().into(), Value::string(text).with_marks(&marks)))
    }

    fn no_safe_order(&self, at: usize, rule: &str, why: &str) -> Diagnostic {
        let detail = format!(
            "{} both gains and loses permissions while its consumers change, and old and new cannot be in force together: {why}. It goes first, so the consumers may be denied until they have changed (rule {rule}).",
            self.survey.subjects[at].address
        );
        Diagnostic::warning("Policy has no safe order", detail)
            .hint("Add the new permissions in one apply, and remove the old ones in the next.")
    }

    fn order(&self, meeting: &Meeting<'_>, advice: &mut Advice) {
        let mut push = |purpose, first: Vec<SubjectStep>, then: Vec<SubjectStep>| {
            let settle = if purpose == Purpose::Prerequisite {
                meeting.order.settle
            } else {
                Duration::ZERO
            };
            let (rule, reason) = (meeting.rule.id.clone(), meeting.rule.reason.clone());
            let is_real = !first.is_empty() && !then.is_empty();
            advice.orders.extend(is_real.then_some(Order {
                rule,
                reason,
                purpose,
                first,
                then,
                settle,
            }));
        };
        let arriving = meeting.arriving.iter().map(|&at| SubjectStep::Write(at));
        push(Purpose::Prerequisite, self.leading(meeting), arriving.collect());
        for is_grant in [true, false] {
            push(
                Purpose::Withdrawal,
                meeting.departures(is_grant),
                self.trailing(meeting, is_grant),
            );
        }
        // A delete that cannot be put off still waits for the consumers that go before anything new.
        let goes_early =
            |at: &&usize| self.survey.subjects[**at].action != Action::CreateThenDelete;
        let early = meeting.deleted.iter().filter(goes_early).map(|&at| SubjectStep::Delete(at));
        let written = self.written_siblings(meeting);
        let hurried = meeting.prerequisites.iter().filter(|(at, effect)| {
            let is_first_half = self.survey.subjects[*at].action == Action::DeleteThenCreate;
            effect.delete.loses
                && (is_first_half || !self.may_wait(*at))
                && self.may_outlast_siblings(*at, &written)
        });
        let (grants, objects): (Vec<usize>, Vec<usize>) =
            hurried.map(|it| it.0).partition(|&at| meeting.order.as_grants && self.is_grant(at));
        for (purpose, hurried) in [(Purpose::Withdrawal, grants), (Purpose::Teardown, objects)] {
            push(
                purpose,
                early.clone().collect(),
                hurried.into_iter().map(SubjectStep::Delete).collect(),
            );
        }
    }

    /// The steps that give something, and those that take something that nobody relies on.
    fn leading(&self, meeting: &Meeting<'_>) -> Vec<SubjectStep> {
        let mut acts = Vec::new();
        for &(at, effect) in &meeting.prerequisites {
            let is_harmless =
                effect.write.loses && !self.relied_on.contains(&at) && self.is_grant(at);
            let is_new_limit = is_harmless && self.survey.subjects[at].action.creates();
            let is_torn = effect.write.loses && self.relied_on.contains(&at);
            if effect.write.gains && (!is_torn || self.awaited.contains(&at)) || is_new_limit {
                acts.push(SubjectStep::Write(at));
            }
            acts.extend(
                (effect.delete.gains && !effect.delete.loses).then_some(SubjectStep::Delete(at)),
            );
        }
        acts
    }

    /// The steps that take something away.
    fn trailing(&self, meeting: &Meeting<'_>, of_grants: bool) -> Vec<SubjectStep> {
        let (mut acts, written) = (Vec::new(), self.written_siblings(meeting));
        for &(at, effect) in &meeting.prerequisites {
            if self.is_grant(at) != of_grants || !self.may_outlast_siblings(at, &written) {
                continue;
            }
            let is_update = self.survey.subjects[at].action == Action::Update;
            match (effect.write.loses, effect.write.gains && self.awaited.contains(&at)) {
                (true, true) if is_update => acts.push(SubjectStep::Narrow(at)),
                (true, false) if self.may_wait(at) && !self.urgent_denials.contains(&at) => {
                    acts.push(SubjectStep::Write(at));
                }
                _ => {}
            }
            acts.extend(
                (effect.delete.loses && self.may_wait(at)).then_some(SubjectStep::Retire(at)),
            );
        }
        acts
    }
}
