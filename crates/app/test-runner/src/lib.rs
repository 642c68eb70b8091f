//! Runs test files: each run's plan and apply, and then the destruction of what they made.

mod phases;
mod states;
mod view;

use std::rc::Rc;
use std::sync::Arc;

use trueup_config::{Config, OfferedValues, TestFile, TestRun};
use trueup_diagnostic::Diagnostics;
use trueup_eval::Options;
use trueup_matcher::Rulebook;
use trueup_test_files::{Fixture, RunContext, Status};

use crate::args::flags::PARALLELISM;
use crate::context::Context;
use crate::installed::Installed;
use crate::project::{Project, offered_values};
use crate::ui::Progress;
use crate::workflow::DEFAULT_PARALLELISM;
use phases::Phases;
use states::States;
use view::{Verdict, View};

pub(crate) struct Suite<'a> {
    context: &'a Context,
    root: Arc<Config>,
    installed: Installed,
    offered: OfferedValues,
    rulebook: Option<Rulebook>,
    /// What all runs have in common.
    options: Options,
    parallelism: usize,
    progress: Rc<Progress>,
    is_verbose: bool,
    view: View<'a>,
}

impl<'a> Suite<'a> {
    pub(crate) fn new(
        context: &'a Context,
        project: &Project,
        installed: Installed,
        is_verbose: bool,
    ) -> Result<Self, Diagnostics> {
        let parallelism = context.args.number(&PARALLELISM)?.filter(|count| *count > 0);
        let progress = Rc::new(Progress::new(context.ui.clone(), context.log.clone(), true));
        progress.silence();
        Ok(Self {
            context,
            root: project.configuration(context)?.config.clone(),
            installed,
            offered: offered_values(context)?,
            rulebook: project.rulebook(context)?,
            options: Options { keeps_values: true, ..project.options(context)? },
            parallelism: parallelism.unwrap_or(DEFAULT_PARALLELISM),
            progress,
            is_verbose,
            view: View(&context.ui),
        })
    }

    pub(crate) async fn run(&self, files: &[&TestFile]) -> Status {
        let _listening = self.context.signals.listen();
        self.view.begin(files);
        let mut statuses = Vec::new();
        for file in files {
            statuses.extend(self.run_file(file).await);
        }
        self.installed.dismiss();
        self.view.conclude(&statuses);
        overall(&statuses)
    }

    async fn run_file(&self, file: &TestFile) -> Vec<Status> {
        let mut states = States::new(file, self.view);
        let mut verdicts: Vec<Verdict> = Vec::new();
        for run in &file.runs {
            let has_broken = verdicts.iter().any(|it| it.status == Status::Error);
            verdicts.push(match has_broken || self.context.signals.interrupt.is_raised() {
                true => Verdict::of(Status::Skip, Diagnostics::new()),
                false => self.run_one(file, run, &mut states).await,
            });
        }
        let statuses: Vec<_> = verdicts.iter().map(|it| it.status).collect();
        self.view.file(file, overall(&statuses), verdicts);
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
fn overall(statuses: &[Status]) -> Status {
    statuses.iter().copied().fold(Status::Pass, Status::max)
}
