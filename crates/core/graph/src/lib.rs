//! Ordering of opaque nodes: cycles, barriers and ready queues.
//!
//! A [`Graph`] says which node waits for which. A *barrier* does no work: it stands for all that it
//! waits for, so that N nodes can wait for N others with 2N edges. [`Graph::untangle`] breaks cycles
//! by giving up some edges, and a [`Schedule`] runs a graph. This crate does not know what nodes do.

mod components;
mod schedule;
mod untangle;

pub use schedule::{Schedule, Turn, Wait};
pub use untangle::{Hold, Loosened, Pace};

/// Nodes are numbered from zero, and each edge has a label.
#[derive(Clone, Debug)]
pub struct Graph<L> {
    nodes: Vec<Node<L>>,
}

#[derive(Clone, Debug)]
struct Node<L> {
    is_barrier: bool,
    after: Vec<(usize, L)>,
}

impl<L> Graph<L> {
    /// A graph of `count` nodes that are not barriers.
    pub fn new(count: usize) -> Self {
        Self { nodes: (0..count).map(|_| Node { is_barrier: false, after: Vec::new() }).collect() }
    }

    pub fn add_barrier(&mut self, after: impl IntoIterator<Item = (usize, L)>) -> usize {
        self.nodes.push(Node { is_barrier: true, after: after.into_iter().collect() });
        self.nodes.len() - 1
    }

    /// Makes `to` wait for `from`.
    pub fn connect(&mut self, from: usize, to: usize, label: L) {
        self.nodes[to].after.push((from, label));
    }

    /// What each node waits for.
    pub fn into_edges(self) -> impl Iterator<Item = Vec<(usize, L)>> {
        self.nodes.into_iter().map(|node| node.after)
    }

    /// The largest groups of nodes that all wait for each other, each in order.
    pub fn cycles(&self) -> Vec<Vec<usize>> {
        let all: Vec<usize> = (0..self.nodes.len()).collect();
        let mut groups =
            components::of(&all, |node| self.nodes[node].after.iter().map(|edge| edge.0));
        let loops = |node: usize| self.nodes[node].after.iter().any(|edge| edge.0 == node);
        groups.retain(|group| group.len() > 1 || loops(group[0]));
        groups
    }
}
