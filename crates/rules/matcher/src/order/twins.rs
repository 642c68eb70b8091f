//! Two addresses for one remote object. Deleting the old one last would remove the live one.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

use trueup_diagnostic::Diagnostic;
use trueup_model::Action;
use trueup_model::rules::{Advice, Order, Purpose, SubjectStep};
use trueup_value::Str;

use crate::pack::{AttributePath, Body, PLAIN, Rule, Selector};
use crate::survey::{Id, Survey, View, read, text};

#[derive(Default)]
pub(super) struct Twins {
    /// Removals that must not be put off.
    pub urgent: HashSet<usize>,
    /// Replacements whose new object is certainly another than any that is deleted, by which rule.
    pub distinct: BTreeMap<usize, Str>,
    /// Subjects of the types whose identity a rule states, and does not only guess at.
    pub identified: HashSet<usize>,
}

type Identity = Vec<Part>;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Part {
    /// It may turn out to be anything.
    Open,
    Unset,
    Is(Id),
}

/// Resources that may stand for the same objects.
struct Family<'a> {
    rule: &'a Rule,
    /// A wildcard only guesses at what identifies an object, so it needs a certain match.
    is_guess: bool,
    members: Vec<(usize, &'a Selector)>,
}

/// Rules that are off still keep a delete from being put off, since other rules rely on that.
pub(super) fn find(survey: &Survey<'_>, advice: &mut Advice) -> Twins {
    let mut families = BTreeMap::<(bool, &str), Family<'_>>::new();
    for rule in &survey.library.rules {
        let Body::SameObject { identities, across_types } = &rule.body else { continue };
        for (selector, at) in survey.each_covered(identities) {
            let is_guess = selector.types.is_wildcard();
            let new = || Family { rule, is_guess, members: Vec::new() };
            let name = if *across_types {
                &rule.id
            } else {
                &survey.subjects[at].address.resource.type_name
            };
            let family = families.entry((*across_types, name)).or_insert_with(new);
            if family.is_guess && !is_guess {
                *family = new();
            }
            family.members.extend((family.is_guess == is_guess).then_some((at, selector)));
        }
    }
    let (mut twins, mut clashing) = (Twins::default(), HashSet::new());
    for ((across_types, _), family) in &families {
        twins.identified.extend(family.members.iter().filter(|_| !family.is_guess).map(|it| it.0));
        let removes =
            |action: Action| action.deletes() || *across_types && action == Action::Update;
        if family.members.iter().any(|(at, _)| removes(survey.subjects[*at].action)) {
            clashing.extend(family.compare(survey, &mut twins, advice));
        }
    }
    twins.distinct.retain(|at, _| !clashing.contains(at));
    twins
}

impl Family<'_> {
    /// Returns the members that share an object with another.
    fn compare(&self, survey: &Survey<'_>, twins: &mut Twins, advice: &mut Advice) -> Vec<usize> {
        let action = |at: usize| survey.subjects[at].action;
        let (prior, planned) =
            (self.identities(survey, View::Prior), self.identities(survey, View::Planned));
        let is_kept = |held: &(usize, Identity)| {
            !action(held.0).is_replace() && prior.contains(held) && planned.contains(held)
        };
        let is_usable = |identity: &Identity| {
            !self.is_guess || identity.iter().all(|it| matches!(it, Part::Is(_)))
        };
        // A new object whose name is not known yet may turn out to need that of any old one.
        if self.is_guess
            && planned.iter().any(|it| action(it.0).creates() && it.1.contains(&Part::Open))
        {
            twins.urgent.extend(prior.iter().map(|it| it.0).filter(|&at| action(at).deletes()));
        }
        let mut staying = HashMap::<&Identity, Vec<(usize, bool)>>::new();
        for held in planned.iter().filter(|(_, identity)| is_usable(identity)) {
            staying.entry(&held.1).or_default().push((held.0, is_kept(held)));
        }
        let masks: BTreeSet<Vec<bool>> = staying
            .keys()
            .map(|identity| identity.iter().map(|it| *it == Part::Open).collect())
            .collect();
        let mut clashes = BTreeMap::<Identity, Vec<usize>>::new();
        for (at, identity) in
            prior.iter().filter(|held| !is_kept(held) && action(held.0) != Action::Forget)
        {
            for mask in &masks {
                let masked = identity
                    .iter()
                    .zip(mask)
                    .map(|(it, open)| if *open { Part::Open } else { *it });
                let masked: Identity = masked.collect();
                if staying.contains_key(&masked) {
                    clashes.entry(masked).or_default().push(*at);
                }
            }
        }
        let mut clashing = Vec::new();
        for (identity, going) in &clashes {
            twins.urgent.extend(going);
            clashing.extend(going.iter().chain(staying[identity].iter().map(|(at, _)| at)));
            if !self.rule.is_off {
                self.order(survey, going, &staying[identity], advice);
            }
            if !self.rule.is_off && !self.is_guess && !identity.contains(&Part::Open) {
                self.warn(survey, going, &staying[identity], advice);
            }
        }
        let replaced =
            self.members.iter().filter(|(at, _)| action(*at) == Action::DeleteThenCreate);
        let turned = replaced.filter(|_| !self.is_guess && !self.rule.is_off);
        twins.distinct.extend(turned.map(|(at, _)| (*at, self.rule.id.clone())));
        clashing
    }

    /// Each of `staying` comes with whether it has the object already, and so does not make it.
    fn order(
        &self,
        survey: &Survey<'_>,
        going: &[usize],
        staying: &[(usize, bool)],
        advice: &mut Advice,
    ) {
        let makers: Vec<usize> =
            staying.iter().filter(|(_, is_kept)| !is_kept).map(|it| it.0).collect();
        let removals = going.iter().filter_map(|&at| match survey.subjects[at].action {
            Action::CreateThenDelete => None,
            Action::Update => Some(SubjectStep::Write(at)),
            _ => Some(SubjectStep::Delete(at)),
        });
        if going != makers {
            advice.orders.push(Order {
                rule: self.rule.id.clone(),
                reason: self.rule.reason.clone(),
                purpose: Purpose::SameObject,
                first: removals.collect(),
                then: makers.into_iter().map(SubjectStep::Write).collect(),
                settle: Duration::ZERO,
            });
        }
    }

    fn warn(
        &self,
        survey: &Survey<'_>,
        going: &[usize],
        staying: &[(usize, bool)],
        advice: &mut Advice,
    ) {
        for &at in going {
            let subject = &survey.subjects[at];
            let grant = survey.library.grant(&subject.address.resource);
            let removes = subject.action.deletes() && grant.is_none_or(|it| it.exclusive.is_none());
            let creates_first = subject.action == Action::CreateThenDelete;
            let exposed =
                staying.iter().find(|&&(other, is_kept)| is_kept || creates_first && other == at);
            advice
                .warnings
                .extend(exposed.filter(|_| removes).map(|it| (at, self.loss(survey, at, it.0))));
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

    /// A member with a list in its identity stands for one object for each element.
    fn identities(&self, survey: &Survey<'_>, view: View) -> BTreeSet<(usize, Identity)> {
        let present =
            self.members.iter().filter(|(at, selector)| survey.applies(selector, *at, view));
        let all = present.flat_map(|&(at, selector)| {
            let identities =
                selector.reading.holes().fold(vec![Identity::new()], |starts, (path, kind)| {
                    let parts = parts(survey, at, view, path, kind.unwrap_or(PLAIN));
                    let longer = |start: &Identity| {
                        Vec::from_iter(parts.iter().map(|it| [&start[..], &[*it]].concat()))
                    };
                    starts.iter().flat_map(longer).collect()
                });
            identities.into_iter().map(move |identity| (at, identity))
        });
        all.collect()
    }
}

fn parts(
    survey: &Survey<'_>,
    at: usize,
    view: View,
    path: &AttributePath,
    kind: &str,
) -> Vec<Part> {
    let subject = &survey.subjects[at];
    // A list that the provider only reports names objects that other resources stand for.
    let members = survey.library.grant(&subject.address.resource).map_or(&[][..], |it| &it.members);
    let is_unset = |name: &String| {
        subject.config.get(name).is_none_or(|it| it.is_known() && it.children().count() == 0)
    };
    if matches!(path, AttributePath::Own(names) if members.contains(&names[0]) && is_unset(&names[0]))
    {
        return Vec::new();
    }
    let parts = read::texts(subject, view, path).into_iter().map(|text| {
        let id = survey.resolve(kind, &text, at);
        let is_generated = subject.origin.is_some() && text::sole_origin(&text) == subject.origin;
        if is_generated || survey.is_certain(kind, id) { Part::Is(id) } else { Part::Open }
    });
    match Vec::from_iter(parts) {
        parts if !parts.is_empty() => parts,
        _ if read::is_unknown(subject, view, path) => vec![Part::Open],
        _ => vec![Part::Unset],
    }
}
