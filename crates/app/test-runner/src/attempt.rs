//! The progress of one test file in one dialect.

use std::cmp::Reverse;
use std::collections::HashSet;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use trueup_config::{TestDialect, TestFile};
use trueup_diagnostic::Diagnostics;
use trueup_test_files::{FileValues, Fixture, RunContext, RunOrder, Status};

use crate::prepared_run::{Concluded, PreparedRun};
use crate::reporter::{FileResult, RunResult};
use crate::states::FileStates;
use crate::{Suite, overall_status};

pub(super) struct Attempt<'s, 'a> {
    suite: &'a Suite<'a>,
    file: &'a TestFile,
    states: &'s FileStates<'a>,
    values: FileValues,
    order: RunOrder<'a>,
    /// The result of each run that has ended, by its position in the file.
    results: Vec<Option<RunResult>>,
    /// The problems that belong to no run, such as an error in one of the file's variables.
    problems: Diagnostics,
}

impl<'s, 'a> Attempt<'s, 'a> {
    pub(super) fn new(
        suite: &'a Suite<'a>,
        file: &'a TestFile,
        dialect: TestDialect,
        states: &'s FileStates<'a>,
    ) -> Self {
        let (inputs, mut problems) = (suite.inputs(), Diagnostics::new());
        let mut values = FileValues::new(file, dialect, &inputs);
        let mut order = RunOrder::new(file, dialect, &inputs, &mut problems);
        order.advance(&mut values, &mut problems);
        let results = file.runs.iter().map(|_| None).collect();
        Self { suite, file, states, values, order, results, problems }
    }

    pub(super) fn dialect(&self) -> TestDialect {
        self.values.dialect()
    }

    pub(super) fn is_interrupted(&self) -> bool {
        self.suite.context.interrupt.is_raised()
    }

    /// Prepares a run that may start, without starting it. An `Err` is the result of a run that
    /// cannot be prepared.
    pub(super) fn next_run(&self, slot: usize) -> Option<Result<PreparedRun<'a>, Concluded>> {
        let position = self.order.peek().filter(|_| !self.is_interrupted())?;
        let (file, run) = (self.file, &self.file.runs[position]);
        let (mut problems, state, earlier) =
            (Diagnostics::new(), self.states.before(run), self.states.by_run());
        let context = RunContext {
            suite: self.suite.inputs(),
            file_values: &self.values,
            earlier: earlier.iter().map(|(name, state)| (*name, state)).collect(),
            slot,
        };
        Some(match Fixture::new(file, run, &state, &context, &mut problems) {
            Some(fixture) => Ok(PreparedRun {
                suite: self.suite,
                file,
                position,
                fixture: fixture.into(),
                state,
                earlier_outputs: self.values.runs().clone(),
                warnings: problems,
                started: jiff::Timestamp::now(),
            }),
            None => Err(Concluded::failed(position, problems)),
        })
    }

    /// Records the result of the run that [`Self::next_run`] has just given.
    pub(super) fn record_next(&mut self, concluded: Concluded) {
        self.order.start();
        self.record(concluded);
    }

    fn record(&mut self, Concluded { position, result, outputs }: Concluded) {
        let has_outputs = result.status != Status::Error;
        if has_outputs {
            self.values.record_run(self.file.runs[position].name.clone(), outputs);
        }
        self.results[position] = Some(result);
        self.order.end(position, has_outputs);
        self.order.advance(&mut self.values, &mut self.problems);
    }

    /// The worst status so far.
    pub(super) fn status(&self) -> Status {
        let of_file = self.problems.has_errors().then_some(Status::Error);
        overall_status(self.results.iter().flatten().map(|it| it.status).chain(of_file))
    }

    /// Ranks attempts at one file. The greater one is closer to passing.
    pub(super) fn rank(&self) -> impl Ord + use<> {
        let passed = self.results.iter().flatten().filter(|it| it.status == Status::Pass).count();
        (self.status() == Status::Pass, passed, Reverse(self.status()))
    }

    /// Performs all the remaining runs, each as soon as those that it waits for have ended.
    pub(super) async fn finish(mut self) -> FileResult {
        let (mut running, mut busy) = (FuturesUnordered::new(), HashSet::new());
        loop {
            while let Some(slot) = (0..self.suite.run_parallelism).find(|it| !busy.contains(it))
                && let Some(next) = self.next_run(slot)
            {
                self.order.start();
                match next {
                    Ok(run) => {
                        let states = self.states;
                        busy.insert(slot);
                        running.push(async move { (slot, run.complete(states).await) });
                    }
                    Err(failed) => self.record(failed),
                }
            }
            let Some((slot, concluded)) = running.next().await else { break };
            busy.remove(&slot);
            self.record(concluded);
        }
        let (status, dialect) = (self.status(), self.dialect());
        let skipped = || RunResult::of(Status::Skip, Diagnostics::new());
        let runs = self.results.into_iter().map(|it| it.unwrap_or_else(skipped)).collect();
        FileResult { status, dialect, untried: None, runs, problems: self.problems }
    }
}
