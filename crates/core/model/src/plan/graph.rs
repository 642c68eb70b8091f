use serde::{Deserialize, Serialize};

/// A node of the graph that an apply runs. Nodes refer to each other by their positions in
/// `Plan::graph`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Node {
    /// The step of a change. A node with neither this nor an invocation is a barrier, which does no
    /// work and only lets many nodes share a set of edges.
    pub operation: Option<Operation>,
    /// A position in `Plan::invocations`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub invocation: Option<usize>,
    pub after: Vec<Edge>,
}

impl Node {
    pub fn is_barrier(&self) -> bool {
        self.operation.is_none() && self.invocation.is_none()
    }

    pub fn calls_provider(&self) -> bool {
        self.invocation.is_some() || self.operation.is_some_and(|it| it.step.calls_provider())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Operation {
    /// A position in `Plan::changes`.
    pub change: usize,
    pub step: Step,
}

/// A replacement or a widened update has two steps, and any other change has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// The instance does not change, but its conditions are checked, and its dependents wait for
    /// its dependencies through it.
    Keep,
    Read,
    Create,
    /// The interim write of a widened policy, before its `Update`.
    Widen,
    Update,
    Delete,
    Forget,
    /// The invocation of an action. It is the step of no change, and appears only where an order is
    /// described.
    Invoke,
}

impl Step {
    pub fn calls_provider(self) -> bool {
        !matches!(self, Step::Keep | Step::Forget)
    }

    /// Whether the step creates or updates an object.
    pub fn writes(self) -> bool {
        matches!(self, Step::Create | Step::Widen | Step::Update)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edge {
    pub from: usize,
    pub cause: EdgeCause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EdgeCause {
    /// A `depends_on`.
    Written,
    /// A reference in an expression.
    Referenced,
    /// A dependency that the state records.
    Recorded,
    /// The order between the two steps of one change.
    Replacement,
    /// The order between a change and the actions that it triggers.
    Triggered,
    /// A rule's order, given by its position in `OrderChanges::inferred`.
    Inferred(usize),
    /// An edge into a barrier, from one of the nodes that it stands for.
    Gathered,
}
