//! Evaluates the final arguments of an action, just before the engine invokes it.

use trueup_diagnostic::Diagnostics;
use trueup_model::invocation::Invocation;
use trueup_model::{Halted, InstanceAddress, InstanceKey, InstanceStatus, fill_unknowns};
use trueup_value::{Type, Value};

use super::{Applying, already_reported};
use crate::evaluation::{ModuleAction, ModuleResource, trigger_condition};

impl Applying {
    /// Returns `None` if the trigger's condition is false, and an unknown value if it is unknown.
    pub(super) async fn final_arguments(
        &self,
        invocation: &Invocation,
    ) -> Result<Option<Value>, Diagnostics> {
        let mut caller_value = Value::null(Type::Dynamic);
        if let Some(caller) = &invocation.caller {
            caller_value = match self.results.get(caller) {
                Some(InstanceStatus::Done(value) | InstanceStatus::Pending(value)) => value,
                Some(InstanceStatus::Failed) | None => return Err(Diagnostics::new()),
            };
        }
        if let Some((caller, trigger)) = invocation.caller.as_ref().zip(invocation.trigger) {
            let resource = self.resource(caller).await.map_err(already_reported)?;
            if trigger.event.is_before() {
                caller_value = before_change(&resource, &caller.key, &caller_value)?;
            }
            let conditions = &resource.evaluation.graph.triggers.conditions;
            if let Some(id) = conditions.get(&(resource.node.id, trigger.block)) {
                let (evaluator, node) = (self.evaluator().await, resource.node.module.node(*id));
                evaluator.evaluate_dependencies(&node).await.map_err(already_reported)?;
                let scope = resource.self_scope(&caller.key, &caller_value);
                match trigger_condition(&resource.block.action_triggers[trigger.block], &scope)? {
                    Some(true) => {}
                    Some(false) => return Ok(None),
                    None => return Ok(Some(Value::unknown(Type::Dynamic))),
                }
            }
        }
        let action = self.action(&invocation.action).await.map_err(already_reported)?;
        action.arguments(&invocation.action.key, &caller_value).map(Some)
    }

    async fn action(&self, address: &InstanceAddress) -> Result<ModuleAction<'_>, Halted> {
        ModuleAction::new(&self.evaluator().await.evaluation, &self.block(address).await?)
    }
}

/// Returns the planned value of an instance that is about to change, with its final inputs. An
/// action must not run for a change that its preconditions forbid, so those are checked first.
fn before_change(
    resource: &ModuleResource<'_>,
    key: &InstanceKey,
    planned: &Value,
) -> Result<Value, Diagnostics> {
    let scope = resource.scope(key);
    resource.check_preconditions(key, &scope)?;
    let from_inputs = resource.value_from_config(&resource.valid_inputs(&scope)?.config);
    Ok(fill_unknowns(planned, &from_inputs, &mut |_, _| {}))
}
