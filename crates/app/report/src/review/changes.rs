//! The sections that have diffs: changes, invocations, outputs and drift. The diffs are taken from
//! the text of the plan.

use trueup_diagnostic::Diagnostic;
use trueup_model::Action;
use trueup_model::invocation::PlannedInvocation;
use trueup_model::plan::{Change, Drift, OutputChange, Plan};

use super::{Entry, Line, Part, Section};
use crate::causes::{by_cause, cause_lines};
use crate::change_text::{change_text, drift_text};
use crate::invocation_text;
use crate::plan_text::output_changes;
use crate::schemas::Schemas;
use crate::style::Color;

const COMMENT: &str = "  # ";

pub(super) fn sections(
    plan: &Plan,
    shown: &[&Change],
    schemas: &Schemas,
) -> Result<Vec<Section>, Diagnostic> {
    let follows =
        |it: &Change| plan.causes_of(&it.address).iter().all(|cause| !cause.upstream.is_empty());
    let mut sections = Vec::new();
    for mut group in by_cause(plan, shown) {
        group.changes.sort_by_key(|change| (follows(change), &change.address));
        let entries = group.changes.iter().map(|change| change_entry(plan, change, schemas));
        let entries = entries.collect::<Result<Vec<_>, _>>()?;
        let about = group.source.unwrap_or_default();
        sections.push(Section::new(Part::Changes, &group.title, &about, entries));
    }
    sections.sort_by_key(|section| !section.entries[0].is_urgent());
    let invocations = plan.invocations.iter().map(|it| invocation_entry(it, schemas));
    let invocations = invocations.collect::<Result<Vec<_>, _>>()?;
    sections.push(Section::new(Part::Changes, "Actions to invoke", "", invocations));
    let outputs = plan.outputs.iter().filter_map(output_entry);
    sections.push(Section::new(Part::Outputs, "Changed outputs", "", outputs));
    let drift = plan.drift.iter().map(|drift| drift_entry(plan, drift, schemas));
    let about = "The refresh found these to differ from the state.";
    let drift = drift.collect::<Result<Vec<_>, _>>()?;
    sections.push(Section::new(Part::Drift, "Seen by providers", about, drift));
    Ok(sections)
}

fn change_entry(plan: &Plan, change: &Change, schemas: &Schemas) -> Result<Entry, Diagnostic> {
    let label = match change.action {
        Action::NoOp if change.imported.is_some() => "import",
        Action::NoOp => "move",
        Action::Create => "create",
        Action::Read => "read",
        Action::Update => "update",
        Action::DeleteThenCreate | Action::CreateThenDelete | Action::ForgetThenCreate => "replace",
        Action::Delete => "destroy",
        Action::Forget => "forget",
    };
    let (mut notes, diff) = split(&change_text(change, Vec::new(), schemas, Color::On)?);
    let (causes, hints) = cause_lines(plan, &change.address);
    // A cause that concerns the whole object is already stated by the group's title.
    let first = plan.causes_of(&change.address).first();
    let is_informative = first.is_some_and(|it| !it.path.0.is_empty() || !it.upstream.is_empty());
    let brief = causes.first().filter(|_| is_informative).cloned().unwrap_or_default();
    notes.extend(causes.iter().map(|cause| format!("Cause: {cause}")));
    notes.extend(hints.iter().map(|hint| format!("Hint: {hint}")));
    Ok(Entry { diff, ..Entry::new(label, &change.address, &brief, notes) })
}

fn invocation_entry(planned: &PlannedInvocation, schemas: &Schemas) -> Result<Entry, Diagnostic> {
    let invocation = &planned.invocation;
    let brief = match (&invocation.caller, invocation.event()) {
        (Some(caller), Some(event)) => format!("{} of {caller}", event.keyword()),
        (Some(caller), None) => format!("requested with -invoke, for {caller}"),
        (None, _) => "requested with -invoke".into(),
    };
    let (_, diff) = split(&invocation_text::block_text(planned, schemas, Color::On)?);
    let notes = invocation_text::notes(planned);
    Ok(Entry { diff, ..Entry::new("invoke", &invocation.action, &brief, notes) })
}

fn output_entry(output: &OutputChange) -> Option<Entry> {
    let (_, diff) = split(&output_changes(std::slice::from_ref(output), Color::On));
    let label = match output.action {
        _ if diff.is_empty() => return None,
        Action::Create => "added",
        Action::Delete => "removed",
        _ => "changed",
    };
    Some(Entry { diff, ..Entry::new(label, &output.name, "", []) })
}

fn drift_entry(plan: &Plan, drift: &Drift, schemas: &Schemas) -> Result<Entry, Diagnostic> {
    // Hide what the configuration has just made sensitive, which the state does not yet mark.
    let paths = plan.change(&drift.address).map(|it| it.after.value.sensitive_paths());
    let [before, after] =
        [&drift.before, &drift.after].map(|it| it.with_sensitive_paths(paths.iter().flatten()));
    let drift = &Drift { before, after, ..drift.clone() };
    let (notes, diff) = split(&drift_text(drift, None, schemas, Color::On)?.unwrap_or_default());
    let label = match drift.action {
        Action::Delete => "gone",
        Action::NoOp => "moved",
        _ => "changed",
    };
    Ok(Entry { diff, ..Entry::new(label, &drift.address, "", notes) })
}

/// Splits the text of a change into the comments above its diff, and the lines of the diff.
fn split(coloured: &str) -> (Vec<String>, Vec<Line>) {
    let mut lines: Vec<Line> = coloured.trim_matches('\n').lines().map(line).collect();
    let comments = lines.iter().take_while(|it| it.text.starts_with(COMMENT)).count();
    let notes = lines.drain(..comments).map(|it| it.text[COMMENT.len()..].to_owned()).collect();
    (notes, lines)
}

/// Removes the colour from a line and finds its mark. Only a coloured `+`, `-` or `~` is a mark,
/// because escape codes in a user's text have been neutralized.
fn line(coloured: &str) -> Line {
    let mut pieces = coloured.split('\x1b');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    let (indent, is_margin) = (text.len(), text.trim_start_matches(' ').is_empty());
    text.extend(pieces.map(|piece| piece.split_once('m').map_or("", |(_, after)| after)));
    let mark = match &text.as_bytes()[indent..] {
        [b'+' | b'-', b'/', ..] if is_margin => '~',
        [mark @ (b'+' | b'-' | b'~' | b'#'), ..] if is_margin => char::from(*mark),
        _ => ' ',
    };
    Line { mark, text }
}
