//! Applying a plan. Every result is in the journal before it is reported or built upon.
//!
//! The [`scheduler`] decides when each step of the plan's graph starts, the [`Executor`] carries a
//! step out, and the [`JournalWriter`] makes and records every call that changes an object.
//! [`imperative`] holds all that is needed only for programs which reveal resources as they run.

mod early_intents;
mod executor;
mod imperative;
mod journal_writer;
mod next_round;
mod nodes;
mod priority;
mod quotas;
mod scheduler;

use std::collections::{BTreeSet, HashSet};

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::plan::{Edge, Plan};
use trueup_model::rules::Purpose;
use trueup_model::state::{Edit, Journal, Record, State};
use trueup_model::{Event, Halted, Mode};

use crate::checking::FinalChecks;
use crate::phase::Phase;
use crate::session::Session;
use crate::{outputs, recreation, unsupported};
use executor::Executor;
use journal_writer::JournalWriter;
pub use next_round::Leftovers;

pub struct Applied {
    /// The state after every record that the apply has written to the journal.
    pub state: State,
    pub diagnostics: Diagnostics,
    pub leftovers: Leftovers,
}

/// Applies `plan`, which must have been made from `state`.
pub async fn apply(
    session: &Session<'_>,
    plan: &Plan,
    state: State,
    journal: &dyn Journal,
) -> Applied {
    let phase = Phase::new(session, &state, session.parallelism);
    let writer = JournalWriter::new(&phase, journal, state);
    let recreating = recreation::required_nodes(plan);
    let checks = FinalChecks::new(&phase, plan, &recreating);
    let mut leftovers = Leftovers::default();
    if plan.errored {
        let detail = "Planning failed, so this plan is not complete.";
        let problem = Diagnostic::error("Cannot apply incomplete plan", detail);
        phase.halt(problem.hint("Fix the errors, and plan again."));
    } else if unsupported::refuse(plan, &phase).is_ok() && checks.before_first_change().is_ok() {
        let executor = Executor::new(&phase, plan, &writer, checks);
        let stop = async || {
            // Whoever sent the signal may kill the process soon, so save a snapshot first.
            _ = journal.append(Record::new()).await;
            executor.stop_providers().await;
        };
        leftovers = phase.run(apply_steps(&executor, &recreating), stop).await;
    }
    Applied { state: writer.into_state(), diagnostics: phase.take_problems(), leftovers }
}

async fn apply_steps(executor: &Executor<'_>, recreating: &HashSet<usize>) -> Leftovers {
    let Executor { phase, plan, writer, assumed_settings, .. } = executor;
    let operations = plan.graph.iter().filter(|node| node.calls_provider()).count();
    phase.notify(Event::ApplyStarted { operations });
    let (unfinished, leftovers) = match writer.record(refresh_edits(executor)).await {
        Ok(()) => {
            let mut unfinished = scheduler::run(executor, recreating).await;
            assumed_settings.confirm_unchanged(executor).await;
            executor.warn_of_invocations_left(&unfinished);
            let leftovers = next_round::record_leftovers(executor, &unfinished).await;
            // Steps that were skipped behind a stopped change have not failed: the next round
            // plans them again.
            if assumed_settings.has_stopped_any() && !phase.has_failed() {
                unfinished.clear();
            }
            warn_of_revocations_left(phase, plan, &unfinished);
            next_round::wait_for_propagation(executor).await;
            (unfinished.len(), leftovers)
        }
        Err(Halted) => (operations, Leftovers::default()),
    };

    if plan.mode == Mode::Normal && (unfinished > 0 || phase.has_failed()) {
        executor.program.note_failures(plan).await;
    }
    let mut outcome = executor.program.finish().await;
    _ = phase.report(std::mem::take(&mut outcome.diagnostics));
    let outputs = outputs::to_record(&plan.prior.outputs, &outcome);
    if plan.mode == Mode::Normal {
        let pairs = outcome.checks.iter_mut().zip(&plan.checks);
        pairs.for_each(|(applied, planned)| applied.add_unchecked(planned));
    } else if plan.mode == Mode::RefreshOnly {
        outcome.checks = plan.checks.clone();
    }
    let results = vec![Edit::Outputs(outputs), Edit::Checks(outcome.checks)];
    _ = writer.record([discard_edits(executor), results].concat()).await;
    if unfinished > 0 && (phase.session.interrupt.is_raised() || !phase.has_failed()) {
        let detail = format!(
            "{unfinished} of the planned steps did not finish. The results of the others are in the state."
        );
        phase.halt(Diagnostic::error("Apply incomplete", detail).hint("Apply again to finish."));
    }
    leftovers
}

/// The edits that record the plan's refresh and moves. They also close the interrupted calls of an
/// earlier run that the plan has dealt with.
fn refresh_edits(Executor { plan, writer, assumed_settings, .. }: &Executor<'_>) -> Record {
    let state = writer.state();
    let resolved = state.calls().filter(|(address, _)| plan.prior.call(address).is_none());
    let is_delayed = |edit: &Edit| match edit {
        Edit::Put { address, .. } | Edit::Remove { address } => {
            plan.change(address).is_some_and(|it| assumed_settings.delays_record_of(it))
        }
        _ => false,
    };
    resolved
        .map(|(address, _)| Edit::End { address })
        .chain(state.edits_towards(&plan.prior).into_iter().filter(|it| !is_delayed(it)))
        .collect()
}

/// The edits that drop a destroy's data sources. As in OpenTofu, one stays if an object that depends
/// on it could not be destroyed, since a second attempt may need it without a refresh.
fn discard_edits(Executor { plan, writer, .. }: &Executor<'_>) -> Record {
    let (state, mut needed) = (writer.state(), HashSet::new());
    for change in plan.changes.iter().filter(|it| it.action.deletes() && !plan.discarded.is_empty())
    {
        let module = &change.address.instance.module;
        let Some(object) = state.object(&change.address) else { continue };
        // The delete of a deposed object is ordered by the dependencies of the current one.
        let is_deposed = change.address.deposed.is_some();
        for block in if is_deposed { &change.dependencies } else { &object.dependencies }.iter() {
            needed.insert((block.clone(), (block.module == module.path()).then_some(module)));
        }
    }
    let dropped = plan.discarded.iter().filter(|it| {
        [None, Some(&it.module)].into_iter().all(|scope| !needed.contains(&(it.block(), scope)))
    });
    dropped.map(|it| Edit::Remove { address: it.current() }).collect()
}

/// Rules revoke a permission only after its consumers have changed. If a consumer failed, the
/// permission is still in force, and the user must be told so.
fn warn_of_revocations_left(phase: &Phase<'_>, plan: &Plan, unfinished: &[usize]) {
    let is_withdrawal = |edge: &Edge| plan.purpose_of(edge) == Some(Purpose::Withdrawal);
    let steps = unfinished.iter().filter_map(|&node| Some((node, plan.step(node)?.0)));
    let left = steps.filter(|(node, _)| plan.graph[*node].after.iter().any(is_withdrawal));
    let left: BTreeSet<_> = left.map(|(_, change)| &change.address).collect();
    if !left.is_empty() && plan.mode != Mode::Destroy {
        let list: String = left.iter().map(|address| format!("\n  - {address}")).collect();
        let detail = format!(
            "These were to be removed or narrowed after their consumers had changed. That did not happen, so what they allow is still allowed:{list}"
        );
        let warning = Diagnostic::warning("Revocations left undone", detail);
        phase.warn(warning.hint("Apply again to finish."));
    }
}
