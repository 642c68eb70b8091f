//! Runs test files: each run's plan and apply, and then the destruction of what they made.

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
use trueup_workflow::{Context, HeadStart, Installed, Project, Values};

pub use reporter::{Leftovers, Shown, TestReporter, VerboseFormat, Verdict};
use run::Phases;
use states::States;

pub struct Suite<'a> {
    context: &'a Context,
    root: Arc<Config>,
    installed: Installed,
    offered: RawValues,
    rulebook: Option<Rulebook>,
    /// What all runs have in common.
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
        let head_start = HeadStart::begin(context);
        let mut project = Project::load(context, Values::Static).await?;
        let root = project.config(context)?.clone();
        project.read_rules(context)?;
        Ok(Self {
            context,
            root,
            installed: Installed::find(context, &project.requirements(), head_start)?,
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
        self.installed.dismiss();
        self.reporter.conclude(&statuses);
        overall(&statuses)
    }

    fn select_files(&self, filters: &[&str]) -> Vec<&TestFile> {
        let wanted: Vec<_> = filters.iter().map(|it| it.trim_start_matches("./")).collect();
        let paths = || self.root.tests.iter().map(|file| &*file.path);
        for name in wanted.iter().filter(|name| !paths().any(|path| path == **name)) {
            let warning =
                Diagnostic::warning("Unknown test file", format!("No test file is {name}."))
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
        let mut states = States::new(file, self.reporter);
        let mut verdicts: Vec<Verdict> = Vec::new();
        for run in &file.runs {
            let has_broken = verdicts.iter().any(|it| it.status == Status::Error);
            verdicts.push(match has_broken || self.context.interrupt.is_raised() {
                true => Verdict::of(Status::Skip, Diagnostics::new()),
                false => self.run_one(file, run, &mut states).await,
            });
        }
        let statuses: Vec<_> = verdicts.iter().map(|it| it.status).collect();
        self.reporter.file(file, overall(&statuses), verdicts);
        // What was applied later may stand on what was applied earlier.
        while let Some(last) = states.last() {
            let problems =
                Phases::new(self, file, last.run, &last.fixture).destroy(&last.memory).await;
            states.release_last(problems);
        }
        statuses
    }

    async fn run_one<'f>(
        &self,
        file: &'f TestFile,
        run: &'f TestRun,
        states: &mut States<'f>,
    ) -> Verdict {
        let (mut problems, state, earlier) =
            (Diagnostics::new(), states.before(run), states.by_run());
        let around = RunContext {
            root: &self.root,
            providers: &self.installed.providers,
            offered: &self.offered,
            sources: &self.options.sources,
            working_dir: &self.options.working_dir,
            earlier: earlier.iter().map(|(name, state)| (*name, state)).collect(),
        };
        let Some(fixture) = Fixture::new(file, run, &state, &around, &mut problems) else {
            return Verdict::of(Status::Error, problems);
        };
        let fixture = Rc::new(fixture);
        let phases = Phases::new(self, file, run, &fixture);
        let mut verdict = match run.only_plans {
            true => phases.plan_and_assert(&state).await,
            false => phases.apply_and_assert(&state, || states.hand_to(run, fixture.clone())).await,
        };
        problems.extend(verdict.problems);
        verdict.problems = problems.deduplicated();
        verdict
    }
}

/// As in OpenTofu, runs that are skipped, or none at all, count as a pass.
pub fn overall(statuses: &[Status]) -> Status {
    statuses.iter().copied().fold(Status::Pass, Status::max)
}
