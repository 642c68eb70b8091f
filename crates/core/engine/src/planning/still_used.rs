//! Replacing an object while something that depends on it waits for a later round.
//!
//! OpenTofu destroys dependents first, and that order must hold across rounds. So a create-first
//! replacement leaves its old object for the later round to delete, and a delete-first replacement
//! waits for that round entirely. If the later round cannot be planned until the replacement is
//! made, then the dependents that cannot outlive the old object are destroyed in this round.

use std::collections::HashMap;

use trueup_diagnostic::Diagnostic;
use trueup_model::plan::Change;
use trueup_model::{Action, InstanceAddress, InstanceKey, Removal, RemovalAction};
use trueup_value::{Value, json};

use super::PlanningPass;
use super::later_round::{HeldBack, HoldReason};
use crate::instance::RecordedObject;
use crate::plan_entry::PlanEntry;

impl PlanningPass<'_> {
    /// If an entry replaces an object that something waiting may still use, puts off its delete or
    /// holds the whole entry back.
    pub(super) fn keep_if_still_used(&self, entry: &mut PlanEntry, held: &mut HeldBack) {
        let change = &entry.decision.change;
        let Some(declaration) = entry.declaration.as_mut().filter(|_| self.is_still_used(change))
        else {
            return;
        };
        if change.action == Action::CreateThenDelete {
            declaration.keeps_old = true;
            self.later_round.note_still_used(format!("{} (the old object)", change.address));
        } else if self.can_wait(change) {
            held.insert(change.address.instance.clone(), HoldReason::StillUsed);
        }
    }

    fn is_still_used(&self, change: &Change) -> bool {
        change.action.is_replace()
            && change.action.deletes()
            && self.later_round.still_used.borrow().contains(&change.address.instance.block())
    }

    /// Whether a replacement can be held back. It cannot if the later round needs a value from it.
    fn can_wait(&self, change: &Change) -> bool {
        let awaited = self.later_round.awaited.borrow();
        self.later_round.can_hold_more() && !awaited.contains(&change.address.instance.block())
    }

    /// Plans the removal of each waiting object that cannot outlive an object which this round has
    /// to destroy. That is one which holds the other's id in its instance key, or in an argument
    /// that cannot be updated.
    pub(super) async fn remove_what_cannot_outlast(
        &self,
        waiting: &[(InstanceAddress, RecordedObject)],
    ) {
        let mut deleted: Vec<Change> = (self.entries.borrow().values())
            .map(|entry| entry.change())
            .filter(|it| it.action == Action::DeleteThenCreate)
            .filter(|it| self.is_still_used(it) && !self.can_wait(it))
            .cloned()
            .collect();
        let holders = if deleted.is_empty() { HashMap::new() } else { holders_of_strings(waiting) };
        while let Some(used) = deleted.pop() {
            for name in lost_names(&used) {
                for (address, recorded) in holders.get(&name).into_iter().flatten().copied() {
                    if recorded.object.dependencies.contains(&used.address.instance.block())
                        && !self.entries.borrow().contains_key(&address.current())
                    {
                        deleted.extend(self.remove_if_bound(address, recorded, &name, &used).await);
                    }
                }
            }
        }
    }

    /// Plans the removal of a waiting object if it is bound to `name`, which `used` is about to
    /// lose. If so, returns the change that the later round would have made to it.
    async fn remove_if_bound(
        &self,
        address: &InstanceAddress,
        recorded: &RecordedObject,
        name: &str,
        used: &Change,
    ) -> Option<Change> {
        let program = self.phase.session.program;
        let removal = program.removal(address, &recorded.object.dependencies);
        if removal.reason_to_keep(recorded.object.skip_destroy).is_some() {
            return None;
        }
        let provider = removal.provider.as_ref().unwrap_or(&recorded.provider);
        if let Some(provisional) = self.provisional(provider).await
            && !self.can_plan_with(&provisional).await
        {
            return None;
        }
        let replacement = match keys(address).any(|key| key == name) {
            true => None,
            false => Some(self.replacement_forced_by(name, address, recorded).await?),
        };
        let action = if removal.action == (RemovalAction::Later { prevent_destroy: true }) {
            RemovalAction::Protected
        } else {
            RemovalAction::Delete(None)
        };
        self.plan_removal(address.current(), recorded.clone(), Removal { action, ..removal })
            .await
            .ok()?;
        let detail = format!(
            "{address} holds the id of {}, which is destroyed in this round. So it is destroyed first, and the later round creates what takes its place.",
            used.address
        );
        self.phase.warn(Diagnostic::warning("Dependent is destroyed a round early", detail));
        match replacement {
            Some(change) => {
                self.later_round
                    .replaced_early
                    .borrow_mut()
                    .insert(address.clone(), change.clone());
                Some(change)
            }
            None => Some(self.entries.borrow().get(&address.current())?.decision.change.clone()),
        }
    }

    /// Asks the provider to plan the instance with the arguments that are known so far. Returns the
    /// change if an argument that holds `name` forces a replacement.
    async fn replacement_forced_by(
        &self,
        name: &str,
        address: &InstanceAddress,
        recorded: &RecordedObject,
    ) -> Option<Change> {
        let mut desired = self.later_round.declaration_of(address)?;
        desired.address = address.clone();
        let (handle, _) = self.handle(address.current(), &desired.provider, None).await.ok()?;
        let _slot = self.phase.slot(0).await.ok()?;
        let trial = handle.silenced();
        let change =
            trial.decide(&desired, Some(recorded), self.options.mode, false).await.ok()?.change;
        let mut forcing = change.replace_paths.iter().filter_map(|it| change.before.value.at(it));
        forcing.any(|value| strings(&value).contains(&name)).then_some(change)
    }
}

/// The id of an object that is destroyed, and the attributes that contain it, such as an ARN. There
/// are none if the id is a name that the new object gets too.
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

/// For each string, the objects that hold it in an attribute or in an instance key.
fn holders_of_strings(
    objects: &[(InstanceAddress, RecordedObject)],
) -> HashMap<String, Vec<&(InstanceAddress, RecordedObject)>> {
    let mut holders = HashMap::<String, Vec<_>>::new();
    for holder @ (address, recorded) in objects {
        let Some(stored) = recorded.object.stored.json() else { continue };
        let Ok(value) = json::implied(stored) else { continue };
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
