//! The `action_invocations` of a plan's JSON, in Terraform's format.

use trueup_diagnostic::Diagnostic;
use trueup_model::invocation::{OnFailure, PlannedInvocation, Trigger};
use trueup_model::plan::Plan;

use crate::json::{self, JsonObject, array, object, string};

pub(crate) fn invocations_json(plan: &Plan) -> Result<String, Diagnostic> {
    Ok(array(plan.invocations.iter().map(invocation).collect::<Result<Vec<_>, _>>()?))
}

fn invocation(planned: &PlannedInvocation) -> Result<JsonObject, Diagnostic> {
    let PlannedInvocation { invocation, provider, config, .. } = planned;
    let (action, caller) = (&invocation.action, invocation.caller.as_ref().map(string));
    let members = object()
        .text("address", action)
        .text("type", &action.resource.type_name)
        .text("name", &action.resource.name)
        .raw("config_values", json::known(config, action)?)
        .raw("config_sensitive", json::sensitive_mask(config))
        .raw("config_unknown", json::unknown_mask(config))
        .text("provider_name", &provider.source);
    Ok(match invocation.trigger {
        Some(trigger) => {
            let details = object()
                .maybe("triggering_resource_address", caller)
                .text("action_trigger_event", event_name(trigger))
                .and(position(trigger));
            members.raw("lifecycle_action_trigger", details)
        }
        None => {
            members.raw("invoke_action_trigger", object().maybe("calling_resource_address", caller))
        }
    })
}

/// The members that say where a trigger names its action, and what follows from a failure.
pub(crate) fn position(trigger: Trigger) -> JsonObject {
    object()
        .raw("action_trigger_block_index", trigger.block)
        .raw("actions_list_index", trigger.position)
        .maybe("on_failure", on_failure(trigger))
}

/// The name of the trigger's event, such as `AfterCreate`.
pub(crate) fn event_name(trigger: Trigger) -> String {
    let capitalized = |word: &str| word[..1].to_uppercase() + &word[1..];
    trigger.event.keyword().split('_').map(capitalized).collect()
}

/// The default is left out, because Terraform writes this member only from version 1.16.
pub(crate) fn on_failure(trigger: Trigger) -> Option<String> {
    match trigger.on_failure {
        OnFailure::Halt => None,
        OnFailure::Taint => Some(string("ActionOnFailureTaint")),
        OnFailure::Continue => Some(string("ActionOnFailureContinue")),
    }
}
