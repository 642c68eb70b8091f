//! What an apply leaves for the next round of planning and applying.

use std::collections::HashSet;
use std::time::Duration;

use trueup_model::state::Edit;
use trueup_model::{Action, Event, InstanceAddress, Postponed, Reason};

use super::executor::Executor;
use crate::pending_replacement;

/// What the next round needs to know about this one.
#[derive(Default)]
pub struct Leftovers {
    /// The instances that have their final values, which no later round plans again. This is filled
    /// only if there may be a later round.
    pub finished: HashSet<InstanceAddress>,
    /// The instances whose changes were stopped, because they came out differently with the final
    /// settings of their provider.
    pub stopped: Vec<InstanceAddress>,
    /// The instances whose changes were not made, because they depend on one that was stopped.
    pub skipped: Vec<InstanceAddress>,
}

/// Lists what was left undone, and marks in the state the objects that a later round must replace.
/// `unfinished` holds the nodes of the steps that failed or were skipped.
pub(super) async fn record_leftovers(executor: &Executor<'_>, unfinished: &[usize]) -> Leftovers {
    let (plan, mut postponed) = (executor.plan, executor.plan.postponed.clone());
    let mut leftovers = Leftovers { finished: executor.finished.take(), ..Leftovers::default() };
    if executor.assumed_settings.has_stopped_any() {
        let stopped = executor.assumed_settings.stopped.borrow();
        let operations = unfinished.iter().filter_map(|&at| plan.graph.get(at)?.operation);
        let unfinished: HashSet<usize> = operations.map(|it| it.change).collect();
        for (at, change) in plan.changes.iter().enumerate() {
            let address = change.address.instance.clone();
            if stopped.contains(&change.address) {
                leftovers.stopped.push(address.clone());
                if change.address.deposed.is_none() {
                    leftovers.finished.remove(&address);
                }
            } else if unfinished.contains(&at) {
                leftovers.skipped.push(address.clone());
            }
            if change.action.is_replace() && !leftovers.finished.contains(&address) {
                let replacement = |reason| Postponed { address, reason, triggers: Vec::new() };
                postponed.extend(change.reason.map(replacement));
            }
        }
    }
    let due = postponed.iter().filter(|it| is_due(executor, it, &leftovers));
    let marks = due.filter_map(|it| mark(executor, it)).collect();
    _ = executor.writer.record(marks).await;
    leftovers
}

/// Whether a postponed replacement must be marked in the state. A `-replace` is not marked after a
/// failure, because the user can pass it again. A trigger is, because it will not fire a second time.
fn is_due(executor: &Executor<'_>, postponed: &Postponed, leftovers: &Leftovers) -> bool {
    let has_changed = |source: &InstanceAddress| {
        let is_deleted = executor.plan.change(&source.current()).is_some_and(|change| {
            change.action == Action::Delete && executor.writer.object(&change.address).is_none()
        });
        is_deleted || leftovers.finished.contains(source)
    };
    match postponed.triggers.is_empty() {
        true => postponed.reason == Reason::ReplaceByTriggers || !executor.phase.has_failed(),
        false => postponed.triggers.iter().any(has_changed),
    }
}

fn mark(executor: &Executor<'_>, postponed: &Postponed) -> Option<Edit> {
    let state = executor.writer.state();
    let instance = state.instances.get(&postponed.address)?;
    let mut object = instance.current.clone()?;
    pending_replacement::mark(&mut object, postponed.reason);
    let (address, provider) = (postponed.address.current(), instance.provider.clone());
    Some(Edit::Put { address, provider, object })
}

/// Waits for this round's grants to propagate. The next round will see them as unchanged, and so
/// will not wait for them. If a change was stopped, it may be the consumer of any of them.
pub(super) async fn wait_for_propagation(executor: &Executor<'_>) {
    let Executor { phase, plan, assumed_settings, .. } = executor;
    let orders = plan.order.inferred.iter().filter(|_| assumed_settings.has_stopped_any());
    let remaining = orders.map(|order| order.settle).fold(plan.propagation_wait, Duration::max);
    if !remaining.is_zero() && !phase.has_failed() {
        phase.notify(Event::WaitingBeforeNextRound { remaining });
        _ = phase.session.interrupt.unless_raised(tokio::time::sleep(remaining)).await;
    }
}
