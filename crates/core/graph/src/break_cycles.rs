//! Breaks cycles by dropping soft edges.
//!
//! The graph is run in simulation. When no node is ready, a node on a cycle that waits only through
//! soft edges is let through. It still waits for whatever had finished by then. So an edge from a
//! barrier is narrowed rather than lost: it is replaced by an edge from a *snapshot*, a new barrier
//! that stands for the finished part of the old one. Each snapshot builds on the one before, which
//! keeps their total size linear.

use std::collections::{BTreeSet, HashSet, VecDeque};

use crate::{Graph, components};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strength {
    /// The edge is never dropped.
    Firm,
    /// The edge may be dropped. An edge into a barrier must not be soft.
    Soft,
    /// The edge stays in the graph, but does not count as part of any cycle.
    Ignored,
}

/// How many nodes are let through each time that the simulation is stuck.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Batching {
    /// Only the lowest-numbered candidate is let through, which drops the fewest edges.
    OneAtATime,
    /// All candidates are let through at once. If they went one at a time, each would keep an edge
    /// from the one before, and the instances of a large block would run in sequence.
    AllAtOnce,
}

/// An edge into `node` that was removed or narrowed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DroppedEdge<L> {
    pub node: usize,
    pub label: L,
    /// The first few of the nodes that `node` no longer waits for. None of them is a barrier.
    pub skipped: Vec<usize>,
    pub has_more: bool,
}

const MAX_LISTED: usize = 8;

/// Recomputing the components after each step is quadratic in a large one. Once this much work has
/// been spent on that, plus a share for each node, the rest of a component is treated as one cycle.
const RESPLIT_ALLOWANCE: usize = 200_000;

impl<L: Clone> Graph<L> {
    /// Drops soft edges until no cycle is left, and returns them. If a cycle has only firm edges,
    /// fails with the nodes that are stuck. The edges into snapshots get the label `gathered`.
    pub fn break_cycles(
        &mut self,
        strength: impl Fn(&L) -> Strength,
        batching: Batching,
        gathered: L,
    ) -> Result<Vec<DroppedEdge<L>>, Vec<usize>> {
        let mut run = Simulation::new(self, &strength, gathered);
        let everything: Vec<usize> = (0..run.nodes.len()).collect();
        let mut allowance = RESPLIT_ALLOWANCE + 8 * everything.len();
        let mut components_left = run.components_left(&everything);
        while let Some(component) = components_left.pop() {
            run.enter(&component);
            while run.unfinished_here > 0 {
                let chosen: Vec<usize> = match batching {
                    Batching::OneAtATime => run.candidates.pop_first().into_iter().collect(),
                    Batching::AllAtOnce => {
                        std::mem::take(&mut run.candidates).into_iter().collect()
                    }
                };
                if chosen.is_empty() {
                    return Err(component
                        .into_iter()
                        .filter(|&node| !run.nodes[node].finished)
                        .collect());
                }
                chosen.iter().for_each(|&node| run.drop_soft_edges(node));
                run.finish(chosen);
                if let Some(left) = allowance.checked_sub(component.len()) {
                    allowance = left;
                    components_left.extend(run.components_left(&component));
                    break;
                }
            }
        }
        Ok(run.dropped)
    }
}

struct Simulation<'a, L> {
    graph: &'a mut Graph<L>,
    strength: &'a dyn Fn(&L) -> Strength,
    gathered: L,
    /// One for each node that the graph began with. Snapshots have none.
    nodes: Vec<SimulatedNode>,
    /// The nodes of the current component that wait only through soft edges.
    candidates: BTreeSet<usize>,
    current_component: usize,
    unfinished_here: usize,
    dropped: Vec<DroppedEdge<L>>,
}

#[derive(Default)]
struct SimulatedNode {
    finished: bool,
    firm_waits: usize,
    soft_waits: usize,
    waiters: Vec<(usize, Strength)>,
    component: usize,
    /// For a barrier, the inputs that may still be unfinished.
    outstanding: VecDeque<usize>,
    /// For a barrier, its latest snapshot, and the inputs that have finished or advanced since
    /// then.
    snapshot: Option<usize>,
    advanced: Vec<usize>,
}

impl<'a, L: Clone> Simulation<'a, L> {
    fn new(graph: &'a mut Graph<L>, strength: &'a dyn Fn(&L) -> Strength, gathered: L) -> Self {
        let mut nodes: Vec<SimulatedNode> =
            graph.nodes.iter().map(|_| SimulatedNode::default()).collect();
        for (to, node) in graph.nodes.iter().enumerate() {
            for (from, label) in &node.after {
                let kind = strength(label);
                match kind {
                    Strength::Firm => nodes[to].firm_waits += 1,
                    Strength::Soft => nodes[to].soft_waits += 1,
                    Strength::Ignored => continue,
                }
                nodes[*from].waiters.push((to, kind));
                nodes[to].outstanding.extend(node.is_barrier.then_some(*from));
            }
        }
        let free =
            (0..nodes.len()).filter(|&n| nodes[n].firm_waits + nodes[n].soft_waits == 0).collect();
        let mut run = Self {
            graph,
            strength,
            gathered,
            nodes,
            candidates: BTreeSet::new(),
            current_component: usize::MAX,
            unfinished_here: 0,
            dropped: Vec::new(),
        };
        run.finish(free);
        run
    }

    /// The components among the unfinished `nodes`. The one to deal with first is at the end.
    fn components_left(&self, nodes: &[usize]) -> Vec<Vec<usize>> {
        let unfinished: Vec<usize> =
            nodes.iter().copied().filter(|&n| !self.nodes[n].finished).collect();
        let mut groups = components::of(&unfinished, |node| {
            let edges = self.graph.nodes[node].after.iter();
            edges
                .filter(|(_, label)| (self.strength)(label) != Strength::Ignored)
                .map(|edge| edge.0)
        });
        groups.reverse();
        groups
    }

    fn enter(&mut self, component: &[usize]) {
        self.current_component = self.current_component.wrapping_sub(1);
        self.candidates.clear();
        self.unfinished_here = 0;
        for &node in component {
            let simulated = &mut self.nodes[node];
            if !simulated.finished {
                simulated.component = self.current_component;
                self.unfinished_here += 1;
                self.candidates.extend((simulated.firm_waits == 0).then_some(node));
            }
        }
    }

    fn finish(&mut self, mut ready: Vec<usize>) {
        ready.iter().for_each(|&node| self.nodes[node].finished = true);
        while let Some(node) = ready.pop() {
            if self.nodes[node].component == self.current_component {
                self.unfinished_here -= 1;
                self.candidates.remove(&node);
            }
            self.note_advance(node);
            for (waiter, strength) in std::mem::take(&mut self.nodes[node].waiters) {
                let simulated = &mut self.nodes[waiter];
                *(if strength == Strength::Firm {
                    &mut simulated.firm_waits
                } else {
                    &mut simulated.soft_waits
                }) -= 1;
                if simulated.finished || simulated.firm_waits > 0 {
                    continue;
                }
                if simulated.soft_waits == 0 {
                    simulated.finished = true;
                    ready.push(waiter);
                } else if simulated.component == self.current_component {
                    self.candidates.insert(waiter);
                }
            }
        }
    }

    /// Tells the barriers that wait for `node`, directly or not, that their next snapshot must
    /// include it.
    fn note_advance(&mut self, node: usize) {
        let mut moved = vec![node];
        while let Some(input) = moved.pop() {
            for at in 0..self.nodes[input].waiters.len() {
                let (waiter, _) = self.nodes[input].waiters[at];
                if self.graph.nodes[waiter].is_barrier {
                    moved.extend(self.nodes[waiter].advanced.is_empty().then_some(waiter));
                    self.nodes[waiter].advanced.push(input);
                }
            }
        }
    }

    /// Snapshots are not simulated. They count as finished, since everything behind them is.
    fn is_finished(&self, node: usize) -> bool {
        self.nodes.get(node).is_none_or(|simulated| simulated.finished)
    }

    fn drop_soft_edges(&mut self, node: usize) {
        for (from, label) in std::mem::take(&mut self.graph.nodes[node].after) {
            if self.is_finished(from) || (self.strength)(&label) != Strength::Soft {
                self.graph.connect(from, node, label);
                continue;
            }
            let mut skipped = self.unfinished_behind(from, MAX_LISTED + 1);
            let has_more = skipped.len() > MAX_LISTED;
            skipped.truncate(MAX_LISTED);
            if let Some(snapshot) = self.finished_part(from) {
                self.graph.connect(snapshot, node, label.clone());
            }
            self.dropped.push(DroppedEdge { node, label, skipped, has_more });
        }
    }

    /// Returns a node that stands for the finished part of `node`, if there is such a part.
    fn finished_part(&mut self, node: usize) -> Option<usize> {
        if self.is_finished(node) {
            return Some(node);
        }
        let advanced = std::mem::take(&mut self.nodes[node].advanced);
        if !advanced.is_empty() {
            let mut inputs: Vec<usize> = self.nodes[node].snapshot.into_iter().collect();
            inputs.extend(advanced.into_iter().filter_map(|input| self.finished_part(input)));
            let edges = inputs.into_iter().map(|input| (input, self.gathered.clone()));
            self.nodes[node].snapshot = Some(self.graph.add_barrier(edges));
        }
        self.nodes[node].snapshot
    }

    fn unfinished_behind(&mut self, start: usize, limit: usize) -> Vec<usize> {
        let (mut found, mut seen, mut stack) = (Vec::new(), HashSet::from([start]), vec![start]);
        while let Some(node) = stack.pop().filter(|_| found.len() < limit) {
            if !self.graph.nodes[node].is_barrier {
                found.push(node);
                continue;
            }
            let mut inputs = Vec::new();
            while let Some(input) =
                self.nodes[node].outstanding.pop_front_if(|_| inputs.len() < limit)
            {
                inputs.extend((!self.nodes[input].finished).then_some(input));
            }
            for &input in inputs.iter().rev() {
                self.nodes[node].outstanding.push_front(input);
                stack.extend(seen.insert(input).then_some(input));
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Pairs = BTreeSet<(usize, usize, bool)>;

    /// Every pair of non-barrier nodes that is joined directly or through barriers, and whether the
    /// edge is soft.
    fn pairs(graph: &Graph<Strength>) -> Pairs {
        let mut found = Pairs::new();
        for (to, node) in graph.nodes.iter().enumerate().filter(|(_, node)| !node.is_barrier) {
            let mut stack: Vec<_> = node
                .after
                .iter()
                .map(|&(from, strength)| (from, strength == Strength::Soft))
                .collect();
            while let Some((from, soft)) = stack.pop() {
                if graph.nodes[from].is_barrier {
                    stack.extend(graph.nodes[from].after.iter().map(|edge| (edge.0, soft)));
                } else {
                    found.insert((from, to, soft));
                }
            }
        }
        found
    }

    fn break_cycles(
        graph: &mut Graph<Strength>,
        batching: Batching,
    ) -> Result<Vec<DroppedEdge<Strength>>, Vec<usize>> {
        graph.break_cycles(|strength| *strength, batching, Strength::Firm)
    }

    #[test]
    fn only_the_member_of_a_barrier_that_closes_the_cycle_is_given_up() {
        let mut graph = Graph::new(3);
        let both = graph.add_barrier([(1, Strength::Firm), (2, Strength::Firm)]);
        graph.connect(both, 0, Strength::Soft);
        graph.connect(0, 2, Strength::Firm);
        let dropped = break_cycles(&mut graph, Batching::OneAtATime).unwrap();
        assert_eq!(
            dropped,
            [DroppedEdge { node: 0, label: Strength::Soft, skipped: vec![2], has_more: false }]
        );
        assert_eq!(pairs(&graph), [(1, 0, true), (0, 2, false)].into());
    }

    #[test]
    fn a_firm_cycle_is_refused_with_its_members() {
        let mut graph = Graph::new(4);
        [(0, 1), (1, 2), (2, 1), (2, 3)]
            .into_iter()
            .for_each(|(a, b)| graph.connect(a, b, Strength::Firm));
        assert_eq!(break_cycles(&mut graph, Batching::OneAtATime), Err(vec![1, 2]));
    }

    #[test]
    fn a_wide_component_stays_small_and_parallel() {
        let count = 3000;
        let mut graph = Graph::new(2 * count);
        let consumers = graph.add_barrier((count..2 * count).map(|node| (node, Strength::Firm)));
        for reader in 0..count {
            graph.connect(consumers, reader, Strength::Soft);
            graph.connect(reader, count + reader, Strength::Firm);
        }
        let mut one_at_a_time = graph.clone();
        break_cycles(&mut graph, Batching::AllAtOnce).unwrap();
        assert_eq!(pairs(&graph).len(), count);
        break_cycles(&mut one_at_a_time, Batching::OneAtATime).unwrap();
        assert!(one_at_a_time.into_edges().map(|edges| edges.len()).sum::<usize>() <= 5 * count);
    }

    #[test]
    fn random_graphs_lose_only_soft_pairs_that_were_on_a_cycle() {
        let mut rng = fastrand::Rng::with_seed(1);
        for round in 0..2000 {
            let count = rng.usize(2..10);
            let mut graph = Graph::new(count);
            for _ in 0..rng.usize(..4) {
                let inputs: Vec<_> =
                    (0..3).map(|_| (rng.usize(..graph.nodes.len()), Strength::Firm)).collect();
                graph.add_barrier(inputs);
            }
            for _ in 0..rng.usize(..2 * count) {
                let to = rng.usize(1..count);
                match rng.bool() {
                    true => graph.connect(rng.usize(..to), to, Strength::Firm),
                    false => graph.connect(
                        rng.usize(..graph.nodes.len()),
                        to - rng.usize(..2),
                        Strength::Soft,
                    ),
                }
            }
            let (before, cycles) = (pairs(&graph), graph.cycles());
            let batching = if round % 2 == 0 { Batching::OneAtATime } else { Batching::AllAtOnce };
            let dropped = break_cycles(&mut graph, batching).unwrap();
            let after = pairs(&graph);
            assert!(graph.cycles().is_empty() && after.is_subset(&before), "round {round}");
            for (from, to, soft) in before.difference(&after) {
                let on_cycle =
                    cycles.iter().any(|cycle| cycle.contains(from) && cycle.contains(to));
                let reported = |it: &DroppedEdge<Strength>| {
                    it.node == *to && (it.has_more || it.skipped.contains(from))
                };
                assert!(*soft && on_cycle && dropped.iter().any(reported), "round {round}");
            }
        }
    }
}
