//! Deletes that are taken out of the graph and made when the program has ended cleanly.
//!
//! A preview misses what a program declares in a callback on an unknown value, so the plan removes
//! those instances. Most removals simply wait in the graph for the program's end. The ones that the
//! plan puts before a replacement cannot wait there, so they are skipped and made later if possible.

use std::cell::RefCell;
use std::collections::HashSet;

use trueup_model::imperative::ImperativeRun;
use trueup_model::plan::Change;
use trueup_model::{Action, DeposedKey, Halted, Ignored, Inputs, InstanceAddress};
use trueup_value::{Path, Str, Value};

use crate::applying::executor::{Executor, Task};

#[derive(Default)]
pub(super) struct DeferredDeletes {
    /// The instances whose deletes were skipped, dependents first.
    skipped: RefCell<Vec<InstanceAddress>>,
    /// Those of `skipped` that the program has not declared since.
    undeclared: RefCell<HashSet<InstanceAddress>>,
    /// The replacements of announced instances, each with the key of its deposed object.
    replaced: RefCell<Vec<(Change, Option<DeposedKey>)>>,
}

impl DeferredDeletes {
    /// Whether an object that the plan is about to remove stays, at least until the program ends.
    pub(super) async fn keeps(
        &self,
        executor: &Executor<'_>,
        program: &dyn ImperativeRun,
        task: &Task<'_>,
    ) -> Result<bool, Halted> {
        let Change { action, address, .. } = task.change;
        Ok(match action {
            _ if address.deposed.is_some() => false,
            Action::Forget => {
                let objection = program.objection_to_forgetting(&address.instance);
                objection.map(|warning| executor.phase.warn(warning)).is_some()
            }
            Action::Delete if !blocks_replacement(executor, program, task).await? => {
                self.skipped.borrow_mut().push(address.instance.clone());
                self.undeclared.borrow_mut().insert(address.instance.clone());
                true
            }
            _ => false,
        })
    }

    /// The program has declared this instance after all, so its object stays.
    pub(super) fn cancel(&self, address: &InstanceAddress) {
        self.undeclared.borrow_mut().remove(address);
    }

    pub(super) fn add_replaced(&self, task: &Task<'_>) {
        self.replaced.borrow_mut().push((task.change.clone(), task.deposed_as.take()));
    }

    /// Makes the deletes one at a time, dependents first.
    pub(super) async fn delete_all(&self, executor: &Executor<'_>) -> Result<(), Halted> {
        let undeclared = self.undeclared.take();
        for address in self.skipped.take().iter().filter(|it| undeclared.contains(it)) {
            let change = executor.plan.change(&address.current()).ok_or(Halted)?;
            executor.delete(&Task::new(change)).await?;
        }
        for (change, deposed_as) in self.replaced.take().into_iter().rev() {
            let task = Task::new(&change);
            task.deposed_as.replace(deposed_as);
            executor.delete(&task).await?;
        }
        Ok(())
    }
}

/// Whether an object must be deleted before a delete-first replacement that it depends on. As in
/// Pulumi, that is so only if it could not outlive the replaced object: one of its inputs that
/// cannot be updated comes from that object, or from another object that could not outlive it.
async fn blocks_replacement(
    executor: &Executor<'_>,
    program: &dyn ImperativeRun,
    task: &Task<'_>,
) -> Result<bool, Halted> {
    let _slot = executor.slot_for(task).await?;
    let (mut pending, mut seen) = (vec![task.change], HashSet::new());
    while let Some(change) = pending.pop() {
        let Some(sources) = program.recorded_sources(&change.address.instance) else {
            return Ok(true);
        };
        for (attribute, source) in sources {
            // An object of one provider never keeps an object of another from being deleted.
            let is_deleted = |it: &&Change| {
                matches!(it.action, Action::DeleteThenCreate | Action::Delete)
                    && it.provider.source == change.provider.source
                    && !seen.contains(&it.address)
            };
            if let Some(source) = executor.plan.change(&source.current()).filter(is_deleted)
                && forces_replacement(executor, change, attribute).await?
            {
                if source.action == Action::DeleteThenCreate {
                    return Ok(true);
                }
                seen.insert(&source.address);
                pending.push(source);
            }
        }
    }
    Ok(false)
}

/// Asks the provider whether a new value of `attribute` would replace the object. If the provider
/// fails to answer, there is no reason to delete the object early.
async fn forces_replacement(
    executor: &Executor<'_>,
    change: &Change,
    attribute: Str,
) -> Result<bool, Halted> {
    let handle = executor.handle(&change.address, &change.provider).await?.silenced();
    let unknown = |old: &Value| Value::unknown(old.ty());
    let config = change.before.value.update_at(&Path::attribute(attribute).0, &unknown);
    let inputs = Inputs { config, meta: change.meta.clone() };
    let proposal = handle.propose(&change.before, &inputs, &Ignored::Nothing).await;
    Ok(proposal.is_ok_and(|it| !it.replace_paths.is_empty()))
}
