//! The drift that rules found and the changes that they suppressed, in the text and JSON of a plan.

use trueup_diagnostic::counted;
use trueup_model::plan::{Finding, FindingKind, Plan, Response, Suppression, Unobserved};

use crate::escape::one_line;
use crate::json::{self, JsonObject, array, object, string};
use crate::style::{Color, Style};

/// The most suppressed changes that the text lists.
const MOST_LISTED: usize = 10;

const HOW_TO_SET_MODE: &str = r#"
  To choose for a resource or a module, pass -drift=ADDRESS=MODE, or put "ADDRESS" = "MODE"
  under [drift] in trueup.toml. The mode "repair" restores the declared content, and "warn"
  keeps the live content.
"#;

fn depends_on_mode(finding: &Finding) -> bool {
    matches!(finding.kind, FindingKind::Edited | FindingKind::PackageChanged)
        && matches!(finding.response, Response::Repaired | Response::Offered)
}

/// Whether the plan found drift that it will not repair.
pub(crate) fn has_unrepaired_drift(plan: &Plan) -> bool {
    plan.findings.iter().any(|it| !it.response.writes())
}

/// The "Drift" and "Suppressed" sections of a plan. The text is empty if there is neither.
pub(crate) fn findings_text(plan: &Plan, color: Color) -> String {
    let mut out = String::new();
    if !plan.findings.is_empty() {
        out += &format!("\n{} found by rules (-rules=off hides it):\n", color.bold("Drift"));
        out.extend(plan.findings.iter().map(|it| finding_text(it, color)));
    }
    if plan.findings.iter().any(depends_on_mode) {
        out += HOW_TO_SET_MODE;
    }
    out + &suppressed_text(&plan.suppressed, color)
}

pub(crate) fn response_text(finding: &Finding, color: Color) -> String {
    match finding.response {
        Response::Repaired if finding.kind == FindingKind::PackageChanged => {
            color.paint(Style::Green, "will get its new package")
        }
        Response::Repaired => color.paint(Style::Green, "will be repaired"),
        Response::Overwritten => color.paint(Style::Yellow, "will be overwritten by its update"),
        Response::Offered => {
            color.paint(Style::Yellow, "is left as it is, unless -repair names it")
        }
        Response::Reported => color.paint(Style::Yellow, "is left as it is"),
    }
}

pub(crate) fn finding_text(finding: &Finding, color: Color) -> String {
    let response = response_text(finding, color);
    let (address, rule) = (color.bold(one_line(&finding.address)), one_line(&finding.rule));
    format!("\n  # {address} {response} ({rule})\n    {}\n", one_line(&finding.detail))
}

fn suppressed_text(suppressed: &[Suppression], color: Color) -> String {
    let changes: Vec<_> = suppressed.chunk_by(|a, b| a.address == b.address).collect();
    if changes.is_empty() {
        return String::new();
    }
    let mut out = format!(
        "\n{} {} that would have no effect (-rules=off keeps what the provider planned):\n",
        color.bold("Suppressed"),
        counted(changes.len(), "change"),
    );
    for change in changes.iter().take(MOST_LISTED) {
        out += &format!("\n  # {}\n", color.bold(one_line(&change[0].address)));
        for parts in change.chunk_by(|a, b| a.rule == b.rule) {
            let paths: Vec<_> = parts.iter().map(|it| it.path.to_string()).collect();

            let Suppression { rule, reason, .. } = &parts[0];
            let line = one_line(format!("{} ({rule}): {reason}", paths.join(", ")));
            out += &format!("    {line}\n");
        }
    }
    out + if changes.len() > MOST_LISTED { crate::order_text::SEE_JSON } else { "" }
}

/// Adds the findings to the `trueup` member of a plan's JSON.
pub(crate) fn with_findings(members: JsonObject, plan: &Plan) -> JsonObject {
    let rechecked = plan.changes.iter().filter_map(|change| {
        let rule = change.adjustments.recheck.as_ref()?;
        Some(object().text("address", &change.address.instance).text("rule", rule))
    });
    members
        .raw("rechecked", array(rechecked))
        .raw("findings", array(plan.findings.iter().map(finding_json)))
        .raw("suppressed", array(plan.suppressed.iter().map(suppression_json)))
        .raw("unobserved", array(plan.unobserved.iter().map(unobserved_json)))
}

pub(crate) fn finding_json(finding: &Finding) -> JsonObject {
    object()
        .text("address", &finding.address)
        .text("rule", &finding.rule)
        .text("reason", &finding.reason)
        .raw("kind", serde_json::json!(finding.kind))
        .text("attribute", &finding.attribute)
        .text("detail", &finding.detail)
        .filled("members", array(finding.members.iter().map(string)))
        .raw("response", serde_json::json!(finding.response))
        .raw("mode", serde_json::json!(finding.mode))
}

fn suppression_json(suppression: &Suppression) -> JsonObject {
    object()
        .text("address", &suppression.address)
        .text("rule", &suppression.rule)
        .text("reason", &suppression.reason)
        .raw("path", json::path(&suppression.path))
}

pub(crate) fn unobserved_json(unobserved: &Unobserved) -> JsonObject {
    object()
        .text("rule", &unobserved.rule)
        .text("reason", &unobserved.reason)
        .raw("addresses", array(unobserved.addresses.iter().map(string)))
}
