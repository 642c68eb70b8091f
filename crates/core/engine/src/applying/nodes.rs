//! The state of each node of the graph during an apply.

use std::collections::HashSet;

use tokio::time::Instant;
use trueup_graph::{Schedule, Turn, Wait};
use trueup_model::plan::{Edge, Plan};
use trueup_model::rules::Purpose;

/// Every node starts as `Waiting`, and ends as `Succeeded` or `Failed`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NodeState {
    /// Some of the nodes that it depends on have not ended.
    Waiting,
    /// Its dependencies are done, but an imperative program is not ready for it yet.
    HeldForProgram,
    Running,
    /// It ran before its inputs were known, and will be tried again once nothing else is running.
    InputsUnknown,
    /// The cloud refused it under a quota. It will be tried again once deletes have made room.
    OverQuota,
    /// The time is when it changed the cloud, if it did. For a barrier, it is the latest such time
    /// among the nodes that the barrier stands for.
    Succeeded(Option<Instant>),
    /// It failed, or was skipped because something that it depends on did.
    Failed,
}

/// The plan's nodes, followed by one for each instance that is announced during the apply.
pub(super) struct Nodes {
    /// Counts the dependencies that each node still waits for, and queues those that are ready.
    pub(super) queue: Schedule,
    states: Vec<NodeState>,
    /// The nodes that are `InputsUnknown` or `OverQuota`, oldest first.
    to_retry: Vec<usize>,
}

impl Nodes {
    /// A step is normally skipped if something that a rule put before it fails. The `recreating`
    /// nodes run anyway, because skipping them would lose an object that OpenTofu would recreate.
    /// So does an invocation whose change has been made, because no later apply would trigger it.
    pub(super) fn new(plan: &Plan, recreating: &HashSet<usize>) -> Self {
        let must_run = |node: usize| {
            recreating.contains(&node)
                || plan.invocation(node).is_some_and(|it| it.invocation.follows_change())
        };
        let wait = |node: usize, edge: &Edge| match plan.purpose_of(edge) {
            None => Wait::Required,
            Some(Purpose::Prerequisite | Purpose::Withdrawal) if must_run(node) => Wait::Lenient,
            Some(_) => Wait::Optional,
        };
        let nodes = plan.graph.iter().enumerate();
        let edges = nodes.map(|(at, it)| it.after.iter().map(move |it| (it.from, wait(at, it))));
        let states = vec![NodeState::Waiting; plan.graph.len()];
        Self { queue: Schedule::new(edges), states, to_retry: Vec::new() }
    }

    pub(super) fn add(&mut self, after: Vec<usize>) {
        self.queue.add(after);
        self.states.push(NodeState::Waiting);
    }

    pub(super) fn next_turn(&mut self) -> Option<Turn> {
        let turn = self.queue.next_turn()?;
        if let Turn::Skip(node) = turn {
            self.states[node] = NodeState::Failed;
        }
        Some(turn)
    }

    pub(super) fn state(&self, node: usize) -> NodeState {
        self.states[node]
    }

    /// When a node ends, this also queues or skips the nodes that waited for it.
    pub(super) fn set(&mut self, node: usize, state: NodeState) {
        self.states[node] = state;
        match state {
            NodeState::Succeeded(_) => self.queue.end(node, true),
            NodeState::Failed => self.queue.end(node, false),
            NodeState::InputsUnknown | NodeState::OverQuota => self.to_retry.push(node),
            NodeState::Waiting | NodeState::HeldForProgram | NodeState::Running => {}
        }
    }

    pub(super) fn has_succeeded(&self, node: usize) -> bool {
        matches!(self.states[node], NodeState::Succeeded(_))
    }

    pub(super) fn changed_at(&self, node: usize) -> Option<Instant> {
        if let NodeState::Succeeded(time) = self.states[node] { time } else { None }
    }

    /// The nodes in `state`. This looks at every node, so it must not be called for every step.
    pub(super) fn all(&self, state: NodeState) -> impl Iterator<Item = usize> {
        (0..self.states.len()).filter(move |&node| self.states[node] == state)
    }

    /// The nodes in `state`, which is `InputsUnknown` or `OverQuota`, oldest first.
    pub(super) fn awaiting_retry(&self, state: NodeState) -> impl Iterator<Item = usize> {
        self.to_retry.iter().copied().filter(move |&node| self.states[node] == state)
    }

    /// Like `awaiting_retry`, for a caller that is about to run the nodes again.
    pub(super) fn take_for_retry(&mut self, state: NodeState) -> Vec<usize> {
        self.to_retry.extract_if(.., |node| self.states[*node] == state).collect()
    }
}
