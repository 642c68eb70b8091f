//! Running the rules' checks: on a whole plan, as its apply begins, and before each call.

use std::collections::{HashMap, HashSet};

use trueup_model::rules::Subject;
use trueup_model::{
    Action, Halted, Inspection, InstanceAddress, Mode, Moment, Progress, ProviderAddress, Results,
    Violation,
};
use trueup_plan::{Change, Plan};
use trueup_value::{Path, Str, Value};

use crate::planning::Entry;
use crate::session::Phase;

/// The settings of each provider configuration that is in use.
struct Settings<'a>(HashMap<&'a ProviderAddress, Option<Value>>);

impl<'a> Settings<'a> {
    fn of(providers: impl Iterator<Item = &'a ProviderAddress>, phase: &Phase<'_>) -> Self {
        let distinct: HashSet<_> = providers.collect();
        Self(distinct.into_iter().map(|it| (it, phase.session.program.settings(it))).collect())
    }

    fn subject<'s>(&'s self, change: &'s Change) -> Subject<'s> {
        Subject {
            address: &change.address.instance,
            provider: &change.provider,
            settings: self.0[&change.provider].as_ref(),
            action: change.action,
            origin: None,
            prior: &change.before.value,
            planned: &change.after.value,
            config: &change.after.value,
        }
    }
}

/// Reports what it finds, and returns it for the plan to keep.
pub(crate) fn inspect_plan(
    entries: &[Entry],
    has_more_rounds: bool,
    phase: &Phase<'_>,
) -> Inspection {
    let Some(rules) = phase.session.rules else { return Inspection::default() };
    let changes = || entries.iter().map(|entry| &entry.decision.change);
    let settings = Settings::of(changes().map(|change| &change.provider), phase);
    let subjects = entries.iter().filter_map(|entry| {
        let wanted = entry.wanted.as_ref()?;
        let (origin, planned, config) = (Some(wanted.origin), &wanted.seen, &wanted.config);
        Some(Subject { origin, planned, config, ..settings.subject(&entry.decision.change) })
    });
    // Not all of a later round is foreseen.
    let moment = Moment::Plan { runs_commands: has_more_rounds || changes().any(runs_commands) };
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
        }
    }

    /// A saved plan may be applied where the files that it was made with are not.
    pub(crate) fn before_first_change(&self) -> Result<(), Halted> {
        if self.plan.mode != Mode::Normal || self.phase.session.program.writes_own_files() {
            return Ok(());
        }
        let changes = || self.plan.changes.iter().filter(|change| !change.after.value.is_null());
        let settings = Settings::of(changes().map(|change| &change.provider), self.phase);
        let subjects: Vec<_> = changes().map(|change| settings.subject(change)).collect();
        self.inspect(&subjects, Moment::Start { runs_commands: changes().any(runs_commands) })
    }

    pub(crate) fn before_call(
        &self,
        change: &Change,
        config: &Value,
        planned: &Value,
        results: &dyn Results,
    ) -> Result<(), Halted> {
        let companions = self.plan.inspection.companions.get(&change.address.instance);
        let companions = companions.into_iter().flatten().filter_map(|address| {
            let Progress::Done(value) = results.get(address)? else { return None };
            Some((*self.changes.get(address)?, value))
        });
        let companions: Vec<(&Change, Value)> = companions.collect();
        let providers = companions.iter().map(|(it, _)| &it.provider).chain([&change.provider]);
        let settings = Settings::of(providers, self.phase);
        let mut subjects = vec![Subject { planned, config, ..settings.subject(change) }];
        subjects.extend(companions.iter().map(|(change, value)| Subject {
            action: Action::NoOp,
            prior: value,
            planned: value,
            config: value,
            ..settings.subject(change)
        }));
        self.inspect(&subjects, Moment::Call)
    }

    fn inspect(&self, subjects: &[Subject<'_>], moment: Moment) -> Result<(), Halted> {
        let Some(rules) = self.phase.session.rules else { return Ok(()) };
        let mut violations = rules.inspect(subjects, moment).violations;
        violations
            .retain(|it| it.is_error || !self.told.contains(&(&it.rule, &it.address, &it.path)));
        report(&mut violations, self.phase)
    }
}
