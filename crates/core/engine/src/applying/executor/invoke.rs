//! The steps that invoke an action.

use std::sync::Arc;

use trueup_diagnostic::Diagnostic;
use trueup_model::invocation::{Invocation, OnFailure, PlannedInvocation, TriggerEvent};
use trueup_model::state::Object;
use trueup_model::{Halted, Mode};
use trueup_value::Value;

use super::{Executor, Performed, StepResult, Task};

impl Executor<'_> {
    pub(crate) async fn invoke(&self, planned: &PlannedInvocation, priority: u64) -> StepResult {
        let invocation = &planned.invocation;
        let caller = invocation.caller.as_ref().and_then(|it| self.plan.change(&it.current()));
        // A change that is stopped is planned again with its actions, so none may have run.
        if let Some(change) = caller.filter(|it| self.assumed_settings.needs_confirming(it)) {
            Box::pin(self.assumed_settings.confirm(self, &Task::new(change))).await?;
        }
        let result = self.try_to_invoke(planned, priority).await;
        if let Some(change) = caller.filter(|_| result.is_err() && taints(invocation))
            && let Some(object) = self.writer.object(&change.address)
        {
            let tainted = Object { tainted: true, ..Arc::unwrap_or_clone(object) };
            self.writer.record(vec![change.put_or_remove(Some(tainted.into()))]).await?;
        }
        result
    }

    async fn try_to_invoke(&self, planned: &PlannedInvocation, priority: u64) -> StepResult {
        let invocation = &planned.invocation;
        let config = match invocation.is_for_destroy() {
            true => Some(planned.config.clone()),
            false => self.program.arguments(invocation).await.map_err(|it| self.phase.halt(it))?,
        };
        let Some(config) = config else { return Ok(Performed::Unchanged) };
        if !config.is_wholly_known() {
            return Ok(Performed::InputsUnknown);
        }
        let mut handle = self.handle(&invocation.action.current(), &planned.provider).await?;
        let config = handle.with_schema_marks(&config);
        if let Some(problem) = unplanned_argument(planned, &config) {
            return Err(handle.fail(problem));
        }
        // As in Terraform, no action can keep a destroy from going on.
        handle.advisory = self.plan.mode == Mode::Destroy
            || invocation.trigger.is_some_and(|it| it.on_failure == OnFailure::Continue);
        let _slot = self.slot(priority, false).await?;
        let result = Box::pin(async {
            handle.validate(&config).await?;
            handle.invoke(invocation, &config).await
        });
        match result.await {
            Ok(()) => Ok(Performed::Changed),
            Err(Halted) if handle.advisory => Ok(Performed::Unchanged),
            Err(Halted) => Err(Halted),
        }
    }

    /// Fails an invocation whose arguments are still unknown when there is nothing left to wait for.
    pub(crate) async fn refuse_unknown_arguments(&self, planned: &PlannedInvocation) -> StepResult {
        let invocation = &planned.invocation;
        let detail = format!("The arguments or the condition of {invocation} are still unknown.");
        let hint = match invocation.precedes_change() {
            true => "An action that runs before a change cannot use what only that change gives.",
            false => "It may refer to an instance that -target or -exclude has left out.",
        };
        let problem = Diagnostic::error("Action configuration unknown during apply", detail);
        let handle = self.handle(&invocation.action.current(), &planned.provider).await?;
        Err(handle.fail(problem.hint(hint)))
    }

    /// A change that has been made does not trigger its actions again, so the user must be told of
    /// those that were to follow it and did not finish. `unfinished` holds nodes of the graph.
    pub(crate) fn warn_of_invocations_left(&self, unfinished: &[usize]) {
        let is_lost = |invocation: &&Invocation| {
            let Some(caller) = &invocation.caller else { return false };
            let object = self.writer.object(&caller.current());
            match invocation.event() {
                Some(TriggerEvent::AfterCreate | TriggerEvent::AfterUpdate) => {
                    self.finished.borrow().contains(caller) && object.is_some_and(|it| !it.tainted)
                }
                Some(TriggerEvent::AfterDestroy) => object.is_none(),
                _ => false,
            }
        };
        let left = unfinished.iter().filter_map(|&at| Some(&self.plan.invocation(at)?.invocation));
        let left: Vec<&Invocation> = left.filter(is_lost).collect();
        let Some(first) = left.first() else { return };
        let list: String = left.iter().map(|it| format!("\n  - {it}")).collect();
        let detail = format!(
            "These did not finish. The changes that trigger them are made, so the next apply will not invoke them:{list}"
        );
        let hint = format!("Run each by itself, as in `trueup apply -invoke='{}'`.", first.action);
        self.phase.warn(Diagnostic::warning("Actions left undone", detail).hint(hint));
    }
}

fn taints(invocation: &Invocation) -> bool {
    (invocation.trigger).is_some_and(|it| {
        it.on_failure == OnFailure::Taint && it.event == TriggerEvent::AfterCreate
    })
}

fn unplanned_argument(planned: &PlannedInvocation, config: &Value) -> Option<Diagnostic> {
    let differs = |name: &str| {
        let versions = planned.config.get(name).zip(config.get(name));
        versions.is_some_and(|(then, now)| then.known_equal(&now) == Some(false))
    };
    let name = planned.fixed.iter().find(|name| differs(name))?;
    let detail = format!(
        "The argument {name:?} is not what the plan showed, so {} was not invoked.",
        planned.invocation
    );
    let hint = "A file that the argument reads may have changed since the plan was made.";
    Some(Diagnostic::error("Action no longer matches the plan", detail).hint(hint))
}
