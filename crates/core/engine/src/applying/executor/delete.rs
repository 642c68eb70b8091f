//! The steps that take an object out of the state: deleting and forgetting.

use std::cell::RefCell;

use trueup_model::plan::Change;
use trueup_model::provider::ProviderObject;
use trueup_model::state::{Edit, Object, Unmet};
use trueup_model::{Action, Activity, Halted, Inputs, ObjectAddress};

use super::{Executor, Performed, StepResult, Task};
use crate::applying::journal_writer::Intent;
use crate::pending_replacement;

impl Executor<'_> {
    pub(super) async fn forget(&self, change: &Change) -> StepResult {
        // If the create came first, the new object has already taken the old one's place.
        if change.action != Action::CreateThenDelete {
            self.writer.record(vec![Edit::Remove { address: change.address.clone() }]).await?;
        }
        self.notify_done(change, Activity::Forget);
        Ok(Performed::Unchanged)
    }

    pub(crate) async fn delete(&self, task: &Task<'_>) -> StepResult {
        let change @ Change { action, before, after, .. } = task.change;
        if action.is_replace() && change.lifecycle.retains {
            return self.forget(change).await;
        }
        let deposed = task.deposed_as.borrow().clone().or(change.address.deposed.clone());
        let address = ObjectAddress { deposed, ..change.address.clone() };
        let handle = self.handle(&address, &change.provider).await?;
        let slot = RefCell::new(Some(self.slot_for(task).await?));
        let keeps_slot = *action == Action::DeleteThenCreate;
        Box::pin(async {
            let old = self.writer.object(&address).ok_or(Halted)?;
            let activity = handle.start_activity(Activity::Delete, &before.value);
            let is_intact = !old.tainted || pending_replacement::reason(&old).is_some();
            if address.deposed.is_none() && is_intact {
                self.phase.report(self.program.before_delete(&address, &before.value).await)?;
            }
            // In a replacement, the planned private data belongs to the new object.
            let private = if action.is_replace() { before } else { after }.private.clone();
            let identity = before.identity.clone();
            let planned = ProviderObject { private, identity, ..handle.absent() };
            let inputs = Inputs { config: planned.value.clone(), meta: change.meta.clone() };
            let request = handle.apply_request(&before.value, &planned, &inputs);
            let edits_for = |remaining: Option<&ProviderObject>, succeeded: bool| {
                slot.borrow_mut().take_if(|_| !keeps_slot);
                let Some(remaining) = remaining else {
                    let removal = Edit::Remove { address: address.clone() };
                    return Ok(Vec::from_iter(succeeded.then_some(removal)));
                };
                let object = handle.encode(remaining, Some(&old))?;
                Ok(vec![handle.put(Object { unmet: Unmet::new(), ..object })])
            };
            let intent =
                Intent { change, action: Action::Delete, slot: (!keeps_slot).then_some(&slot) };
            let (_, activity) =
                self.writer.call(&handle, intent, request, || activity, edits_for).await?;
            activity.finish(&planned.value);
            task.slot.replace(slot.take());
            Ok(Performed::Changed)
        })
        .await
    }
}
