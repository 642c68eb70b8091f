//! Runs a test file that may have been written for either OpenTofu or Terraform.
//!
//! The file passes if all of its runs pass in one dialect. Results are never mixed, so a file that
//! fails on both engines fails here too. No side effect happens twice:
//!
//! 1. While both dialects would plan and apply the same things, each run is performed once, and its
//!    assertions are checked in both.
//! 2. From the first run in which they differ, one dialect goes on alone. If it fails before it has
//!    had a side effect, the other goes on from that run, with the states as they were then.

use std::cell::Cell;

use trueup_config::{TestDialect, TestFile};
use trueup_test_files::{Status, dialects_to_try};

use crate::Suite;
use crate::attempt::Attempt;
use crate::reporter::FileResult;
use crate::states::FileStates;

/// Leaves in `states` the objects of the dialect whose result it returns.
pub(super) async fn run_file<'a>(
    suite: &'a Suite<'a>,
    file: &'a TestFile,
    states: &FileStates<'a>,
) -> FileResult {
    let attempt = |dialect| Attempt::new(suite, file, dialect, states);
    let dialects = dialects_to_try(file, &suite.inputs());
    let (chosen, untried) = match dialects[..] {
        [first, second] => choose(attempt(first), attempt(second), states).await,
        _ => (attempt(dialects[0]), None),
    };
    FileResult { untried, ..chosen.finish().await }
}

/// Returns the attempt to finish, and the other dialect if it had to be given up before it failed.
async fn choose<'s, 'a>(
    mut first: Attempt<'s, 'a>,
    mut second: Attempt<'s, 'a>,
    states: &FileStates<'a>,
) -> (Attempt<'s, 'a>, Option<TestDialect>) {
    while let (Some(Ok(ours)), Some(Ok(theirs))) = (first.next_run(0), second.next_run(0)) {
        if !ours.fixture.does_same_work(&theirs.fixture) {
            // The variables differ, so the plans may show which values the assertions expect.
            if !ours.fixture.has_same_values(&theirs.fixture)
                && ours.fails_in_plan().await == Some(true)
                && theirs.fails_in_plan().await == Some(false)
            {
                std::mem::swap(&mut first, &mut second);
            }
            break;
        }
        let Some(performed) = ours.perform(states, |_| true).await else { break };
        first.record_next(ours.conclude(&performed).await);
        second.record_next(theirs.conclude(&performed).await);
    }
    let mut set_aside = states.copy();
    if try_alone(&mut first, states).await || first.status() == Status::Pass {
        return (first, (second.status() == Status::Pass).then(|| second.dialect()));
    }
    states.swap(&mut set_aside);
    // After an interrupt, the second attempt would seem to pass only because its runs are skipped.
    if try_alone(&mut second, states).await
        || !second.is_interrupted() && second.rank() > first.rank()
    {
        return (second, None);
    }
    states.swap(&mut set_aside);
    (first, None)
}

/// Performs runs until one has a side effect, and returns whether one had. An attempt that has
/// already failed stops just before such a run, so that the other dialect can still be tried.
async fn try_alone<'a>(attempt: &mut Attempt<'_, 'a>, states: &FileStates<'a>) -> bool {
    let has_side_effects = Cell::new(false);
    while let Some(next) = attempt.next_run(0) {
        let can_pass = attempt.status() == Status::Pass;
        let concluded = match next {
            Err(failed) => failed,
            Ok(run) => {
                let performed = run.perform(states, |plan| {
                    has_side_effects.set(run.fixture.has_side_effects(plan));
                    can_pass || !has_side_effects.get()
                });
                let Some(performed) = performed.await else { return false };
                run.conclude(&performed).await
            }
        };
        attempt.record_next(concluded);
        if has_side_effects.get() {
            return true;
        }
    }
    false
}
