//! Changes whose provisioners need a feature that trueup lacks. A plan runs no provisioner, so it
//! only warns of them. Its apply is refused before the first change.

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::plan::Plan;
use trueup_model::{Action, Halted, InstanceAddress};
use trueup_value::Path;

use crate::pending_replacement;
use crate::phase::Phase;
use crate::plan_entry::PlanEntry;

/// Asks the program about each create and delete that would run provisioners, and warns.
pub(crate) fn find<'a>(
    entries: impl Iterator<Item = &'a PlanEntry>,
    phase: &Phase<'_>,
) -> Vec<(InstanceAddress, String)> {
    let found = entries.filter_map(|entry| {
        Some((entry.change().address.instance.clone(), needed_by(entry, phase)?))
    });
    let found: Vec<_> = found.collect();
    for (address, feature) in &found {
        let detail = format!(
            "A provisioner would run in this plan, and trueup does not support {feature}. It will refuse to apply the plan."
        );
        phase.warn(located(Diagnostic::warning("Plan cannot be applied", detail), address, phase));
    }
    found
}

fn needed_by(entry: &PlanEntry, phase: &Phase<'_>) -> Option<String> {
    let (change, program) = (entry.change(), phase.session.program);
    let address = &change.address.instance;
    // Destroy-time provisioners do not run for a tainted object, or for one that is deposed first.
    let prior = entry.decision.prior.as_ref();
    let provisions_old = matches!(change.action, Action::Delete | Action::DeleteThenCreate)
        && change.address.deposed.is_none()
        && !change.lifecycle.retains
        && prior.is_some_and(|it| !it.tainted || pending_replacement::reason(it).is_some());
    let of_old =
        provisions_old.then(|| program.unsupported_on_delete(address, &change.before.value));
    let provisions_new = change.action.creates() && change.lifecycle.provisioned;
    let of_new =
        provisions_new.then(|| program.unsupported_on_create(address, &change.after.value));
    of_old.flatten().or(of_new.flatten())
}

pub(crate) fn refuse(plan: &Plan, phase: &Phase<'_>) -> Result<(), Halted> {
    let refusals = plan
        .unsupported
        .iter()
        .map(|(address, feature)| located(Diagnostic::unsupported(feature), address, phase));
    phase.report(refusals.collect::<Diagnostics>())
}

fn located(problem: Diagnostic, address: &InstanceAddress, phase: &Phase<'_>) -> Diagnostic {
    problem
        .at(phase.session.program.locate(address, &Path::default()))
        .about(address)
        .hint("Leave this resource out with -exclude, and apply it with OpenTofu or Terraform.")
}
