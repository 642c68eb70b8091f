//! A write that is refused for lack of room, while rules hold back the deletes that would make some.
//!
//! The plan keeps to the quotas as far as it can see, but other configurations may use the same one.
//! The deletes are then made at once, as in OpenTofu, and the write is tried a second time.

use std::collections::HashSet;

use trueup_diagnostic::{Diagnostic, Diagnostics, Severity};
use trueup_model::Action;
use trueup_model::plan::{Change, Step};
use trueup_model::rules::Purpose;

use super::Scheduler;

#[derive(Default)]
pub(super) struct Refused {
    /// The writes that wait for room.
    waiting: Vec<usize>,
    /// Every write that has been refused once.
    seen: HashSet<usize>,
}

impl<'a> Scheduler<'a> {
    /// Whether a write that has failed was refused under a quota, and will get a second attempt. Its
    /// errors then become warnings.
    pub(super) fn may_try_again_with_room(&mut self, node: usize) -> bool {
        let phase = self.applying.phase;
        let write = self.change_at(node, Step::Create).or(self.change_at(node, Step::Update));
        let Some((change, rules)) = write.zip(phase.session.rules) else { return false };
        if self.refused.seen.contains(&node)
            || !self.held_deletes().any(|it| is_alike(it.1, change))
        {
            return false;
        }
        let (resource, address) = (&change.address.instance.resource, change.address.to_string());
        let is_refusal = |problem: &Diagnostic| {
            problem.is_error()
                && problem.address.as_ref() == Some(&address)
                && rules
                    .is_quota_refusal(resource, &format!("{} {}", problem.summary, problem.detail))
        };
        let problems = phase.take_problems();
        let tries_again = problems.iter().any(is_refusal);
        let problems = problems.into_iter().map(|mut problem| {
            if is_refusal(&problem) {
                problem.severity = Severity::Warning;
                problem = problem.hint("The old objects were therefore destroyed first.");
            }
            problem
        });
        _ = phase.report(problems.collect::<Diagnostics>());
        if tries_again {
            self.refused.seen.insert(node);
            self.refused.waiting.push(node);
        }
        tries_again
    }

    /// With nothing running, starts the deletes that make room, or else the writes that were refused.
    /// Returns whether it started anything.
    pub(super) fn make_room_or_try_again(&mut self) -> bool {
        let plan = self.applying.plan;
        let refused = self.refused.waiting.iter().filter_map(|&node| self.operation(node));
        let refused: HashSet<usize> = refused.map(|it| it.change).collect();
        if refused.is_empty() {
            return false;
        }
        let helps = |&(node, held): &(usize, &Change)| {
            refused.iter().any(|&it| is_alike(held, &plan.changes[it])) && self.can_go_now(node)
        };
        let deletes: Vec<usize> = self.held_deletes().filter(helps).map(|it| it.0).collect();
        if deletes.is_empty() {
            std::mem::take(&mut self.refused.waiting).into_iter().for_each(|it| self.start(it));
        }
        deletes.into_iter().for_each(|node| self.schedule.release(node));
        true
    }

    fn change_at(&self, node: usize, step: Step) -> Option<&'a Change> {
        let operation = self.operation(node).filter(|it| it.step == step)?;
        Some(&self.applying.plan.changes[operation.change])
    }

    /// The deletes that have not started, and that the configuration itself does not put last.
    fn held_deletes(&self) -> impl Iterator<Item = (usize, &'a Change)> {
        let waiting =
            (0..self.applying.plan.graph.len()).filter(|&it| self.schedule.is_waiting(it));
        let deletes = waiting.filter_map(|node| Some((node, self.change_at(node, Step::Delete)?)));
        deletes.filter(|(_, change)| {
            change.action != Action::DeleteThenCreate && !change.lifecycle.create_before_destroy
        })
    }

    /// Whether a delete waits only for what a rule's advice to go last has put before it.
    fn can_go_now(&self, delete: usize) -> bool {
        let plan = self.applying.plan;
        let own_change = self.operation(delete).map(|it| it.change);
        let (mut pending, mut seen) = (vec![delete], HashSet::new());
        while let Some(node) = pending.pop() {
            for edge in
                plan.graph[node].after.iter().filter(|it| !self.schedule.has_succeeded(it.from))
            {
                match (plan.purpose_of(edge), self.operation(edge.from)) {
                    (Some(Purpose::Withdrawal), _) => {}
                    (Some(_), _) => return false,
                    (None, None) => pending.extend(seen.insert(edge.from).then_some(edge.from)),
                    (None, Some(earlier)) if earlier.step == Step::Delete => return false,
                    // Its own create must not be able to start while the delete runs.
                    (None, Some(earlier)) if Some(earlier.change) == own_change => {
                        if !self.refused.waiting.contains(&edge.from) {
                            return false;
                        }
                    }
                    (None, Some(_)) => {}
                }
            }
        }
        true
    }
}

fn is_alike(one: &Change, other: &Change) -> bool {
    one.address.instance.resource.type_name == other.address.instance.resource.type_name
        && one.provider == other.provider
}
