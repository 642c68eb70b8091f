//! Instances that the preview could not show, and that the program announces during the apply.

use std::collections::{BTreeSet, HashSet};

use trueup_diagnostic::Diagnostic;
use trueup_model::imperative::AnnouncedInstance;
use trueup_model::plan::{Change, Step};
use trueup_model::rules::Purpose;
use trueup_model::state::Edit;
use trueup_model::{Action, Activity, Event, Halted, InstanceAddress, Mode, Trace};

use super::Imperative;
use super::late_grants::Write;
use crate::applying::executor::{Executor, StepResult, Task};
use crate::applying::nodes::{NodeState, Nodes};
use crate::instance::{Decision, RecordedObject, declared_twice};

#[derive(Default)]
pub(super) struct Announcements {
    /// In the order of their nodes, which follow those of the plan.
    instances: Vec<AnnouncedInstance>,
    addresses: HashSet<InstanceAddress>,
    /// The plan's writes of grants that have not succeeded yet. `None` until a grant is announced.
    unfinished_grants: Option<BTreeSet<usize>>,
}

impl Imperative<'_> {
    /// Adds a node for an announced instance, and cancels the plan's removal of that instance.
    pub(super) fn admit(&self, announced: AnnouncedInstance, nodes: &mut Nodes) {
        let (address, mut after) = (&announced.desired.address, Vec::new());
        for address in announced.former_address.iter().chain([address]) {
            match self.waits.borrow_mut().cancel_removal(address) {
                Some((node, false)) => after.push(node),
                Some((node, true)) if nodes.state(node) == NodeState::HeldForProgram => {
                    nodes.set(node, NodeState::Succeeded(None));
                }
                _ => {}
            }
        }
        let is_planned = self.waits.borrow().has_step_for(address);
        if is_planned || !self.announcements.borrow_mut().addresses.insert(address.clone()) {
            self.executor.phase.halt(declared_twice(address));
            return self.executor.program.failed(address);
        }
        after.extend(self.grants_before(address, nodes));
        self.executor.phase.trace(Trace::Admitted { instance: address, after: &after });
        nodes.add(after);
        self.announcements.borrow_mut().instances.push(announced);
    }

    /// The nodes that an announced instance must wait for if it is a grant.
    ///
    /// The plan could not compare it with its own grants, any of which may restrict what the new one
    /// allows. So those stop waiting for their consumers, and the new one goes after them.
    fn grants_before(&self, announced: &InstanceAddress, nodes: &mut Nodes) -> Vec<usize> {
        let (plan, rules) = (self.executor.plan, self.executor.phase.session.rules);
        let is_grant =
            |address: &InstanceAddress| rules.is_some_and(|it| it.is_grant(&address.resource));
        if !is_grant(announced) {
            return Vec::new();
        }
        let mut announcements = self.announcements.borrow_mut();
        let grants = announcements.unfinished_grants.get_or_insert_with(|| {
            let writes_grant = |&node: &usize| match plan.step(node) {
                Some((change, Step::Create | Step::Update)) => is_grant(&change.address.instance),
                _ => false,
            };
            let grants: BTreeSet<usize> = (0..plan.graph.len()).filter(writes_grant).collect();
            nodes.queue.stop_waiting(|from, node| {
                let edges = || plan.graph[node].after.iter().filter(|edge| edge.from == from);
                grants.contains(&node)
                    && edges().all(|it| plan.purpose_of(it) == Some(Purpose::Withdrawal))
            });
            grants
        });
        grants.retain(|&node| !nodes.has_succeeded(node));
        // A grant that the program has not reached is left out, since it may be waiting for this one.
        grants.iter().copied().filter(|&node| self.waits.borrow().is_open(node)).collect()
    }

    /// Returns `None` for a node of the plan.
    pub(crate) fn announced_at(&self, node: usize) -> Option<AnnouncedInstance> {
        let position = node.checked_sub(self.executor.plan.graph.len())?;
        self.announcements.borrow().instances.get(position).cloned()
    }

    pub(crate) async fn perform_announced(&self, node: usize) -> StepResult {
        let announced = self.announced_at(node).ok_or(Halted)?;
        let (address, provider) = (&announced.desired.address, &announced.desired.provider);
        let write = Write { address, provider, announced: Some(&announced.desired.inputs.config) };
        self.after_late_grants(write, self.plan_and_apply(&announced)).await
    }

    async fn plan_and_apply(&self, announced: &AnnouncedInstance) -> StepResult {
        let (AnnouncedInstance { desired, former_address }, executor) = (announced, self.executor);
        let (address, inputs) = (desired.address.current(), &desired.inputs);
        if !inputs.config.is_wholly_known() {
            return executor.refuse_unknown_inputs(&address, &desired.provider).await;
        }
        let handle = executor.handle(&address, &desired.provider).await?;
        let in_state = former_address.as_ref().unwrap_or(&desired.address);
        self.deferred_deletes.cancel(in_state);
        let moved_from = former_address.clone();
        let recorded =
            RecordedObject::of(&executor.writer.state(), &in_state.current(), moved_from);
        let recreates = executor.has_deleted(in_state);
        let slot = executor.slot(0, recreates).await?;
        let decision = handle.decide(desired, recorded.as_ref(), Mode::Normal, true).await?;
        drop(slot);

        // The errors that would have failed a plan must stop this change before its first call.
        // `decide` has reported `prevent_destroy`, but returns the change so that a plan can show it.
        let change = &decision.change;
        if change.action.is_replace() && change.lifecycle.prevent_destroy {
            return Err(Halted);
        }
        if change.action == Action::DeleteThenCreate {
            let (config, planned) = (&inputs.config, &change.after.value);
            executor.checks.before_delete(change, config, planned, &executor.results)?;
        }
        record_decision(executor, &decision).await?;

        let task = Task::new(change);
        task.recreates.set(recreates);
        if change.action == Action::NoOp {
            return executor.perform(&task, Step::Keep).await;
        }
        if change.imported.is_some() {
            executor.notify_done(change, Activity::Import);
        }
        if change.action == Action::DeleteThenCreate {
            executor.delete(&task).await?;
        }
        let performed = executor.read_or_write(&task, inputs).await?;
        if change.action == Action::CreateThenDelete {
            self.deferred_deletes.add_replaced(&task);
        }
        Ok(performed)
    }
}

/// Records the refreshed object, and tells the user what a plan would have said about it.
async fn record_decision(executor: &Executor<'_>, decision: &Decision) -> Result<(), Halted> {
    let change @ Change { address, moved_from, action, .. } = &decision.change;
    let moved = moved_from.iter().map(|former| Edit::Remove { address: former.current() });
    let refreshed = change.put_or_remove(decision.prior.clone());
    executor.writer.record(moved.chain([refreshed]).collect()).await?;
    executor.phase.notify(Event::Announced { instance: address.instance.clone(), action: *action });
    if let Some(finding) = &decision.drift_notes.finding {
        let detail = format!("{} (rule {})", finding.detail, finding.rule);
        let warning = Diagnostic::warning(format!("Drift in {address}"), detail);
        executor.phase.warn(warning.hint("Run `trueup plan` to see whether any drift remains."));
    }
    Ok(())
}
