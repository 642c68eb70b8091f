//! Instances that the program announces while the plan is being applied.

use trueup_diagnostic::Diagnostic;
use trueup_model::plan::{Change, Step};
use trueup_model::state::Edit;
use trueup_model::{Action, Activity, Desired, Event, Halted, InstanceAddress, Mode};

use super::Applying;
use super::operations::{Halfway, Performed, Task};
use crate::instance::{Decision, Known};

impl Applying<'_> {
    /// Plans and applies, in one go, an instance that the plan did not show.
    pub(super) async fn perform_announced(
        &self,
        desired: &Desired,
        former: Option<InstanceAddress>,
    ) -> Result<Performed, Halted> {
        let handle = self.handle(desired.address.current(), &desired.provider).await?;
        if !desired.inputs.config.is_wholly_known() {
            return Err(self.never_known(&handle));
        }
        let recorded = former.as_ref().unwrap_or(&desired.address);
        self.postponed.call_off(recorded);
        let known = self.state.borrow().instances.get(recorded).and_then(|instance| {
            Some(Known {
                object: instance.current.clone()?,
                provider: instance.provider.clone(),
                moved_from: former.clone(),
            })
        });
        let halfway = Halfway::default();
        halfway.restores.set(self.has_destroyed(recorded));
        let slot = self.slot(&halfway).await?;
        let decision = handle.decide(desired, known.as_ref(), Mode::Normal, true).await?;
        drop(slot);
        self.guard(&decision.change, desired)?;
        self.record_announcement(&decision).await?;

        let change = &decision.change;
        let task = Task { change, halfway: &halfway };
        if change.action == Action::NoOp {
            return self.perform(&task, Step::Keep).await;
        }
        if change.imported.is_some() {
            self.tell_done_at_once(change, Activity::Import);
        }
        if change.action == Action::DeleteThenCreate {
            self.delete(&task).await?;
        }
        let performed = self.produce(&task, &desired.inputs).await?;
        match change.action {
            Action::CreateThenDelete if self.run.imperative().is_some() => {
                self.superseded.borrow_mut().push((decision.change, halfway));
            }
            Action::CreateThenDelete => _ = self.delete(&task).await?,
            _ => {}
        }
        Ok(performed)
    }

    /// No plan stood between this decision and its calls, so what would have failed one stops it.
    fn guard(&self, change: &Change, desired: &Desired) -> Result<(), Halted> {
        // Deciding has reported this. It goes on only so that a failed plan can show the change.
        if change.action.is_replace() && change.lifecycle.prevent_destroy {
            return Err(Halted);
        }
        // The checks before the create would come when the old object is gone.
        if change.action == Action::DeleteThenCreate {
            let (config, planned) = (&desired.inputs.config, &change.after.value);
            self.checks.before_delete(change, config, planned, &self.board)?;
        }
        Ok(())
    }

    /// Records the object as it was found, and says what a plan would have said of it.
    async fn record_announcement(&self, decision: &Decision) -> Result<(), Halted> {
        let Change { address, provider, moved_from, action, .. } = &decision.change;
        let moved = moved_from.iter().map(|former| Edit::Remove { address: former.current() });
        let refreshed = match decision.prior.clone() {
            Some(object) => {
                Edit::Put { address: address.clone(), provider: provider.clone(), object }
            }
            None => Edit::Remove { address: address.clone() },
        };
        self.record(moved.chain([refreshed]).collect()).await?;
        let event = Event::Announced { instance: address.instance.clone(), action: *action };
        self.phase.session.observer.notify(event);
        if let Some(finding) = &decision.remarks.finding {
            let detail = format!("{} (rule {})", finding.detail, finding.rule);
            let warning = Diagnostic::warning(format!("Drift in {address}"), detail);
            self.phase.warn(warning.hint("`trueup plan` shows what is left of it."));
        }
        Ok(())
    }

    /// The deletes that have waited for the program's end, dependents first.
    pub(super) async fn delete_leftovers(&self) -> Result<(), Halted> {
        self.delete_postponed().await?;
        for (change, halfway) in self.superseded.take().iter().rev() {
            self.delete(&Task { change, halfway }).await?;
        }
        Ok(())
    }
}
