//! The text of the actions that a plan invokes.

use trueup_diagnostic::Diagnostic;
use trueup_model::invocation::{OnFailure, PlannedInvocation};
use trueup_model::plan::{Change, Plan};
use trueup_model::{Action, InstanceKey};
use trueup_value::Value;

use crate::diff::{Layout, Pair, Shape, Writer};
use crate::escape::{one_line, quoted};
use crate::schemas::{Schemas, schema_of};
use crate::style::Color;

/// The actions that a change triggers, to follow the text of the change.
pub(crate) fn triggered_text(
    plan: &Plan,
    change: &Change,
    schemas: &Schemas,
    color: Color,
) -> Result<String, Diagnostic> {
    let mut out = String::new();
    let all = plan.invocations_of(&change.address.instance);
    let all =
        all.iter().filter(|it| it.invocation.trigger.is_some() && change.address.deposed.is_none());
    let (before, after): (Vec<_>, Vec<_>) = all.partition(|it| it.invocation.precedes_change());
    for (when, mut listed) in [("before", before), ("after", after)] {
        if listed.is_empty() {
            continue;
        }
        // A replacement has two steps, whose actions are listed in the order of those steps.
        let deletes_first = change.action == Action::DeleteThenCreate;
        listed.sort_by_key(|it| it.invocation.is_for_destroy() != deletes_first);
        let heading = format!("# Actions to be invoked {when} this change in order:");
        out += &format!("\n    {}\n", color.bold(heading));
        for planned in listed {
            let mut notes = notes(planned);
            let event = planned.invocation.event().filter(|it| it.is_destroy());
            notes.splice(..0, event.map(|it| it.keyword().to_owned()));
            let action = &planned.invocation.action;
            if !notes.is_empty() {
                out += &format!("    # {} ({})\n", one_line(action), notes.join("; "));
            } else if action.key != InstanceKey::None {
                out += &format!("    # {}\n", one_line(action));
            }
            out += &block_text(planned, schemas, color)?;
        }
    }
    Ok(out)
}

/// The section for the actions that `-invoke` asks for. It is empty if there are none.
pub(crate) fn requested_text(
    plan: &Plan,
    schemas: &Schemas,
    color: Color,
) -> Result<String, Diagnostic> {
    let mut out = String::new();
    for planned in plan.invocations.iter().filter(|it| it.invocation.trigger.is_none()) {
        let subject = color.bold(format_args!("  # {}", one_line(&planned.invocation.action)));
        let caller = planned.invocation.caller.as_ref();
        let caller =
            caller.map(|it| format!(" (called from {})", one_line(it))).unwrap_or_default();
        out += &format!("\n{subject} will be invoked{caller}\n");
        out += &block_text(planned, schemas, color)?;
    }
    Ok(if out.is_empty() {
        out
    } else {
        format!("\ntrueup will invoke the following action(s):\n{out}")
    })
}

/// What is unusual about an invocation.
pub(crate) fn notes(planned: &PlannedInvocation) -> Vec<String> {
    let condition = planned.is_conditional.then(|| "only if its condition turns out true".into());
    let on_failure = planned.invocation.trigger.map(|it| it.on_failure);
    let on_failure = on_failure.filter(|it| *it != OnFailure::Halt);
    let on_failure = on_failure.map(|it| format!("on_failure = {}", it.keyword()));
    condition.into_iter().chain(on_failure).collect()
}

/// The action's block with its arguments, indented. It ends with a newline.
pub(crate) fn block_text(
    planned: &PlannedInvocation,
    schemas: &Schemas,
    color: Color,
) -> Result<String, Diagnostic> {
    let PlannedInvocation { invocation, provider, config, .. } = planned;
    let schema = schema_of(schemas, provider, &invocation.action)?;
    let (nothing, mut writer) = (Value::null(config.ty()), Writer::for_state(color));
    let diff = Pair::new(&nothing, config).diff(Shape::Block(&schema.block));
    writer.value(&diff, Layout::default().showing_unchanged(true));
    let resource = &invocation.action.resource;
    Ok(format!(
        "    action {} {} {{\n        config {}\n    }}\n",
        quoted(&resource.type_name),
        quoted(&resource.name),
        writer.out.replace('\n', "\n        ")
    ))
}
