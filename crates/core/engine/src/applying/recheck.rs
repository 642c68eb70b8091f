//! A replacement that is made only if its final inputs still call for it.

use std::sync::Arc;

use trueup_model::state::Object;
use trueup_model::{Action, Halted, Inputs};

use super::Applying;
use super::operations::{Performed, Task, put};

impl Applying<'_> {
    /// The create of such a replacement. A delete that goes first is made here too.
    pub(super) async fn replace_if_needed(
        &self,
        task: &Task<'_>,
        inputs: &Inputs,
    ) -> Result<Performed, Halted> {
        let change = task.change;
        let handle = self.handle(change.address.clone(), &change.provider).await?;
        let slot = self.slot(task.halfway).await?;
        handle.validate(&inputs.config).await?;
        let ignored = change.adjustments.widening(&change.lifecycle.ignored);
        let proposal = handle.propose(&change.before, inputs, &ignored).await?;
        drop(slot);
        if proposal.action == Action::NoOp && proposal.replace_paths.is_empty() {
            task.halfway.has_nothing_to_delete.set(true);
            let old = self.state.borrow().object(&change.address).cloned().ok_or(Halted)?;
            let dependencies = change.dependencies.clone();
            self.record(vec![put(&handle, Object { dependencies, ..Arc::unwrap_or_clone(old) })])
                .await?;
            return self
                .conclude(change, &change.before.value)
                .await
                .map(|()| Performed::Unchanged);
        }
        if change.action == Action::DeleteThenCreate {
            let planned = &proposal.planned.value;
            self.checks.before_delete(change, &inputs.config, planned, &self.board)?;
            task.halfway.has_nothing_to_delete.set(true);
            self.delete(task).await?;
        }
        self.produce(task, inputs).await
    }
}
