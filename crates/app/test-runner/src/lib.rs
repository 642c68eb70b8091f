//! Runs a module's test files, for `trueup test`.
//!
//! A [`Suite`] plans or applies each `run` block, checks its assertions, and destroys what a file
//! created when that file ends. Results go to a [`TestReporter`]. States are kept in memory, so the
//! backend is never touched. This crate must not know flags, the standard streams or exit codes.

mod reporter;
mod run;
mod states;

use std::rc::Rc;
use std::sync::Arc;

use trueup_config::{Config, RawValues, TestFile, TestRun};
use trueup_diagnostic::{Diagnostic, Diagnostics, did_you_mean};
use trueup_eval::Options;
use trueup_matcher::Rulebook;
use trueup_test_files::{Fixture, RunContext, Status};
use trueup_workflow::{Context, InstalledProviders, NeededValues, Prestarted, Project};

pub use reporter::{LeftoverObjects, RunResult, TestReporter, VerboseFormat, VerboseOutput};
use run::RunExecutor;
use states::FileStates;

pub struct Suite<'a> {
    context: &'a Context,
    root: Arc<Config>,
    installed: InstalledProviders,
    offered: RawValues,
    rulebook: Option<Rulebook>,
    /// The evaluation options that all runs share.
    options: Options,
    verbose: Option<VerboseFormat>,
    reporter: &'a dyn TestReporter,
}

impl<'a> Suite<'a> {
    /// Loads the configuration in the working directory with its test files, and finds providers.
    pub async fn load(
        context: &'a Context,
        reporter: &'a dyn TestReporter,
        verbose: Option<VerboseFormat>,
    ) -> Result<Self, Diagnostics> {
        let prestarted = Prestarted::begin(context);
        let mut project = Project::load(context, NeededValues::Static).await?;
        let root = project.config(context)?.clone();
        project.read_rules(context)?;
        Ok(Self {
            context,
            root,
            installed: InstalledProviders::find(context, &project.requirements(), prestarted)?,
            offered: context.test_variable_values()?,
            rulebook: project.rulebook(context)?,
            options: Options { keeps_values: true, ..project.options(context)? },
            verbose,
            reporter,
        })
    }

    /// Runs the test files that `filters` names by path, or all of them if `filters` is empty.
    pub async fn run(&self, filters: &[&str]) -> Status {
        let files = self.select_files(filters);
        let _signal_guard = self.context.ui.defer_signals();
        self.context.show_warnings();
        self.reporter.begin(&files);
        let mut statuses = Vec::new();
        for file in files {
            statuses.extend(self.run_file(file).await);
        }
        self.installed.begin_shutdown();
        self.reporter.conclude(&statuses);
        overall_status(&statuses)
    }

    fn select_files(&self, filters: &[&str]) -> Vec<&TestFile> {
        let wanted: Vec<_> = filters.iter().map(|it| it.trim_start_matches("./")).collect();
        let paths = || self.root.tests.iter().map(|file| &*file.path);
        for name in wanted.iter().filter(|name| !paths().any(|path| path == **name)) {
            let warning =
                Diagnostic::warning("Unknown test file", format!("There is no test file {name}."))
                    .hint("Give its path from the root module, such as tests/main.tftest.hcl.")
                    .maybe_hint(did_you_mean(name, paths()));
            _ = self.context.check(warning);
        }
        self.root
            .tests
            .iter()
            .filter(|it| wanted.is_empty() || wanted.contains(&&*it.path))
            .collect()
    }

    async fn run_file(&self, file: &TestFile) -> Vec<Status> {
        let mut states = FileStates::new(file, self.reporter);
        let mut results: Vec<RunResult> = Vec::new();
        for run in &file.runs {
            let had_error = results.iter().any(|it| it.status == Status::Error);
            results.push(match had_error || self.context.interrupt.is_raised() {
                true => RunResult::of(Status::Skip, Diagnostics::new()),
                false => self.run_one(file, run, &mut states).await,
            });
        }
        let statuses: Vec<_> = results.iter().map(|it| it.status).collect();
        self.reporter.file(file, overall_status(&statuses), results);
        // Destroy in reverse order, because a later run's objects may depend on an earlier run's.
        while let Some(last) = states.last() {
            let problems =
                RunExecutor::new(self, file, last.run, &last.fixture).destroy(&last.memory).await;
            states.release_last(problems);
        }
        statuses
    }

    async fn run_one<'f>(
        &self,
        file: &'f TestFile,
        run: &'f TestRun,
        states: &mut FileStates<'f>,
    ) -> RunResult {
        let (mut problems, state, earlier) =
            (Diagnostics::new(), states.before(run), states.by_run());
        let run_context = RunContext {
            root: &self.root,
            providers: &self.installed.providers,
            offered: &self.offered,
            sources: &self.options.sources,
            working_dir: &self.options.working_dir,
            earlier: earlier.iter().map(|(name, state)| (*name, state)).collect(),
        };
        let Some(fixture) = Fixture::new(file, run, &state, &run_context, &mut problems) else {
            return RunResult::of(Status::Error, problems);
        };
        let fixture = Rc::new(fixture);
        let executor = RunExecutor::new(self, file, run, &fixture);
        let mut result = match run.only_plans {
            true => executor.plan_and_assert(&state).await,
            false => {
                executor.apply_and_assert(&state, || states.assign_to(run, fixture.clone())).await
            }
        };
        problems.extend(result.problems);
        result.problems = problems.deduplicated();
        result
    }
}

/// The worst of the statuses. As in OpenTofu, a suite with only skipped runs, or none, passes.
pub fn overall_status(statuses: &[Status]) -> Status {
    statuses.iter().copied().fold(Status::Pass, Status::max)
}
