//! Narrows the apply of a run with `-target` or `-exclude`. OpenTofu selects once for the plan and
//! again for the apply, where only the changes count, so it can leave planned steps out.

use trueup_diagnostic::Diagnostic;
use trueup_model::plan::{Change, LeftOut, Plan};
use trueup_model::{Action, BarrierEdges, Draft};

use crate::ordering;
use crate::phase::Phase;
use crate::plan_entry::PlanEntry;

/// Marks the steps that the program leaves out of the apply, and warns about them.
pub(super) fn narrow(
    entries: &mut [PlanEntry],
    barriers: &[BarrierEdges],
    plan: &mut Plan,
    phase: &Phase<'_>,
) {
    let draft = Draft {
        mode: plan.mode,
        changes: entries.iter().map(PlanEntry::change).collect(),
        suppressed: &plan.suppressed,
        order: ordering::order_of_deletes(entries, barriers, phase.session),
    };
    let Some(scope) = phase.session.program.apply_scope(&draft) else { return };
    plan.evaluated = Some(scope.evaluated);
    for (entry, left_out) in entries.iter_mut().zip(scope.left_out) {
        entry.decision.change.left_out = left_out;
    }
    let list: String = entries.iter().filter_map(|entry| describe(entry.change())).collect();
    if !list.is_empty() {
        let detail = format!(
            "As in OpenTofu, the apply makes only the steps that the selected changes need, so it leaves out a part of this plan:{list}"
        );
        let hint = "To apply these too, name them with -target, or leave out -exclude.";
        phase.warn(Diagnostic::warning("Resource targeting is in effect", detail).hint(hint));
    }
}

fn describe(Change { address, action, left_out, .. }: &Change) -> Option<String> {
    let LeftOut { value, removal } = *left_out;
    let outcome = match action {
        _ if left_out.is_nothing() => return None,
        Action::NoOp => return None,
        Action::Create => "is not created",
        Action::Read => "is not read",
        Action::Update => "is not updated",
        Action::Delete => "is not destroyed",
        Action::Forget => "stays in the state",
        Action::ForgetThenCreate => "is not replaced",
        _ if value && removal => "is not replaced",
        _ if value => "is destroyed, and not created again",
        _ => "is created, and its old object is kept as a deposed one",
    };
    Some(format!("\n  - {address} {outcome}"))
}
