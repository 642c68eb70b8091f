//! The order in which moves are made. As in OpenTofu, a move comes after those that bring objects to
//! its source or around its destination, and after those that work inside its source.

use std::collections::HashMap;

use trueup_graph::{Graph, Schedule, Turn, Wait};
use trueup_model::{InstanceKey, ModuleAddress, ModulePath, Resource, Target};
use trueup_value::Str;

/// A move that is made in each instance of the module at `scope`.
pub(super) struct Move {
    pub scope: ModulePath,
    pub from: Target,
    pub to: Target,
    /// Whether every instance of a resource or module call moves, each keeping its key.
    pub is_whole: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Name {
    Call(Str),
    Resource(Resource),
}

/// The parts of an address from the root. A key of `None` matches any key.
type Pattern = Vec<(Name, Option<InstanceKey>)>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    From,
    To,
}

/// The sources and destinations of moves as a prefix tree, so that finding related moves does not
/// take a search through all of them.
pub(super) struct MoveTree {
    moves: Vec<Move>,
    nodes: Vec<TreeNode>,
}

#[derive(Default)]
struct TreeNode {
    children: HashMap<Name, HashMap<Option<InstanceKey>, usize>>,
    /// The moves that have an end here.
    ends: Vec<(usize, End)>,
    has_resources: bool,
}

impl Move {
    fn pattern(&self, end: End) -> Pattern {
        let target = if end == End::From { &self.from } else { &self.to };
        let scope = self.scope.0.iter().map(|name| (Name::Call(name.clone()), None));
        let mut pattern: Pattern = scope.chain(pattern_of(&target.module)).collect();
        pattern.extend(target.resource.clone().map(|(it, key)| (Name::Resource(it), Some(key))));
        if let Some((_, key)) = pattern.last_mut().filter(|_| self.is_whole) {
            *key = None;
        }
        pattern
    }

    /// Whether this move only gives a module instance another key.
    fn rekeys_module(&self) -> bool {
        !self.is_whole
            && self.from.resource.is_none()
            && self.from.module.path() == self.to.module.path()
    }
}

fn pattern_of(module: &ModuleAddress) -> Pattern {
    module.0.iter().map(|step| (Name::Call(step.name.clone()), Some(step.key.clone()))).collect()
}

impl MoveTree {
    pub(super) fn new() -> Self {
        Self { moves: Vec::new(), nodes: vec![TreeNode::default()] }
    }

    pub(super) fn add(&mut self, added: Move) {
        for end in [End::From, End::To] {
            let mut at = 0;
            for (name, key) in added.pattern(end) {
                let (unused, node) = (self.nodes.len(), &mut self.nodes[at]);
                node.has_resources |= matches!(name, Name::Resource(_));
                at = *node.children.entry(name).or_default().entry(key).or_insert(unused);
                self.nodes.extend((at == unused).then(TreeNode::default));
            }
            self.nodes[at].ends.push((self.moves.len(), end));
        }
        self.moves.push(added);
    }

    /// Whether a move names this resource. Without one, whether a move names the module instance or
    /// a resource directly in it.
    pub(super) fn mentions(&self, module: &ModuleAddress, resource: Option<&Resource>) -> bool {
        let found = pattern_of(module).iter().fold(vec![0], |at, part| self.step(&at, part));
        found.into_iter().map(|at| &self.nodes[at]).any(|node| match resource {
            Some(resource) => node.children.contains_key(&Name::Resource(resource.clone())),
            None => node.has_resources || !node.ends.is_empty(),
        })
    }

    /// Returns the moves in order, or else the position of one move on each cycle.
    pub(super) fn sorted(&self) -> Result<Vec<&Move>, Vec<usize>> {
        let mut graph = Graph::new(self.moves.len());
        for own in 0..self.moves.len() {
            for end in [End::From, End::To] {
                self.connect_related(&mut graph, own, end);
            }
        }
        let cycles = graph.cycles();
        if !cycles.is_empty() {
            return Err(cycles.into_iter().filter_map(|cycle| cycle.into_iter().min()).collect());
        }
        let waits = |at: usize| graph.edges_into(at).iter().map(|it| (it.0, Wait::Required));
        let (mut schedule, mut order) =
            (Schedule::new((0..self.moves.len()).map(waits)), Vec::new());
        while let Some(Turn::Run(at)) = schedule.next_turn() {
            order.push(&self.moves[at]);
            schedule.end(at, true);
        }
        Ok(order)
    }

    /// Orders a move against the others that have an end at or around one of its own ends.
    fn connect_related(&self, graph: &mut Graph<()>, own: usize, end: End) {
        let (this, mut reached) = (&self.moves[own], vec![0]);
        let pattern = this.pattern(end);
        for (depth, part) in pattern.iter().enumerate() {
            reached = self.step(&reached, part);
            let ends = reached.iter().flat_map(|&at| &self.nodes[at].ends);
            for &(other, other_end) in ends.filter(|it| it.0 != own) {
                let (that, is_last) = (&self.moves[other], depth + 1 == pattern.len());
                let is_alike = this.from.resource.is_none() || this.is_whole == that.is_whole;
                let continues = is_last && is_alike && (end, other_end) == (End::From, End::To);
                let is_inside = !is_last || that.is_whole && !this.is_whole;
                let (first, then) = if other_end == End::To { (other, own) } else { (own, other) };
                // The blocks of a module apply under its old and its new key alike.
                let is_exempt = self.moves[then].rekeys_module()
                    && self.moves[then].scope.0.len() < self.moves[first].scope.0.len();
                if continues || is_inside && !is_exempt {
                    graph.connect(first, then, ());
                }
            }
        }
    }

    /// The children of `nodes` that match one part of a pattern.
    fn step(&self, nodes: &[usize], (name, key): &(Name, Option<InstanceKey>)) -> Vec<usize> {
        let mut found = Vec::new();
        for by_key in nodes.iter().filter_map(|&at| self.nodes[at].children.get(name)) {
            match key {
                Some(_) => found.extend([key, &None].into_iter().filter_map(|it| by_key.get(it))),
                None => found.extend(by_key.values()),
            }
        }
        found.sort_unstable();
        found
    }
}
