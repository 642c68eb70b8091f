//! The sections for the results of checks and rules, and for what waits for a later round.

use trueup_diagnostic::counted;
use trueup_model::plan::{Finding, Plan, Suppression, Unobserved};
use trueup_model::{CheckStatus, Violation};

use super::{Entry, Part, Section};
use crate::causes::at;
use crate::findings::response_text;
use crate::style::Color;

pub(super) fn sections(plan: &Plan) -> [Section; 6] {
    let violations = plan.inspection.violations.iter().map(violation);
    let objects = plan.checks.iter().flat_map(|check| check.objects.iter().flatten());
    let failed = objects.filter(|it| matches!(it.status, CheckStatus::Fail | CheckStatus::Error));
    let failed = failed.map(|it| {
        let brief = it.failures.first().map_or("", String::as_str);
        Entry::new("failed", &it.address, brief, it.failures.iter().skip(1).cloned())
    });
    let waiting = plan.waiting.iter().map(|it| Entry::new("waits", &it.subject, &it.reason, []));
    let undetectable = plan.unobserved.iter().map(unseen);
    let later = "These cannot be planned yet. They get their own plan after this one is applied.";
    let needless = "The provider planned these changes, but rules show that they have no effect.";
    [
        Section::new(Part::Findings, "Checks by rules", "", violations),
        Section::new(Part::Findings, "Conditions in the configuration", "", failed),
        Section::new(Part::Findings, "Waiting for a later round", later, waiting),
        Section::new(Part::Drift, "Found by rules", "", plan.findings.iter().map(drift)),
        Section::new(Part::Drift, "Suppressed", needless, plan.suppressed.iter().map(suppressed)),
        Section::new(Part::Drift, "Drift that cannot be detected", "", undetectable),
    ]
}

fn violation(it: &Violation) -> Entry {
    let rule = format!("Check {}{}", it.rule, at(it.location.as_ref()));
    let message = it.message.lines().filter(|line| !line.is_empty()).map(String::from);
    let notes = message.chain([format!("Fix: {}", it.fix), rule]);
    Entry::new(if it.is_error { "error" } else { "warning" }, &it.address, &it.summary, notes)
}

fn drift(it: &Finding) -> Entry {
    let notes = [it.detail.clone(), format!("Rule {}: {}", it.rule, it.reason)];
    Entry::new("drift", &it.address, &response_text(it, Color::Off), notes)
}

fn suppressed(it: &Suppression) -> Entry {
    let note = format!("Rule {}: {}", it.rule, it.reason);
    Entry::new("same", &it.address, &it.path.to_string(), [note])
}

fn unseen(it: &Unobserved) -> Entry {
    let brief = format!("{}: {}", counted(it.addresses.len(), "object"), it.reason);
    Entry::new("unseen", &it.rule, &brief, it.addresses.iter().map(ToString::to_string))
}
