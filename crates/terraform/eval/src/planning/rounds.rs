//! Blocks that wait for a later round, with all that depends on them.

use trueup_diagnostic::Diagnostics;
use trueup_model::{
    BlockAddress, Desired, Halted, InstanceKey, Lifecycle, Mode, Planned, Planner, Readiness,
};

use super::Planning;
use crate::evaluation::{Expansion, Spot, Subject};
use crate::outline::NodeId;

impl Planning {
    pub(super) fn is_waiting(&self, id: NodeId) -> bool {
        self.waiting.borrow().contains(&id)
    }

    /// Whether the node depends on one that waits, in which case it does too.
    pub(super) fn follows(&self, id: NodeId) -> bool {
        let edges = &self.evaluation.outline.nodes[id].edges;
        let mut waiting = self.waiting.borrow_mut();
        let follows = !waiting.is_empty() && edges.iter().any(|edge| waiting.contains(&edge.to));
        waiting.extend(follows.then_some(id));
        follows
    }

    /// Makes a resource or a module call wait if its instances are not known. Says whether it does.
    pub(super) fn postpone_if_unknown(&self, planner: &dyn Planner, spot: &Spot) -> bool {
        let (evaluation, outline) = (&self.evaluation, &self.evaluation.outline);
        if self.mode != Mode::Normal
            || !matches!(evaluation.expansion_so_far(spot), Some(Expansion::Unknown))
        {
            return false;
        }
        if self.follows(spot.node) {
            return true;
        }
        let Some((argument, awaited)) = evaluation.awaited_by_expansion(spot) else { return false };
        if self.waiting.borrow_mut().insert(spot.node) {
            let upstream = outline.upstream([spot.node]);
            let needs = outline.resources().filter(|(id, ..)| upstream[*id]);
            let needs: Vec<BlockAddress> = needs.map(|(_, it, _)| it.address.clone()).collect();
            planner.postpone(outline.name(spot.node), argument, &awaited, &needs);
        }
        true
    }

    /// Shows the engine an instance that cannot be planned yet, for its checks and rules.
    pub(super) async fn foresee(
        &self,
        planner: &dyn Planner,
        subject: &Subject<'_>,
        key: &InstanceKey,
        readiness: Readiness,
    ) -> Result<Planned, Halted> {
        let (scope, mut problems) = (subject.scope(key), Diagnostics::new());
        let inputs = subject.inputs(&scope, &mut problems);
        if readiness != Readiness::StandIn {
            self.evaluation.report(problems)?;
        }
        let desired = Desired {
            address: subject.address(key),
            provider: subject
                .provider(&scope)
                .unwrap_or_else(|_| subject.node.provider.address.clone()),
            inputs,
            after: None,
            dependencies: subject.node.dependencies.clone(),
            lifecycle: Lifecycle {
                ignored: subject.block.ignore_changes.clone(),
                advisory: subject.block.check.is_some(),
                ..Lifecycle::default()
            },
            replace: None,
            defer: None,
            import: None,
        };
        planner.announce(desired, readiness).await
    }
}
