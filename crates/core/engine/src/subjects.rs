//! Converts changes to the form in which rules see them.

use std::collections::{HashMap, HashSet};

use trueup_model::plan::Change;
use trueup_model::rules::RuleSubject;
use trueup_model::{Action, InstanceAddress, Program, ProviderAddress};
use trueup_value::Value;

use crate::plan_entry::PlanEntry;

/// A subject for an instance of which only the values are known, and not their origins or its
/// provider's settings.
pub(crate) fn of_value<'s>(
    address: &'s InstanceAddress,
    provider: &'s ProviderAddress,
    action: Action,
    prior: &'s Value,
    planned: &'s Value,
) -> RuleSubject<'s> {
    let (settings, origin, config) = (None, None, planned);
    RuleSubject { address, provider, settings, action, origin, prior, planned, config }
}

pub(crate) fn without_settings(change: &Change) -> RuleSubject<'_> {
    let Change { address, provider, action, before, after, .. } = change;
    of_value(&address.instance, provider, *action, &before.value, &after.value)
}

/// Owns the settings of each provider configuration in use, so that subjects can borrow them.
pub(crate) struct ProviderSettings<'a>(HashMap<&'a ProviderAddress, Option<Value>>);

impl<'a> ProviderSettings<'a> {
    /// Afterwards, subjects can be made only for these changes.
    pub(crate) fn of(changes: impl Iterator<Item = &'a Change>, program: &dyn Program) -> Self {
        let providers: HashSet<_> = changes.map(|change| &change.provider).collect();
        Self(providers.into_iter().map(|it| (it, program.settings(it))).collect())
    }

    pub(crate) fn subject<'s>(&'s self, change: &'s Change) -> RuleSubject<'s> {
        RuleSubject { settings: self.0[&change.provider].as_ref(), ..without_settings(change) }
    }

    /// Like `subject`, but with the origin and the configuration of an instance that the program
    /// declares.
    pub(crate) fn subject_of_entry<'s>(&'s self, entry: &'s PlanEntry) -> RuleSubject<'s> {
        let subject = self.subject(entry.change());
        match &entry.declaration {
            Some(it) => RuleSubject {
                origin: Some(it.origin),
                planned: &it.seen,
                config: &it.config,
                ..subject
            },
            // An invocation that a delete triggers needs what is in force now, as a delete does.
            None if entry.invocation.is_some() => RuleSubject { action: Action::Delete, ..subject },
            None => subject,
        }
    }
}
