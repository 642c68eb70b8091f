//! The sections of a plan for what must wait for a later round of planning, and for provider
//! settings that are not yet known.

use trueup_model::plan::Plan;
use trueup_model::{Assumption, Mode, Waiting};

use crate::escape::one_line;
use crate::json::{JsonObject, object};
use crate::style::{Color, Style};

const MOST_LINES: usize = 30;

pub(crate) fn waiting_text(waiting: &[Waiting], color: Color) -> String {
    if waiting.is_empty() {
        return String::new();
    }
    let mut out = format!(
        "\n{} for a later round. These cannot be planned yet, so they get their own\n\
         plan and approval after this plan is applied:\n\n",
        color.headline(Style::Yellow, "Waiting")
    );
    let mut by_cause: Vec<&Waiting> = waiting.iter().collect();
    by_cause.sort_by_key(|it| it.cause);
    // Never leave out something that will be destroyed, because showing it here counts as its
    // review.
    let shown = by_cause.iter().enumerate().filter(|(at, it)| *at < MOST_LINES || it.destroys);
    let mut left_out = waiting.len();
    for (_, it) in shown {
        out += &format!("  {}: {}\n", color.bold(one_line(&it.subject)), one_line(&it.reason));
        left_out -= 1;
    }
    if left_out > 0 {
        out += &format!("  ... and {left_out} more\n");
    }
    out
}

pub(crate) fn waiting_json(waiting: &Waiting) -> JsonObject {
    object()
        .text("address", &waiting.subject)
        .raw("cause", serde_json::json!(waiting.cause))
        .text("reason", &waiting.reason)
        .raw("destroys", waiting.destroys)
}

pub(crate) fn assumptions_text(plan: &Plan, color: Color) -> String {
    if plan.assumptions.is_empty() || plan.mode != Mode::Normal {
        return String::new();
    }
    let mut out = format!(
        "\n{} that are not known yet. The apply checks them before the\n\
         provider changes anything:\n\n",
        color.headline(Style::Yellow, "Provider settings")
    );
    for it in &plan.assumptions {
        let handling = match it.was_read {
            true => "This plan uses their last known values.",
            false => "Its objects are planned from the state, and read during the apply.",
        };
        let (provider, when) = (it.provider.to_string(), one_line(&it.known_after));
        out += &format!("  {}: known only {when}. {handling}\n", color.bold(one_line(&provider)));
    }
    out
}

/// The assumed values are left out, because they may be secret.
pub(crate) fn assumption_json(assumption: &Assumption) -> JsonObject {
    object().text("provider", &assumption.provider).raw("refreshed", assumption.was_read)
}
