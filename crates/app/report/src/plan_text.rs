//! The text of a plan.

use std::collections::HashMap;

use trueup_diagnostic::Diagnostic;
use trueup_model::plan::{Change, OutputChange, Plan};
use trueup_model::{Action, InstanceAddress, Mode};
use trueup_value::{Marks, Type, Value};

use crate::Tally;
use crate::causes::cause_notes;
use crate::change_text::{change_text, drift_text, symbol};
use crate::diff::{Edit, Layout, Pair, PathTree, Shape, Writer};
use crate::escape::one_line;
use crate::findings::{findings_text, has_unrepaired_drift};
use crate::invocation_text::{requested_text, triggered_text};
use crate::order_text::order_text;
use crate::outermost_first;
use crate::schemas::Schemas;
use crate::style::{Color, Style};

const LEGEND: [(Action, &str); 8] = [
    (Action::Create, "create"),
    (Action::Update, "update in-place (current -> planned)"),
    (Action::Delete, "destroy"),
    (Action::DeleteThenCreate, "destroy and then create replacement"),
    (Action::CreateThenDelete, "create replacement and then destroy"),
    (Action::ForgetThenCreate, "forget and then create replacement"),
    (Action::Read, "read (data resources)"),
    (Action::Forget, "forget"),
];

/// The text starts with a blank line and ends with a newline.
pub fn plan_text(plan: &Plan, schemas: &Schemas, color: Color) -> Result<String, Diagnostic> {
    let shown = plan.changes.iter().filter(|it| is_shown(plan, it));
    let changes = outermost_first(shown, |it| &it.address.instance);
    let outputs = output_changes(&plan.outputs, color);
    let has_steps = !changes.is_empty() || !plan.invocations.is_empty();
    let has_nothing_to_show = outputs.is_empty() && !has_steps;

    let mut out = drift_section(plan, schemas, color)?;
    if !out.is_empty() {
        if has_nothing_to_show && plan.mode == Mode::RefreshOnly && !plan.errored {
            return Ok(out);
        }
        out += &format!("\n{}\n", color.paint(Style::Gray, "─".repeat(77)));
    }
    if has_nothing_to_show && plan.waiting.is_empty() {
        return Ok(out + &findings_text(plan, color) + &no_changes(plan, color));
    }
    if has_steps {
        out += &actions_section(plan, &changes, schemas, color)?;
        out += &requested_text(plan, schemas, color)?;
    } else {
        out += &findings_text(plan, color);
    }
    if !outputs.is_empty() {
        out += &format!("\nChanges to Outputs:{outputs}\n");
        if !has_steps && !plan.errored {
            out += "\nYou can apply this plan to save these new output values to the trueup\n\
                    state, without changing any real infrastructure.\n";
        }
    }
    out += &crate::waiting::assumptions_text(plan, color);
    Ok(out + &crate::waiting::waiting_text(&plan.waiting, color))
}

pub(crate) fn is_shown(plan: &Plan, change: &Change) -> bool {
    match change.address.instance.is_managed() {
        true => change.is_notable() && plan.mode != Mode::RefreshOnly,
        false => change.action == Action::Read,
    }
}

fn no_changes(plan: &Plan, color: Color) -> String {
    if plan.errored {
        let verdict = color.headline(Style::Red, "Planning failed.");
        let reason = color.bold("trueup encountered an error while generating this plan.");
        return format!("\n{verdict} {reason}\n");
    }
    let (verdict, explanation) = match plan.mode {
        Mode::Normal if has_unrepaired_drift(plan) => (
            "The drift above is left as it is.",
            "Apart from it, trueup found no differences between your real infrastructure\n\
             and your configuration.",
        ),
        Mode::Normal => (
            "Your infrastructure matches the configuration.",
            "trueup has compared your real infrastructure against your configuration and\n\
             found no differences, so no changes are needed.",
        ),
        Mode::Destroy => (
            "No objects need to be destroyed.",
            "Either you have not created any objects yet or the existing objects were\n\
             already deleted outside of trueup.",
        ),
        Mode::RefreshOnly => (
            "Your infrastructure still matches the configuration.",
            "trueup has checked that the real remote objects still match the result of\n\
             your most recent changes, and found no differences.",
        ),
    };
    let headline = color.headline(Style::Green, "No changes.");
    format!("\n{headline} {}\n\n{explanation}\n", color.bold(verdict))
}

/// A refresh-only plan shows all drift. Other plans show only the drift that may have caused their
/// changes.
fn drift_section(plan: &Plan, schemas: &Schemas, color: Color) -> Result<String, Diagnostic> {
    let shows_all = plan.mode == Mode::RefreshOnly;
    let mut relevant = HashMap::<&InstanceAddress, PathTree>::new();
    if !shows_all && !plan.drift.is_empty() && plan.has_changes() {
        for (address, path) in &plan.relevant {
            relevant.entry(address).or_default().insert(path);
        }
    }
    let mut diffs = String::new();
    for drift in outermost_first(&plan.drift, |it| &it.address.instance) {
        let paths = relevant.get(&drift.address.instance);
        if shows_all || paths.is_some() {
            diffs.extend(drift_text(drift, paths, schemas, color)?.map(|text| format!("\n{text}")));
        }
    }
    if diffs.is_empty() {
        return Ok(diffs);
    }
    let advice = if shows_all {
        "This is a refresh-only plan, so trueup will not take any actions to undo\n\
         these. If you were expecting these changes then you can apply this plan to\n\
         record the updated values in the trueup state without changing any remote\nobjects."
    } else {
        "Unless you have made equivalent changes to your configuration, or ignored the\n\
         relevant attributes using ignore_changes, the following plan may include\n\
         actions to undo or respond to these changes."
    };
    Ok(format!(
        "\n{} {}\n\ntrueup detected the following changes made outside of trueup since the\n\
         last \"trueup apply\" which may have affected this plan:\n{diffs}\n\n{advice}\n",
        color.headline(Style::Cyan, "Note:"),
        color.bold("Objects have changed outside of trueup"),
    ))
}

fn actions_section(
    plan: &Plan,
    changes: &[&Change],
    schemas: &Schemas,
    color: Color,
) -> Result<String, Diagnostic> {
    let mut out = legend(changes, color);
    out += match plan.errored {
        true => "\ntrueup planned the following actions, but then encountered a problem:\n",
        false => "\ntrueup will perform the following actions:\n",
    };
    let mut tally = Tally::of_invocations(plan);
    for change in changes {
        out.extend(["\n", &change_text(change, cause_notes(plan, change), schemas, color)?]);
        out += &triggered_text(plan, change, schemas, color)?;
        tally.plan(change);
    }
    out += &findings_text(plan, color);
    out += &order_text(&plan.order, color);
    let totals = tally.planned_in_words();
    Ok(out + &format!("\n{} {totals}.\n", color.bold("Plan:")))
}

fn legend(changes: &[&Change], color: Color) -> String {
    let used = LEGEND.iter().filter(|(action, _)| changes.iter().any(|it| it.action == *action));
    let lines: String =
        used.map(|(action, meaning)| format!("{} {meaning}\n", symbol(*action, color))).collect();
    if lines.is_empty() {
        return lines;
    }
    format!(
        "\ntrueup used the selected providers to generate the following execution\n\
         plan. Resource actions are indicated with the following symbols:\n{lines}"
    )
}

/// The changes to outputs. Each is preceded by a newline.
pub(crate) fn output_changes(outputs: &[OutputChange], color: Color) -> String {
    let width =
        outputs.iter().map(|it| it.name.chars().count()).max().unwrap_or(0).min(u16::MAX.into());
    let mut writer = Writer::for_changes(color);
    let is_shown = |it: &&OutputChange| {
        it.action != Action::NoOp && !(it.before.is_null() && it.after.is_null())
    };
    for output in outputs.iter().filter(is_shown) {
        let marks = Marks { sensitive: output.sensitive, ..Marks::default() };
        let marked = |value: &Value| value.clone().with_marks(&marks);
        let (before, after) = (marked(&output.before), marked(&output.after));
        let diff = Pair::new(&before, &after).diff(Shape::Typed(&Type::Dynamic));
        // A change of only the type or the sensitivity does not show in the diff, but must still be
        // marked as a change.
        let edit = if diff.edit == Edit::Same { Edit::Change } else { diff.edit };
        writer.line(edit, Layout::default());
        writer.out += &format!("{:width$} = ", one_line(&output.name));
        writer.value(&diff, Layout::default());
    }
    writer.out
}
