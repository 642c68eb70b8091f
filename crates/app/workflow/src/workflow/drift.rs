//! Asks the user whether to repair drift that the plan has found but would leave as it is.

use std::collections::HashSet;

use trueup_diagnostic::Diagnostic;
use trueup_model::InstanceAddress;
use trueup_model::drift::{DriftMode, Finding, Response};
use trueup_model::plan::Plan;
use trueup_report::printable;
use trueup_report::timings::Phase;

use super::{RunRequest, Workflow};
use crate::Result;

/// Remembers the answers, so that a later round does not ask the same questions again.
#[derive(Default)]
pub(super) struct DriftAnswers {
    asked: HashSet<InstanceAddress>,
    keeps_the_rest: bool,
}

impl Workflow<'_> {
    /// Asks about each repair that the plan offers, and adds the accepted ones to the request.
    /// Returns true if any was accepted, in which case the plan must be made again.
    pub(super) async fn ask_for_repairs(
        &self,
        plan: &Plan,
        request: &mut RunRequest,
        answers: &mut DriftAnswers,
    ) -> Result<bool> {
        if plan.errored {
            return Ok(false);
        }
        let is_open =
            |it: &&Finding| it.response == Response::Offered && it.mode != DriftMode::Warn;
        let already_wanted = request.repair.len();
        for finding in plan.findings.iter().filter(is_open) {
            let is_new = !request.repair.contains(&finding.address)
                && answers.asked.insert(finding.address.clone());
            if answers.keeps_the_rest || !is_new {
                continue;
            }
            match self.ask_about(finding).await?.as_deref() {
                Some("restore") => request.repair.push(finding.address.clone()),
                Some("keep all") | None => answers.keeps_the_rest = true,
                Some(_) => {}
            }
        }
        Ok(request.repair.len() > already_wanted)
    }

    async fn ask_about(&self, finding: &Finding) -> Result<Option<String>, Diagnostic> {
        let title = format!(
            "\nRestore the declared content of {}, or keep the live content?",
            printable(&finding.address.to_string())
        );
        let description = format!(
            "{}\n\
             'restore' adds a repair to the plan, which you then approve as usual.\n\
             'keep', or any other answer, leaves it. 'keep all' also leaves all the others.\n\
             To stop this question, set its drift mode to \"warn\" in trueup.toml.",
            finding.detail
        );
        let _timer = self.context.stopwatch.phase(Phase::Approval);
        self.context.ask(&title, &description).await
    }
}
