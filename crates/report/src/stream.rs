//! The messages of `-json` on `plan`, `apply`, `destroy` and `refresh`.
//!
//! They hold no attribute but an object's id, and no sensitive output.

mod testing;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use trueup_diagnostic::{Diagnostic, Sources};
use trueup_model::{
    Action, Activity, Event, Import, InstanceAddress, InstanceKey, Mode, Output, Provisioning,
    Reason,
};
use trueup_plan::{Change, Drift, Plan};
use trueup_value::Str;

use crate::diagnostic_json::diagnostic_json;
use crate::events::{Tally, apply_summary, duration_text, event_line};
use crate::json::{self, LANGUAGE_LEVEL, Members, object, string};
use crate::style::Color;
pub use testing::TestTally;

/// The version of OpenTofu's format that these messages follow.
const FORMAT: &str = "1.2";

/// One line of the stream.
pub struct Message {
    level: &'static str,
    kind: &'static str,
    text: String,
    members: Members,
}

impl Message {
    fn new(kind: &'static str, text: impl Display, members: Members) -> Self {
        Self { level: "info", kind, text: text.to_string(), members }
    }

    /// Without a line end.
    pub fn line(self, timestamp: &str) -> String {
        let heading = object()
            .text("@level", self.level)
            .text("@message", self.text)
            .text("@module", "tofu.ui")
            .text("@timestamp", timestamp);
        json::document(heading.and(self.members).text("type", self.kind))
    }

    pub fn version(release: &str) -> Self {
        let members = object().text("tofu", LANGUAGE_LEVEL).text("trueup", release);
        Self::new("version", format!("trueup {LANGUAGE_LEVEL}"), members.text("ui", FORMAT))
    }

    /// Anything that has no type of its own.
    pub fn log(text: &str) -> Self {
        Self::new("log", text.trim_matches('\n'), object())
    }

    /// The same from `init`, where OpenTofu has another word for it.
    pub fn output(text: &str) -> Self {
        Self { kind: "output", ..Self::log(text) }
    }

    pub fn timings(timings: &crate::timings::Timings) -> Self {
        Self::new("timings", timings.headline(), object().raw("timings", timings.json()))
    }

    pub fn diagnostic(problem: &Diagnostic, sources: &Sources) -> Self {
        let (level, word) =
            if problem.is_error() { ("error", "Error") } else { ("warn", "Warning") };
        let members = object().raw("diagnostic", diagnostic_json(problem, sources));
        Self { level, ..Self::new("diagnostic", format!("{word}: {}", problem.summary), members) }
    }

    /// Its drift, its changes, what rules add, its totals and its outputs.
    pub fn plan(plan: &Plan) -> Vec<Self> {
        let mut all: Vec<_> = plan.drift.iter().map(drifted).collect();
        let mut tally = Tally::default();
        all.extend(listed(plan).inspect(|change| tally.plan(change)).map(planned));
        all.extend(opened(plan));
        let remarks = [
            crate::findings::findings_text(plan, Color::Off),
            crate::order_text::order_text(&plan.order, Color::Off),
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

    /// What a saved plan is about to do.
    pub fn saved_plan(plan: &Plan) -> Vec<Self> {
        let changes = listed(plan).filter(|change| change.action != Action::NoOp);
        changes.map(planned).chain(opened(plan)).collect()
    }

    pub fn applied(tally: &Tally, mode: Mode) -> Self {
        let operation = if mode == Mode::Destroy { "destroy" } else { "apply" };
        summary(apply_summary(tally, mode, Color::Off), tally, operation)
    }

    pub fn outputs(all: &BTreeMap<Str, Output>) -> Self {
        let each = all.iter().map(|(name, output)| {
            let value = (!output.sensitive).then(|| json::known(&output.value, name).ok());
            let members = object().raw("sensitive", output.sensitive);
            (name, members.raw("type", output.value.ty().to_json()).maybe("value", value.flatten()))
        });
        outputs(all.len(), each.collect())
    }

    /// `running` is how long the call that the event ends has taken.
    pub fn event(event: &Event, running: Duration) -> Option<Self> {
        let (instance, activity, stage, id) = match event {
            Event::Started { object, activity, id } => {
                (&object.instance, activity, Stage::Start, id)
            }
            Event::Finished { object, activity, id, elapsed } => {
                (&object.instance, activity, Stage::Complete(*elapsed), id)
            }
            Event::Failed { object, activity } => {
                (&object.instance, activity, Stage::Errored(running), &None)
            }
            Event::Provisioner { instance, name, stage } => {
                return Some(provisioner(instance, name, *stage));
            }
            Event::CommandOutput { instance, label, line } if !label.is_empty() => {
                let hook = hook(instance).text("provisioner", label).text("output", line);
                let text = format!("{instance}: ({label}): {line}");
                return Some(Self::new("provision_progress", text, object().raw("hook", hook)));
            }
            Event::PreparingImport { .. } => return None,
            _ => return event_line(event, Color::Off).map(|line| Self::log(&line)),
        };
        match activity {
            Activity::Widen => event_line(event, Color::Off).map(|line| Self::log(&line)),
            _ => call(instance, *activity, stage, id.as_deref()),
        }
    }

    pub fn still_running(
        instance: &InstanceAddress,
        activity: Activity,
        elapsed: Duration,
    ) -> Option<Self> {
        call(instance, activity, Stage::Progress(elapsed), None)
    }
}

#[derive(Clone, Copy)]
enum Stage {
    Start,
    Progress(Duration),
    Complete(Duration),
    Errored(Duration),
}

fn call(
    instance: &InstanceAddress,
    activity: Activity,
    stage: Stage,
    id: Option<&str>,
) -> Option<Message> {
    let (action, doing, noun) = match activity {
        Activity::Create => ("create", "Creating", "Creation"),
        Activity::Update | Activity::Widen => ("update", "Modifying", "Modifications"),
        Activity::Delete => ("delete", "Destroying", "Destruction"),
        Activity::Read => ("read", "Refreshing", "Refresh"),
        Activity::Refresh => return refresh(instance, stage, id),
        Activity::Open => return ephemeral(instance, stage, "Opening", "Open"),
        Activity::Renew => return ephemeral(instance, stage, "Renewing", "Renew"),
        Activity::Close => return ephemeral(instance, stage, "Closing", "Close"),
        Activity::Import | Activity::Forget => return None,
    };
    let (kind, text, elapsed) = match stage {
        Stage::Start => ("apply_start", format!("{doing}..."), None),
        Stage::Progress(time) => {
            let text =
                format!("Still {}... [{} elapsed]", doing.to_lowercase(), duration_text(time));
            ("apply_progress", text, Some(time))
        }
        Stage::Complete(time) => {
            ("apply_complete", format!("{noun} complete after {}", duration_text(time)), Some(time))
        }
        Stage::Errored(time) => {
            ("apply_errored", format!("{noun} errored after {}", duration_text(time)), Some(time))
        }
    };
    let (text, hook) = with_id(text, hook(instance).text("action", action), id);
    let hook = hook.maybe("elapsed_seconds", elapsed.map(|it| it.as_secs_f64().round()));
    Some(Message::new(kind, format!("{instance}: {text}"), object().raw("hook", hook)))
}

fn refresh(instance: &InstanceAddress, stage: Stage, id: Option<&str>) -> Option<Message> {
    let (kind, text) = match stage {
        Stage::Start => ("refresh_start", "Refreshing state..."),
        Stage::Complete(_) => ("refresh_complete", "Refresh complete"),
        Stage::Progress(_) | Stage::Errored(_) => return None,
    };
    let (text, hook) = with_id(format!("{instance}: {text}"), hook(instance), id);
    Some(Message::new(kind, text, object().raw("hook", hook)))
}

fn ephemeral(instance: &InstanceAddress, stage: Stage, doing: &str, noun: &str) -> Option<Message> {
    let (kind, text) = match stage {
        Stage::Start => ("ephemeral_action_started", format!("{doing}...")),
        Stage::Complete(_) => ("ephemeral_action_complete", format!("{noun} complete")),
        Stage::Progress(_) | Stage::Errored(_) => return None,
    };
    let members = object().raw("hook", hook(instance).text("Msg", &text));
    Some(Message::new(kind, format!("{instance}: {text}"), members))
}

fn provisioner(instance: &InstanceAddress, name: &str, stage: Provisioning) -> Message {
    let (kind, text) = match stage {
        Provisioning::Started => ("provision_start", format!("Provisioning with '{name}'...")),
        Provisioning::Finished => ("provision_complete", format!("({name}) Provisioning complete")),
        Provisioning::Failed => ("provision_errored", format!("({name}) Provisioning errored")),
    };
    let members = object().raw("hook", hook(instance).text("provisioner", name));
    Message::new(kind, format!("{instance}: {text}"), members)
}

fn with_id(text: String, hook: Members, id: Option<&str>) -> (String, Members) {
    match id {
        Some(id) => (format!("{text} [id={id}]"), hook.text("id_key", "id").text("id_value", id)),
        None => (text, hook),
    }
}

fn hook(instance: &InstanceAddress) -> Members {
    object().raw("resource", resource(instance))
}

fn resource(InstanceAddress { module, resource, key }: &InstanceAddress) -> Members {
    let dot = if module.is_root() { "" } else { "." };
    let key_json = match key {
        InstanceKey::None => "null".into(),
        InstanceKey::Index(index) => index.to_string(),
        InstanceKey::Name(name) => string(name),
    };
    object()
        .text("addr", format_args!("{module}{dot}{resource}{key}"))
        .text("module", module)
        .text("resource", format_args!("{resource}{key}"))
        .text("implied_provider", resource.type_name.split('_').next().unwrap_or_default())
        .text("resource_type", &resource.type_name)
        .text("resource_name", &resource.name)
        .raw("resource_key", key_json)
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

fn summary(text: String, tally: &Tally, operation: &str) -> Message {
    let changes = object()
        .raw("add", tally.added)
        .raw("change", tally.changed)
        .raw("import", tally.imported)
        .raw("remove", tally.destroyed)
        .raw("forget", tally.forgotten)
        .text("operation", operation);
    Message::new("change_summary", text, object().raw("changes", changes))
}

fn outputs(count: usize, each: Members) -> Message {
    Message::new("outputs", format!("Outputs: {count}"), object().raw("outputs", each))
}

fn name(action: Action) -> &'static str {
    match action {
        Action::NoOp => "noop",
        Action::Create => "create",
        Action::Read => "read",
        Action::Update => "update",
        Action::DeleteThenCreate | Action::CreateThenDelete => "replace",
        Action::Delete => "delete",
        Action::Forget => "remove",
    }
}

/// Only the reasons for a replacement are named otherwise than in a plan's JSON.
fn reason(reason: Reason) -> Option<String> {
    Some(match reason {
        Reason::ReplaceBecauseTainted => string("tainted"),
        Reason::ReplaceBecauseCannotUpdate => string("cannot_update"),
        Reason::ReplaceByRequest => string("requested"),
        Reason::ReplaceByTriggers => string("replace_triggered_by"),
        other => serde_json::to_string(&other).ok()?,
    })
}
