//! Runs the rules' checks: on a whole plan, again when its apply begins, and on each instance's
//! final values just before its call.

use std::collections::{HashMap, HashSet};

use trueup_model::plan::{Change, Plan};
use trueup_model::rules::RuleSubject;
use trueup_model::{
    Action, ApplyResults, CheckStage, Halted, Inspection, InstanceAddress, InstanceStatus, Mode,
    Violation,
};
use trueup_value::{Path, Str, Value};

use crate::phase::Phase;
use crate::plan_entry::PlanEntry;
use crate::subjects::ProviderSettings;

/// Checks a whole plan. Reports the violations as diagnostics, and returns them for the plan to
/// keep. `may_run_commands` says that actions or a later round may run commands which the entries do
/// not show.
pub(crate) fn inspect_plan(
    entries: &[PlanEntry],
    may_run_commands: bool,
    phase: &Phase<'_>,
) -> Inspection {
    let Some(rules) = phase.session.rules else { return Inspection::default() };
    let changes = || entries.iter().map(PlanEntry::change);
    let settings = ProviderSettings::of(changes(), phase.session.program);
    let subjects = entries
        .iter()
        .filter(|it| it.declaration.is_some())
        .map(|it| settings.subject_of_entry(it));
    let stage =
        CheckStage::Plan { runs_commands: may_run_commands || changes().any(runs_commands) };
    let mut inspection = rules.inspect(&Vec::from_iter(subjects), stage);
    let _ = report(&mut inspection.violations, phase);
    inspection
}

fn runs_commands(change: &Change) -> bool {
    change.lifecycle.provisioned && change.action.creates()
}

fn report(violations: &mut [Violation], phase: &Phase<'_>) -> Result<(), Halted> {
    let problems = violations.iter_mut().map(|violation| {
        let (span, location) = phase.session.program.trace(&violation.address, &violation.path);
        violation.location = location;
        violation.diagnostic().at(span)
    });
    phase.report(problems.collect::<trueup_diagnostic::Diagnostics>())
}

/// The checks that run during an apply.
pub(crate) struct FinalChecks<'a> {
    phase: &'a Phase<'a>,
    plan: &'a Plan,
    changes: HashMap<&'a InstanceAddress, &'a Change>,
    /// The violations that the plan has reported already. A warning is not repeated.
    warned: HashSet<(&'a Str, &'a InstanceAddress, &'a Path)>,
    /// The instances that must be applied before an object that the apply deletes can be recreated.
    needed_to_recreate: HashSet<&'a InstanceAddress>,
}

impl<'a> FinalChecks<'a> {
    pub(crate) fn new(phase: &'a Phase<'a>, plan: &'a Plan, recreating: &HashSet<usize>) -> Self {
        let recreating = recreating.iter().filter_map(|&node| plan.step(node));
        let staying = plan.changes.iter().filter(|change| !change.after.value.is_null());
        let warned = plan.inspection.violations.iter();
        Self {
            phase,
            plan,
            changes: staying.map(|change| (&change.address.instance, change)).collect(),
            warned: warned.map(|it| (&it.rule, &it.address, &it.path)).collect(),
            needed_to_recreate: recreating.map(|(it, _)| &it.address.instance).collect(),
        }
    }

    /// Checks the whole plan again, because a saved plan may be applied on a machine that lacks the
    /// files which it was made with.
    pub(crate) fn before_first_change(&self) -> Result<(), Halted> {
        if self.plan.mode != Mode::Normal || self.phase.session.program.is_imperative() {
            return Ok(());
        }
        let changes = || self.plan.changes.iter().filter(|change| !change.after.value.is_null());
        let settings = ProviderSettings::of(changes(), self.phase.session.program);
        let subjects: Vec<_> = changes().map(|change| settings.subject(change)).collect();
        let runs_commands = !self.plan.invocations.is_empty() || changes().any(runs_commands);
        let stage = CheckStage::Start { runs_commands };
        report(&mut self.inspect(&subjects, stage), self.phase)
    }

    /// Checks the new object of a delete-first replacement while the old one still exists.
    pub(crate) fn before_delete(
        &self,
        change: &Change,
        config: &Value,
        planned: &Value,
        results: &ApplyResults,
    ) -> Result<(), Halted> {
        let mut violations = self.of_call(change, config, planned, results);
        // The warnings are reported later, by the check before the create.
        violations.retain(|it| it.is_error);
        report(&mut violations, self.phase)
    }

    /// Checks the final values of a create or update. An error always fails the run, but it does
    /// not stop a call that is needed to recreate a deleted object: the cloud may accept that call,
    /// and refusing it would certainly lose the object.
    pub(crate) fn before_call(
        &self,
        change: &Change,
        config: &Value,
        planned: &Value,
        results: &ApplyResults,
    ) -> Result<(), Halted> {
        let mut violations = self.of_call(change, config, planned, results);
        let must_go_on = change.action == Action::DeleteThenCreate
            || self.needed_to_recreate.contains(&change.address.instance);
        for violation in violations.iter_mut().filter(|it| must_go_on && it.is_error) {
            violation.message += " The call was not held back, because a replacement deletes its old object first and needs this call to create the new one.";
        }
        report(&mut violations, self.phase).or(if must_go_on { Ok(()) } else { Err(Halted) })
    }

    fn of_call(
        &self,
        change: &Change,
        config: &Value,
        planned: &Value,
        results: &ApplyResults,
    ) -> Vec<Violation> {
        let companions = self.plan.inspection.companions.get(&change.address.instance);
        let companions = companions.into_iter().flatten().filter_map(|address| {
            let InstanceStatus::Done(value) = results.get(address)? else { return None };
            Some((*self.changes.get(address)?, value))
        });
        let companions: Vec<(&Change, Value)> = companions.collect();
        let changes = companions.iter().map(|(it, _)| *it).chain([change]);
        let settings = ProviderSettings::of(changes, self.phase.session.program);
        let mut subjects = vec![RuleSubject { planned, config, ..settings.subject(change) }];
        subjects.extend(companions.iter().map(|(change, value)| RuleSubject {
            action: Action::NoOp,
            prior: value,
            planned: value,
            config: value,
            ..settings.subject(change)
        }));
        self.inspect(&subjects, CheckStage::Call)
    }

    fn inspect(&self, subjects: &[RuleSubject<'_>], stage: CheckStage) -> Vec<Violation> {
        let Some(rules) = self.phase.session.rules else { return Vec::new() };
        let mut violations = rules.inspect(subjects, stage).violations;
        violations
            .retain(|it| it.is_error || !self.warned.contains(&(&it.rule, &it.address, &it.path)));
        violations
    }
}
