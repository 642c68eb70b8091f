//! The messages about the invocations of actions. They follow Terraform's format.

use trueup_model::InstanceAddress;
use trueup_model::invocation::{Invocation, InvocationStage};
use trueup_model::plan::Plan;

use super::{Message, resource};
use crate::invocations_json::{event_name, on_failure, position};
use crate::json::{self, JsonObject, object};

pub(super) fn planned(plan: &Plan) -> impl Iterator<Item = Message> {
    plan.invocations.iter().map(|planned| {
        let Invocation { action, caller, trigger } = &planned.invocation;
        let members = object().raw("action_addr", address(action));
        let members = match caller.as_ref().zip(*trigger) {
            Some((caller, trigger)) => {
                let details = object()
                    .raw("triggering_resource", resource(caller))
                    .text("triggering_event", event_name(trigger))
                    .and(position(trigger));
                members.raw("lifecycle_trigger", details)
            }
            None => members.raw("action_trigger", object()),
        };
        let text = format!("planned action invocation: {action}");
        Message::new("planned_action_invocation", text, object().raw("invocation", members))
    })
}

pub(super) fn progress(invocation: &Invocation, stage: &InvocationStage) -> Message {
    let action = &invocation.action;
    let hook = object().raw("action", address(action));
    let (kind, text, hook) = match stage {
        InvocationStage::Started => ("action_start", format!("Action started: {action}"), hook),
        InvocationStage::Progress(message) => {
            ("action_progress", format!("{action} - {message}"), hook.text("message", message))
        }
        InvocationStage::Finished => {
            ("action_complete", format!("Action complete: {action}"), hook)
        }
        InvocationStage::Failed(error) => (
            "action_errored",
            format!("Action errored: {action} - {error}"),
            hook.text("error", error),
        ),
    };
    let Some((caller, trigger)) = invocation.caller.as_ref().zip(invocation.trigger) else {
        return Message::new(kind, text, object().raw("hook", hook.raw("invoke", object())));
    };
    let details = object()
        .raw("resource", resource(caller))
        .raw("trigger_index", trigger.block)
        .raw("actions_index", trigger.position)
        .text("trigger_event", event_name(trigger))
        .maybe("on_failure", on_failure(trigger));
    let text = match stage {
        InvocationStage::Started => format!("{caller}.trigger[{}]: {text}", trigger.block),
        _ => format!("{caller} ({}): {text}", trigger.block),
    };
    Message::new(kind, text, object().raw("hook", hook.raw("lifecycle", details)))
}

fn address(action: &InstanceAddress) -> JsonObject {
    let InstanceAddress { module, resource, key } = action;
    object()
        .text("addr", action)
        .text("module", module)
        .text("action", format_args!("{resource}{key}"))
        .text("implied_provider", resource.type_name.split('_').next().unwrap_or_default())
        .text("action_type", &resource.type_name)
        .text("action_name", &resource.name)
        .raw("action_key", json::key_json(key).unwrap_or("null".into()))
}
