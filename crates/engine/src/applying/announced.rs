//! Instances that the program announces while the plan is being applied.

use trueup_model::{Action, Desired, Event, Halted, Mode};
use trueup_plan::Step;
use trueup_state::Edit;

use super::Applying;
use super::operations::{Halfway, Performed, Task};
use crate::instance::Known;

impl Applying<'_> {
    /// Plans and applies, in one go, an instance that the plan did not show.
    pub(super) async fn perform_announced(&self, desired: &Desired) -> Result<Performed, Halted> {
        let address = desired.address.current();
        let handle = self.handle(address.clone(), &desired.provider).await?;
        if !desired.inputs.config.is_wholly_known() {
            return Err(self.never_known(&handle));
        }
        let known = self.state.borrow().instances.get(&desired.address).and_then(|instance| {
            Some(Known {
                object: instance.current.clone()?,
                provider: instance.provider.clone(),
                moved_from: None,
            })
        });
        let halfway = Halfway::default();
        let slot = self.slot(&halfway).await?;
        let decision = handle.decide(desired, known.as_ref(), Mode::Normal, true).await?;
        drop(slot);
        let change = &decision.change;
        let refreshed = match decision.prior {
            Some(object) => Edit::Put { address, provider: change.provider.clone(), object },
            None => Edit::Remove { address },
        };
        self.record(vec![refreshed]).await?;
        self.phase
            .session
            .observer
            .notify(Event::Announced { instance: desired.address.clone(), action: change.action });

        let task = Task { change, halfway: &halfway };
        if change.action == Action::NoOp {
            return self.perform(&task, Step::Keep).await;
        }
        if change.action == Action::DeleteThenCreate {
            self.delete(&task).await?;
        }
        let performed = self.produce(&task, &desired.inputs).await?;
        match change.action {
            Action::CreateThenDelete if self.run.pace().is_some() => {
                self.superseded.borrow_mut().push((decision.change, halfway));
            }
            Action::CreateThenDelete => _ = self.delete(&task).await?,
            _ => {}
        }
        Ok(performed)
    }

    /// Deletes what announced instances have replaced, dependents first.
    pub(super) async fn delete_superseded(&self) -> Result<(), Halted> {
        for (change, halfway) in self.superseded.take().iter().rev() {
            self.delete(&Task { change, halfway }).await?;
        }
        Ok(())
    }
}
