//! The phrase and the hint for each kind of cause.

use trueup_model::Location;
use trueup_model::cause::{Cause, CauseKind, Upstream};
use trueup_model::plan::{Change, Plan};

/// The most causes that are noted above one change in the text of a plan.
const MOST_NOTED: usize = 3;

/// The notes above a change in the text of a plan. Causes that the plan's usual lines already state
/// are left out.
pub(crate) fn cause_notes(plan: &Plan, change: &Change) -> Vec<String> {
    let is_informative = |cause: &&Cause| match cause.kind {
        CauseKind::Triggered | CauseKind::Deferred => !cause.upstream.is_empty(),
        kind => {
            kind == CauseKind::Drift || kind == CauseKind::Contested || !cause.path.0.is_empty()
        }
    };
    let causes = if plan.without_rules { &[] } else { plan.causes_of(&change.address) };
    let causes: Vec<&Cause> = causes.iter().filter(is_informative).collect();
    let mut notes: Vec<String> =
        causes.iter().take(MOST_NOTED).map(|it| format!("cause: {}", located_phrase(it))).collect();
    if causes.len() > MOST_NOTED {
        notes.push(format!("\"trueup why\" lists {} more", causes.len() - MOST_NOTED));
    }
    notes
}

pub(super) fn located_phrase(cause: &Cause) -> String {
    phrase(cause) + &at(cause.location.as_ref())
}

pub(super) fn full_phrase(cause: &Cause) -> String {
    located_phrase(cause) + if cause.forces_replacement { " (forces replacement)" } else { "" }
}

pub(crate) fn at(location: Option<&Location>) -> String {
    location.map(|it| format!(", at {}:{}", it.file, it.line)).unwrap_or_default()
}

pub(super) fn phrase(cause: &Cause) -> String {
    let (path, is_whole) = (&cause.path, cause.path.0.is_empty());
    let (culprit, upstream) = (cause.culprit.as_deref(), upstream_list(cause));
    let by = culprit.unwrap_or("the program");
    match cause.kind {
        CauseKind::New => "it is in the configuration, and not in the state".into(),
        CauseKind::Removed => "the configuration no longer has it".into(),
        CauseKind::Destroy => "a destroy was asked for".into(),
        CauseKind::Deposed => "an earlier replacement left it behind".into(),
        CauseKind::Moved => "its address has changed".into(),
        CauseKind::Imported if is_whole => "it is imported".into(),
        CauseKind::Imported => {
            format!("{path} of the imported object differs from the configuration")
        }
        CauseKind::Tainted => "it is tainted, so it may be incomplete".into(),
        CauseKind::Requested => "it is named by -replace".into(),
        CauseKind::Triggered if upstream.is_empty() => {
            "something that triggers its replacement changes".into()
        }
        CauseKind::Triggered => format!("{by} replaces it because of {upstream}"),
        CauseKind::Deferred if upstream.is_empty() => {
            "it, or its provider, depends on a pending change".into()
        }
        CauseKind::Deferred => format!("{by} makes it wait for {upstream}"),
        CauseKind::Check => "a check block reads it again".into(),
        CauseKind::Repair => {
            format!("{by} repairs it, because {path} shows that its content was changed")
        }
        CauseKind::Edit => format!("{path} was edited"),
        CauseKind::Drift if is_whole => "it was deleted outside of trueup".into(),
        CauseKind::Drift => format!("{path} was changed outside of trueup"),
        CauseKind::Upstream => format!("{path} follows from {upstream}"),
        CauseKind::Volatile if culprit.is_none() => format!("{path} is not known until apply"),
        CauseKind::Volatile => format!("{path} gets a new value in every run from {by}"),
        CauseKind::Reread => format!("{path} reads differently than at the last apply"),
        CauseKind::Unmet => {
            format!("the last apply planned the same {path}, but ended with another value")
        }
        CauseKind::Provider if is_whole => {
            "the provider plans it, though no argument differs".into()
        }
        CauseKind::Provider => {
            format!("the provider plans {path}, though no argument calls for that")
        }
        CauseKind::Sensitivity => format!("only the sensitivity of {path} changes"),
        CauseKind::Contested => {
            format!("it shares a setting with {upstream}, and each undoes the other")
        }
    }
}

pub(super) fn hint(cause: &Cause) -> Option<&'static str> {
    Some(match cause.kind {
        CauseKind::Volatile if cause.culprit.is_some() => {
            "Keep the value in a resource, such as time_static or random_uuid, or add the attribute to ignore_changes."
        }
        CauseKind::Deferred if cause.culprit.as_ref().is_some_and(|it| it.contains("module.")) => {
            "A module's depends_on defers every data source in it. Pass in the values that it needs instead."
        }
        CauseKind::Unmet => {
            "The provider or the cloud drops or rewrites the value. Configure what it stores, or add the attribute to ignore_changes."
        }
        CauseKind::Provider => {
            "Look at the provider's own settings, such as default tags, and at its version."
        }
        CauseKind::Contested => "Keep the setting in one resource.",
        _ => return None,
    })
}

fn upstream_list(cause: &Cause) -> String {
    let name = |Upstream { address, path }: &Upstream| match path.0.is_empty() {
        true => address.to_string(),
        false => format!("{address}.{path}"),
    };
    let names: Vec<String> = cause.upstream.iter().map(name).collect();
    names.join(", ") + if cause.has_more { " and others" } else { "" }
}
