//! Applies a run's `expect_failures` to its diagnostics. In a test, a failed `check` block is an
//! error rather than a warning, unless it is expected.

use trueup_config::{Config, ExpectedFailure};
use trueup_diagnostic::{Diagnostic, Diagnostics, Severity};
use trueup_model::state::State;
use trueup_model::{InstanceAddress, InstanceKey};

/// Failed conditions are recognised by the summaries of their diagnostics, which are OpenTofu's.
const VARIABLE_FAILED: &str = "Invalid value for variable";
const CONDITION_FAILED: [&str; 4] = [
    VARIABLE_FAILED,
    "Resource precondition failed",
    "Resource postcondition failed",
    "Module output value precondition failed",
];
const ASSERTION_FAILED: &str = "Check block assertion failed";
const MISSING_FAILURE: &str = "Missing expected failure";
const ASSERTION_DEFERRED: &str = "Check block assertion known after apply";

pub struct Expectations<'a> {
    pub config: &'a Config,
    pub expected: &'a [ExpectedFailure],
}

impl Expectations<'_> {
    /// Processes the diagnostics of a run's last phase. It removes the failures that were expected,
    /// and adds an error for each expected failure that did not happen. `state` must hold the data
    /// sources that the phase read.
    pub fn reconcile(&self, found: Diagnostics, state: &State) -> Diagnostics {
        let (mut left, mut met) = (Diagnostics::new(), vec![false; self.expected.len()]);
        for mut problem in found {
            let check = self.failed_check_block(&problem, state);
            if check.is_some() {
                problem.severity = Severity::Error;
            }
            let names = check.map_or_else(|| failed_objects(&problem), |name| vec![name]);
            let Some(name) = names.iter().find(|name| self.is_expected(name)) else {
                left.push(problem);
                continue;
            };
            self.expected.iter().zip(&mut met).for_each(|(it, met)| *met |= it.object == *name);
        }
        left.extend(self.expected.iter().zip(met).filter(|(_, met)| !met).map(|(it, _)| {
            let detail =
                format!("{} was expected to fail one of its conditions, and did not.", it.object);
            Diagnostic::error(MISSING_FAILURE, detail).at(it.span)
        }));
        left
    }

    /// Processes the diagnostics of a plan that is about to be applied. Any error here ends the
    /// run, even an expected one, so this adds a warning that explains why.
    pub fn before_apply(&self, found: Diagnostics) -> Diagnostics {
        let is_expected =
            |it: &&Diagnostic| failed_objects(it).iter().any(|it| self.is_expected(it));
        let warnings = found.iter().filter(is_expected).map(|problem| {
            let summary = match &*problem.summary {
                VARIABLE_FAILED => "Invalid Variable in test file",
                _ => "Expected failure while planning",
            };
            let object = problem.address.as_deref().unwrap_or_default();
            let detail =
                format!("{object} failed as expected, but a failed plan cannot be applied.");
            Diagnostic::warning(summary, detail).hint("Set command = plan in this run.")
        });
        let warnings: Vec<_> = warnings.collect();
        // Warnings from `check` blocks are dropped, because the apply checks those blocks again.
        let is_from_check =
            |it: &Diagnostic| self.failed_check_block(it, &State::default()).is_some();
        found.into_iter().filter(|it| it.is_error() || !is_from_check(it)).chain(warnings).collect()
    }

    /// Whether the only errors among `problems` say that an expected failure did not happen.
    pub fn only_lack_failures(problems: &Diagnostics) -> bool {
        problems.iter().all(|it| !it.is_error() || it.summary == MISSING_FAILURE)
    }

    fn is_expected(&self, object: &str) -> bool {
        self.expected.iter().any(|it| it.object == object)
    }

    /// If the diagnostic is the failure of a `check` block, returns the block's address. The
    /// address is empty for a block in a child module that `expect_failures` could not name.
    fn failed_check_block(&self, problem: &Diagnostic, state: &State) -> Option<String> {
        match &*problem.summary {
            ASSERTION_FAILED => problem.address.clone(),
            ASSERTION_DEFERRED => {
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

/// If the diagnostic is a failed condition, returns the addresses under which `expect_failures` may
/// list it: first the instance, and then its whole block.
fn failed_objects(problem: &Diagnostic) -> Vec<String> {
    let is_failure = problem.is_error() && CONDITION_FAILED.contains(&&*problem.summary);
    let Some(address) = problem.address.clone().filter(|_| is_failure) else { return Vec::new() };
    let instance = address.parse::<InstanceAddress>().ok();
    let block = instance.map(|it| InstanceAddress { key: InstanceKey::None, ..it }.to_string());
    [address].into_iter().chain(block).collect()
}
