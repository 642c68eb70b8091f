//! Executes one `run` block: its plan, apply and assertions, and later the destroy that undoes it.

use std::collections::HashSet;
use std::rc::Rc;
use std::time::Duration;

use trueup_config::{TestFile, TestRun, configuration_json};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_engine::{Applied, PlanOptions, Session};
use trueup_eval::{Options, Terraform};
use trueup_model::plan::Plan;
use trueup_model::state::State;
use trueup_model::{CheckStatus, InstanceAddress, Mode, Rules, WaitCause, Waiting};
use trueup_report::{Message, PlanContext, plan_json, plan_text, state_json, state_text};
use trueup_test_files::{Expectations, Fixture, Status};
use trueup_workflow::{DEFAULT_PARALLELISM, Notice, Rounds};

use crate::Suite;
use crate::reporter::{RunResult, VerboseFormat, VerboseOutput};
use crate::states::MemoryState;

const REMIND_EVERY: Duration = Duration::from_secs(30);

pub(super) struct RunExecutor<'a> {
    suite: &'a Suite<'a>,
    file: &'a TestFile,
    run: &'a TestRun,
    fixture: &'a Fixture,
    timestamp: String,
}

impl<'a> RunExecutor<'a> {
    pub(super) fn new(
        suite: &'a Suite<'a>,
        file: &'a TestFile,
        run: &'a TestRun,
        fixture: &'a Fixture,
    ) -> Self {
        Self { suite, file, run, fixture, timestamp: format!("{:.0}", jiff::Timestamp::now()) }
    }

    pub(super) async fn plan_and_assert(&self, state: &State) -> RunResult {
        let program = self.program(false);
        if let Err(problems) = self.validate(&program).await {
            return RunResult::of(Status::Error, problems);
        }
        let (plan, problems) =
            self.plan(&program, state, &self.plan_options(), &HashSet::new()).await;
        let problems = self.expectations().reconcile(problems, &plan.prior);
        self.assert(&program, problems, &plan.prior, Some(&plan)).await
    }

    /// `acquire_state` is called once the first plan has succeeded, and returns the state in which
    /// to record the apply.
    pub(super) async fn apply_and_assert(
        &self,
        state: &State,
        acquire_state: impl FnOnce() -> Rc<MemoryState>,
    ) -> RunResult {
        let (program, mut options) = (self.program(false), self.plan_options());
        let (mut plan, problems) = self.plan(&program, state, &options, &HashSet::new()).await;
        let mut problems = self.expectations().before_apply(problems);
        if problems.has_errors() {
            return RunResult::of(Status::Error, problems);
        }
        let (memory, mut rounds) = (acquire_state(), Rounds::default());
        loop {
            let applied = self.apply(&program, &plan, &memory).await;
            let mut found = applied.diagnostics;
            if found.has_errors()
                || found.keep(rounds.conclude(&plan, applied.leftovers)) != Some(true)
            {
                let state = memory.state();
                problems.extend(self.expectations().reconcile(found, &state));
                return self.assert(&program, problems, &state, None).await;
            }
            problems.extend(self.expectations().before_apply(found));
            options.replace.retain(|address| !rounds.settled.contains(address));
            let (next, found) =
                self.plan(&program, &memory.state(), &options, &rounds.settled).await;
            problems.extend(self.expectations().before_apply(found));
            if problems.has_errors() {
                return RunResult::of(Status::Error, problems);
            }
            plan = next;
        }
    }

    pub(super) async fn destroy(&self, memory: &MemoryState) -> Diagnostics {
        let state = memory.state();
        if !state.instances.keys().any(|address| address.is_managed()) {
            return Diagnostics::new();
        }
        let (program, replace, repair) = (self.program(true), Vec::new(), Vec::new());
        let options = PlanOptions { mode: Mode::Destroy, refresh: true, replace, repair };
        let (plan, mut problems) = self.plan(&program, &state, &options, &HashSet::new()).await;
        if !problems.has_errors() {
            problems.extend(self.apply(&program, &plan, memory).await.diagnostics);
        }
        // Drop the warnings, which were already shown with the run's own result.
        problems.into_iter().filter(Diagnostic::is_error).collect()
    }

    fn program(&self, ignores_targets: bool) -> Terraform {
        let Fixture { config, values, providers, .. } = self.fixture;
        let options = Options {
            plan_timestamp: Some(self.timestamp.clone()),
            targets: if ignores_targets { Vec::new() } else { self.run.options.targets.clone() },
            ..self.suite.options.clone()
        };
        let observer = self.suite.context.observer.clone();
        Terraform::new(config.clone(), values.clone(), providers.clone(), observer, options)
    }

    fn plan_options(&self) -> PlanOptions {
        let options = &self.run.options;
        let (refresh, replace) = (!options.skips_refresh, options.replace.clone());
        PlanOptions { mode: options.mode, refresh, replace, repair: Vec::new() }
    }

    fn expectations(&self) -> Expectations<'_> {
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

    async fn assert(
        &self,
        program: &Terraform,
        mut problems: Diagnostics,
        state: &State,
        plan: Option<&Plan>,
    ) -> RunResult {
        if problems.has_errors() {
            return RunResult::of(Status::Error, problems);
        }
        let (status, found) =
            program.assert(&self.run.assertions, &self.fixture.variables, state).await;
        problems.extend(found);
        let mut result = match status {
            CheckStatus::Pass => RunResult::of(Status::Pass, problems),
            CheckStatus::Fail => RunResult::of(Status::Fail, problems),
            CheckStatus::Unknown | CheckStatus::Error => RunResult::of(Status::Error, problems),
        };
        if let Some(format) = self.suite.verbose {
            let verbose_output = self.verbose_output(format, state, plan).await;
            let warning = |it: Diagnostic| {
                Diagnostic::warning("Failed to print verbose output", it.to_string())
            };
            result.verbose_output = result.problems.keep(verbose_output.map_err(warning));
        }
        result
    }

    async fn verbose_output(
        &self,
        format: VerboseFormat,
        state: &State,
        plan: Option<&Plan>,
    ) -> Result<VerboseOutput, Diagnostic> {
        let config = &self.fixture.config;
        let schemas = &self.suite.installed.schemas(config.requirements.keys()).await?;
        let message = match (plan, format) {
            (_, VerboseFormat::Text(color)) => {
                let text = plan.map(|plan| plan_text(plan, schemas, color));
                return text
                    .unwrap_or_else(|| state_text(state, schemas, color))
                    .map(VerboseOutput::Text);
            }
            (None, VerboseFormat::Json) => Message::test_state(&state_json(state, schemas)?),
            (Some(plan), VerboseFormat::Json) => {
                let declared = config.root().module.variables.values().filter(|it| !it.ephemeral);
                let value = |name| Some(self.fixture.variables.get(name)?.unmarked_deep());
                let variables = declared.filter_map(|it| Some((it.name.clone(), value(&it.name)?)));
                let context = PlanContext {
                    variables: variables.collect(),
                    configuration: Some(configuration_json(config, schemas)?),
                    timestamp: self.timestamp.clone(),
                };
                Message::test_plan(&plan_json(plan, schemas, &context)?)
            }
        };
        Ok(VerboseOutput::Message(message))
    }
}

/// The error for an unknown `count`, `for_each` or `enabled`. `trueup apply` would defer the block
/// to a later round, but a test must not pass here if OpenTofu cannot plan it.
fn unknown_instances(Waiting { subject, reason, .. }: &Waiting) -> Diagnostic {
    let argument =
        ["count", "enabled"].into_iter().find(|it| reason.starts_with(&format!("its {it} ")));
    let summary = format!("Invalid {} argument", argument.unwrap_or("for_each"));
    Diagnostic::error(summary, format!("{subject} cannot be planned: {reason}."))
        .hint("Apply what it depends on in an earlier run, with plan_options { target = [...] }.")
}
