//! The steps that take an object out of the state: deleting and forgetting.

use trueup_model::plan::Change;
use trueup_model::provider::ProviderObject;
use trueup_model::state::{Edit, Object};
use trueup_model::{Action, Activity, Halted, ObjectAddress};

use super::Applying;
use super::operations::{Performed, Task, put};
use crate::instance::Committed;

impl Applying<'_> {
    pub(super) async fn forget(&self, change: &Change) -> Result<Performed, Halted> {
        // A create that went first has taken the old object's place already.
        if change.action != Action::CreateThenDelete {
            self.record(vec![Edit::Remove { address: change.address.clone() }]).await?;
        }
        self.tell_done_at_once(change, Activity::Forget);
        Ok(Performed::Unchanged)
    }

    pub(super) async fn delete(&self, task: &Task<'_>) -> Result<Performed, Halted> {
        let change = task.change;
        if change.action.is_replace() && change.lifecycle.retains {
            return self.forget(change).await;
        }
        let deposed = task.halfway.deposed_as.borrow().clone().or(change.address.deposed.clone());
        let address = ObjectAddress { deposed, ..change.address.clone() };
        let handle = self.handle(address.clone(), &change.provider).await?;
        let slot = self.slot(task.halfway).await?;
        Box::pin(async {
            let old = self.state.borrow().object(&address).cloned().ok_or(Halted)?;
            let (prior, meta) = (&change.before.value, change.meta.as_ref());
            let underway = handle.begin(Activity::Delete, prior);
            let is_whole = !old.tainted || crate::replace_mark::reason(&old).is_some();
            if address.deposed.is_none() && is_whole {
                self.phase.report(self.run.before_delete(&address, prior).await)?;
            }
            // A replacement's planned private data belongs to the new object.
            let private = if change.action.is_replace() { &change.before } else { &change.after }
                .private
                .clone();
            let planned = ProviderObject {
                private,
                identity: change.before.identity.clone(),
                ..handle.absent()
            };
            self.record(vec![Edit::Begin {
                address: address.clone(),
                action: Action::Delete,
                recovery_hint: None,
            }])
            .await?;
            let Committed { object, answered, result } =
                handle.commit(prior, &planned, &planned.value, meta).await;
            let mut edits =
                Vec::from_iter(answered.then(|| Edit::End { address: address.clone() }));
            if let Some(remaining) = object {
                let object = handle.store(
                    &remaining,
                    old.dependencies.clone(),
                    old.create_before_destroy,
                )?;
                edits.push(put(
                    &handle,
                    Object {
                        tainted: old.tainted,
                        memo: old.memo.clone(),
                        baseline: old.baseline.clone(),
                        ..object
                    },
                ));
            } else if result.is_ok() {
                edits.push(Edit::Remove { address: address.clone() });
            }
            self.record(edits).await.and(result)?;
            underway.finish(&planned.value);
            task.halfway.slot.replace((change.action == Action::DeleteThenCreate).then_some(slot));
            Ok(Performed::Changed)
        })
        .await
    }
}
