use serde::{Deserialize, Serialize};

/// A node of the graph that apply runs. Nodes name each other by position.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Node {
    /// `None` for a barrier, which only gathers edges so that many nodes can share them.
    pub operation: Option<Operation>,
    pub after: Vec<Edge>,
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
    /// Nothing changes, but order passes through and conditions are checked.
    Keep,
    Read,
    Create,
    /// The interim write before an `Update`.
    Widen,
    Update,
    Delete,
    Forget,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edge {
    pub from: usize,
    pub cause: EdgeCause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EdgeCause {
    Written,
    Referenced,
    /// The dependencies in the state.
    Recorded,
    /// The other step of the same change.
    Replacement,
    /// A position in `Order::inferred`.
    Inferred(usize),
    /// One of the things that a barrier stands for.
    Gathered,
}
