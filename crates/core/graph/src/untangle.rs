//! Breaking cycles by giving up soft edges.
//!
//! The graph is run in simulation. When nothing can go on, a node on a cycle that waits only on soft
//! edges is let through. It keeps waiting for whatever had finished by then, so an edge from a
//! barrier is narrowed rather than lost: it is replaced by one from a *snapshot* of the barrier.
//! Each snapshot builds on the one before, which keeps their total size linear.

use std::collections::{BTreeSet, HashSet, VecDeque};

use crate::{Graph, components};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    Firm,
    /// May be given up. Edges into a barrier are never soft.
    Soft,
    /// Left as it is, and not counted as part of any cycle.
    Absent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// The lowest node of a cycle is let through alone, which gives up the fewest edges.
    Singly,
    /// All that can be are let through at once. One at a time, each would keep an edge from the
    /// one before, and a wide block would run in sequence.
    Together,
}

/// One edge that was removed or narrowed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loosened<L> {
    pub node: usize,
    pub label: L,
    /// The first few nodes that it no longer waits for. None is a barrier.
    pub skipped: Vec<usize>,
    pub has_more: bool,
}

const SKIPPED_LISTED: usize = 8;

/// Finding the cycles that remain after each step is quadratic in a large tangle. After this much
/// work, beyond a share per node, the rest of a tangle is treated as one cycle.
const RESPLIT_ALLOWANCE: usize = 200_000;

impl<L: Clone> Graph<L> {
    /// Leaves no cycle of firm and soft edges, or fails with nodes that are firmly stuck on one.
    /// Edges inside snapshots are labelled `gathered`.
    pub fn untangle(
        &mut self,
        hold: impl Fn(&L) -> Hold,
        pace: Pace,
        gathered: L,
    ) -> Result<Vec<Loosened<L>>, Vec<usize>> {
        let mut run = Simulation::new(self, &hold, gathered);
        let everything: Vec<usize> = (0..run.nodes.len()).collect();
        let mut allowance = RESPLIT_ALLOWANCE + 8 * everything.len();
        let mut tangles = run.tangles(&everything);
        while let Some(tangle) = tangles.pop() {
            run.enter(&tangle);
            while run.unfinished_here > 0 {
                let chosen: Vec<usize> = match pace {
                    Pace::Singly => run.candidates.pop_first().into_iter().collect(),
                    Pace::Together => std::mem::take(&mut run.candidates).into_iter().collect(),
                };
                if chosen.is_empty() {
                    return Err(tangle
                        .into_iter()
                        .filter(|&node| !run.nodes[node].finished)
                        .collect());
                }
                chosen.iter().for_each(|&node| run.loosen(node));
                run.finish(chosen);
                if let Some(left) = allowance.checked_sub(tangle.len()) {
                    allowance = left;
                    tangles.extend(run.tangles(&tangle));
                    break;
                }
            }
        }
        Ok(run.loosened)
    }
}

struct Simulation<'a, L> {
    graph: &'a mut Graph<L>,
    hold: &'a dyn Fn(&L) -> Hold,
    gathered: L,
    /// For the nodes that the graph began with.
    nodes: Vec<Progress>,
    /// Nodes of the current tangle that wait only on soft edges.
    candidates: BTreeSet<usize>,
    current_tangle: usize,
    unfinished_here: usize,
    loosened: Vec<Loosened<L>>,
}

#[derive(Default)]
struct Progress {
    finished: bool,
    firm_waits: usize,
    soft_waits: usize,
    waiters: Vec<(usize, Hold)>,
    tangle: usize,
    /// Of a barrier: inputs that may be unfinished.
    outstanding: VecDeque<usize>,
    /// Of a barrier: its latest snapshot, and the inputs that have moved on since.
    snapshot: Option<usize>,
    moved_on: Vec<usize>,
}

impl<'a, L: Clone> Simulation<'a, L> {
    fn new(graph: &'a mut Graph<L>, hold: &'a dyn Fn(&L) -> Hold, gathered: L) -> Self {
        let mut nodes: Vec<Progress> = graph.nodes.iter().map(|_| Progress::default()).collect();
        for (to, node) in graph.nodes.iter().enumerate() {
            for (from, label) in &node.after {
                let held = hold(label);
                match held {
                    Hold::Firm => nodes[to].firm_waits += 1,
                    Hold::Soft => nodes[to].soft_waits += 1,
                    Hold::Absent => continue,
                }
                nodes[*from].waiters.push((to, held));
                nodes[to].outstanding.extend(node.is_barrier.then_some(*from));
            }
        }
        let free =
            (0..nodes.len()).filter(|&n| nodes[n].firm_waits + nodes[n].soft_waits == 0).collect();
        let mut run = Self {
            graph,
            hold,
            gathered,
            nodes,
            candidates: BTreeSet::new(),
            current_tangle: usize::MAX,
            unfinished_here: 0,
            loosened: Vec::new(),
        };
        run.finish(free);
        run
    }

    /// The components of what is unfinished among `nodes`, the one to take first at the end.
    fn tangles(&self, nodes: &[usize]) -> Vec<Vec<usize>> {
        let unfinished: Vec<usize> =
            nodes.iter().copied().filter(|&n| !self.nodes[n].finished).collect();
        let mut groups = components::of(&unfinished, |node| {
            let edges = self.graph.nodes[node].after.iter();
            edges.filter(|(_, label)| (self.hold)(label) != Hold::Absent).map(|edge| edge.0)
        });
        groups.reverse();
        groups
    }

    fn enter(&mut self, tangle: &[usize]) {
        self.current_tangle = self.current_tangle.wrapping_sub(1);
        self.candidates.clear();
        self.unfinished_here = 0;
        for &node in tangle {
            let progress = &mut self.nodes[node];
            if !progress.finished {
                progress.tangle = self.current_tangle;
                self.unfinished_here += 1;
                self.candidates.extend((progress.firm_waits == 0).then_some(node));
            }
        }
    }

    fn finish(&mut self, mut ready: Vec<usize>) {
        ready.iter().for_each(|&node| self.nodes[node].finished = true);
        while let Some(node) = ready.pop() {
            if self.nodes[node].tangle == self.current_tangle {
                self.unfinished_here -= 1;
                self.candidates.remove(&node);
            }
            self.note_movement(node);
            for (waiter, held) in std::mem::take(&mut self.nodes[node].waiters) {
                let progress = &mut self.nodes[waiter];
                *(if held == Hold::Firm {
                    &mut progress.firm_waits
                } else {
                    &mut progress.soft_waits
                }) -= 1;
                if progress.finished || progress.firm_waits > 0 {
                    continue;
                }
                if progress.soft_waits == 0 {
                    progress.finished = true;
                    ready.push(waiter);
                } else if progress.tangle == self.current_tangle {
                    self.candidates.insert(waiter);
                }
            }
        }
    }

    /// Tells the barriers above `node` that their next snapshot has more to hold.
    fn note_movement(&mut self, node: usize) {
        let mut moved = vec![node];
        while let Some(input) = moved.pop() {
            for at in 0..self.nodes[input].waiters.len() {
                let (waiter, _) = self.nodes[input].waiters[at];
                if self.graph.nodes[waiter].is_barrier {
                    moved.extend(self.nodes[waiter].moved_on.is_empty().then_some(waiter));
                    self.nodes[waiter].moved_on.push(input);
                }
            }
        }
    }

    /// A snapshot is a node beyond those simulated, and has nothing unfinished behind it.
    fn is_finished(&self, node: usize) -> bool {
        self.nodes.get(node).is_none_or(|progress| progress.finished)
    }

    fn loosen(&mut self, node: usize) {
        for (from, label) in std::mem::take(&mut self.graph.nodes[node].after) {
            if self.is_finished(from) || (self.hold)(&label) != Hold::Soft {
                self.graph.connect(from, node, label);
                continue;
            }
            let mut skipped = self.unfinished_behind(from, SKIPPED_LISTED + 1);
            let has_more = skipped.len() > SKIPPED_LISTED;
            skipped.truncate(SKIPPED_LISTED);
            if let Some(snapshot) = self.finished_part(from) {
                self.graph.connect(snapshot, node, label.clone());
            }
            self.loosened.push(Loosened { node, label, skipped, has_more });
        }
    }

    /// A node that stands for all that has finished of `node`, if anything has.
    fn finished_part(&mut self, node: usize) -> Option<usize> {
        if self.is_finished(node) {
            return Some(node);
        }
        let moved_on = std::mem::take(&mut self.nodes[node].moved_on);
        if !moved_on.is_empty() {
            let mut inputs: Vec<usize> = self.nodes[node].snapshot.into_iter().collect();
            inputs.extend(moved_on.into_iter().filter_map(|input| self.finished_part(input)));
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

    /// Every pair of real nodes joined by an edge or through barriers, and whether softly.
    fn pairs(graph: &Graph<Hold>) -> Pairs {
        let mut found = Pairs::new();
        for (to, node) in graph.nodes.iter().enumerate().filter(|(_, node)| !node.is_barrier) {
            let mut stack: Vec<_> =
                node.after.iter().map(|&(from, hold)| (from, hold == Hold::Soft)).collect();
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

    fn untangle(graph: &mut Graph<Hold>, pace: Pace) -> Result<Vec<Loosened<Hold>>, Vec<usize>> {
        graph.untangle(|hold| *hold, pace, Hold::Firm)
    }

    #[test]
    fn only_the_member_of_a_barrier_that_closes_the_cycle_is_given_up() {
        let mut graph = Graph::new(3);
        let both = graph.add_barrier([(1, Hold::Firm), (2, Hold::Firm)]);
        graph.connect(both, 0, Hold::Soft);
        graph.connect(0, 2, Hold::Firm);
        let loosened = untangle(&mut graph, Pace::Singly).unwrap();
        assert_eq!(
            loosened,
            [Loosened { node: 0, label: Hold::Soft, skipped: vec![2], has_more: false }]
        );
        assert_eq!(pairs(&graph), [(1, 0, true), (0, 2, false)].into());
    }

    #[test]
    fn a_firm_cycle_is_refused_with_its_members() {
        let mut graph = Graph::new(4);
        [(0, 1), (1, 2), (2, 1), (2, 3)]
            .into_iter()
            .for_each(|(a, b)| graph.connect(a, b, Hold::Firm));
        assert_eq!(untangle(&mut graph, Pace::Singly), Err(vec![1, 2]));
    }

    #[test]
    fn a_wide_tangle_stays_small_and_parallel() {
        let count = 3000;
        let mut graph = Graph::new(2 * count);
        let consumers = graph.add_barrier((count..2 * count).map(|node| (node, Hold::Firm)));
        for reader in 0..count {
            graph.connect(consumers, reader, Hold::Soft);
            graph.connect(reader, count + reader, Hold::Firm);
        }
        let mut singly = graph.clone();
        untangle(&mut graph, Pace::Together).unwrap();
        assert_eq!(pairs(&graph).len(), count);
        untangle(&mut singly, Pace::Singly).unwrap();
        assert!(singly.into_edges().map(|edges| edges.len()).sum::<usize>() <= 5 * count);
    }

    #[test]
    fn random_graphs_lose_only_soft_pairs_that_were_on_a_cycle() {
        let mut rng = fastrand::Rng::with_seed(1);
        for round in 0..2000 {
            let count = rng.usize(2..10);
            let mut graph = Graph::new(count);
            for _ in 0..rng.usize(..4) {
                let inputs: Vec<_> =
                    (0..3).map(|_| (rng.usize(..graph.nodes.len()), Hold::Firm)).collect();
                graph.add_barrier(inputs);
            }
            for _ in 0..rng.usize(..2 * count) {
                let to = rng.usize(1..count);
                match rng.bool() {
                    true => graph.connect(rng.usize(..to), to, Hold::Firm),
                    false => graph.connect(
                        rng.usize(..graph.nodes.len()),
                        to - rng.usize(..2),
                        Hold::Soft,
                    ),
                }
            }
            let (before, cycles) = (pairs(&graph), graph.cycles());
            let pace = if round % 2 == 0 { Pace::Singly } else { Pace::Together };
            let loosened = untangle(&mut graph, pace).unwrap();
            let after = pairs(&graph);
            assert!(graph.cycles().is_empty() && after.is_subset(&before), "round {round}");
            for (from, to, soft) in before.difference(&after) {
                let on_cycle =
                    cycles.iter().any(|cycle| cycle.contains(from) && cycle.contains(to));
                let reported = |it: &Loosened<Hold>| {
                    it.node == *to && (it.has_more || it.skipped.contains(from))
                };
                assert!(*soft && on_cycle && loosened.iter().any(reported), "round {round}");
            }
        }
    }
}
