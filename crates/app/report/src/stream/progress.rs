//! The messages that report the progress of provider calls and provisioners.

use std::time::Duration;

use trueup_model::{Activity, Event, InstanceAddress, Provisioning};

use super::{Message, hook, invocations};
use crate::events::{duration_text, event_line, still_running_line};
use crate::json::{JsonObject, object};
use crate::style::Color;

impl Message {
    /// The message for an event. For a failure, `running` is how long the call took.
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
            Event::Invocation { invocation, stage } => {
                return Some(invocations::progress(invocation, stage));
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
        if activity == Activity::Invoke {
            let line = still_running_line(&instance.current(), activity, None, elapsed, Color::Off);
            return line.map(|line| Self::log(&line));
        }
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
        Activity::Import | Activity::Forget | Activity::Invoke => return None,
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

fn with_id(text: String, hook: JsonObject, id: Option<&str>) -> (String, JsonObject) {
    match id {
        Some(id) => (format!("{text} [id={id}]"), hook.text("id_key", "id").text("id_value", id)),
        None => (text, hook),
    }
}
