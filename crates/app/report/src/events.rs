//! The progress lines of an apply. They match Terraform's, because people's scripts read them.

use std::fmt::Display;
use std::time::Duration;

use trueup_model::invocation::{Invocation, InvocationStage};
use trueup_model::plan::{Change, Plan};
use trueup_model::{Action, Activity, Event, Mode, ObjectAddress, Provisioning};

use crate::escape::one_line;
use crate::style::{Color, Style};

/// The number of changes of each kind in a plan or an apply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub added: usize,
    pub changed: usize,
    pub destroyed: usize,
    pub imported: usize,
    pub forgotten: usize,
    pub invoked: usize,
    /// How many of the invocations failed.
    pub failed_invocations: usize,
}

impl Tally {
    /// A tally of a plan's invocations, to which its changes have yet to be added.
    pub(crate) fn of_invocations(plan: &Plan) -> Self {
        Self { invoked: plan.invocations.len(), ..Self::default() }
    }

    pub fn record(&mut self, event: &Event) {
        if let Event::Invocation { stage, .. } = event {
            self.invoked += usize::from(*stage == InvocationStage::Started);
            self.failed_invocations += usize::from(matches!(stage, InvocationStage::Failed(_)));
        }
        let Event::Finished { activity, .. } = event else { return };
        match activity {
            Activity::Create => self.added += 1,
            Activity::Update => self.changed += 1,
            Activity::Delete => self.destroyed += 1,
            Activity::Import => self.imported += 1,
            Activity::Forget => self.forgotten += 1,
            Activity::Refresh | Activity::Widen | Activity::Read | Activity::Invoke => {}
            Activity::Open | Activity::Renew | Activity::Close => {}
        }
    }

    pub(crate) fn plan(&mut self, change: &Change) {
        self.imported += usize::from(change.imported.is_some());
        self.added += usize::from(change.action.creates());
        self.changed += usize::from(change.action == Action::Update);
        self.destroyed += usize::from(change.action.deletes());
        self.forgotten += usize::from(change.action.forgets());
    }

    pub(crate) fn planned_in_words(&self) -> String {
        let changes =
            self.in_words(["to import", "to add", "to change", "to destroy", "to forget"]);
        changes + &self.invocations_in_words("to invoke")
    }

    /// The sentence about invocations, if there are any. It starts by ending the sentence before it.
    fn invocations_in_words(&self, label: &str) -> String {
        match (self.invoked, self.failed_invocations) {
            (0, _) => String::new(),
            (all, 0) => format!(". Actions: {all} {label}"),
            (all, failed) => format!(". Actions: {all} {label}, {failed} failed"),
        }
    }

    /// Formats the counts with these labels. Imports and forgets are left out if there are none.
    pub(crate) fn in_words(&self, [import, add, change, destroy, forget]: [&str; 5]) -> String {
        let parts = [
            (self.imported > 0).then_some((self.imported, import)),
            Some((self.added, add)),
            Some((self.changed, change)),
            Some((self.destroyed, destroy)),
            (self.forgotten > 0).then_some((self.forgotten, forget)),
        ];
        let parts = parts.into_iter().flatten().map(|(count, words)| format!("{count} {words}"));
        parts.collect::<Vec<_>>().join(", ")
    }
}

/// The "Apply complete!" line, without a newline.
pub fn apply_summary(tally: &Tally, mode: Mode, color: Color) -> String {
    let actions = tally.invocations_in_words("invoked");
    let text = match mode {
        Mode::Destroy => {
            format!("Destroy complete! Resources: {} destroyed{actions}.", tally.destroyed)
        }
        Mode::Normal | Mode::RefreshOnly => {
            let words = ["imported", "added", "changed", "destroyed", "forgotten"];
            format!("Apply complete! Resources: {}{actions}.", tally.in_words(words))
        }
    };
    color.headline(Style::Green, text)
}

/// The progress line for an event, without a newline. A failure has no line, because its diagnostic
/// reports it.
pub fn event_line(event: &Event, color: Color) -> Option<String> {
    let line = |subject: &dyn Display, text: String| {
        color.bold(one_line(format_args!("{subject}: {text}")))
    };
    Some(match event {
        Event::ApplyStarted { .. } | Event::Failed { .. } => return None,
        Event::Started { activity: Activity::Forget, .. } => return None,
        Event::Started { object, activity, id } => {
            line(object, format!("{}...{}", words(*activity).0, id_suffix(id)))
        }
        Event::Finished { object, activity, id, elapsed } => {
            let took = match activity {
                Activity::Import => String::new(),
                _ => format!(" after {}", duration_text(*elapsed)),
            };
            // OpenTofu names the deposed object only in the first line.
            let noun = words(*activity).1?;
            line(&object.instance, format!("{noun} complete{took}{}", id_suffix(id)))
        }
        Event::WaitingBeforeNextRound { remaining } => {
            let wait = duration_text(*remaining);
            return Some(color.bold(format!(
                "Waiting {wait} for new permissions to take effect before planning the next round..."
            )));
        }
        Event::Settling { object, remaining, reason } => {
            let wait = duration_text((*remaining).max(Duration::from_secs(1)));
            line(object, format!("Waiting {wait} for earlier changes to take effect... [{reason}]"))
        }
        Event::Provisioner { instance, name, stage: Provisioning::Started } => {
            line(instance, format!("Provisioning with '{name}'..."))
        }
        Event::Provisioner { .. } => return None,
        Event::Invocation { invocation, stage } => {
            return invocation_line(invocation, stage, color);
        }
        Event::PreparingImport { instance, id } => {
            line(instance, format!("Preparing import...{}", id_suffix(id)))
        }
        Event::Announced { instance, action } => line(
            instance,
            format!("Announced during apply by the program, and {}", action_phrase(*action)),
        ),
        Event::CommandOutput { instance, label, line: text } if label.is_empty() => {
            line(instance, text.clone())
        }
        Event::CommandOutput { instance, label, line } => {
            let prefix = color.bold(one_line(format_args!("{instance} ({label}):")));
            format!("{prefix} {}", one_line(line.trim_end()))
        }
    })
}

/// An action's message may have several lines. Each gets the prefix, so that none can pass for one of
/// trueup's own.
fn invocation_line(
    invocation: &Invocation,
    stage: &InvocationStage,
    color: Color,
) -> Option<String> {
    let invocation = one_line(invocation);
    Some(match stage {
        InvocationStage::Started => color.bold(format_args!("Action started: {invocation}")),
        InvocationStage::Progress(message) => {
            let prefix = color.bold(format_args!("Action {invocation}:"));
            let lines = message.lines().map(str::trim_end).filter(|it| !it.is_empty());
            let lines: Vec<_> = lines.map(|it| format!("{prefix} {}", one_line(it))).collect();
            return (!lines.is_empty()).then(|| lines.join("\n"));
        }
        InvocationStage::Finished => color.bold(format_args!("Action complete: {invocation}")),
        InvocationStage::Failed(error) => {
            color.headline(Style::Red, format!("Action failed: {invocation} - {}", one_line(error)))
        }
    })
}

/// The "Still creating..." line for a slow operation, without a newline.
pub fn still_running_line(
    object: &ObjectAddress,
    activity: Activity,
    id: Option<&str>,
    elapsed: Duration,
    color: Color,
) -> Option<String> {
    let doing = words(activity).0.to_lowercase();
    let id = id.map(|id| format!("id={id}, ")).unwrap_or_default();
    let line = format!("{object}: Still {doing}... [{id}{} elapsed]", duration_text(elapsed));
    (activity != Activity::Forget).then(|| color.bold(one_line(line)))
}

/// The verb for the start of an activity, and the noun for its completion if that is reported.
fn words(activity: Activity) -> (&'static str, Option<&'static str>) {
    match activity {
        Activity::Refresh => ("Refreshing state", None),
        Activity::Import => ("Importing", Some("Import")),
        Activity::Read => ("Reading", Some("Read")),
        Activity::Create => ("Creating", Some("Creation")),
        Activity::Update => ("Modifying", Some("Modifications")),
        Activity::Widen => ("Widening to the old and new permissions", Some("Widening")),
        Activity::Delete => ("Destroying", Some("Destruction")),
        Activity::Forget => ("Forgetting", None),
        Activity::Invoke => ("Invoking", None),
        Activity::Open => ("Opening", Some("Open")),
        Activity::Renew => ("Renewing", Some("Renew")),
        Activity::Close => ("Closing", Some("Close")),
    }
}

pub(crate) fn action_phrase(action: Action) -> &'static str {
    match action {
        Action::NoOp => "needs no change",
        Action::Create => "will be created",
        Action::Read => "will be read during apply",
        Action::Update => "will be updated in-place",
        Action::DeleteThenCreate | Action::CreateThenDelete | Action::ForgetThenCreate => {
            "must be replaced"
        }
        Action::Delete => "will be destroyed",
        Action::Forget => "will be removed from the trueup state but will not be destroyed",
    }
}

fn id_suffix(id: &Option<String>) -> String {
    id.as_ref().map(|id| format!(" [id={id}]")).unwrap_or_default()
}

/// Formats a duration to the nearest second, such as `1m5s`.
pub(crate) fn duration_text(duration: Duration) -> String {
    let total = duration.saturating_add(Duration::from_millis(500)).as_secs();
    match (total / 3600, total / 60 % 60, total % 60) {
        (0, 0, seconds) => format!("{seconds}s"),
        (0, minutes, seconds) => format!("{minutes}m{seconds}s"),
        (hours, minutes, seconds) => format!("{hours}h{minutes}m{seconds}s"),
    }
}
