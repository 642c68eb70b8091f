//! What a plan leaves for a later round.

use trueup_model::Waiting;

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
    for it in by_cause.iter().take(MOST_LINES) {
        out += &format!("  {}: {}\n", color.bold(one_line(&it.subject)), one_line(&it.reason));
    }
    if waiting.len() > MOST_LINES {
        out += &format!("  ... and {} more\n", waiting.len() - MOST_LINES);
    }
    out
}

pub(crate) fn waiting_json(waiting: &Waiting) -> Members {
    object()
        .text("address", &waiting.subject)
        .raw("cause", serde_json::json!(waiting.cause))
        .text("reason", &waiting.reason)
}
