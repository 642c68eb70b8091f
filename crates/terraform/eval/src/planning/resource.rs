//! Announces the instances of one resource block to the engine, and stores their planned values.

use std::collections::{BTreeSet, HashMap, HashSet};

use futures_util::future::join_all;
use trueup_config::Repetition;
use trueup_diagnostic::Diagnostics;
use trueup_model::{
    Action, Barrier, BarrierEdges, CheckStatus, Desired, Halted, Inputs, InstanceKey, Lifecycle,
    Mode, Planned, Planner, ProviderAddress, Readiness, Reason, ResourceMode,
};
use trueup_value::Value;

use super::barriers::barrier_for;
use super::unknown_settings::pending_settings;
use super::{Planning, siblings};
use crate::evaluation::{Certainty, Expansion, ModuleResource, NodeInstance, value_in_state};
use crate::protection;

/// Plans a resource block in one instance of its module. The block's instances wait for
/// `also_after`, as well as for what the block refers to.
pub(super) async fn plan_block(
    planning: &Planning,
    planner: &dyn Planner,
    node: &NodeInstance,
    also_after: Option<Barrier>,
) -> Result<(), Halted> {
    let evaluation = planning.evaluation();
    let (resource, expansion) = (evaluation.resource(node)?, evaluation.expansion(node)?);
    let mut edges = planning.barriers.of_dependencies(node, evaluation);
    edges.referenced.extend(also_after);
    let after = barrier_for(planner, edges);
    let deferred =
        planning.mode != Mode::RefreshOnly && planning.changes.defers(&resource, &planning.orphans);
    let has_unknown_instances = planning.later.postpone_if_unknown(evaluation, planner, node);
    let leader = siblings::leader(&resource, planner, after);
    let block = BlockPlanner { planning, planner, resource, expansion, after, leader, deferred };
    if block.resource.block.address.mode == ResourceMode::Ephemeral {
        let referenced = Vec::from_iter(after);
        planning.barriers.set(planner, node, BarrierEdges { referenced, ..Default::default() });
        return block.open_ephemeral().await;
    }
    if has_unknown_instances {
        block.announce_postponed(&InstanceKey::None, Readiness::StandIn).await?;
    }
    block.plan_instances().await
}

/// A refresh creates nothing, and a data source that it cannot read has no result.
fn exists_after_refresh(planned: &Planned) -> bool {
    planned.action != Action::Create && planned.value.is_wholly_known()
}

struct BlockPlanner<'a> {
    planning: &'a Planning,
    planner: &'a dyn Planner,
    resource: ModuleResource<'a>,
    expansion: Expansion,
    /// The barrier that each instance waits for.
    after: Option<Barrier>,
    /// The instance that goes before its siblings, and the barrier that they wait for instead.
    leader: Option<(InstanceKey, Barrier)>,
    /// Whether a pending change keeps this data source or ephemeral resource from being read yet.
    deferred: bool,
}

impl BlockPlanner<'_> {
    /// The engine never sees ephemeral resources, so the evaluator opens them itself.
    async fn open_ephemeral(&self) -> Result<(), Halted> {
        let (Planning { evaluator, later, .. }, resource) = (self.planning, &self.resource);
        let first = self.expansion.keys().into_iter().next();
        let lacks_settings = match first.map(|key| resource.provider(&resource.scope(&key))) {
            Some(Ok(provider)) => pending_settings(evaluator, later, &provider).await.is_some(),
            _ => false,
        };
        // OpenTofu counts opening an ephemeral resource as a pending change.
        if self.expansion.len() > 0 {
            self.planning.changes.add(resource.node.id, &resource.node.module.address);
        }
        let deferred = self.deferred || lacks_settings || later.contains(resource.node.id);
        evaluator.open_ephemeral(&resource.node, deferred).await;
        resource.node.certainty().map(drop)
    }

    async fn plan_instances(&self) -> Result<(), Halted> {
        let Self { planning, resource, expansion, .. } = self;
        let (node, mut keys) = (&resource.node, expansion.keys());
        let declared = keys.len();
        keys.retain(|key| planning.selection.covers_instance(node.id, &resource.address(key)));
        let is_partial = keys.len() < declared;
        // If the block's keys are unknown, the `import` command trusts the key that it was given.
        if let (Expansion::Unknown, Some((to, _))) = (expansion, &planning.options().import) {
            keys.extend((resource.address(&to.key) == *to).then(|| to.key.clone()));
        }
        let planned = join_all(keys.iter().map(|key| self.plan_instance(key))).await;
        let planned = planned.into_iter().collect::<Result<Vec<_>, _>>()?;

        // Readers wait for the instances, or if there are none, for what those would wait for.
        let instances = keys.iter().map(|key| resource.address(key)).collect();
        let mut edges = BarrierEdges { instances, ..Default::default() };
        if keys.is_empty() {
            let settings = planning.barriers.of_provider(&resource.evaluation.graph, node);
            edges.referenced.extend(self.after.into_iter().chain(settings));
        }
        planning.barriers.set(self.planner, node, edges);

        let mut planned: HashMap<InstanceKey, Planned> = keys.into_iter().zip(planned).collect();
        if planning.mode == Mode::Normal && !self.planner.precedes_destroy() {
            siblings::check(resource, &planned).map_err(|it| resource.evaluation.halt(it))?;
        }
        self.note_steps(&planned);
        let mut visible = expansion.clone();
        // The `import` command leaves the other instances of its block unknown.
        let has_unknown_rest = is_partial && planning.options().import.is_some();
        if planning.mode == Mode::RefreshOnly && !has_unknown_rest {
            // A refresh creates nothing, so readers see only the objects that exist.
            planned.retain(|_, it| it.action != Action::Create);
            visible = expansion.reduced_to(planned.keys());
        }
        let untouched = self.untouched_instances();
        let is_refresh = self.is_plain_refresh() && !matches!(expansion, Expansion::Unknown);
        if is_refresh {
            planned.retain(|_, it| exists_after_refresh(it));
        }
        if is_refresh || is_partial && !has_unknown_rest || !untouched.is_empty() {
            let keys = planned.keys().chain(untouched.keys());
            visible = Expansion::of_existing(&resource.block.repetition, keys);
        }
        let value = resource.assemble(&visible, |key| {
            let value = planned.get(key).map(|it| &it.value).or(untouched.get(key));
            value.cloned().unwrap_or_else(|| resource.unknown())
        });
        let certainty = match has_unknown_rest || planning.later.contains(node.id) {
            true => Certainty::Partial,
            false => resource.evaluation.modules.dependency_certainty(node)?,
        };
        node.store(Ok((value, certainty)));
        planned.retain(|_, it| !it.is_postponed);
        self.record_changes(planned);
        Ok(())
    }

    fn is_plain_refresh(&self) -> bool {
        self.planning.mode == Mode::RefreshOnly && !self.planning.options().only_imports()
    }

    /// Tells the barriers for which instances the apply has something to do.
    fn note_steps(&self, planned: &HashMap<InstanceKey, Planned>) {
        let ModuleResource { evaluation, node, info, .. } = &self.resource;
        let is_checked = evaluation.graph.is_checked_at_apply(node.id);
        let steps = planned.iter().filter(|(_, it)| it.action != Action::NoOp || is_checked);
        for key in BTreeSet::from_iter(steps.map(|(key, _)| key)) {
            let (address, is_picked) = (self.resource.address(key), info.picked.contains(key));
            self.planning.barriers.add_step(self.planner, node, address, is_picked);
        }
    }

    /// The values in the state of the block's instances that stay without being announced: those
    /// that `-target` or `-exclude` leaves out, and in a refresh those that are no longer declared.
    fn untouched_instances(&self) -> HashMap<InstanceKey, Value> {
        let (planning, ModuleResource { evaluation, node, info, .. }) =
            (self.planning, &self.resource);
        let is_refresh = self.is_plain_refresh();
        if !planning.options().has_targeting() && !is_refresh
            || matches!(self.expansion, Expansion::Unknown)
        {
            return HashMap::new();
        }
        let keys = planning.prior.keys(&info.address, &node.module.address).iter();
        let addresses = keys.map(|key| self.resource.address(key));
        let untouched = addresses.filter(|it| {
            !planning.selection.covers_instance(node.id, it)
                || is_refresh && it.is_managed() && !self.expansion.contains(&it.key)
        });
        let values = untouched.filter_map(|address| {
            let value =
                value_in_state(&evaluation.graph, &address, &self.planner.instance(&address)?);
            Some((address.key, value?))
        });
        values.collect()
    }

    /// Notes the block's changes, for the data sources and triggers that depend on it.
    fn record_changes(&self, planned: HashMap<InstanceKey, Planned>) {
        let (planning, ModuleResource { node, info, .. }) = (self.planning, &self.resource);
        let prior = planning.prior.keys(&info.address, &node.module.address);
        let undeclared = prior.iter().filter(|key| !self.expansion.contains(key));
        let lost = undeclared.map(|key| self.resource.address(key)).filter(|address| {
            address.is_managed()
                && planning.selection.covers_instance(node.id, address)
                && self.planner.instance(address).is_some_and(|it| it.current.is_some())
        });
        let lost: HashSet<InstanceKey> = lost.map(|address| address.key).collect();
        if !lost.is_empty() || planned.values().any(|it| it.action != Action::NoOp) {
            planning.changes.add(node.id, &node.module.address);
        }
        if info.is_trigger {
            planning.triggers.add_source(node, planned, lost);
        }
    }

    async fn plan_instance(&self, key: &InstanceKey) -> Result<Planned, Halted> {
        let (later, ModuleResource { evaluation, node, .. }) =
            (&self.planning.later, &self.resource);
        if later.inherit(&evaluation.graph, node.id) {
            let planned = self.announce_postponed(key, Readiness::Follows).await?;
            return Ok(Planned { is_postponed: true, ..planned });
        }
        let desired = self.desired(key).map_err(|it| evaluation.halt(it))?;
        let planned = self.planner.announce(desired, Readiness::Ready).await?;
        if planned.is_postponed {
            later.postpone(node.id);
        } else {
            let status = self.resource.check_postconditions(key, &self.own_value(&planned));
            status.map_err(|it| evaluation.halt(it))?;
        }
        Ok(planned)
    }

    /// The value of `self` in an instance's postconditions.
    fn own_value(&self, planned: &Planned) -> Value {
        match self.resource.block.repetition {
            _ if !self.is_plain_refresh() || exists_after_refresh(planned) => planned.value.clone(),
            Repetition::Enabled(_) => {
                self.resource.assemble(&Expansion::Disabled, |_| planned.value.clone())
            }
            _ => self.resource.unknown(),
        }
    }

    /// Checks an instance's preconditions, and describes the instance for the engine.
    fn desired(&self, key: &InstanceKey) -> Result<Desired, Diagnostics> {
        let Self { planning, resource, .. } = self;
        let (block, scope) = (resource.block, resource.scope(key));
        let is_managed = block.address.mode == ResourceMode::Managed;
        let preconditions = resource.check_preconditions(key, &scope)?;
        let inputs = match planning.mode {
            // The object is not created or updated, so errors in its configuration do not matter.
            Mode::Destroy | Mode::RefreshOnly if is_managed => {
                resource.inputs(&scope, &mut Diagnostics::new())
            }
            _ => resource.valid_inputs(&scope)?,
        };
        let base = self.base_desired(key, resource.provider(&scope)?, inputs);
        let is_triggered =
            planning.mode == Mode::Normal && planning.triggers.any_fires(resource, &scope)?;
        let in_check = block.check.as_ref().map(|_| Reason::ReadBecauseCheckNested);
        let lifecycle = Lifecycle {
            create_before_destroy: is_managed
                && planning.selection.creates_first(&resource.evaluation.graph, resource.node.id),
            prevent_destroy: match &block.prevent_destroy {
                Some(expr) => protection::evaluate(expr, &scope)?.unwrap_or(true),
                None => false,
            },
            skip_destroy: block.skip_destroy,
            is_checked: resource.evaluation.graph.is_checked_at_apply(resource.node.id),
            provisioned: block.provisioners.iter().any(|it| !it.on_destroy),
            // Provisioners, triggers and preconditions read values that are not among the inputs,
            // so the engine must not cut any of this instance's dependencies.
            keeps_all_edges: !block.provisioners.is_empty()
                || !block.replace_triggered_by.is_empty()
                || preconditions == CheckStatus::Unknown,
            ..base.lifecycle
        };
        let after_leader = self.leader.as_ref().filter(|it| it.0 != *key).map(|it| it.1);
        Ok(Desired {
            after: after_leader.or(self.after),
            lifecycle,
            replace: is_triggered.then_some(Reason::ReplaceByTriggers),
            defer: self.deferred.then_some(Reason::ReadBecauseDependencyPending).or(in_check),
            import: planning.imports.take(&base.address),
            ..base
        })
    }

    /// Shows the engine an instance that waits for a later round, so that rules can check it now.
    async fn announce_postponed(
        &self,
        key: &InstanceKey,
        why: Readiness,
    ) -> Result<Planned, Halted> {
        let (resource, mut problems) = (&self.resource, Diagnostics::new());
        let scope = resource.scope(key);
        let inputs = resource.inputs(&scope, &mut problems);
        // A placeholder for unknown instances may stand for none, so its errors prove nothing.
        if why != Readiness::StandIn {
            resource.evaluation.report(problems)?;
        }
        let provider = resource.provider(&scope);
        let provider = provider.unwrap_or_else(|_| resource.info.provider.address.clone());
        self.planner.announce(self.base_desired(key, provider, inputs), why).await
    }

    /// The parts of the description that postponed instances have too.
    fn base_desired(
        &self,
        key: &InstanceKey,
        provider: ProviderAddress,
        inputs: Inputs,
    ) -> Desired {
        let ModuleResource { block, info, .. } = self.resource;
        let (ignored, advisory) = (block.ignore_changes.clone(), block.check.is_some());
        let lifecycle = Lifecycle { ignored, advisory, ..Lifecycle::default() };
        let with_orphans = self.planning.orphans.dependencies(self.resource.node.id);
        let dependencies = with_orphans.unwrap_or(&info.dependencies).clone();
        let address = self.resource.address(key);
        let (after, replace, defer, import) = Default::default();
        Desired {
            address,
            provider,
            inputs,
            after,
            dependencies,
            lifecycle,
            replace,
            defer,
            import,
        }
    }
}
