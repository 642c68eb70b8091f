//! Replacing an object while something that depends on it waits for a later round.
//!
//! OpenTofu destroys dependents first. To keep that order, a replacement that creates first leaves
//! its old object to the later round, and one that destroys first waits whole. If the later round
//! cannot be planned without it, the dependents that cannot outlast it are destroyed in this one.

use std::collections::HashMap;

use trueup_diagnostic::Diagnostic;
use trueup_model::plan::Change;
use trueup_model::provider::StoredAttributes;
use trueup_model::{Action, DependencyIndex, InstanceAddress, InstanceKey, Removal, RemovalAction};
use trueup_value::{Value, json};

use super::rounds::{Held, Hold};
use super::{Entry, Planning};
use crate::instance::Known;

impl Planning<'_> {
    /// Decides what becomes of a replacement whose old object may still be used.
    pub(super) fn spare_what_is_still_used(&self, entry: &mut Entry, held: &mut Held) {
        let change = &entry.decision.change;
        let Some(wanted) = entry.wanted.as_mut().filter(|_| self.is_still_used(change)) else {
            return;
        };
        if change.action == Action::CreateThenDelete {
            wanted.keeps_old = true;
            self.rounds.note_still_used(format!("{} (the old object)", change.address));
        } else if self.can_wait(change) {
            held.insert(change.address.instance.clone(), Hold::StillUsed);
        }
    }

    fn is_still_used(&self, change: &Change) -> bool {
        change.action.is_replace()
            && self.rounds.still_used.borrow().contains(&change.address.instance.block())
    }

    fn can_wait(&self, change: &Change) -> bool {
        let awaited = self.rounds.awaited.borrow();
        !self.rounds.is_last_pass
            && !awaited.contains(&change.address.instance.block())
            && !awaited.contains(&DependencyIndex::mark())
    }

    /// Plans the removal of each waiting object that holds the id of one which this round has to
    /// destroy, in its key or in an argument that cannot be updated.
    pub(super) async fn remove_what_cannot_outlast(&self, waiting: &[(InstanceAddress, Known)]) {
        let mut going: Vec<Change> = (self.entries.borrow().values())
            .map(|entry| &entry.decision.change)
            .filter(|it| it.action == Action::DeleteThenCreate)
            .filter(|it| self.is_still_used(it) && !self.can_wait(it))
            .cloned()
            .collect();
        let holders = if going.is_empty() { HashMap::new() } else { holders_of_strings(waiting) };
        while let Some(used) = going.pop() {
            for name in lost_names(&used) {
                for (address, known) in holders.get(&name).into_iter().flatten().copied() {
                    if known.object.dependencies.contains(&used.address.instance.block())
                        && !self.entries.borrow().contains_key(&address.current())
                    {
                        going.extend(self.remove_if_bound(address, known, &name, &used).await);
                    }
                }
            }
        }
    }

    /// Returns what the later round would have done to the object, if it is removed now.
    async fn remove_if_bound(
        &self,
        address: &InstanceAddress,
        known: &Known,
        name: &str,
        used: &Change,
    ) -> Option<Change> {
        let program = self.phase.session.program;
        let removal = program.removal(address, &known.object.dependencies);
        let provider = removal.provider.as_ref().unwrap_or(&known.provider);
        if let Some(provisional) = self.provisional(provider).await
            && !self.can_plan_with(&provisional).await
        {
            return None;
        }
        let replacement = match keys(address).any(|key| key == name) {
            true => None,
            false => Some(self.replacement_forced_by(name, address, known).await?),
        };
        let action = if removal.action == (RemovalAction::Later { prevent_destroy: true }) {
            RemovalAction::Protected
        } else {
            RemovalAction::Delete(None)
        };
        self.plan_removal(address.current(), known.clone(), Removal { action, ..removal })
            .await
            .ok()?;
        let detail = format!(
            "{address} holds the id of {}, which is destroyed in this round. So it is destroyed first, and the later round creates what takes its place.",
            used.address
        );
        self.phase.warn(Diagnostic::warning("Dependent is destroyed a round early", detail));
        match replacement {
            Some(change) => {
                self.rounds.replaced_early.borrow_mut().insert(address.clone(), change.clone());
                Some(change)
            }
            None => Some(self.entries.borrow().get(&address.current())?.decision.change.clone()),
        }
    }

    /// Asks the provider, with as much of the instance's arguments as is known.
    async fn replacement_forced_by(
        &self,
        name: &str,
        address: &InstanceAddress,
        known: &Known,
    ) -> Option<Change> {
        let mut desired = self.rounds.forecast_for(address)?;
        desired.address = address.clone();
        let (handle, _) = self.handle(address.current(), &desired.provider, None).await.ok()?;
        let _slot = self.phase.slot(0).await.ok()?;
        let trial = handle.silenced();
        let change =
            trial.decide(&desired, Some(known), self.options.mode, false).await.ok()?.change;
        let mut forcing = change.replace_paths.iter().filter_map(|it| change.before.value.at(it));
        forcing.any(|value| strings(&value).contains(&name)).then_some(change)
    }
}

/// The id of an object that is destroyed, and the strings made from it, such as an ARN. There are
/// none if the id is a name that the new object is given too.
fn lost_names(change: &Change) -> Vec<String> {
    let (before, after) = (&change.before.value, &change.after.value);
    let id = before.get("id");
    let Some(id) = id.as_ref().and_then(Value::as_str).filter(|id| !id.is_empty()) else {
        return Vec::new();
    };
    let kept: Vec<&str> = after.children().filter_map(Value::as_str).collect();
    let names = before.children().filter_map(Value::as_str);
    let lost = names.filter(|it| it.contains(id) && !kept.contains(it) && !kept.contains(&id));
    lost.map(String::from).collect()
}

fn holders_of_strings(
    objects: &[(InstanceAddress, Known)],
) -> HashMap<String, Vec<&(InstanceAddress, Known)>> {
    let mut holders = HashMap::<String, Vec<_>>::new();
    for holder @ (address, known) in objects {
        let StoredAttributes::Json(stored) = &known.object.stored.attributes else { continue };
        let Ok(value) = json::implied(stored.text()) else { continue };
        let mut held = strings(&value);
        held.extend(keys(address));
        held.sort_unstable();
        held.dedup();
        held.into_iter().for_each(|text| holders.entry(text.into()).or_default().push(holder));
    }
    holders
}

fn strings(value: &Value) -> Vec<&str> {
    value.as_str().into_iter().chain(value.children().flat_map(strings)).collect()
}

/// The `for_each` keys of an instance and of the modules around it.
fn keys(address: &InstanceAddress) -> impl Iterator<Item = &str> {
    let keys = address.module.0.iter().map(|step| &step.key).chain([&address.key]);
    keys.filter_map(|key| if let InstanceKey::Name(name) = key { Some(&**name) } else { None })
}
