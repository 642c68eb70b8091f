//! Two addresses for one remote object. Deleting the old one last would remove the live one.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

use trueup_diagnostic::Diagnostic;
use trueup_model::Action;
use trueup_model::rules::{Act, Advice, Order, Purpose};
use trueup_value::Str;

use crate::pack::{Body, PLAIN, Rule, Selector};
use crate::survey::{Id, Survey, View, read, text};

#[derive(Default)]
pub(super) struct Twins {
    /// Deletes that must not be put off.
    pub urgent: HashSet<usize>,
    /// Replacements whose new object is certainly another than any that is deleted, by which rule.
    pub distinct: BTreeMap<usize, Str>,
}

/// The parts of a remote identity. One that may turn out to be anything is `None`.
type Identity = Vec<Option<Vec<Id>>>;

/// The objects of one type.
struct Family<'a> {
    rule: &'a Rule,
    selector: &'a Selector,
    members: Vec<usize>,
}

/// Rules that are off still keep a delete from being put off, since other rules rely on that.
pub(super) fn find(survey: &Survey<'_>, advice: &mut Advice) -> Twins {
    let mut families = BTreeMap::<&str, Family<'_>>::new();
    for rule in &survey.library.rules {
        let Body::SameObject { identities } = &rule.body else { continue };
        for (selector, at) in survey.each_covered(identities) {
            let new = || Family { rule, selector, members: Vec::new() };
            let type_name = &survey.subjects[at].address.resource.type_name;
            let family = families.entry(type_name).or_insert_with(new);
            if family.selector.types.is_wildcard() && !selector.types.is_wildcard() {
                *family = new();
            }
            family.members.extend(std::ptr::eq(family.selector, selector).then_some(at));
        }
    }
    let mut twins = Twins::default();
    for family in families.values() {
        if family.members.iter().any(|&at| survey.subjects[at].action.deletes()) {
            family.compare(survey, &mut twins, advice);
        }
    }
    twins
}

impl Family<'_> {
    fn compare(&self, survey: &Survey<'_>, twins: &mut Twins, advice: &mut Advice) {
        // A wildcard only guesses at what identifies an object, so it needs a certain match.
        let is_guess = self.selector.types.is_wildcard();
        let mut staying = HashMap::<Identity, Vec<usize>>::new();
        for (at, identity) in self.identities(survey, View::Planned) {
            if identity.iter().all(|part| part.as_ref().is_some_and(|it| !it.is_empty()))
                || !is_guess
            {
                staying.entry(identity).or_default().push(at);
            }
        }
        let masks: BTreeSet<Vec<bool>> =
            staying.keys().map(|it| it.iter().map(Option::is_some).collect()).collect();
        let mut clashes = BTreeMap::<Identity, Vec<usize>>::new();
        for (at, identity) in self.identities(survey, View::Prior) {
            for mask in masks.iter().filter(|_| survey.subjects[at].action.deletes()) {
                let masked =
                    identity.iter().zip(mask).map(|(it, kept)| it.clone().filter(|_| *kept));
                let masked: Identity = masked.collect();
                if staying.contains_key(&masked) {
                    clashes.entry(masked).or_default().push(at);
                }
            }
        }
        let mut clashing = HashSet::<usize>::new();
        for (identity, going) in &clashes {
            twins.urgent.extend(going);
            clashing.extend(going.iter().chain(&staying[identity]));
            let is_certain = !is_guess && identity.iter().all(Option::is_some);
            if !self.rule.is_off {
                self.advise(survey, going, &staying[identity], is_certain, advice);
            }
        }
        let is_free = |at: &&usize| !is_guess && !self.rule.is_off && !clashing.contains(*at);
        for &at in self.members.iter().filter(is_free) {
            if survey.subjects[at].action == Action::DeleteThenCreate {
                twins.distinct.insert(at, self.rule.id.clone());
            }
        }
    }

    fn advise(
        &self,
        survey: &Survey<'_>,
        going: &[usize],
        staying: &[usize],
        is_certain: bool,
        advice: &mut Advice,
    ) {
        let action = |at: usize| survey.subjects[at].action;
        let first: Vec<usize> =
            going.iter().copied().filter(|&at| action(at) != Action::CreateThenDelete).collect();
        let then: Vec<usize> = staying.iter().copied().filter(|&at| action(at).creates()).collect();
        if first != then {
            advice.orders.push(Order {
                rule: self.rule.id.clone(),
                reason: self.rule.reason.clone(),
                purpose: Purpose::SameObject,
                first: first.into_iter().map(Act::Delete).collect(),
                then: then.into_iter().map(Act::Write).collect(),
                settle: Duration::ZERO,
            });
        }
        for &at in going.iter().filter(|_| is_certain) {
            let is_exposed = |other: &&usize| match action(at) {
                Action::CreateThenDelete if **other == at => true,
                _ => !action(**other).creates(),
            };
            if let Some(&other) = staying.iter().find(is_exposed) {
                advice.warnings.push((at, self.loss(survey, at, other)));
            }
        }
    }

    fn loss(&self, survey: &Survey<'_>, going: usize, staying: usize) -> Diagnostic {
        let [old, live] = [going, staying].map(|at| survey.subjects[at].address);
        let (detail, hint) = match going == staying {
            true => (
                format!(
                    "{old} is created before it is destroyed, but both are one remote object, so it will be gone afterwards"
                ),
                "Remove create_before_destroy from it and from what depends on it, or apply twice.",
            ),
            false => (
                format!(
                    "{old} and {live} are one remote object, so destroying the first also removes the second"
                ),
                "Use a removed block with destroy = false for the first, or apply twice.",
            ),
        };
        let detail = format!("{detail} (rule {}).", self.rule.id);
        Diagnostic::warning("Destroy removes an object that should stay", detail).hint(hint)
    }

    fn identities<'s>(
        &'s self,
        survey: &'s Survey<'_>,
        view: View,
    ) -> impl Iterator<Item = (usize, Identity)> {
        let present =
            self.members.iter().filter(move |&&at| survey.applies(self.selector, at, view));
        present.map(move |&at| {
            let subject = &survey.subjects[at];
            let parts = self.selector.reading.holes().map(|(path, kind)| {
                let kind = kind.unwrap_or(PLAIN);
                let ids = read::texts(subject, view, path).into_iter().map(|text| {
                    let id = survey.resolve(kind, &text, at);
                    let is_generated = text::sole_origin(&text) == subject.origin;
                    (is_generated || survey.is_certain(kind, id)).then_some(id)
                });
                let ids = ids.collect::<Option<Vec<Id>>>()?;
                (!ids.is_empty() || !read::is_unknown(subject, view, path)).then_some(ids)
            });
            (at, parts.collect())
        })
    }
}
