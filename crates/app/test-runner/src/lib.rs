//! Runs a module's test files, for `trueup test`.
//!
//! A [`Suite`] plans or applies each `run` block, checks its assertions, and destroys what a file
//! created when that file ends. Results go to a [`TestReporter`], and to [`junit_xml`]. States are kept in memory, so the
//! backend is never touched. This crate must not know flags, the standard streams or exit codes.

mod attempt;
mod dialect_choice;
mod junit;
mod prepared_run;
mod reporter;
mod run;
mod states;

use std::sync::Arc;

use trueup_config::{Config, RawValues, TestDialect, TestFile};
use trueup_diagnostic::{Diagnostic, Diagnostics, did_you_mean};
use trueup_eval::Options;
use trueup_matcher::Rulebook;
use trueup_test_files::{Status, SuiteContext};
use trueup_workflow::{Context, InstalledProviders, NeededValues, Prestarted, Project};

pub use junit::junit_xml;
pub use reporter::{
    FileResult, LeftoverObjects, RunResult, SuiteResult, TestReporter, VerboseFormat, VerboseOutput,
};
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
    /// The greatest number of runs that may be in progress together.
    run_parallelism: usize,
    reporter: &'a dyn TestReporter,
}

impl<'a> Suite<'a> {
    /// Loads the configuration in the working directory with its test files, and finds providers.
    pub async fn load(
        context: &'a Context,
        reporter: &'a dyn TestReporter,
        verbose: Option<VerboseFormat>,
        run_parallelism: usize,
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
            run_parallelism,
            reporter,
        })
    }

    /// Runs the test files that `filters` names by path, or all of them if `filters` is empty.
    pub async fn run(&self, filters: &[&str]) -> SuiteResult<'_> {
        let files = self.select_files(filters);
        let _signal_guard = self.context.ui.defer_signals();
        self.context.show_warnings();
        self.reporter.begin(&files);
        let mut results = Vec::new();
        for file in files {
            results.push((file, self.run_file(file).await));
        }
        self.installed.begin_shutdown();
        let status = overall_status(results.iter().map(|(_, it)| it.status));
        let result = SuiteResult { status, files: results };
        self.reporter.conclude(&result);
        result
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

    async fn run_file(&self, file: &TestFile) -> FileResult {
        let states = FileStates::new(file, self.reporter);
        let mut result = dialect_choice::run_file(self, file, &states).await;
        let of_runs = result.runs.iter_mut().map(|it| &mut it.problems);
        of_runs.chain([&mut result.problems]).for_each(|it| self.redact(it));
        self.reporter.file(file, &result);
        result.runs.iter_mut().for_each(|it| it.verbose_output = None);
        // Destroy in reverse order, because a later run's objects may depend on an earlier run's.
        while let Some(last) = states.last() {
            let executor =
                RunExecutor::new(self, file, last.run, &last.fixture, jiff::Timestamp::now());
            let mut problems = executor.destroy(&last.memory, result.dialect).await;
            self.redact(&mut problems);
            // OpenTofu passes a file whose objects could not be destroyed, and Terraform does not.
            if problems.has_errors() && result.dialect == TestDialect::Terraform {
                result.status = Status::Error;
            }
            result.problems.extend(problems.clone());
            states.release_last(problems);
        }
        result
    }

    /// Both engines drop the sensitive mark from some values of a test file, so a function or a
    /// provider may have quoted one.
    fn redact(&self, problems: &mut Diagnostics) {
        let redacted = std::mem::take(problems).into_iter().map(|mut problem| {
            self.options.sources.redact(&mut problem.summary);
            self.options.sources.redact(&mut problem.detail);
            problem
        });
        problems.extend(redacted);
    }

    fn inputs(&self) -> SuiteContext<'_> {
        SuiteContext {
            root: &self.root,
            providers: &self.installed.providers,
            offered: &self.offered,
            sources: &self.options.sources,
            working_dir: &self.options.working_dir,
        }
    }
}

/// The worst of the statuses. As in OpenTofu, a suite with only skipped runs, or none, passes.
fn overall_status(statuses: impl Iterator<Item = Status>) -> Status {
    statuses.fold(Status::Pass, Status::max)
}
