//! Retries a write that the cloud refuses under a quota while rules hold back deletes.
//!
//! The plan keeps within the quotas that it can see, but other configurations may use the same
//! quota. In that case the deletes are made at once, as OpenTofu would have made them, and the
//! write gets a second attempt.

use std::collections::HashSet;

use trueup_diagnostic::{Diagnostic, Diagnostics, Severity};
use trueup_model::Action;
use trueup_model::plan::{Change, Plan, Step};
use trueup_model::rules::Purpose;

use super::nodes::{NodeState, Nodes};
use crate::phase::Phase;

pub(super) struct QuotaRetries<'a> {
    phase: &'a Phase<'a>,
    plan: &'a Plan,
    /// The nodes that have been refused once, and so get no further attempt.
    refused: HashSet<usize>,
}

impl<'a> QuotaRetries<'a> {
    pub(super) fn new(phase: &'a Phase<'a>, plan: &'a Plan) -> Self {
        Self { phase, plan, refused: HashSet::new() }
    }

    /// Whether a failed node was refused under a quota, and a delete that is being held back could
    /// make room for it. If so, this turns the refusal into a warning.
    pub(super) fn should_retry(&mut self, node: usize, nodes: &Nodes) -> bool {
        let (Some((change, Step::Create | Step::Update)), Some(rules)) =
            (self.plan.step(node), self.phase.session.rules)
        else {
            return false;
        };
        let mut deletes = self.held_deletes(nodes);
        if self.refused.contains(&node) || !deletes.any(|(_, it)| shares_quota(it, change)) {
            return false;
        }
        let (resource, address) = (&change.address.instance.resource, change.address.to_string());
        let is_refusal = |it: &Diagnostic| {
            it.is_error()
                && it.address.as_ref() == Some(&address)
                && rules.is_quota_refusal(resource, &format!("{} {}", it.summary, it.detail))
        };
        let problems = self.phase.take_problems();
        let was_refused = problems.iter().any(is_refusal);
        let problems = problems.into_iter().map(|mut problem| {
            if is_refusal(&problem) {
                problem.severity = Severity::Warning;
                problem = problem.hint("The old objects were therefore destroyed first.");
            }
            problem
        });
        _ = self.phase.report(problems.collect::<Diagnostics>());
        was_refused && self.refused.insert(node)
    }

    /// The deletes that can start now and would make room for an `OverQuota` node. Returns `None`
    /// if no node is in that state.
    pub(super) fn deletes_that_make_room(&self, nodes: &Nodes) -> Option<Vec<usize>> {
        let refused = nodes.awaiting_retry(NodeState::OverQuota);
        let refused: Vec<_> = refused.filter_map(|node| self.plan.step(node)).collect();
        let helps = |&(node, delete): &(usize, &Change)| {
            refused.iter().any(|it| shares_quota(delete, it.0)) && self.can_start(node, nodes)
        };
        let deletes = self.held_deletes(nodes).filter(helps).map(|(node, _)| node);
        (!refused.is_empty()).then(|| deletes.collect())
    }

    /// The deletes that have not started, apart from those that the configuration itself puts last.
    fn held_deletes<'n>(
        &self,
        nodes: &'n Nodes,
    ) -> impl Iterator<Item = (usize, &'a Change)> + use<'a, 'n> {
        let plan = self.plan;
        nodes.all(NodeState::Waiting).filter_map(move |node| {
            let (change, step) = plan.step(node)?;
            let is_held = step == Step::Delete
                && change.action != Action::DeleteThenCreate
                && !change.lifecycle.create_before_destroy;
            is_held.then_some((node, change))
        })
    }

    /// Whether a delete is waiting only because a rule advised making it last.
    fn can_start(&self, delete: usize, nodes: &Nodes) -> bool {
        let graph = &self.plan.graph;
        let own_change = graph[delete].operation.map(|it| it.change);
        let (mut pending, mut seen) = (vec![delete], HashSet::new());
        while let Some(node) = pending.pop() {
            for edge in graph[node].after.iter().filter(|it| !nodes.has_succeeded(it.from)) {
                match (self.plan.purpose_of(edge), graph[edge.from].operation) {
                    (Some(Purpose::Withdrawal), _) => {}
                    (Some(_), _) => return false,
                    (None, None) => pending.extend(seen.insert(edge.from).then_some(edge.from)),
                    (None, Some(earlier)) if earlier.step == Step::Delete => return false,
                    // The same replacement's create must be unable to start while the delete runs.
                    (None, Some(earlier)) if Some(earlier.change) == own_change => {
                        if nodes.state(edge.from) != NodeState::OverQuota {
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

fn shares_quota(one: &Change, other: &Change) -> bool {
    one.address.instance.resource.type_name == other.address.instance.resource.type_name
        && one.provider == other.provider
}
