use trueup_model::plan::Plan;
use trueup_model::{Action, ApplyResults, InstanceStatus, Mode};

/// The results as they stand before the first step of an apply.
pub(super) fn initial_results(plan: &Plan) -> ApplyResults {
    let mut results = ApplyResults::default();
    for change in plan.changes.iter().filter(|change| change.address.deposed.is_none()) {
        let (address, before) = (&change.address.instance, &change.before.value);
        let is_done = plan.mode == Mode::Destroy || change.action == Action::NoOp;
        if is_done && !before.is_null() {
            results.set(address, InstanceStatus::Done(before.clone()));
        } else if !is_done && !matches!(change.action, Action::Delete | Action::Forget) {
            results.set(address, InstanceStatus::Pending(change.after.value.clone()));
        }
        if change.action.is_replace() && !change.lifecycle.retains {
            results.destroyed.insert(address.clone());
        }
    }
    results.waiting = plan.waiting.iter().map(|it| it.subject.clone()).collect();
    let known = plan.outputs.iter().filter(|output| output.after.is_wholly_known());
    results.known_outputs = known.map(|it| (it.name.clone(), it.after.clone())).collect();
    results.assumed_settings =
        plan.assumptions.iter().map(|it| (it.provider.clone(), it.values.clone())).collect();
    results
}
