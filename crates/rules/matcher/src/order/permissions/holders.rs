//! Works out who holds which policy before and after a plan, and which step makes each difference.

use std::collections::{BTreeMap, BTreeSet};

use trueup_model::Action;
use trueup_model::rules::SubjectStep;

use crate::attribute::View;
use crate::index::{ObjectId, ResourceIndex};
use crate::order::effect::Presence;
use crate::order::updates::is_configured;
use crate::policy::{Policy, PolicyDialect, PolicyDiff, Statement};
use crate::rule::{OwnedAttribute, PermissionsRule};

/// Anything that has policies: a role, user, group, managed policy or resource. It is named by its
/// kind and its id within that kind.
pub(super) type Holder<'a> = (&'a str, ObjectId);

/// One step of the plan, with what it changes for some holder.
#[derive(Clone)]
pub(super) struct AccessChange {
    pub step: SubjectStep,
    pub diff: PolicyDiff,
}

/// A relation through which a holder gets the policies of `source`, such as a group membership.
pub(super) struct Attachment<'a> {
    pub source: Holder<'a>,
    pub is_boundary: bool,
    pub change: AttachmentChange,
    /// The step that adds or removes the attachment also creates or deletes the holder.
    pub changes_with_holder: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AttachmentChange {
    Unchanged,
    Added(SubjectStep),
    Removed(SubjectStep),
}

/// The policy documents that belong to one holder directly.
#[derive(Default)]
pub(super) struct OwnPolicies {
    pub before: Policy,
    pub after: Policy,
    pub changes: Vec<AccessChange>,
    /// The plan creates or deletes the holder itself.
    pub is_created_or_deleted: bool,
}

/// Reads the documents in `attributes`, keeping only the statements that are `relevant`.
pub(super) fn own_policies<'a>(
    index: &ResourceIndex<'_>,
    dialect: &dyn PolicyDialect,
    attributes: &'a [OwnedAttribute],
    relevant: impl Fn(&Statement) -> bool,
) -> BTreeMap<Holder<'a>, OwnPolicies> {
    let mut all = BTreeMap::<Holder<'a>, OwnPolicies>::new();
    for OwnedAttribute { kind, owner, path } in attributes {
        let owners = |view| {
            index.select_all(owner, kind, view).into_iter().map(|it| (it.object, it.subject))
        };
        for ((object, at), presence) in Presence::of_each(owners) {
            let is_own = !is_only_reported(index, at, path.first_name());
            let [before, after] = View::BOTH.map(|view| {
                let mut merged = Policy::EMPTY;
                if is_own && presence.is_in(view) {
                    let policies = index.policies(path, at, view).into_iter();
                    policies
                        .for_each(|it| merged.merge(it.unwrap_or_else(|| dialect.unreadable())));
                }
                merged.statements.retain(&relevant);
                merged
            });
            let (own, action) = (all.entry((kind, object)).or_default(), index.action(at));
            // A holder and its own documents come and go in one call, so nothing can come between.
            let changes_with_holder = creates_or_deletes(index, at, kind);
            own.is_created_or_deleted |= changes_with_holder;
            let mut record = |applies: bool, step, old: &Policy, new: &Policy| {
                let diff = applies.then(|| dialect.compare(old, new));
                let diff = diff.filter(|it| it.gains() || it.loses());
                own.changes.extend(diff.map(|diff| AccessChange { step, diff }));
            };
            let (write, delete) = (SubjectStep::Write(at), SubjectStep::Delete(at));
            record(action == Action::Update, write, &before, &after);
            record(action.creates() && !changes_with_holder, write, &Policy::EMPTY, &after);
            record(action.deletes() && !changes_with_holder, delete, &before, &Policy::EMPTY);
            own.before.merge(before);
            own.after.merge(after);
        }
    }
    all
}

pub(super) fn attachments<'a>(
    index: &ResourceIndex<'a>,
    rule: &'a PermissionsRule,
) -> BTreeMap<Holder<'a>, Vec<Attachment<'a>>> {
    let mut all = BTreeMap::<Holder<'a>, Vec<Attachment<'a>>>::new();
    let plain = rule.attachments.iter().map(|name| (name, false));
    for (name, is_boundary) in plain.chain(rule.boundaries.iter().map(|name| (name, true))) {
        let link = &index.definitions.links[name];
        let found = Presence::of_each(|view| {
            let targets = index.link_targets(name, view);
            let each = targets.iter().flat_map(|(&source, holders)| {
                holders.iter().map(move |&(holder, at)| (source, holder, at))
            });
            Vec::from_iter(each)
        });
        let separate =
            found.keys().filter(|it| !index.definitions.defines(index.resource(it.2), &link.to));
        let separate: BTreeSet<_> = separate.map(|&(source, holder, _)| (source, holder)).collect();
        for (&(source, holder, at), &presence) in &found {
            let changes_with_holder = creates_or_deletes(index, at, &link.to);
            // A holder's own list also reports what separate resources attach to it.
            if changes_with_holder && separate.contains(&(source, holder)) {
                continue;
            }
            let (source, changes) =
                ((&*link.from, source), attachment_changes(index, at, presence));
            let attachment =
                |change| Attachment { source, is_boundary, change, changes_with_holder };
            all.entry((&link.to, holder)).or_default().extend(changes.into_iter().map(attachment));
        }
    }
    all
}

fn attachment_changes(
    index: &ResourceIndex<'_>,
    at: usize,
    presence: Presence,
) -> Vec<AttachmentChange> {
    let is_exclusive = index.grant(at).is_some_and(|it| it.exclusive.is_some());
    let (write, delete) = (SubjectStep::Write(at), SubjectStep::Delete(at));
    match index.action(at) {
        Action::Update if !presence.before => vec![AttachmentChange::Added(write)],
        Action::Update if !presence.after => vec![AttachmentChange::Removed(write)],
        action if action.creates() || action.deletes() => {
            let added = presence.after.then_some(AttachmentChange::Added(write));
            let removed =
                (presence.before && !is_exclusive).then_some(AttachmentChange::Removed(delete));
            added.into_iter().chain(removed).collect()
        }
        _ => vec![AttachmentChange::Unchanged],
    }
}

/// Whether the subject stands for an object of `kind`, and the plan creates or deletes it.
fn creates_or_deletes(index: &ResourceIndex<'_>, at: usize, kind: &str) -> bool {
    let action = index.action(at);
    (action.creates() || action.deletes()) && index.definitions.defines(index.resource(at), kind)
}

/// Whether a configured resource leaves this argument unset. The provider then fills it with what
/// other resources have set.
fn is_only_reported(index: &ResourceIndex<'_>, at: usize, name: &str) -> bool {
    let subject = &index.subjects[at];
    subject.address.is_managed() && !subject.planned.is_null() && !is_configured(subject, name)
}
