//! Announcing the instances of a resource block.

use std::collections::HashMap;

use futures_util::future::join_all;
use trueup_diagnostic::Diagnostics;
use trueup_model::{
    Action, Barrier, BarrierEdges, CheckStatus, Desired, Halted, InstanceKey, Lifecycle, Mode,
    Planned, Planner, Readiness, Reason, ResourceMode,
};

use super::triggers::Source;
use super::{Planning, join};
use crate::evaluation::{Certainty, Expansion, Spot, Subject};
use crate::outline::NodeId;

impl Planning {
    /// `also_after` is what the block waits for besides what it names.
    pub(super) async fn plan_resource(
        &self,
        planner: &dyn Planner,
        id: NodeId,
        also_after: Option<Barrier>,
    ) -> Result<(), Halted> {
        self.follows(id);
        let blocks = self.evaluation.spots(id).into_iter().map(async |spot| {
            let result = self.plan_block(planner, &spot, also_after).await;
            result.inspect_err(|halted| spot.hold(Err(*halted)))
        });
        let results = join_all(blocks).await;
        self.postpone_triggers(planner, id);
        self.note_vanished_modules(id);
        self.evaluation.expect_verdicts(id);
        results.into_iter().collect()
    }

    async fn plan_block(
        &self,
        planner: &dyn Planner,
        spot: &Spot,
        also_after: Option<Barrier>,
    ) -> Result<(), Halted> {
        let evaluation = &self.evaluation;
        let (subject, expansion) = (evaluation.subject(spot)?, evaluation.expansion(spot)?);
        let mut waits = self.waits(spot);
        waits.referenced.extend(also_after);
        let after = join(planner, waits);
        spot.slot().barrier = after;
        let deferred = self.has_pending_dependency(&subject);
        let mut keys = expansion.keys();
        if !keys.is_empty() {
            self.populated.borrow_mut().insert(spot.node);
        }
        let has_unknown_instances = self.postpone_if_unknown(planner, spot);
        if subject.block.address.mode == ResourceMode::Ephemeral {
            let provider = keys.first().and_then(|key| subject.provider(&subject.scope(key)).ok());
            let lacks_settings = match provider {
                Some(provider) => self.pending_settings(&provider).await.is_some(),
                None => false,
            };
            evaluation
                .open_block(spot, deferred || lacks_settings || self.is_waiting(spot.node))
                .await;
            return spot.held().ok_or(Halted)?.map(drop);
        }
        if has_unknown_instances {
            self.foresee(planner, &subject, &InstanceKey::None, Readiness::StandIn).await?;
        }
        let declared = keys.len();
        keys.retain(|key| self.selection.covers_instance(spot.node, &subject.address(key)));
        let is_partial = keys.len() < declared;
        if matches!(expansion, Expansion::Unknown) {
            keys.extend(self.key_of_import_command(&subject));
        }
        let planned =
            keys.iter().map(|key| self.plan_instance(planner, &subject, key, after, deferred));
        let planned = join_all(planned).await.into_iter().collect::<Result<Vec<_>, _>>()?;

        // The instances wait for `after` themselves. Without any, their readers do.
        if !keys.is_empty() {
            let instances = keys.iter().map(|key| subject.address(key)).collect();
            spot.slot().barrier =
                join(planner, BarrierEdges { instances, ..BarrierEdges::default() });
        }
        let mut planned: HashMap<InstanceKey, (Planned, bool)> =
            keys.into_iter().zip(planned).collect();
        let mut visible = expansion.clone();
        if self.mode == Mode::RefreshOnly && !is_partial {
            // A refresh makes nothing, so readers see only the objects that exist.
            planned.retain(|_, (it, _)| it.action != Action::Create);
            visible = expansion.reduced_to(planned.keys());
        }
        let value = subject.assemble(&visible, |key| {
            planned.get(key).map_or_else(|| subject.unknown(), |(it, _)| it.value.clone())
        });
        let certainty = if is_partial || self.is_waiting(spot.node) {
            Certainty::Partial
        } else {
            evaluation.standing(spot)?
        };
        spot.hold(Ok((value, certainty)));
        let planned = planned.into_iter().filter(|(_, (_, waits))| !waits);
        self.note_changes(&subject, &expansion, planned.map(|(key, (it, _))| (key, it)).collect());
        Ok(())
    }

    /// The flag is set if the instance waits for a later round, and its value is only a forecast.
    async fn plan_instance(
        &self,
        planner: &dyn Planner,
        subject: &Subject<'_>,
        key: &InstanceKey,
        after: Option<Barrier>,
        deferred: bool,
    ) -> Result<(Planned, bool), Halted> {
        if self.follows(subject.spot.node) {
            return Ok((self.foresee(planner, subject, key, Readiness::Follows).await?, true));
        }
        let desired =
            self.desired(subject, key, deferred).map_err(|it| self.evaluation.halt(it))?;
        let planned = planner.announce(Desired { after, ..desired }, Readiness::Ready).await?;
        if planned.is_postponed {
            self.waiting.borrow_mut().insert(subject.spot.node);
            return Ok((planned, true));
        }
        subject.check_after(key, &planned.value).map_err(|it| self.evaluation.halt(it))?;
        Ok((planned, false))
    }

    fn desired(
        &self,
        subject: &Subject,
        key: &InstanceKey,
        deferred: bool,
    ) -> Result<Desired, Diagnostics> {
        let (block, address, scope) = (subject.block, subject.address(key), subject.scope(key));
        let preconditions = subject.check_before(key, &scope)?;
        let inputs = match self.mode {
            // The object is only looked at, so its configuration need not be in order.
            Mode::Destroy | Mode::RefreshOnly if address.is_managed() => {
                subject.inputs(&scope, &mut Diagnostics::new())
            }
            _ => subject.valid_inputs(&scope)?,
        };
        let lifecycle = Lifecycle {
            create_before_destroy: address.is_managed() && subject.node.create_before_destroy,
            prevent_destroy: block.prevent_destroy,
            ignored: block.ignore_changes.clone(),
            provisioned: block.provisioners.iter().any(|it| !it.on_destroy),
            keeps_all_edges: !block.provisioners.is_empty()
                || !block.replace_triggered_by.is_empty()
                || preconditions == CheckStatus::Unknown,
            advisory: block.check.is_some(),
            ..Lifecycle::default()
        };
        let nested = block.check.as_ref().map(|_| Reason::ReadBecauseCheckNested);
        Ok(Desired {
            provider: subject.provider(&scope)?,
            inputs,
            after: None,
            dependencies: subject.node.dependencies.clone(),
            lifecycle,
            replace: self.is_triggered(subject, &scope)?.then_some(Reason::ReplaceByTriggers),
            defer: deferred.then_some(Reason::ReadBecauseDependencyPending).or(nested),
            import: self.take_import(&address),
            address,
        })
    }

    /// Within one module, only changes in the same instance of it count.
    fn has_pending_dependency(&self, subject: &Subject) -> bool {
        let (pending, place) = (self.pending.borrow(), &subject.spot.place);
        let is_pending = |id: &NodeId| {
            let is_sibling = self.evaluation.outline.nodes[*id].module == place.module;
            pending.get(id).is_some_and(|modules| !is_sibling || modules.contains(&place.address))
        };
        self.mode != Mode::RefreshOnly && subject.node.deferred_by.iter().any(is_pending)
    }

    fn note_changes(
        &self,
        subject: &Subject,
        expansion: &Expansion,
        planned: HashMap<InstanceKey, Planned>,
    ) {
        let loses_one = self.recorded_keys(subject).iter().any(|key| !expansion.contains(key));
        if loses_one || planned.values().any(|it| it.action != Action::NoOp) {
            let module = subject.spot.place.address.clone();
            self.pending.borrow_mut().entry(subject.spot.node).or_default().insert(module);
        }
        if subject.node.is_trigger {
            self.triggers.borrow_mut().insert(subject.spot.clone(), Source::new(planned));
        }
    }

    /// A block also changes by losing its objects in an instance of its module that is gone.
    fn note_vanished_modules(&self, id: NodeId) {
        let Some((resource, _)) = self.evaluation.outline.resource(id) else { return };
        let modules = self.recorded.get(&resource.address).into_iter().flat_map(HashMap::keys);
        for module in modules.filter(|module| self.evaluation.place(module).is_none()) {
            self.pending.borrow_mut().entry(id).or_default().insert(module.clone());
        }
    }

    pub(super) fn recorded_keys(&self, subject: &Subject) -> &[InstanceKey] {
        let modules = self.recorded.get(&subject.node.address);
        modules.and_then(|it| it.get(&subject.spot.place.address)).map_or(&[], Vec::as_slice)
    }
}
