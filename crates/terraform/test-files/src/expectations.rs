//! `expect_failures`, and the failures of `check` blocks, which in a test are errors.

use trueup_config::{Config, ExpectedFailure};
use trueup_diagnostic::{Diagnostic, Diagnostics, Severity};
use trueup_model::state::State;
use trueup_model::{InstanceAddress, InstanceKey};

const VARIABLE_FAILED: &str = "Invalid value for variable";
const CONDITION_FAILED: [&str; 4] = [
    VARIABLE_FAILED,
    "Resource precondition failed",
    "Resource postcondition failed",
    "Module output value precondition failed",
];
const ASSERTION_FAILED: &str = "Check block assertion failed";
const ASSERTION_PUT_OFF: &str = "Check block assertion known after apply";

pub struct Expectations<'a> {
    pub config: &'a Config,
    pub expected: &'a [ExpectedFailure],
}

impl Expectations<'_> {
    /// The problems of a run's last phase, without the failures that were expected, and with an
    /// error for each of those that is missing. `state` holds the data that the phase has read.
    pub fn reconcile(&self, found: Diagnostics, state: &State) -> Diagnostics {
        let (mut left, mut met) = (Diagnostics::new(), vec![false; self.expected.len()]);
        for mut problem in found {
            let of_check = self.failed_check(&problem, state);
            if of_check.is_some() {
                problem.severity = Severity::Error;
            }
            let names = of_check.map_or_else(|| failed_objects(&problem), |name| vec![name]);
            let Some(name) = names.iter().find(|name| self.is_expected(name)) else {
                left.push(problem);
                continue;
            };
            self.expected.iter().zip(&mut met).for_each(|(it, met)| *met |= it.object == *name);
        }
        left.extend(self.expected.iter().zip(met).filter(|(_, met)| !met).map(|(it, _)| {
            let detail =
                format!("{} was expected to fail one of its conditions, and did not.", it.object);
            Diagnostic::error("Missing expected failure", detail).at(it.span)
        }));
        left
    }

    /// The problems of a plan that is to be applied, where any error ends the run.
    pub fn before_apply(&self, found: Diagnostics) -> Diagnostics {
        let is_too_early =
            |it: &&Diagnostic| failed_objects(it).iter().any(|it| self.is_expected(it));
        let warnings = found.iter().filter(is_too_early).map(|problem| {
            let summary = match &*problem.summary {
                VARIABLE_FAILED => "Invalid Variable in test file",
                _ => "Expected failure while planning",
            };
            let object = problem.address.as_deref().unwrap_or_default();
            let detail = format!("{object} failed as expected, but then nothing can be applied.");
            Diagnostic::warning(summary, detail).hint("Set command = plan in this run.")
        });
        let warnings: Vec<_> = warnings.collect();
        // The apply judges every check again.
        let is_of_check = |it: &Diagnostic| self.failed_check(it, &State::default()).is_some();
        found.into_iter().filter(|it| it.is_error() || !is_of_check(it)).chain(warnings).collect()
    }

    fn is_expected(&self, object: &str) -> bool {
        self.expected.iter().any(|it| it.object == object)
    }

    /// The address of the `check` block that this problem is a failure of.
    fn failed_check(&self, problem: &Diagnostic, state: &State) -> Option<String> {
        match &*problem.summary {
            ASSERTION_FAILED => problem.address.clone(),
            ASSERTION_PUT_OFF => {
                let mut checks = self.config.root().module.checks.values();
                let own = checks.find(|check| {
                    check.assertions.iter().any(|it| Some(it.condition.span()) == problem.span)
                });
                Some(own.map_or_else(String::new, |check| format!("check.{}", check.name)))
            }
            _ => {
                let data: InstanceAddress = problem.address.as_ref()?.parse().ok()?;
                let check = self.config.resource(&data.block())?.check.as_ref()?;
                let name =
                    if data.module.is_root() { format!("check.{check}") } else { String::new() };
                (!problem.is_error() && !state.instances.contains_key(&data)).then_some(name)
            }
        }
    }
}

/// The names by which the object of a failed condition may be expected, the most exact first.
fn failed_objects(problem: &Diagnostic) -> Vec<String> {
    let is_failure = problem.is_error() && CONDITION_FAILED.contains(&&*problem.summary);
    let Some(address) = problem.address.clone().filter(|_| is_failure) else { return Vec::new() };
    let instance = address.parse::<InstanceAddress>().ok();
    let block = instance.map(|it| InstanceAddress { key: InstanceKey::None, ..it }.to_string());
    [address].into_iter().chain(block).collect()
}
