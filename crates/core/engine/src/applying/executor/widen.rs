//! The first write of a policy that both gains and loses permissions. It writes an interim document
//! with the old and the new statements, so that consumers work before and after their own update.

use trueup_diagnostic::Diagnostic;
use trueup_model::provider::ProviderObject;
use trueup_model::state::{Object, Unmet};
use trueup_model::{Action, Activity, Halted, Inputs};

use super::{Executor, Performed, StepResult, Task};
use crate::applying::journal_writer::Intent;
use crate::instance::ObjectHandle;

impl Executor<'_> {
    /// A rule must never fail a valid run, so if the interim document cannot be made or is refused,
    /// this writes the final document instead.
    pub(super) async fn widen(&self, task: &Task<'_>, inputs: &Inputs) -> StepResult {
        let change = task.change;
        let mut handle = self.handle(&change.address, &change.provider).await?;
        let _slot = self.slot_for(task).await?;
        Box::pin(async {
            handle.validate(&inputs.config).await?;
            let (resource, prior) = (&change.address.instance.resource, &change.before.value);
            let rules = self.phase.session.rules;
            if let Some(config) = rules.and_then(|it| it.widen(resource, prior, &inputs.config)) {
                handle.advisory = true;
                let interim = Inputs { config, meta: inputs.meta.clone() };
                if let Ok(performed) = self.write_interim(&handle, task, &interim).await {
                    return Ok(performed);
                }
                handle.advisory = false;
            }
            self.writer.ensure_calls_allowed()?;
            let detail = format!(
                "The interim document of {} could not be written, so the final one goes first. Its consumers may be denied for a moment.",
                change.address
            );
            self.phase.warn(Diagnostic::warning("Policy not widened", detail));
            let (result, performed) = self.write(&handle, task, inputs).await?;
            task.widened.replace(Some(result));
            Ok(performed)
        })
        .await
    }

    async fn write_interim(
        &self,
        handle: &ObjectHandle<'_>,
        task: &Task<'_>,
        inputs: &Inputs,
    ) -> StepResult {
        let change = task.change;
        let proposal = handle.propose(&change.before, inputs, &change.lifecycle.ignored).await?;
        if !proposal.replace_paths.is_empty() {
            return Err(Halted);
        }
        if proposal.action == Action::NoOp {
            return Ok(Performed::Unchanged);
        }
        let edits_for = |result: Option<&ProviderObject>, succeeded: bool| {
            // After a failure, the legacy SDK describes what it was asked for, not what exists.
            let Some(result) = result.filter(|_| succeeded) else { return Ok(Vec::new()) };
            let old = self.writer.object(&handle.address).ok_or(Halted)?;
            let object = handle.encode(result, Some(&old))?;
            let object = Object { tainted: false, baseline: None, unmet: Unmet::new(), ..object };
            Ok(vec![handle.put(object)])
        };
        let request = handle.apply_request(&change.before.value, &proposal.planned, inputs);
        let start = || handle.start_activity(Activity::Widen, &change.before.value);
        let intent = Intent { change, action: Action::Update, slot: None };
        let (result, activity) =
            self.writer.call(handle, intent, request, start, edits_for).await?;
        activity.finish(&result.as_ref().ok_or(Halted)?.value);
        task.widened.replace(result);
        Ok(Performed::Changed)
    }
}
