use std::collections::VecDeque;

/// A ready queue: it hands out each node once everything that the node waits for has ended. Nodes
/// can be added while it runs.
#[derive(Default)]
pub struct Schedule {
    nodes: Vec<Node>,
    turns: VecDeque<Turn>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// The node is ready. The caller runs it, and then calls [`Schedule::end`].
    Run(usize),
    /// Something that the node waits for has failed, so the node counts as failed too.
    Skip(usize),
}

/// How strongly one node waits for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    Required,
    /// The wait can be given up with [`Schedule::release_optional`].
    Optional,
    /// Like `Optional`, but the node also runs if the other one fails.
    Lenient,
}

#[derive(Default)]
struct Node {
    stage: Stage,
    required_waits: usize,
    optional_waits: usize,
    waiters: Vec<(usize, Wait)>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Waiting,
    Running,
    Succeeded,
    Failed,
}

impl Schedule {
    /// `graph` gives, for each node, the nodes that it waits for and how strongly.
    pub fn new<E: IntoIterator<Item = (usize, Wait)>>(
        graph: impl ExactSizeIterator<Item = E>,
    ) -> Self {
        let mut schedule = Self::default();
        schedule.nodes.resize_with(graph.len(), Node::default);
        graph.enumerate().for_each(|(node, after)| schedule.connect(node, after));
        schedule
    }

    /// Adds a node that waits for existing ones, which may have ended already.
    pub fn add(&mut self, after: impl IntoIterator<Item = usize>) -> usize {
        let node = self.nodes.len();
        self.nodes.push(Node::default());
        self.connect(node, after.into_iter().map(|from| (from, Wait::Required)));
        node
    }

    fn connect(&mut self, node: usize, after: impl IntoIterator<Item = (usize, Wait)>) {
        for (from, wait) in after {
            match self.nodes[from].stage {
                Stage::Succeeded => {}
                Stage::Failed => return self.skip(node),
                Stage::Waiting | Stage::Running => {
                    self.nodes[from].waiters.push((node, wait));
                    *self.nodes[node].waits(wait) += 1;
                }
            }
        }
        self.start_if_free(node);
    }

    pub fn next_turn(&mut self) -> Option<Turn> {
        let turn = self.turns.pop_front()?;
        if let Turn::Skip(node) = turn {
            self.end(node, false);
        }
        Some(turn)
    }

    pub fn end(&mut self, node: usize, succeeded: bool) {
        self.nodes[node].stage = if succeeded { Stage::Succeeded } else { Stage::Failed };
        for (waiter, wait) in std::mem::take(&mut self.nodes[node].waiters) {
            *self.nodes[waiter].waits(wait) -= 1;
            if succeeded || wait == Wait::Lenient {
                self.start_if_free(waiter);
            } else {
                self.skip(waiter);
            }
        }
    }

    /// Gives up each wait for which `is_needless(awaited, waiter)` holds.
    pub fn stop_waiting(&mut self, is_needless: impl Fn(usize, usize) -> bool) {
        for from in 0..self.nodes.len() {
            let waiters = self.nodes[from].waiters.extract_if(.., |it| is_needless(from, it.0));
            for (waiter, wait) in Vec::from_iter(waiters) {
                *self.nodes[waiter].waits(wait) -= 1;
                self.start_if_free(waiter);
            }
        }
    }

    /// Starts the nodes that only optional waits hold back, and returns them.
    pub fn release_optional(&mut self) -> Vec<usize> {
        let is_held = |node: &Node| node.stage == Stage::Waiting && node.required_waits == 0;
        let strength: Vec<usize> =
            (0..self.nodes.len()).filter(|&node| is_held(&self.nodes[node])).collect();
        strength.iter().for_each(|&node| self.leave_waiting(node, Stage::Running, Turn::Run(node)));
        strength
    }

    /// Hands out a waiting node at once, whatever it is waiting for.
    pub fn release(&mut self, node: usize) {
        self.leave_waiting(node, Stage::Running, Turn::Run(node));
    }

    fn start_if_free(&mut self, node: usize) {
        if self.nodes[node].required_waits + self.nodes[node].optional_waits == 0 {
            self.leave_waiting(node, Stage::Running, Turn::Run(node));
        }
    }

    fn skip(&mut self, node: usize) {
        self.leave_waiting(node, Stage::Failed, Turn::Skip(node));
    }

    fn leave_waiting(&mut self, node: usize, stage: Stage, turn: Turn) {
        if self.nodes[node].stage == Stage::Waiting {
            self.nodes[node].stage = stage;
            self.turns.push_back(turn);
        }
    }
}

impl Node {
    fn waits(&mut self, wait: Wait) -> &mut usize {
        if wait == Wait::Required { &mut self.required_waits } else { &mut self.optional_waits }
    }
}

#[cfg(test)]
mod tests {
    use super::Wait::*;
    use super::*;

    fn turns(schedule: &mut Schedule) -> Vec<Turn> {
        std::iter::from_fn(|| schedule.next_turn()).collect()
    }

    #[test]
    fn a_failure_skips_only_what_depends_on_it_including_later_additions() {
        let graph = [
            vec![],
            vec![],
            vec![(0, Required)],
            vec![(2, Required), (1, Required)],
            vec![(1, Required)],
        ];
        let mut schedule = Schedule::new(graph.into_iter());
        assert_eq!(turns(&mut schedule), [Turn::Run(0), Turn::Run(1)]);
        schedule.end(0, false);
        schedule.end(1, true);
        assert_eq!(turns(&mut schedule), [Turn::Skip(2), Turn::Run(4), Turn::Skip(3)]);
        let (doomed, free) = (schedule.add([3]), schedule.add([1]));
        assert_eq!(turns(&mut schedule), [Turn::Skip(doomed), Turn::Run(free)]);
    }

    #[test]
    fn only_optional_waits_can_be_released() {
        let mut schedule =
            Schedule::new([vec![], vec![(0, Optional)], vec![(0, Required)]].into_iter());
        assert_eq!(turns(&mut schedule), [Turn::Run(0)]);
        assert_eq!(schedule.release_optional(), [1]);
        schedule.end(0, true);
        assert_eq!(turns(&mut schedule), [Turn::Run(1), Turn::Run(2)]);
    }

    #[test]
    fn a_lenient_wait_outlasts_a_failure_and_any_wait_can_be_given_up() {
        let graph = [vec![], vec![(0, Lenient)], vec![(0, Optional)], vec![(0, Required)]];
        let mut schedule = Schedule::new(graph.into_iter());
        schedule.stop_waiting(|from, waiter| (from, waiter) == (0, 3));
        assert_eq!(turns(&mut schedule), [Turn::Run(0), Turn::Run(3)]);
        schedule.end(0, false);
        assert_eq!(turns(&mut schedule), [Turn::Run(1), Turn::Skip(2)]);
    }
}
