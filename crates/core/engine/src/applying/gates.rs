//! Holding steps back until a program that sets its own pace is ready for them.
//!
//! A write waits until the program has reached its instance. A delete waits until the program has
//! ended cleanly, unless a write that was reached needs it first.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use trueup_graph::Schedule;
use trueup_model::plan::{Edge, EdgeCause, Plan, Step};
use trueup_model::rules::Purpose;
use trueup_model::{Action, InstanceAddress};

pub(super) struct Gates<'a> {
    plan: &'a Plan,
    /// The nodes that write each instance's current object, or else the one that removes it.
    nodes_of: HashMap<&'a InstanceAddress, Vec<usize>>,
    open: Vec<bool>,
    /// Nodes whose turn has come, but whose gate is shut.
    parked: BTreeSet<usize>,
    /// Writes that the program waits for, oldest first. Some have started since.
    reached: VecDeque<usize>,
    /// Removals of instances that the program has declared after all.
    called_off: HashSet<usize>,
    /// The nodes that a rule puts before a write, which cannot be made without them.
    demanded: HashSet<usize>,
    /// Whether the preview had unknown values. The program may then still declare, in a callback on
    /// one of them, an instance that the plan removes.
    preview_may_lack_some: bool,
    /// Whether the program ended cleanly, once it has ended.
    pub(super) ended: Option<bool>,
}

pub(super) enum Passage {
    Go,
    Parked,
    /// The step is no longer wanted, which stops nothing that follows it.
    Needless,
    /// The program ended cleanly without reaching this write.
    NeverReached,
    Barred,
}

/// A write that the program waits for, while that write waits for the program.
pub(super) struct Deadlock {
    pub(super) held: usize,
    /// The steps before it that the program has not got to.
    pub(super) awaited: Vec<usize>,
}

impl<'a> Gates<'a> {
    pub(super) fn new(plan: &'a Plan) -> Self {
        let mut nodes_of = HashMap::<_, Vec<usize>>::new();
        for (node, operation) in
            plan.graph.iter().enumerate().filter_map(|(at, it)| Some((at, it.operation?)))
        {
            let change = &plan.changes[operation.change];
            let is_second = change.action.is_replace() && operation.step == Step::Delete;
            if change.address.deposed.is_none() && !is_second {
                nodes_of.entry(&change.address.instance).or_default().push(node);
            }
        }
        let mut gates = Self {
            plan,
            nodes_of,
            open: vec![false; plan.graph.len()],
            parked: BTreeSet::new(),
            reached: VecDeque::new(),
            called_off: HashSet::new(),
            demanded: HashSet::new(),
            preview_may_lack_some: plan.changes.iter().any(|it| !it.after.value.is_wholly_known()),
            ended: None,
        };
        gates.demanded = gates.demanded_by_rules();
        gates
    }

    fn demanded_by_rules(&self) -> HashSet<usize> {
        let edges = self.plan.graph.iter().flat_map(|node| &node.after);
        let inferred =
            edges.filter(|it| matches!(it.cause, EdgeCause::Inferred(_)) && self.is_needed(it));
        let (mut pending, mut found) = (Vec::from_iter(inferred.map(|it| it.from)), HashSet::new());
        while let Some(node) = pending.pop() {
            if found.insert(node) && self.step(node).is_none() {
                pending.extend(self.plan.graph[node].after.iter().map(|edge| edge.from));
            }
        }
        found
    }

    /// Whether a delete starts while the program still runs, only because its object depends on
    /// another that is deleted now. The program may yet declare it.
    pub(super) fn is_dragged_along(&self, node: usize) -> bool {
        self.ended.is_none()
            && self.step(node) == Some(Step::Delete)
            && !self.demanded.contains(&node)
    }

    fn step(&self, node: usize) -> Option<Step> {
        Some(self.plan.graph.get(node)?.operation?.step)
    }

    /// Whether the program lets a step start as soon as its turn comes.
    pub(super) fn is_open(&self, node: usize) -> bool {
        self.open[node]
    }

    fn is_passive(&self, node: usize) -> bool {
        matches!(self.step(node), None | Some(Step::Keep))
    }

    fn removes(&self, node: usize) -> bool {
        matches!(self.step(node), Some(Step::Delete | Step::Forget))
    }

    pub(super) fn pass(&mut self, node: usize) -> Passage {
        match self.ended {
            _ if self.called_off.contains(&node) => Passage::Needless,
            _ if self.is_passive(node) || self.open[node] => Passage::Go,
            None => {
                self.parked.insert(node);
                Passage::Parked
            }
            Some(false) => Passage::Barred,
            Some(true) if !self.removes(node) => Passage::NeverReached,
            Some(true) if self.has_no_successor(node) => Passage::Needless,
            Some(true) => Passage::Go,
        }
    }

    /// Whether `node` deletes an object whose replacement the program never reached.
    fn has_no_successor(&self, node: usize) -> bool {
        let change = self.plan.graph[node].operation.map(|it| &self.plan.changes[it.change]);
        let replaced = change.filter(|change| change.action.is_replace());
        replaced.is_some_and(|it| !self.open[self.nodes_of[&it.address.instance][0]])
    }

    /// Opens the writes of an instance and the deletes that they need. Returns the nodes to start.
    pub(super) fn reach(&mut self, address: &InstanceAddress) -> Vec<usize> {
        let mut pending = self.nodes_of.get(address).cloned().unwrap_or_default();
        self.reached.extend(&pending);
        let mut freed = Vec::new();
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut self.open[node], true) {
                freed.extend(self.parked.take(&node));
                let needed = self.plan.graph[node].after.iter().filter(|it| self.is_needed(it));
                let earlier = needed.map(|edge| edge.from);
                pending.extend(earlier.filter(|&it| self.step(it).is_none() || self.removes(it)));
            }
        }
        freed
    }

    fn is_needed(&self, edge: &Edge) -> bool {
        match edge.cause {
            EdgeCause::Inferred(at) => match self.plan.order.inferred[at].purpose {
                Purpose::SameObject => true,
                Purpose::Quota | Purpose::Restriction => !self.preview_may_lack_some,
                Purpose::Teardown | Purpose::Prerequisite | Purpose::Withdrawal => false,
            },
            EdgeCause::Written | EdgeCause::Referenced => false,
            EdgeCause::Recorded | EdgeCause::Replacement | EdgeCause::Gathered => true,
        }
    }

    /// The node that only removes `address`, if the plan has one.
    pub(super) fn removal_of(&self, address: &InstanceAddress) -> Option<usize> {
        self.nodes_of.get(address)?.first().copied().filter(|&node| self.removes(node))
    }

    /// False if it is too late for that.
    pub(super) fn call_off(&mut self, node: usize) -> bool {
        !self.open[node] && self.called_off.insert(node)
    }

    pub(super) fn unpark(&mut self, node: usize) -> Option<usize> {
        self.parked.take(&node)
    }

    /// Returns the nodes to start again.
    pub(super) fn end(&mut self, cleanly: bool) -> Vec<usize> {
        self.ended = Some(cleanly);
        std::mem::take(&mut self.parked).into_iter().collect()
    }

    /// With nothing running, the first write that is held, or a step that holds it and is held too.
    pub(super) fn deadlock(&mut self, schedule: &Schedule) -> Option<Deadlock> {
        while self.reached.front().is_some_and(|&node| !schedule.is_waiting(node)) {
            self.reached.pop_front();
        }
        let mut held = *self.reached.front().filter(|_| self.ended.is_none())?;
        loop {
            let awaited = self.unfinished_before(held, schedule);
            match awaited.iter().find(|&&node| self.open[node]) {
                Some(&earlier) => held = earlier,
                None => return Some(Deadlock { held, awaited }),
            }
        }
    }

    fn unfinished_before(&self, node: usize, schedule: &Schedule) -> Vec<usize> {
        let (mut pending, mut seen) = (vec![node], BTreeSet::new());
        while let Some(node) = pending.pop() {
            for from in self.plan.graph[node].after.iter().map(|edge| edge.from) {
                let is_unfinished = schedule.is_waiting(from) || self.parked.contains(&from);
                if is_unfinished && seen.insert(from) && self.is_passive(from) {
                    pending.push(from);
                }
            }
        }
        seen.into_iter().filter(|&node| !self.is_passive(node)).collect()
    }

    /// How a message names a step.
    pub(super) fn name(&self, node: usize) -> String {
        let change = self.plan.graph[node].operation.map(|it| &self.plan.changes[it.change]);
        change.map_or_else(String::new, |change| match change.action {
            Action::Forget => change.address.to_string(),
            _ if self.removes(node) => format!("{} (destroy)", change.address),
            _ => change.address.to_string(),
        })
    }
}
