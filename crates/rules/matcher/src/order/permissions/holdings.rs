//! Who holds which policy before and after a plan, and which step makes each difference.

use std::collections::{BTreeMap, BTreeSet};

use trueup_model::Action;
use trueup_model::rules::SubjectStep;

use crate::pack::{Held, Permissions};
use crate::policy::{Difference, Policy};
use crate::survey::{Id, Survey, View};

/// A role, user, group, managed policy or resource, as its kind and its id among that kind.
pub(super) type Holder<'a> = (&'a str, Id);

/// One step of the plan, with what it changes for some holder.
#[derive(Clone)]
pub(super) struct Change {
    pub step: SubjectStep,
    pub difference: Difference,
}

/// A way in which one holder has the policies of another, such as an attachment or a membership.
pub(super) struct Attachment<'a> {
    pub source: Holder<'a>,
    pub is_boundary: bool,
    pub course: Course,
    /// Its step creates or deletes the holder itself.
    pub comes_with_holder: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Course {
    Stays,
    Begins(SubjectStep),
    Ends(SubjectStep),
}

/// The policy documents that one holder has of its own.
#[derive(Default)]
pub(super) struct Documents {
    pub before: Policy,
    pub after: Policy,
    pub changes: Vec<Change>,
    /// The plan creates or deletes the holder itself.
    pub comes_or_goes: bool,
}

pub(super) fn documents<'a>(
    survey: &Survey<'_>,
    written: &'a [Held],
    relevant: fn(Policy) -> Policy,
) -> BTreeMap<Holder<'a>, Documents> {
    let mut all = BTreeMap::<Holder<'a>, Documents>::new();
    for Held { kind, holder, path } in written {
        let named = |view| {
            let named = survey.select(std::slice::from_ref(holder), kind, view, |_| true);
            named.into_iter().map(|it| (it.object, it.subject)).collect()
        };
        for ((object, at), presence) in presences(named) {
            let is_left_unset = is_only_reported(survey, at, path.first_name());
            let [before, after] = [(View::Prior, presence[0]), (View::Planned, presence[1])].map(
                |(view, is_present)| {
                    let mut sum = Policy::EMPTY;
                    if is_present && !is_left_unset {
                        let policies = survey.policies(path, at, view).into_iter();
                        policies.for_each(|it| sum.merge(it.unwrap_or_else(Policy::unreadable)));
                    }
                    relevant(sum)
                },
            );
            let documents = all.entry((kind, object)).or_default();
            let action = survey.subjects[at].action;
            let comes_or_goes = defines(survey, kind, at) && (action.creates() || action.deletes());
            documents.comes_or_goes |= comes_or_goes;
            let mut note = |step, old: &Policy, new: &Policy| {
                let difference = old.difference_to(new);
                if difference.gains() || difference.loses() {
                    documents.changes.push(Change { step, difference });
                }
            };
            match action {
                Action::Update => note(SubjectStep::Write(at), &before, &after),
                // A holder and its own documents come and go in one call, so nothing comes between.
                _ if comes_or_goes => {}
                _ => {
                    if action.creates() {
                        note(SubjectStep::Write(at), &Policy::EMPTY, &after);
                    }
                    if action.deletes() {
                        note(SubjectStep::Delete(at), &before, &Policy::EMPTY);
                    }
                }
            }
            documents.before.merge(before);
            documents.after.merge(after);
        }
    }
    all
}

pub(super) fn attachments<'a>(
    survey: &Survey<'a>,
    rule: &'a Permissions,
) -> BTreeMap<Holder<'a>, Vec<Attachment<'a>>> {
    let mut all = BTreeMap::<Holder<'a>, Vec<Attachment<'a>>>::new();
    let plain = rule.attachments.iter().map(|name| (name, false));
    for (name, is_boundary) in plain.chain(rule.boundaries.iter().map(|name| (name, true))) {
        let link = &survey.library.links[name];
        let found = presences(|view| {
            let crossings = survey.crossings(name, view);
            let each = crossings.iter().flat_map(|(&source, holders)| {
                holders.iter().map(move |&(holder, at)| (source, holder, at))
            });
            each.collect()
        });
        let separate = found.keys().filter(|(.., at)| !defines(survey, &link.to, *at));
        let separate: BTreeSet<_> = separate.map(|&(source, holder, _)| (source, holder)).collect();
        for (&(source, holder, at), &presence) in &found {
            let action = survey.subjects[at].action;
            let comes_with_holder =
                defines(survey, &link.to, at) && (action.creates() || action.deletes());
            // A role also lists what separate resources attach to it.
            if comes_with_holder && separate.contains(&(source, holder)) {
                continue;
            }
            let attachments = courses(survey, at, presence).into_iter().map(|course| Attachment {
                source: (&link.from, source),
                is_boundary,
                course,
                comes_with_holder,
            });
            all.entry((&link.to, holder)).or_default().extend(attachments);
        }
    }
    all
}

fn courses(survey: &Survey<'_>, at: usize, [before, after]: [bool; 2]) -> Vec<Course> {
    let subject = &survey.subjects[at];
    let grant = survey.library.grant(&subject.address.resource);
    let is_exclusive = grant.is_some_and(|it| it.exclusive.is_some());
    match subject.action {
        Action::Update if !before => vec![Course::Begins(SubjectStep::Write(at))],
        Action::Update if !after => vec![Course::Ends(SubjectStep::Write(at))],
        action if action.creates() || action.deletes() => {
            let begins = after.then_some(Course::Begins(SubjectStep::Write(at)));
            let ends = (before && !is_exclusive).then_some(Course::Ends(SubjectStep::Delete(at)));
            begins.into_iter().chain(ends).collect()
        }
        _ => vec![Course::Stays],
    }
}

/// Everything that `find` gives in either view, with whether it does so before and after the plan.
fn presences<T: Ord>(find: impl Fn(View) -> Vec<T>) -> BTreeMap<T, [bool; 2]> {
    let mut all = BTreeMap::<T, [bool; 2]>::new();
    for (side, view) in [View::Prior, View::Planned].into_iter().enumerate() {
        find(view).into_iter().for_each(|it| all.entry(it).or_default()[side] = true);
    }
    all
}

/// Whether the subject is the resource that stands for an object of this kind.
fn defines(survey: &Survey<'_>, kind: &str, at: usize) -> bool {
    let resource = &survey.subjects[at].address.resource;
    survey.library.kinds[kind].defined_by.iter().any(|(types, _)| types.has(resource))
}

/// Whether a wanted resource leaves this argument to the provider, which then reports what other
/// resources have set.
fn is_only_reported(survey: &Survey<'_>, at: usize, name: &str) -> bool {
    let subject = &survey.subjects[at];
    subject.address.is_managed()
        && !subject.planned.is_null()
        && !crate::order::is_configured(subject, name)
}
