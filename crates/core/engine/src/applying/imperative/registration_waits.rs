//! Decides which steps of a plan must wait for a running program, and finds the deadlocks that
//! such waits can cause.
//!
//! A write waits until the program has registered its instance. A delete waits until the program
//! has ended cleanly, unless a registered write needs it first. A step that no longer has to wait
//! for the program is called *open*.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use trueup_model::InstanceAddress;
use trueup_model::plan::{Edge, EdgeCause, Plan, Step};
use trueup_model::rules::Purpose;

pub(super) struct RegistrationWaits<'a> {
    plan: &'a Plan,
    /// For each instance, the nodes that write its current object, or else the one that removes it.
    nodes_of: HashMap<&'a InstanceAddress, Vec<usize>>,
    open: Vec<bool>,
    /// The writes that the program has reached, oldest first. Some of them have started since.
    reached: VecDeque<usize>,
    /// The removals of instances that the program has declared after all.
    cancelled: HashSet<usize>,
    /// The nodes that a rule puts before a write which cannot be made without them.
    required_by_rules: HashSet<usize>,
    /// Whether the preview had unknown values. If so, a callback on one of them may still declare an
    /// instance that the plan removes.
    may_be_incomplete: bool,
    /// `None` while the program is running.
    pub(super) ended_cleanly: Option<bool>,
}

/// What to do with a step whose dependencies are done.
pub(super) enum Verdict {
    Start,
    /// Ask again when the step is opened, or when the program has ended.
    Hold,
    /// The step is no longer wanted. The steps that depend on it can go on.
    Needless,
    /// The program ended cleanly without reaching this write.
    NeverReached,
    ProgramFailed,
}

/// A write that the program is waiting for, and that is itself waiting for the program.
pub(super) struct Deadlock {
    pub(super) held: usize,
    /// The steps that it depends on, and that the program has not reached.
    pub(super) awaited: Vec<usize>,
}

impl<'a> RegistrationWaits<'a> {
    pub(super) fn new(plan: &'a Plan) -> Self {
        let mut nodes_of = HashMap::<_, Vec<usize>>::new();
        for node in 0..plan.graph.len() {
            if let Some((change, step)) = plan.step(node)
                && change.address.deposed.is_none()
                && !(change.action.is_replace() && step == Step::Delete)
            {
                nodes_of.entry(&change.address.instance).or_default().push(node);
            }
        }
        let mut waits = Self {
            plan,
            nodes_of,
            open: vec![false; plan.graph.len()],
            reached: VecDeque::new(),
            cancelled: HashSet::new(),
            required_by_rules: HashSet::new(),
            may_be_incomplete: plan.changes.iter().any(|it| !it.after.value.is_wholly_known()),
            ended_cleanly: None,
        };
        let edges = plan.graph.iter().flat_map(|node| &node.after);
        let inferred = edges.filter(|it| plan.inferred(it).is_some() && waits.is_needed(it));
        let mut pending: Vec<usize> = inferred.map(|it| it.from).collect();
        while let Some(node) = pending.pop() {
            if waits.required_by_rules.insert(node) && waits.step(node).is_none() {
                pending.extend(plan.graph[node].after.iter().map(|edge| edge.from));
            }
        }
        waits
    }

    pub(super) fn verdict(&self, node: usize) -> Verdict {
        match self.ended_cleanly {
            _ if self.cancelled.contains(&node) => Verdict::Needless,
            _ if self.never_waits(node) || self.open[node] => Verdict::Start,
            None => Verdict::Hold,
            Some(false) => Verdict::ProgramFailed,
            Some(true) if !self.removes(node) => Verdict::NeverReached,
            Some(true) if self.is_replacement_unreached(node) => Verdict::Needless,
            Some(true) => Verdict::Start,
        }
    }

    /// Opens the writes of an instance and the deletes that they need, and returns those nodes.
    pub(super) fn reach(&mut self, address: &InstanceAddress) -> Vec<usize> {
        let mut pending = self.nodes_of.get(address).cloned().unwrap_or_default();
        self.reached.extend(&pending);
        let mut opened = Vec::new();
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut self.open[node], true) {
                opened.push(node);
                let needed = self.plan.graph[node].after.iter().filter(|it| self.is_needed(it));
                let earlier = needed.map(|edge| edge.from);
                pending.extend(earlier.filter(|&it| self.step(it).is_none() || self.removes(it)));
            }
        }
        opened
    }

    /// Whether an edge from a delete is worth deleting an object that the program may yet declare.
    fn is_needed(&self, edge: &Edge) -> bool {
        match self.plan.purpose_of(edge) {
            Some(Purpose::SameObject) => true,
            Some(Purpose::Quota | Purpose::Restriction) => !self.may_be_incomplete,
            Some(Purpose::Teardown | Purpose::Prerequisite | Purpose::Withdrawal) => false,
            None => !matches!(edge.cause, EdgeCause::Written | EdgeCause::Referenced),
        }
    }

    /// If the plan only removes this instance, cancels that. Returns the removal's node, and false
    /// if it is too late to cancel it because it has been opened.
    pub(super) fn cancel_removal(&mut self, address: &InstanceAddress) -> Option<(usize, bool)> {
        let node = self.nodes_of.get(address)?.first().copied().filter(|&it| self.removes(it))?;
        self.nodes_of.remove(address);
        Some((node, !self.open[node] && self.cancelled.insert(node)))
    }

    /// Call this while no step is running. Finds the oldest write that the program is waiting for.
    /// If that depends on another open step which has not started, the deadlock is at that step.
    pub(super) fn deadlock(&mut self, is_unstarted: impl Fn(usize) -> bool) -> Option<Deadlock> {
        while self.reached.pop_front_if(|node| !is_unstarted(*node)).is_some() {}
        let mut held = *self.reached.front().filter(|_| self.ended_cleanly.is_none())?;
        loop {
            let (mut pending, mut seen) = (vec![held], BTreeSet::new());
            while let Some(node) = pending.pop() {
                for from in self.plan.graph[node].after.iter().map(|edge| edge.from) {
                    if is_unstarted(from) && seen.insert(from) && self.never_waits(from) {
                        pending.push(from);
                    }
                }
            }
            let awaited: Vec<_> = seen.into_iter().filter(|&it| !self.never_waits(it)).collect();
            match awaited.iter().find(|&&node| self.open[node]) {
                Some(&earlier) => held = earlier,
                None => return Some(Deadlock { held, awaited }),
            }
        }
    }

    pub(super) fn has_step_for(&self, address: &InstanceAddress) -> bool {
        self.nodes_of.contains_key(address)
    }

    pub(super) fn is_open(&self, node: usize) -> bool {
        self.open[node]
    }

    /// Whether a delete that starts now does so only because its object depends on another that is
    /// being deleted. The program is still running, and may yet declare it.
    pub(super) fn is_premature_delete(&self, node: usize) -> bool {
        self.ended_cleanly.is_none()
            && self.step(node) == Some(Step::Delete)
            && !self.required_by_rules.contains(&node)
    }

    /// Whether `node` belongs to a replacement whose create the program never reached.
    fn is_replacement_unreached(&self, node: usize) -> bool {
        let replaced = self.plan.step(node).filter(|(change, _)| change.action.is_replace());
        replaced.is_some_and(|(change, _)| !self.open[self.nodes_of[&change.address.instance][0]])
    }

    fn step(&self, node: usize) -> Option<Step> {
        self.plan.step(node).map(|(_, step)| step)
    }

    /// True for barriers, unchanged instances, and announced instances, whose nodes are not in the
    /// plan. None of these has to wait for the program.
    fn never_waits(&self, node: usize) -> bool {
        matches!(self.step(node), None | Some(Step::Keep))
    }

    fn removes(&self, node: usize) -> bool {
        matches!(self.step(node), Some(Step::Delete | Step::Forget))
    }
}
