//! Running the rules' checks: on a whole plan, as its apply begins, and before each call.

use std::collections::{HashMap, HashSet};

use trueup_model::plan::{Change, Plan};
use trueup_model::rules::RuleSubject;
use trueup_model::{
    Action, ApplyResults, CheckStage, Halted, Inspection, InstanceAddress, InstanceStatus, Mode,
    Violation,
};
use trueup_value::{Path, Str, Value};

use crate::planning::Entry;
use crate::restoring::restoring;
use crate::session::Phase;
use crate::subjects::Subjects;

/// Reports what it finds, and returns it for the plan to keep.
pub(crate) fn inspect_plan(
    entries: &[Entry],
    has_more_rounds: bool,
    phase: &Phase<'_>,
) -> Inspection {
    let Some(rules) = phase.session.rules else { return Inspection::default() };
    let changes = || entries.iter().map(|entry| &entry.decision.change);
    let seen = Subjects::among(changes(), phase.session.program);
    let subjects = entries.iter().filter(|it| it.wanted.is_some()).map(|it| seen.of_entry(it));
    // Not all of a later round is foreseen.
    let moment =
        CheckStage::Plan { runs_commands: has_more_rounds || changes().any(runs_commands) };
    let mut inspection = rules.inspect(&Vec::from_iter(subjects), moment);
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

/// The checks of one apply.
pub(crate) struct FinalChecks<'a> {
    phase: &'a Phase<'a>,
    plan: &'a Plan,
    changes: HashMap<&'a InstanceAddress, &'a Change>,
    /// The warnings that were given with the plan.
    told: HashSet<(&'a Str, &'a InstanceAddress, &'a Path)>,
    /// The instances that must be applied before some deleted object can be created again.
    awaited_by_replacements: HashSet<&'a InstanceAddress>,
}

impl<'a> FinalChecks<'a> {
    pub(crate) fn new(phase: &'a Phase<'a>, plan: &'a Plan) -> Self {
        let staying = plan.changes.iter().filter(|change| !change.after.value.is_null());
        let told = plan.inspection.violations.iter();
        Self {
            phase,
            plan,
            changes: staying.map(|change| (&change.address.instance, change)).collect(),
            told: told.map(|it| (&it.rule, &it.address, &it.path)).collect(),
            awaited_by_replacements: awaited_by_replacements(plan),
        }
    }

    /// A saved plan may be applied where the files that it was made with are not.
    pub(crate) fn before_first_change(&self) -> Result<(), Halted> {
        if self.plan.mode != Mode::Normal || self.phase.session.program.is_imperative() {
            return Ok(());
        }
        let changes = || self.plan.changes.iter().filter(|change| !change.after.value.is_null());
        let seen = Subjects::among(changes(), self.phase.session.program);
        let subjects: Vec<_> = changes().map(|change| seen.of_change(change)).collect();
        let moment = CheckStage::Start { runs_commands: changes().any(runs_commands) };
        report(&mut self.inspect(&subjects, moment), self.phase)
    }

    /// For a replacement whose final inputs are known while the old object still exists.
    pub(crate) fn before_delete(
        &self,
        change: &Change,
        config: &Value,
        planned: &Value,
        results: &ApplyResults,
    ) -> Result<(), Halted> {
        let mut violations = self.of_call(change, config, planned, results);
        // The warnings come with the create.
        violations.retain(|it| it.is_error);
        report(&mut violations, self.phase)
    }

    /// An error always fails the run, but it does not stop a call that a deleted object needs in
    /// order to come back. The cloud may accept that call, and then refusing it would lose the object.
    pub(crate) fn before_call(
        &self,
        change: &Change,
        config: &Value,
        planned: &Value,
        results: &ApplyResults,
    ) -> Result<(), Halted> {
        let mut violations = self.of_call(change, config, planned, results);
        let must_go_on = change.action == Action::DeleteThenCreate
            || self.awaited_by_replacements.contains(&change.address.instance);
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
        let seen = Subjects::among(changes, self.phase.session.program);
        let mut subjects = vec![RuleSubject { planned, config, ..seen.of_change(change) }];
        subjects.extend(companions.iter().map(|(change, value)| RuleSubject {
            action: Action::NoOp,
            prior: value,
            planned: value,
            config: value,
            ..seen.of_change(change)
        }));
        self.inspect(&subjects, CheckStage::Call)
    }

    fn inspect(&self, subjects: &[RuleSubject<'_>], moment: CheckStage) -> Vec<Violation> {
        let Some(rules) = self.phase.session.rules else { return Vec::new() };
        let mut violations = rules.inspect(subjects, moment).violations;
        violations
            .retain(|it| it.is_error || !self.told.contains(&(&it.rule, &it.address, &it.path)));
        violations
    }
}

fn awaited_by_replacements(plan: &Plan) -> HashSet<&InstanceAddress> {
    let operations = restoring(plan).into_iter().filter_map(|node| plan.graph[node].operation);
    operations.map(|it| &plan.changes[it.change].address.instance).collect()
}
