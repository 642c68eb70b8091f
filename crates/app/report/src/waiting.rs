//! What a plan leaves for a later round, and the provider settings that it assumes.

use trueup_model::plan::Plan;
use trueup_model::{Assumption, Mode, Waiting};

use crate::escape::one_line;
use crate::json::{Members, object};
use crate::style::{Color, Ink};

const MOST_LINES: usize = 30;

pub(crate) fn waiting_text(waiting: &[Waiting], color: Color) -> String {
    if waiting.is_empty() {
        return String::new();
    }
    let mut out = format!(
        "\n{} for a later round, which is planned and approved after this one:\n\n",
        color.headline(Ink::Yellow, "Waiting")
    );
    let mut by_cause: Vec<&Waiting> = waiting.iter().collect();
    by_cause.sort_by_key(|it| it.cause);
    // What is going to be destroyed is never left out, since showing it counts as its review.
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

pub(crate) fn waiting_json(waiting: &Waiting) -> Members {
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
        "\n{} that the apply confirms before the provider changes anything:\n\n",
        color.headline(Ink::Yellow, "Provider settings")
    );
    for it in &plan.assumptions {
        let basis = match it.was_read {
            true => "This plan uses their last known values.",
            false => "Its objects are planned from the state, and read during the apply.",
        };
        let (provider, when) = (it.provider.to_string(), one_line(&it.known_after));
        out += &format!("  {}: known only {when}. {basis}\n", color.bold(one_line(&provider)));
    }
    out
}

/// The values can be secret, and are left out.
pub(crate) fn assumption_json(assumption: &Assumption) -> Members {
    object().text("provider", &assumption.provider).raw("refreshed", assumption.was_read)
}
