//! Whether a change of a prerequisite gives something or takes it away.

use std::collections::HashSet;

use trueup_model::Action;
use trueup_model::rules::RuleSubject;
use trueup_value::Value;

use crate::pack::{Exclusive, Grant};
use crate::policy::{Policy, Shift};
use crate::survey::{View, read};

/// Whether a prerequisite names one object before the change, and after it.
#[derive(Clone, Copy, Default)]
pub(super) struct Presence {
    pub before: bool,
    pub after: bool,
}

/// What each of a subject's steps means to the users of one object.
#[derive(Clone, Copy, Default)]
pub(super) struct Effect {
    pub write: Shift,
    pub delete: Shift,
}

/// `may_be_user` tells whether a principal in a policy may stand for the object's users.
pub(super) fn of(
    subject: &RuleSubject<'_>,
    grant: Option<&Grant>,
    presence: Presence,
    may_be_user: &dyn Fn(&str) -> bool,
) -> Effect {
    let shift = |before, after| match grant {
        Some(grant) => of_grant(subject, grant, Presence { before, after }, may_be_user),
        None => Shift { gains: after, loses: before && !after },
    };
    let action = subject.action;
    let deletes = action.deletes() && grant.is_none_or(|it| it.exclusive.is_none());
    Effect {
        write: match action {
            Action::Update => shift(presence.before, presence.after),
            _ if action.creates() => shift(false, presence.after),
            _ => Shift::default(),
        },
        delete: if deletes { shift(presence.before, false) } else { Shift::default() },
    }
}

fn of_grant(
    subject: &RuleSubject<'_>,
    grant: &Grant,
    presence: Presence,
    may_be_user: &dyn Fn(&str) -> bool,
) -> Shift {
    let side = |view, name: &str| {
        let is_present = if view == View::Prior { presence.before } else { presence.after };
        read::attribute(subject, view, name).filter(|it| is_present && !it.is_null())
    };
    let plain = Shift {
        gains: presence.after && !presence.before,
        loses: presence.before && !presence.after,
    };
    let shift = match (&grant.document, &grant.members[..]) {
        (Some(name), _) => {
            let (old, new) = (side(View::Prior, name), side(View::Planned, name));
            let parse = |it: &Option<Value>| it.as_ref().map_or(Some(Policy::EMPTY), Policy::parse);
            match parse(&old).zip(parse(&new)) {
                Some((old, new)) => Shift {
                    gains: old.shift_to(&new).gains,
                    // What is taken from someone else need not wait for these users.
                    loses: old.only_for(may_be_user).shift_to(&new.only_for(may_be_user)).loses,
                },
                // What cannot be read counts as a grant.
                None if presence.after => {
                    Shift { gains: old != new || !presence.before, loses: false }
                }
                None => plain,
            }
        }
        (None, []) => plain,
        (None, names) => names.iter().fold(Shift::default(), |sum, name| {
            // What the provider only reports is none of this resource's doing.
            let is_set = subject.config.get(name).is_some_and(|it| !it.is_null());
            let [old, new] = [View::Prior, View::Planned].map(|view| side(view, name));
            let one = if is_set { of_members(old, new) } else { Shift::default() };
            Shift { gains: sum.gains || one.gains, loses: sum.loses || one.loses }
        }),
    };
    match grant.exclusive {
        Some(Exclusive::OnlyRemoves) => Shift { gains: false, loses: presence.after },
        _ => shift,
    }
}

fn of_members(old: Option<Value>, new: Option<Value>) -> Shift {
    if new.as_ref().is_some_and(|it| !it.is_wholly_known()) {
        return Shift { gains: true, loses: false };
    }
    let [old, new]: [HashSet<&Value>; 2] =
        [&old, &new].map(|side| side.iter().flat_map(Value::children).collect());
    Shift { gains: !new.is_subset(&old), loses: !old.is_subset(&new) }
}
