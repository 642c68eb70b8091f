//! Removals that a running program may yet make needless.
//!
//! A preview misses what a program declares in a callback on an unknown value, so the plan removes
//! it. Most removals wait for the program's end, and are called off if it declares the instance.
//! Those that the plan puts before a replacement cannot wait in the graph, and are dealt with here.

use std::cell::RefCell;
use std::collections::HashSet;

use trueup_model::imperative::ImperativeRun;
use trueup_model::plan::Change;
use trueup_model::{Action, Halted, Ignored, Inputs, InstanceAddress};
use trueup_value::{Path, Str, Value};

use super::Applying;
use super::operations::{Halfway, Task};

/// Deletes that were passed over, to be made when the program has ended without declaring them.
#[derive(Default)]
pub(super) struct Postponed {
    /// Dependents come first.
    order: RefCell<Vec<InstanceAddress>>,
    due: RefCell<HashSet<InstanceAddress>>,
}

impl Postponed {
    pub(super) fn call_off(&self, address: &InstanceAddress) {
        self.due.borrow_mut().remove(address);
    }
}

impl<'a> Applying<'a> {
    /// Whether an object that the plan is about to remove stays, at least until the program ends.
    pub(super) async fn spares(&self, task: &Task<'_>) -> Result<bool, Halted> {
        let Change { action, address, .. } = task.change;
        let Some(pace) = self.run.imperative().filter(|_| address.deposed.is_none()) else {
            return Ok(false);
        };
        Ok(match action {
            Action::Forget => {
                let objection = pace.objection_to_forgetting(&address.instance);
                objection.map(|warning| self.phase.warn(warning)).is_some()
            }
            Action::Delete if !self.is_in_the_way(task, pace).await? => {
                self.postponed.order.borrow_mut().push(address.instance.clone());
                self.postponed.due.borrow_mut().insert(address.instance.clone());
                true
            }
            _ => false,
        })
    }

    pub(super) async fn delete_postponed(&self) -> Result<(), Halted> {
        let due = self.postponed.due.take();
        for address in self.postponed.order.take().iter().filter(|it| due.contains(it)) {
            let change = self.change_of(address).ok_or(Halted)?;
            self.delete(&Task { change, halfway: &Halfway::default() }).await?;
        }
        Ok(())
    }

    /// As in Pulumi, an object goes before a replacement that deletes first only if it could not
    /// outlive it: an input that cannot be updated comes from there, or from another such object.
    async fn is_in_the_way(
        &self,
        task: &Task<'_>,
        pace: &dyn ImperativeRun,
    ) -> Result<bool, Halted> {
        let _slot = self.slot(task.halfway).await?;
        let (mut pending, mut seen) = (vec![task.change], HashSet::new());
        while let Some(change) = pending.pop() {
            let Some(sources) = pace.recorded_sources(&change.address.instance) else {
                return Ok(true);
            };
            for (attribute, source) in sources {
                // Nothing in one provider's cloud keeps an object of another from being deleted.
                let goes = |it: &&Change| {
                    matches!(it.action, Action::DeleteThenCreate | Action::Delete)
                        && it.provider.source == change.provider.source
                };
                let Some(source) = self.change_of(&source).filter(goes) else { continue };
                if seen.contains(&source.address) || !self.is_replaced_by(change, attribute).await?
                {
                    continue;
                }
                if source.action == Action::DeleteThenCreate {
                    return Ok(true);
                }
                seen.insert(&source.address);
                pending.push(source);
            }
        }
        Ok(false)
    }

    /// Whether another value of `attribute` would replace the object. A provider that cannot say
    /// gives no reason to delete it.
    async fn is_replaced_by(&self, change: &Change, attribute: Str) -> Result<bool, Halted> {
        let mut handle = self.handle(change.address.clone(), &change.provider).await?;
        handle.is_silent = true;
        let unknown = |old: &Value| Value::unknown(old.ty());
        let config = change.before.value.update_at(&Path::attribute(attribute).0, &unknown);
        let inputs = Inputs { config, meta: change.meta.clone() };
        let proposal = handle.propose(&change.before, &inputs, &Ignored::Nothing).await;
        Ok(proposal.is_ok_and(|it| !it.replace_paths.is_empty()))
    }

    /// A plan's changes are in the order of their addresses.
    fn change_of(&self, address: &InstanceAddress) -> Option<&'a Change> {
        let (changes, address) = (&self.plan.changes, address.current());
        changes.binary_search_by(|it| it.address.cmp(&address)).ok().map(|at| &changes[at])
    }
}
