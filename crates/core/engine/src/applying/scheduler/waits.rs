//! How strongly each edge of the plan holds, and when an inferred one gives way during the apply.

use std::collections::BTreeSet;

use trueup_graph::{Schedule, Wait};
use trueup_model::plan::{Plan, Step};
use trueup_model::rules::Purpose;
use trueup_model::{Desired, InstanceAddress};

use super::Scheduler;
use crate::restoring::restoring;

/// A step is normally skipped if something that a rule put before it fails. That must not leave an
/// object destroyed which OpenTofu would have made again, so such steps go on regardless.
pub(super) fn schedule(plan: &Plan) -> Schedule {
    let restoring = restoring(plan);
    Schedule::new(plan.graph.iter().enumerate().map(|(at, node)| {
        let is_restoring = restoring.contains(&at);
        node.after.iter().map(move |edge| match plan.purpose_of(edge) {
            None => (edge.from, Wait::Required),
            Some(Purpose::Prerequisite | Purpose::Withdrawal) if is_restoring => {
                (edge.from, Wait::Lenient)
            }
            Some(_) => (edge.from, Wait::Optional),
        })
    }))
}

impl Scheduler<'_> {
    /// The steps that an announced instance has to wait for if it is a grant. The plan could not
    /// compare it with its own grants, any of which may restrict what the new one allows. So those
    /// stop waiting for their consumers, and the new one follows all that the program has reached.
    pub(super) fn grants_before(&mut self, announced: &Desired) -> Vec<usize> {
        let (plan, rules) = (self.applying.plan, self.applying.phase.session.rules);
        let is_grant =
            |address: &InstanceAddress| rules.is_some_and(|it| it.is_grant(&address.resource));
        if !is_grant(&announced.address) {
            return Vec::new();
        }
        let mut grants = self.unfinished_grants.take().unwrap_or_else(|| {
            let writes_grant = |&node: &usize| {
                self.operation(node).is_some_and(|it| {
                    matches!(it.step, Step::Create | Step::Update)
                        && is_grant(&plan.changes[it.change].address.instance)
                })
            };
            let grants: BTreeSet<usize> = (0..plan.graph.len()).filter(writes_grant).collect();
            self.schedule.stop_waiting(|from, node| {
                let edges = || plan.graph[node].after.iter().filter(|edge| edge.from == from);
                grants.contains(&node)
                    && edges().all(|it| plan.purpose_of(it) == Some(Purpose::Withdrawal))
            });
            grants
        });
        grants.retain(|&node| !self.schedule.has_succeeded(node));
        // One that the program has not reached may be waiting for this very grant.
        let is_reached = |&node: &usize| self.gates.as_ref().is_none_or(|it| it.is_open(node));
        let reached = grants.iter().copied().filter(is_reached).collect();
        self.unfinished_grants = Some(grants);
        reached
    }
}
