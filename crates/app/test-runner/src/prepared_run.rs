//! A run that is ready to start, and the check of its assertions once it has been performed.

use std::collections::BTreeMap;
use std::rc::Rc;

use trueup_config::{TestDialect, TestFile, TestRun, configuration_json};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_eval::{TestValues, Verdict};
use trueup_model::CheckStatus;
use trueup_model::plan::Plan;
use trueup_model::state::State;
use trueup_report::{Message, PlanContext, plan_json, plan_text, state_json, state_text};
use trueup_test_files::{Expectations, Fixture, Status};
use trueup_value::{Str, Value};

use crate::Suite;
use crate::reporter::{ASSERTION_FAILED, RunResult, VerboseFormat, VerboseOutput};
use crate::run::{Ended, Performed, RunExecutor};
use crate::states::FileStates;

pub(super) struct PreparedRun<'a> {
    pub(super) suite: &'a Suite<'a>,
    pub(super) file: &'a TestFile,
    /// The position of the run in its file.
    pub(super) position: usize,
    pub(super) fixture: Rc<Fixture>,
    /// The state that the run starts from.
    pub(super) state: State,
    /// The outputs of the runs that have ended, by run.
    pub(super) earlier_outputs: BTreeMap<Str, Value>,
    pub(super) warnings: Diagnostics,
    pub(super) started: jiff::Timestamp,
}

/// The result of a run, with the outputs that later runs can read.
pub(super) struct Concluded {
    pub(super) position: usize,
    pub(super) result: RunResult,
    pub(super) outputs: BTreeMap<Str, Value>,
}

impl Concluded {
    pub(super) fn failed(position: usize, problems: Diagnostics) -> Self {
        Self { position, result: RunResult::of(Status::Error, problems), outputs: BTreeMap::new() }
    }
}

impl<'a> PreparedRun<'a> {
    pub(super) async fn complete(&self, states: &FileStates<'a>) -> Concluded {
        let performed = self.perform(states, |_| true).await;
        self.conclude(&performed.unwrap_or(Err(Diagnostics::new()))).await
    }

    /// Plans or applies the run. Returns `None`, and changes nothing, if `may_apply` refuses the
    /// plan.
    pub(super) async fn perform(
        &self,
        states: &FileStates<'a>,
        may_apply: impl FnOnce(&Plan) -> bool,
    ) -> Option<Performed> {
        let (executor, run) = (self.executor(), self.run());
        if run.only_plans {
            return Some(executor.plan_only(&self.state).await);
        }
        let acquire_state =
            |plan: &Plan| may_apply(plan).then(|| states.assign_to(run, self.fixture.clone()));
        executor.plan_and_apply(&self.state, acquire_state).await
    }

    /// Whether a plan already shows that an assertion is false. Returns `None` if the plan fails.
    pub(super) async fn fails_in_plan(&self) -> Option<bool> {
        let ended = self.executor().plan_only(&self.state).await.ok()?;
        if ended.problems.has_errors() {
            return None;
        }
        // In OpenTofu's dialect an unknown output would be null, and so seem to fail.
        let verdict = self.assert(&ended, TestDialect::Terraform).await;
        Some(verdict.problems.iter().any(|it| it.summary == ASSERTION_FAILED))
    }

    /// Checks the expected failures and the assertions. `performed` may come from the same run in
    /// the other dialect.
    pub(super) async fn conclude(&self, performed: &Performed) -> Concluded {
        let mut concluded = match performed {
            Ok(ended) => self.check(ended).await,
            Err(problems) => Concluded::failed(self.position, problems.clone()),
        };
        let result = &mut concluded.result;
        let all = self.warnings.iter().chain(result.problems.iter()).cloned();
        result.problems = Diagnostics::from_iter(all).deduplicated();
        result.time = Some((self.started, self.started.duration_until(jiff::Timestamp::now())));
        concluded
    }

    fn run(&self) -> &'a TestRun {
        &self.file.runs[self.position]
    }

    fn executor(&self) -> RunExecutor<'_> {
        RunExecutor::new(self.suite, self.file, self.run(), &self.fixture, self.started)
    }

    async fn check(&self, ended: &Ended) -> Concluded {
        let (dialect, mut problems) = (self.fixture.dialect, ended.earlier_warnings.clone());
        let expectations = self.executor().expectations();
        problems.extend(expectations.reconcile(ended.problems.clone(), &ended.state));
        // In Terraform, a file goes on after an apply in which an expected failure did not happen.
        let goes_on = dialect == TestDialect::Terraform
            && ended.plan.is_none()
            && Expectations::only_lack_failures(&problems);
        let at_least = match problems.has_errors() {
            false => Status::Pass,
            true if goes_on => Status::Fail,
            true => return Concluded::failed(self.position, problems),
        };
        let verdict = self.assert(ended, dialect).await;
        problems.extend(verdict.problems);
        let status = match verdict.status {
            CheckStatus::Pass => at_least,
            CheckStatus::Fail => Status::Fail,
            CheckStatus::Unknown | CheckStatus::Error => Status::Error,
        };
        let mut result = RunResult::of(status, problems);
        if let Some(format) = self.suite.verbose {
            let verbose_output = self.verbose_output(format, ended).await;
            let warning = |it: Diagnostic| {
                Diagnostic::warning("Failed to print verbose output", it.to_string())
            };
            result.verbose_output = result.problems.keep(verbose_output.map_err(warning));
        }
        Concluded { position: self.position, result, outputs: verdict.outputs }
    }

    async fn assert(&self, ended: &Ended, dialect: TestDialect) -> Verdict {
        let (variables, runs) = (&self.fixture.variables, &self.earlier_outputs);
        let values = TestValues { dialect, variables, runs };
        ended.program.assert(&self.run().assertions, values, &ended.state).await
    }

    async fn verbose_output(
        &self,
        format: VerboseFormat,
        Ended { state, plan, .. }: &Ended,
    ) -> Result<VerboseOutput, Diagnostic> {
        // With `state_key`, the state may hold objects of another module's providers.
        let config = &self.fixture.config;
        let recorded = state.instances.values().map(|it| &it.provider.source);
        let sources = config.requirements.keys().chain(recorded);
        let schemas = &self.suite.installed.schemas(sources).await?;
        let message = match (plan.as_ref(), format) {
            (plan, VerboseFormat::Text(color)) => {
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
                    timestamp: format!("{:.0}", self.started),
                };
                Message::test_plan(&plan_json(plan, schemas, &context)?)
            }
        };
        Ok(VerboseOutput::Message(message))
    }
}
