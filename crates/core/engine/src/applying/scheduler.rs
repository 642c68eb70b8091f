//! Runs the plan's graph: starts each step when it is ready, and acts on how it ends.
//!
//! [`NodeState`] lists what can happen to a node. All steps are futures on one thread, and they
//! take a parallelism slot themselves, so a step that waits for a grant to propagate holds none.

use std::collections::HashSet;

use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::time::Instant;
use trueup_diagnostic::Diagnostic;
use trueup_graph::Turn;
use trueup_model::imperative::ProgramEvent;
use trueup_model::invocation::PlannedInvocation;
use trueup_model::plan::{Inferred, Operation, Plan, Step};
use trueup_model::{Halted, InstanceStatus, Trace};

use super::executor::{Executor, Performed, StepResult, Task};
use super::imperative::Imperative;
use super::nodes::{NodeState, Nodes};
use super::priority;
use super::quotas::QuotaRetries;

/// Returns the nodes of the steps that failed or were skipped.
pub(super) async fn run(executor: &Executor<'_>, recreating: &HashSet<usize>) -> Vec<usize> {
    let plan = executor.plan;
    let tasks: Vec<Task<'_>> = plan.changes.iter().map(Task::new).collect();
    let imperative = Imperative::new(executor);
    let mut scheduler = Scheduler {
        executor,
        plan,
        imperative: imperative.as_ref(),
        tasks: &tasks,
        priorities: priority::of_nodes(plan),
        nodes: Nodes::new(plan, recreating),
        quotas: QuotaRetries::new(executor.phase, plan),
        futures: FuturesUnordered::new(),
        running: 0,
        has_progressed: false,
        last_ended_task: None,
    };
    scheduler.run().await;
    // Barriers and unchanged instances have no work to leave undone, and a check may fail.
    let counts = |&node: &usize| match plan.step(node) {
        Some((change, step)) => step != Step::Keep && !change.lifecycle.advisory,
        None => plan.graph.get(node).is_none_or(|it| !it.is_barrier()),
    };
    scheduler.nodes.all(NodeState::Failed).filter(counts).collect()
}

struct Scheduler<'a> {
    executor: &'a Executor<'a>,
    plan: &'a Plan,
    imperative: Option<&'a Imperative<'a>>,
    /// One for each of the plan's changes.
    tasks: &'a [Task<'a>],
    priorities: Vec<u64>,
    nodes: Nodes,
    quotas: QuotaRetries<'a>,
    /// The running steps, and the wait for an imperative program's next event.
    futures: FuturesUnordered<LocalBoxFuture<'a, Wakeup>>,
    /// How many nodes are `Running`.
    running: usize,
    /// Whether any step has ended since the `InputsUnknown` nodes were last retried.
    has_progressed: bool,
    /// The task of the step that has just ended. A replacement's delete leaves its slot there, and
    /// the task keeps that slot only if its create starts at once.
    last_ended_task: Option<usize>,
}

enum Wakeup {
    StepEnded(usize, StepResult),
    Program(ProgramEvent),
    /// The program waits for this node, while the node waits for the program.
    Deadlock(usize),
}

impl<'a> Scheduler<'a> {
    async fn run(&mut self) {
        self.listen_to_program();
        loop {
            while let Some(turn) = self.nodes.next_turn() {
                match turn {
                    Turn::Run(node) => self.start_if_allowed(node),
                    Turn::Skip(node) => self.tell_program_of_failure(node),
                }
            }
            if let Some(task) = self.last_ended_task.take() {
                self.tasks[task].slot.take();
            }
            if self.running == 0 && (self.retry_over_quota() || self.retry_unknown_inputs()) {
                continue;
            }
            match self.next_wakeup().await {
                Some(Wakeup::StepEnded(node, result)) => self.end(node, result),
                Some(Wakeup::Program(event)) => self.follow_program(event),
                Some(Wakeup::Deadlock(node)) => self.nodes.queue.release(node),
                None => return,
            }
        }
    }

    async fn next_wakeup(&mut self) -> Option<Wakeup> {
        let Some(imperative) = self.imperative.filter(|_| self.running == 0) else {
            return self.futures.next().await;
        };
        tokio::select! {
            biased;
            wakeup = self.futures.next() => wakeup,
            node = imperative.deadlocked_node(&self.nodes) => Some(Wakeup::Deadlock(node)),
        }
    }

    fn listen_to_program(&mut self) {
        if let Some(imperative) = self.imperative {
            self.futures.push(imperative.next_event().map(Wakeup::Program).boxed_local());
        }
    }

    fn follow_program(&mut self, event: ProgramEvent) {
        let Some(imperative) = self.imperative else { return };
        if !matches!(event, ProgramEvent::Ended { .. }) {
            self.listen_to_program();
        }
        for node in imperative.handle(event, &mut self.nodes) {
            if self.nodes.state(node) == NodeState::HeldForProgram {
                self.start_if_allowed(node);
            }
        }
    }

    fn start_if_allowed(&mut self, node: usize) {
        match self.imperative.map_or(NodeState::Running, |it| it.next_state(node)) {
            NodeState::Running => self.start(node),
            state => self.set_state(node, state),
        }
    }

    fn start(&mut self, node: usize) {
        let Self { executor, plan, imperative, .. } = *self;
        executor.phase.trace(Trace::Started(node));
        if let Some(imperative) = imperative.filter(|_| node >= plan.graph.len()) {
            return self.launch(node, imperative.perform_announced(node));
        }
        if let Some(planned) = plan.invocation(node) {
            return self.start_invocation(node, planned);
        }
        let Some(Operation { change, step }) = plan.graph[node].operation else {
            let times = plan.graph[node].after.iter().map(|it| self.nodes.changed_at(it.from));
            return self.set_state(node, NodeState::Succeeded(times.max().flatten()));
        };
        let task = &self.tasks[change];
        task.priority.set(self.priorities[node]);
        task.recreates.set(step.writes() && executor.has_deleted(&task.change.address.instance));
        let settling = self.settling_wait(node);
        let is_delayed = settling.is_some() || imperative.is_some_and(|it| it.delays(task, step));
        self.last_ended_task.take_if(|it| *it == change && !is_delayed);
        let may_be_kept = imperative.is_some_and(|it| it.may_keep_object(node));
        self.launch(node, async move {
            if let Some((until, inferred)) = settling {
                let wait = executor.settle(task.change.address.clone(), until, &inferred.reason);
                executor.unless_stopped(task.recreates.get(), wait).await?;
            }
            match imperative {
                Some(it) => Box::pin(it.perform(task, step, may_be_kept)).await,
                None => executor.perform(task, step).await,
            }
        });
    }

    fn start_invocation(&mut self, node: usize, planned: &'a PlannedInvocation) {
        let (executor, priority) = (self.executor, self.priorities[node]);
        let settling = self.settling_wait(node);
        self.launch(node, async move {
            if let Some((until, inferred)) = settling {
                let action = planned.invocation.action.current();
                let wait = executor.settle(action, until, &inferred.reason);
                executor.unless_stopped(false, wait).await?;
            }
            executor.invoke(planned, priority).await
        });
    }

    /// Until when a node must wait for the changes before it to propagate, and the rule's reason.
    fn settling_wait(&self, node: usize) -> Option<(Instant, &'a Inferred)> {
        let waits = self.plan.graph[node].after.iter().filter_map(|edge| {
            let inferred = self.plan.inferred(edge)?;
            Some((self.nodes.changed_at(edge.from)? + inferred.settle, inferred))
        });
        waits.max_by_key(|(until, _)| *until).filter(|(until, _)| *until > Instant::now())
    }

    fn launch(&mut self, node: usize, step: impl Future<Output = StepResult> + 'a) {
        self.running += 1;
        self.set_state(node, NodeState::Running);
        self.futures.push(step.map(move |result| Wakeup::StepEnded(node, result)).boxed_local());
    }

    fn end(&mut self, node: usize, result: StepResult) {
        self.running -= 1;
        self.executor.phase.trace(Trace::Ended(node));
        // This also frees the slot that a create was given, and did not get far enough to use.
        self.last_ended_task = self.plan.graph.get(node).and_then(|it| Some(it.operation?.change));
        let state = match result {
            Ok(Performed::Changed) => NodeState::Succeeded(Some(Instant::now())),
            Ok(Performed::Unchanged) => NodeState::Succeeded(None),
            Ok(Performed::InputsUnknown) => NodeState::InputsUnknown,
            Err(Halted) if self.quotas.should_retry(node, &self.nodes) => NodeState::OverQuota,
            // The error of a check's data source is only a warning, so it holds nothing back.
            Err(Halted) if self.plan.step(node).is_some_and(|it| it.0.lifecycle.advisory) => {
                self.tell_program_of_failure(node);
                NodeState::Succeeded(None)
            }
            Err(Halted) => NodeState::Failed,
        };
        self.has_progressed |= matches!(state, NodeState::Succeeded(_) | NodeState::Failed);
        self.set_state(node, state);
    }

    fn set_state(&mut self, node: usize, state: NodeState) {
        if state == NodeState::Failed {
            self.tell_program_of_failure(node);
        }
        self.nodes.set(node, state);
    }

    /// If the node was to give an instance its value, says that there will be none.
    fn tell_program_of_failure(&self, node: usize) {
        let address = match self.plan.step(node) {
            Some((change, Step::Read | Step::Create | Step::Update)) => {
                Some(change.address.instance.clone())
            }
            _ => self.imperative.and_then(|it| Some(it.announced_at(node)?.desired.address)),
        };
        if let Some(address) = address {
            self.executor.results.set(&address, InstanceStatus::Failed);
            self.executor.program.failed(&address);
        }
    }

    /// Starts the deletes that would make room for the `OverQuota` nodes, or if there are none left,
    /// those nodes themselves. Returns whether there were any such nodes.
    fn retry_over_quota(&mut self) -> bool {
        let Some(deletes) = self.quotas.deletes_that_make_room(&self.nodes) else { return false };
        if deletes.is_empty() {
            let refused = self.nodes.take_for_retry(NodeState::OverQuota);
            refused.into_iter().for_each(|node| self.start(node));
        }
        deletes.into_iter().for_each(|node| self.nodes.queue.release(node));
        true
    }

    /// Deals with the `InputsUnknown` nodes, and returns whether there were any.
    ///
    /// Such a node needs a value across an edge that the plan cut to make room for a rule's order.
    /// If retrying brings no progress, the inferred edges are given up, because a rule must never
    /// fail a valid run. If there are none left to give up, the nodes fail.
    fn retry_unknown_inputs(&mut self) -> bool {
        let Self { executor, plan, .. } = *self;
        if self.nodes.awaiting_retry(NodeState::InputsUnknown).next().is_none() {
            return false;
        }
        let has_progressed = std::mem::take(&mut self.has_progressed);
        let released = if has_progressed { vec![] } else { self.nodes.queue.release_optional() };
        let subject = |&node: &usize| {
            let invoked = || plan.invocation(node).map(|it| it.invocation.action.current());
            plan.step(node).map(|(change, _)| change.address.clone()).or_else(invoked)
        };
        if let Some(address) = released.first().and_then(subject) {
            let count = released.len();
            let detail = format!(
                "What should have gone before {address} turned out to need it, so {count} steps did not wait as the plan said."
            );
            executor.phase.warn(Diagnostic::warning("Inferred order not kept", detail));
            return true;
        }
        for node in self.nodes.take_for_retry(NodeState::InputsUnknown) {
            match (plan.step(node), plan.invocation(node)) {
                (Some((it, _)), _) if !has_progressed => {
                    self.launch(node, executor.refuse_unknown_inputs(&it.address, &it.provider));
                }
                (_, Some(it)) if !has_progressed => {
                    self.launch(node, executor.refuse_unknown_arguments(it));
                }
                _ => self.start(node),
            }
        }
        true
    }
}
