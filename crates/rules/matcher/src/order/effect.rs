//! Works out whether a change of a prerequisite gives its consumers something or takes it away.

use std::collections::{BTreeMap, HashSet};

use trueup_model::Action;
use trueup_value::Value;

use crate::attribute::{self, View};
use crate::definitions::{Exclusive, Grant};
use crate::index::ResourceIndex;
use crate::policy::Policy;
use crate::values::non_null;

/// Whether a relation, such as a prerequisite naming an object, exists before and after the plan.
#[derive(Clone, Copy, Default)]
pub(super) struct Presence {
    pub before: bool,
    pub after: bool,
}

impl Presence {
    /// Collects everything that `find` returns for either view, with the views that it appears in.
    pub(super) fn of_each<T: Ord, I: IntoIterator<Item = T>>(
        find: impl Fn(View) -> I,
    ) -> BTreeMap<T, Self> {
        let mut all = BTreeMap::<T, Self>::new();
        find(View::Prior).into_iter().for_each(|it| all.entry(it).or_default().before = true);
        find(View::Planned).into_iter().for_each(|it| all.entry(it).or_default().after = true);
        all
    }

    pub(super) fn is_in(self, view: View) -> bool {
        if view == View::Prior { self.before } else { self.after }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct StepEffect {
    pub gains: bool,
    pub loses: bool,
}

/// What each of a prerequisite's steps means to the consumers of one object.
#[derive(Clone, Copy)]
pub(super) struct Effect {
    pub write: StepEffect,
    pub delete: StepEffect,
}

/// A changing subject that a rule selects under `first`.
pub(super) struct Prerequisite<'s, 'a> {
    pub index: &'s ResourceIndex<'a>,
    pub at: usize,
    pub grant: Option<&'a Grant>,
    /// Says whether a principal in a policy may stand for the consumers.
    pub may_be_consumer: &'s dyn Fn(&str) -> bool,
}

impl Prerequisite<'_, '_> {
    pub(super) fn effect(&self, presence: Presence) -> Effect {
        let step = |before, after| match self.grant {
            Some(grant) => self.of_grant(grant, Presence { before, after }),
            None => StepEffect { gains: after, loses: before && !after },
        };
        let action = self.index.action(self.at);
        let deletes = action.deletes() && self.grant.is_none_or(|it| it.exclusive.is_none());
        Effect {
            write: match action {
                Action::Update => step(presence.before, presence.after),
                _ if action.creates() => step(false, presence.after),
                _ => StepEffect::default(),
            },
            delete: if deletes { step(presence.before, false) } else { StepEffect::default() },
        }
    }

    fn of_grant(&self, grant: &Grant, presence: Presence) -> StepEffect {
        let (subject, Presence { before, after }) = (&self.index.subjects[self.at], presence);
        let versions = |name: &str| {
            let read = |view| attribute::top_level(subject, view, name).filter(|it| !it.is_null());
            View::BOTH.map(|view| read(view).filter(|_| presence.is_in(view)))
        };
        let by_presence = StepEffect { gains: after && !before, loses: before && !after };
        match (&grant.document, &grant.members[..]) {
            _ if grant.exclusive == Some(Exclusive::OnlyRemoves) => {
                StepEffect { gains: false, loses: after }
            }
            (Some(name), _) => {
                let [old, new] = versions(name);
                // A document that cannot be read is assumed to grant something.
                let assumed = StepEffect { gains: old != new || !before, loses: false };
                self.of_document([old, new]).unwrap_or(if after { assumed } else { by_presence })
            }
            (None, []) => by_presence,
            (None, names) => {
                // A list that is not configured only reports what other resources have added.
                let configured =
                    names.iter().filter(|name| non_null(subject.config, name).is_some());
                let each = Vec::from_iter(configured.map(|name| of_members(versions(name))));
                StepEffect {
                    gains: each.iter().any(|it| it.gains),
                    loses: each.iter().any(|it| it.loses),
                }
            }
        }
    }

    fn of_document(&self, documents: [Option<Value>; 2]) -> Option<StepEffect> {
        let dialect = self.index.dialect(self.at)?;
        let [old, new] =
            documents.map(|it| it.map_or(Some(Policy::EMPTY), |it| dialect.parse(&it)));
        let (mut old, mut new) = (old?, new?);
        let gains = dialect.compare(&old, &new).gains();
        // A permission that is taken from someone else need not wait for these consumers.
        for policy in [&mut old, &mut new] {
            policy.statements.retain(|it| dialect.may_apply_to(it, self.may_be_consumer));
        }
        Some(StepEffect { gains, loses: dialect.compare(&old, &new).loses() })
    }
}

fn of_members([old, new]: [Option<Value>; 2]) -> StepEffect {
    if new.as_ref().is_some_and(|it| !it.is_wholly_known()) {
        return StepEffect { gains: true, loses: false };
    }
    let [old, new]: [HashSet<&Value>; 2] =
        [&old, &new].map(|list| list.iter().flat_map(Value::children).collect());
    StepEffect { gains: !new.is_subset(&old), loses: !old.is_subset(&new) }
}
