//! Changes as rules see them.

use std::collections::{HashMap, HashSet};

use trueup_model::plan::Change;
use trueup_model::rules::RuleSubject;
use trueup_model::{Action, InstanceAddress, Program, ProviderAddress};
use trueup_value::Value;

use crate::planning::Entry;

/// An instance of which only a value is at hand, with neither origins nor its provider's settings.
pub(crate) fn of_value<'s>(
    address: &'s InstanceAddress,
    provider: &'s ProviderAddress,
    action: Action,
    prior: &'s Value,
    planned: &'s Value,
) -> RuleSubject<'s> {
    RuleSubject {
        address,
        provider,
        settings: None,
        action,
        origin: None,
        prior,
        planned,
        config: planned,
    }
}

pub(crate) fn without_settings(change: &Change) -> RuleSubject<'_> {
    let Change { address, provider, action, before, after, .. } = change;
    of_value(&address.instance, provider, *action, &before.value, &after.value)
}

/// Holds the settings of each provider configuration that is in use, for subjects to borrow.
pub(crate) struct Subjects<'a>(HashMap<&'a ProviderAddress, Option<Value>>);

impl<'a> Subjects<'a> {
    /// Only these changes can be asked about afterwards.
    pub(crate) fn among(changes: impl Iterator<Item = &'a Change>, program: &dyn Program) -> Self {
        let providers: HashSet<_> = changes.map(|change| &change.provider).collect();
        Self(providers.into_iter().map(|it| (it, program.settings(it))).collect())
    }

    pub(crate) fn of_change<'s>(&'s self, change: &'s Change) -> RuleSubject<'s> {
        RuleSubject { settings: self.0[&change.provider].as_ref(), ..without_settings(change) }
    }

    /// While planning, an instance that is wanted also has its origin and its configuration.
    pub(crate) fn of_entry<'s>(&'s self, entry: &'s Entry) -> RuleSubject<'s> {
        let subject = self.of_change(&entry.decision.change);
        match &entry.wanted {
            Some(it) => RuleSubject {
                origin: Some(it.origin),
                planned: &it.seen,
                config: &it.config,
                ..subject
            },
            None => subject,
        }
    }
}
