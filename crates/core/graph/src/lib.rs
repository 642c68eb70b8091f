//! Dependency graphs: finding and breaking cycles, and running nodes in order.
//!
//! A [`Graph`] says which node waits for which. A *barrier* is a node that does no work. It stands
//! for everything that it waits for, so that N nodes can wait for N others with 2N edges.
//! [`Graph::break_cycles`] drops edges until no cycle is left, and a [`Schedule`] hands out nodes
//! as they become ready. This crate does not know what the nodes stand for.

mod break_cycles;
mod components;
mod schedule;

pub use break_cycles::{Batching, DroppedEdge, Strength};
pub use schedule::{Schedule, Turn, Wait};

/// A directed graph whose nodes are numbered from zero, and whose edges have labels of type `L`.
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

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// The nodes that `node` waits for, with the labels of those edges.
    pub fn edges_into(&self, node: usize) -> &[(usize, L)] {
        &self.nodes[node].after
    }

    /// For each node, the nodes that it waits for, with the labels of those edges.
    pub fn into_edges(self) -> impl Iterator<Item = Vec<(usize, L)>> {
        self.nodes.into_iter().map(|node| node.after)
    }

    /// The strongly connected components that contain a cycle. Each is sorted.
    pub fn cycles(&self) -> Vec<Vec<usize>> {
        let all: Vec<usize> = (0..self.nodes.len()).collect();
        let mut groups =
            components::of(&all, |node| self.nodes[node].after.iter().map(|edge| edge.0));
        let loops = |node: usize| self.nodes[node].after.iter().any(|edge| edge.0 == node);
        groups.retain(|group| group.len() > 1 || loops(group[0]));
        groups
    }
}
