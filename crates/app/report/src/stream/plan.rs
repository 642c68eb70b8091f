//! The messages that describe a plan.

use trueup_model::plan::{Change, Drift, Plan};
use trueup_model::{Action, Import, Reason};

use super::{Message, hook, invocations, outputs, resource, summary};
use crate::events::Tally;
use crate::json::{object, string};
use crate::style::Color;

impl Message {
    /// The messages for a plan: its drift, its changes, trueup's own sections, its totals and its
    /// outputs.
    pub fn plan(plan: &Plan) -> Vec<Self> {
        let mut all: Vec<_> = plan.drift.iter().map(drifted).collect();
        let mut tally = Tally::of_invocations(plan);
        all.extend(listed(plan).inspect(|change| tally.plan(change)).map(planned));
        all.extend(opened(plan).chain(invocations::planned(plan)));
        let remarks = [
            crate::findings::findings_text(plan, Color::Off),
            crate::order_text::order_text(&plan.order, Color::Off),
            crate::waiting::assumptions_text(plan, Color::Off),
            crate::waiting::waiting_text(&plan.waiting, Color::Off),
        ];
        all.extend(remarks.iter().filter(|it| !it.is_empty()).map(|it| Self::log(it)));
        if plan.errored && tally == Tally::default() {
            return all;
        }
        all.push(summary(format!("Plan: {}.", tally.planned_in_words()), &tally, "plan"));
        if !plan.outputs.is_empty() {
            let each = plan.outputs.iter().map(|it| {
                (&it.name, object().raw("sensitive", it.sensitive).text("action", name(it.action)))
            });
            all.push(outputs(plan.outputs.len(), each.collect()));
        }
        all
    }

    /// The messages for the changes of a saved plan that is about to be applied.
    pub fn saved_plan(plan: &Plan) -> Vec<Self> {
        let changes = listed(plan).filter(|change| change.action != Action::NoOp);
        changes.map(planned).chain(opened(plan)).chain(invocations::planned(plan)).collect()
    }
}

fn listed(plan: &Plan) -> impl Iterator<Item = &Change> {
    plan.changes.iter().filter(|change| crate::plan_text::is_shown(plan, change))
}

fn planned(change: &Change) -> Message {
    let action = match change.action {
        Action::NoOp if change.moved_from.is_some() => "move",
        Action::NoOp if change.imported.is_some() => "import",
        action => name(action),
    };
    let importing = change.imported.as_ref().map(|import| match import {
        Import::Id(id) => object().text("id", id),
        Import::Identity(_) => object(),
    });
    let instance = &change.address.instance;
    let members = hook(instance)
        .maybe("previous_resource", change.moved_from.as_ref().map(resource))
        .text("action", action)
        .maybe("reason", change.reason.and_then(reason))
        .maybe("importing", importing);
    let text = format!("{instance}: Plan to {action}");
    Message::new("planned_change", text, object().raw("change", members))
}

fn opened(plan: &Plan) -> impl Iterator<Item = Message> {
    plan.ephemeral.iter().map(|(instance, _)| {
        let members = object().raw("change", hook(instance).text("action", "open"));
        Message::new("planned_change", format!("{instance}: Plan to open"), members)
    })
}

fn drifted(drift: &Drift) -> Message {
    let action = if drift.action == Action::NoOp { "move" } else { name(drift.action) };
    let instance = &drift.address.instance;
    let members = hook(instance)
        .maybe("previous_resource", drift.moved_from.as_ref().map(resource))
        .text("action", action);
    let text = format!("{instance}: Drift detected ({action})");
    Message::new("resource_drift", text, object().raw("change", members))
}

fn name(action: Action) -> &'static str {
    match action {
        Action::NoOp => "noop",
        Action::Create => "create",
        Action::Read => "read",
        Action::Update => "update",
        Action::DeleteThenCreate | Action::CreateThenDelete | Action::ForgetThenCreate => "replace",
        Action::Delete => "delete",
        Action::Forget => "remove",
    }
}

/// The name of a reason. Only the reasons for a replacement have other names than in a plan's JSON.
fn reason(reason: Reason) -> Option<String> {
    Some(match reason {
        Reason::ReplaceBecauseTainted => string("tainted"),
        Reason::ReplaceBecauseCannotUpdate => string("cannot_update"),
        Reason::ReplaceByRequest => string("requested"),
        Reason::ReplaceByTriggers => string("replace_triggered_by"),
        other => serde_json::to_string(&other).ok()?,
    })
}
