//! Executes one `run` block: its plan and apply, and later the destroy that undoes it.

use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use trueup_config::{Config, TestDialect, TestFile, TestRun};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_engine::{Applied, PlanOptions, Session};
use trueup_eval::{Options, Terraform};
use trueup_model::plan::Plan;
use trueup_model::state::State;
use trueup_model::{InstanceAddress, Mode, Rules, Target, WaitCause, Waiting};
use trueup_test_files::{Expectations, Fixture};
use trueup_workflow::{DEFAULT_PARALLELISM, Notice, Rounds};

use crate::Suite;
use crate::states::MemoryState;

const REMIND_EVERY: Duration = Duration::from_secs(30);

pub(super) struct RunExecutor<'a> {
    suite: &'a Suite<'a>,
    file: &'a TestFile,
    run: &'a TestRun,
    fixture: &'a Fixture,
    started: jiff::Timestamp,
}

/// An `Err` means that the run stopped before its last phase, where no failure can be expected.
pub(super) type Performed = Result<Ended, Diagnostics>;

/// A run whose last phase has ended, and whose assertions have yet to be checked.
pub(super) struct Ended {
    pub(super) program: Terraform,
    pub(super) earlier_warnings: Diagnostics,
    /// The diagnostics of the last phase, which include any expected failures.
    pub(super) problems: Diagnostics,
    /// The result of the apply, or the plan's prior state.
    pub(super) state: State,
    /// The plan of a run that does not apply.
    pub(super) plan: Option<Plan>,
}

impl<'a> RunExecutor<'a> {
    pub(super) fn new(
        suite: &'a Suite<'a>,
        file: &'a TestFile,
        run: &'a TestRun,
        fixture: &'a Fixture,
        started: jiff::Timestamp,
    ) -> Self {
        Self { suite, file, run, fixture, started }
    }

    pub(super) async fn plan_only(&self, state: &State) -> Performed {
        let program = self.program(self.fixture.config.clone(), &self.run.options.targets);
        self.validate(&program).await?;
        let (plan, problems) =
            self.plan(&program, state, &self.plan_options(), &HashSet::new()).await;
        let (state, earlier_warnings) = (plan.prior.clone(), Diagnostics::new());
        Ok(Ended { program, earlier_warnings, problems, state, plan: Some(plan) })
    }

    /// `acquire_state` is called once the first plan has succeeded, and returns the state in which
    /// to record the apply. If it returns `None`, so does this, and nothing is applied.
    pub(super) async fn plan_and_apply(
        &self,
        state: &State,
        acquire_state: impl FnOnce(&Plan) -> Option<Rc<MemoryState>>,
    ) -> Option<Performed> {
        let program = self.program(self.fixture.config.clone(), &self.run.options.targets);
        let mut options = self.plan_options();
        let (mut plan, problems) = self.plan(&program, state, &options, &HashSet::new()).await;
        let mut problems = self.expectations().before_apply(problems);
        if problems.has_errors() {
            return Some(Err(problems));
        }
        let (memory, mut rounds) = (acquire_state(&plan)?, Rounds::default());
        loop {
            let applied = self.apply(&program, &plan, &memory).await;
            let mut found = applied.diagnostics;
            if found.has_errors()
                || found.keep(rounds.conclude(&plan, applied.leftovers)) != Some(true)
            {
                let (state, earlier_warnings) = (memory.state(), problems);
                let ended = Ended { program, earlier_warnings, problems: found, state, plan: None };
                return Some(Ok(ended));
            }
            problems.extend(self.expectations().before_apply(found));
            options.replace.retain(|address| !rounds.settled.contains(address));
            let (next, found) =
                self.plan(&program, &memory.state(), &options, &rounds.settled).await;
            problems.extend(self.expectations().before_apply(found));
            if problems.has_errors() {
                return Some(Err(problems));
            }
            plan = next;
        }
    }

    /// Terraform's clean-up differs from OpenTofu's in that it does not refresh, and ignores
    /// `prevent_destroy`.
    pub(super) async fn destroy(&self, memory: &MemoryState, dialect: TestDialect) -> Diagnostics {
        let state = memory.state();
        if !state.instances.keys().any(|address| address.is_managed()) {
            return Diagnostics::new();
        }
        let (config, refresh) = match dialect {
            TestDialect::OpenTofu => (self.fixture.config.clone(), true),
            TestDialect::Terraform => (self.fixture.config.without_prevent_destroy().into(), false),
        };
        let (program, replace, repair) = (self.program(config, &[]), Vec::new(), Vec::new());
        let options = PlanOptions { mode: Mode::Destroy, refresh, replace, repair };
        let (plan, mut problems) = self.plan(&program, &state, &options, &HashSet::new()).await;
        if !problems.has_errors() {
            problems.extend(self.apply(&program, &plan, memory).await.diagnostics);
        }
        // Drop the warnings, which were already shown with the run's own result.
        problems.into_iter().filter(Diagnostic::is_error).collect()
    }

    fn program(&self, config: Arc<Config>, targets: &[Target]) -> Terraform {
        let Fixture { values, providers, overridden_modules, .. } = self.fixture;
        let options = Options {
            plan_timestamp: Some(format!("{:.0}", self.started)),
            targets: targets.to_vec(),
            overridden_modules: overridden_modules.clone(),
            ..self.suite.options.clone()
        };
        let observer = self.suite.context.observer.clone();
        Terraform::new(config, values.clone(), providers.clone(), observer, options)
    }

    fn plan_options(&self) -> PlanOptions {
        let options = &self.run.options;
        let (refresh, replace) = (!options.skips_refresh, options.replace.clone());
        PlanOptions { mode: options.mode, refresh, replace, repair: Vec::new() }
    }

    pub(super) fn expectations(&self) -> Expectations<'a> {
        Expectations { config: &self.fixture.config, expected: &self.run.expected_failures }
    }

    /// Validates the configuration if the run expects failures. A plan stops at an expected
    /// failure, so it would not check the blocks that depend on the failing one.
    async fn validate(&self, program: &Terraform) -> Result<(), Diagnostics> {
        if self.run.expected_failures.is_empty() {
            return Ok(());
        }
        let problems = self.with_reminders(program.validate()).await;
        if problems.has_errors() { Err(problems) } else { Ok(()) }
    }

    async fn plan(
        &self,
        program: &Terraform,
        state: &State,
        options: &PlanOptions,
        settled: &HashSet<InstanceAddress>,
    ) -> (Plan, Diagnostics) {
        let session = self.session(program);
        let planning = trueup_engine::plan_next_round(&session, state, options, settled);
        let (plan, mut problems) = self.with_reminders(planning).await;
        let unknown = plan.waiting.iter().filter(|it| it.cause == WaitCause::UnknownInstances);
        problems.extend(unknown.map(unknown_instances));
        (plan, problems)
    }

    async fn apply(&self, program: &Terraform, plan: &Plan, memory: &MemoryState) -> Applied {
        let session = self.session(program);
        self.with_reminders(trueup_engine::apply(&session, plan, memory.state(), memory)).await
    }

    fn session<'s>(&'s self, program: &'s Terraform) -> Session<'s> {
        // Rules are off for plan-only and mocked runs. They would wait for permissions that no
        // cloud has received, and check values that the mocks made up.
        let is_real = !self.run.only_plans && !self.file.uses_mocks();
        let parallelism = self.suite.context.options.parallelism.unwrap_or(DEFAULT_PARALLELISM);
        Session {
            program,
            providers: &*self.fixture.providers,
            observer: &*self.suite.context.observer,
            rules: self.suite.rulebook.as_ref().filter(|_| is_real).map(|it| it as &dyn Rules),
            parallelism,
            refresh_parallelism: parallelism,
            // The engine is not told of interrupts, so the current run finishes. A create that is
            // cut short could leave an object that is in no state.
            interrupt: Default::default(),
        }
    }

    async fn with_reminders<T>(&self, work: impl Future<Output = T>) -> T {
        let remind = async {
            loop {
                tokio::time::sleep(REMIND_EVERY).await;
                self.suite.reporter.still_running(self.file, self.run);
                self.suite.context.ui.show(Notice::WaitingForCalls);
            }
        };
        tokio::select! {
            result = work => result,
            never = remind => never,
        }
    }
}

/// The error for an unknown `count`, `for_each` or `enabled`. `trueup apply` would defer the block
/// to a later round, but a test must not pass here if neither engine can plan it.
fn unknown_instances(Waiting { subject, reason, .. }: &Waiting) -> Diagnostic {
    let argument =
        ["count", "enabled"].into_iter().find(|it| reason.starts_with(&format!("its {it} ")));
    let summary = format!("Invalid {} argument", argument.unwrap_or("for_each"));
    Diagnostic::error(summary, format!("{subject} cannot be planned: {reason}."))
        .hint("Apply what it depends on in an earlier run, with plan_options { target = [...] }.")
}
