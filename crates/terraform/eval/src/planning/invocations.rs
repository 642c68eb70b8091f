//! Finds the actions that a plan invokes: those that its changes trigger, or the one that `-invoke`
//! names.

use std::collections::{BTreeSet, HashSet};

use trueup_config::{ActionReference, ActionTrigger};
use trueup_diagnostic::{Diagnostic, Diagnostics, Severity, did_you_mean};
use trueup_model::invocation::{Caller, DesiredInvocation, Invocation, Trigger};
use trueup_model::{
    Action, Barrier, BarrierEdges, BlockAddress, Halted, InstanceKey, Mode, Planner, Target,
};
use trueup_value::{Type, Value};

use super::Planning;
use crate::Options;
use crate::config_graph::{ConfigGraph, NodeId, NodeKind};
use crate::evaluation::{
    Evaluation, Expansion, ModuleAction, ModuleResource, NodeInstance, trigger_condition,
};
use crate::selection::Selection;

/// Widens a selection by `-target` or `-invoke` to what the actions in it need, where the edges of
/// the graph do not say so.
pub(super) fn cover(graph: &ConfigGraph, options: &Options, mode: Mode, selection: &mut Selection) {
    let all = 0..graph.nodes.len();
    if let Some(action) = options.invoke.as_ref().and_then(|it| invoked_node(graph, it)) {
        let reads_caller = graph.action(action).is_some_and(|it| it.0.reads_caller);
        let callers = all.filter(|id| reads_caller && graph.triggered_by(*id).contains(&action));
        return selection.add_with_dependencies(graph, callers.chain([action]));
    }
    match mode {
        _ if options.targets.is_empty() => {}
        Mode::RefreshOnly => {}
        // A destroy also deletes what depends on its targets, which only the state shows.
        Mode::Destroy => {
            let on_destroy = |it: &ActionTrigger| it.events.iter().any(|it| it.is_destroy());
            let callers = all.filter(|id| graph.action_triggers(*id).iter().any(on_destroy));
            selection.add_with_dependencies(graph, callers.flat_map(|id| graph.triggered_by(id)));
        }
        Mode::Normal => loop {
            let needed = needed_by_cyclic(graph, selection);
            let is_missing =
                |id: &NodeId| needed[*id] && graph.is_resource(*id) && !selection.covers(*id);
            let missing: Vec<NodeId> = all.clone().filter(is_missing).collect();
            if missing.is_empty() {
                return;
            }
            selection.add_with_dependencies(graph, missing);
        },
    }
}

/// Marks the actions and conditions that depend on a covered resource which triggers them, and all
/// that they depend on.
fn needed_by_cyclic(graph: &ConfigGraph, selection: &Selection) -> Vec<bool> {
    let covered = graph.triggers.cyclic.iter().filter(|(caller, _)| selection.covers(*caller));
    graph.upstream(covered.map(|(_, node)| *node))
}

fn invoked_node(graph: &ConfigGraph, target: &Target) -> Option<NodeId> {
    let (resource, _) = target.resource.clone()?;
    graph.find(&BlockAddress::new(target.module.path(), resource))
}

/// Errors are kept in the evaluation.
pub(super) async fn desired(
    planning: &Planning,
    planner: &dyn Planner,
    callers: &[Caller],
) -> Vec<DesiredInvocation> {
    let graph = &planning.evaluation().graph;
    let has_actions = graph.config.modules.iter().any(|it| !it.module.actions.is_empty());
    let mut search = match (&planning.options().invoke, planning.mode) {
        (None, Mode::RefreshOnly) => return Vec::new(),
        (None, _) if !has_actions => return Vec::new(),
        _ => Search::new(planning, planner),
    };
    match &planning.options().invoke {
        Some(target) => _ = planning.evaluation().report(search.add_requested(target, callers)),
        None => callers.iter().for_each(|caller| search.add_triggered(caller)),
    }
    for it in &mut search.found {
        let block = planning.evaluator.provider_block(&it.provider).await.ok().flatten();
        it.provider_after = block.and_then(|block| planning.barriers.get(&block));
    }
    search.found
}

struct Search<'a> {
    planning: &'a Planning,
    planner: &'a dyn Planner,
    evaluation: &'a Evaluation,
    /// Marks the nodes that depend on a resource which `-exclude` leaves out.
    lacks_resource: Vec<bool>,
    found: Vec<DesiredInvocation>,
}

impl<'a> Search<'a> {
    fn new(planning: &'a Planning, planner: &'a dyn Planner) -> Self {
        let (evaluation, selection) = (planning.evaluation(), &planning.selection);
        let graph = &evaluation.graph;
        // Selecting such a node would have selected every instance of the resource that it reads.
        let needed = needed_by_cyclic(graph, selection);
        for &id in graph.order.iter().filter(|_| planning.mode == Mode::Normal) {
            if needed[id] && !selection.covers(id) && !graph.is_resource(id) {
                _ = planning.plan_value(planner, id);
            }
        }
        let lacks_resource = graph.downstream(|id| graph.is_resource(id) && !selection.covers(id));
        Self { planning, planner, evaluation, lacks_resource, found: Vec::new() }
    }

    fn add_triggered(&mut self, caller: &Caller) {
        let graph = &self.evaluation.graph;
        let Some(id) = graph.find(&caller.address.block()) else { return };
        for (block, trigger) in graph.action_triggers(id).iter().enumerate() {
            if !trigger.events.iter().any(|it| it.occurs_in(caller.action)) {
                continue;
            }
            let Err(problems) = self.add_trigger(caller, block, trigger) else { continue };
            // An instance that is no longer declared cannot be repaired, so it must be able to go.
            let is_orphan = caller.action == Action::Delete && self.planning.mode == Mode::Normal;
            let problems =
                if is_orphan { not_invoked(caller, trigger, problems) } else { problems };
            _ = self.evaluation.report(problems);
        }
    }

    fn add_trigger(
        &mut self,
        caller: &Caller,
        block: usize,
        trigger: &ActionTrigger,
    ) -> Result<(), Diagnostics> {
        let resource = self.block_of(caller).ok_or_else(|| {
            let detail = format!("{} is no longer declared.", caller.address.module);
            Diagnostic::error("Action is no longer declared", detail).at(trigger.span).hint(
                "To invoke it, destroy the resource with -target before you remove the module.",
            )
        })?;
        let condition = self.evaluation.graph.triggers.conditions.get(&(resource.node.id, block));
        let condition = condition.map(|id| resource.node.module.node(*id));
        condition.iter().try_for_each(|it| self.ensure_plannable(it, caller))?;
        let scope = resource.self_scope(&caller.address.key, &caller.planned);
        let holds = trigger_condition(trigger, &scope)?;
        if holds == Some(false) {
            return Ok(());
        }
        let mut found = Vec::new();
        for (position, reference) in trigger.actions.iter().enumerate() {
            let (action, key) = self.named_by(reference, &resource, caller)?;
            for &event in trigger.events.iter().filter(|it| it.occurs_in(caller.action)) {
                let invocation = Invocation {
                    caller: Some(caller.address.clone()),
                    trigger: Some(Trigger {
                        block,
                        position,
                        event,
                        on_failure: trigger.on_failure,
                    }),
                    action: action.address(&key),
                };
                let value = if event.is_destroy() { &caller.prior } else { &caller.planned };
                let mut desired = describe(&action, invocation, value)?;
                if event.is_destroy() {
                    ensure_final(&action, &desired)?;
                } else {
                    let nodes = || condition.iter().chain([&action.node]);
                    let cyclic = &self.evaluation.graph.triggers.cyclic;
                    let skipped = event.is_before().then_some(resource.node.id);
                    desired.after = Some(self.barrier(nodes(), skipped));
                    desired.depends_on_caller =
                        nodes().any(|it| cyclic.contains(&(resource.node.id, it.id)));
                    desired.is_conditional = holds.is_none();
                }
                found.push(desired);
            }
        }
        self.found.append(&mut found);
        Ok(())
    }

    fn block_of(&self, caller: &Caller) -> Option<ModuleResource<'a>> {
        self.evaluation.resource(&self.evaluation.modules.block_of(&caller.address)?).ok()
    }

    /// Finds the instance of an action that an element of a trigger's `actions` names.
    fn named_by(
        &self,
        reference: &ActionReference,
        resource: &ModuleResource<'_>,
        caller: &Caller,
    ) -> Result<(ModuleAction<'a>, InstanceKey), Diagnostics> {
        let (evaluation, module) = (self.evaluation, &resource.node.module);
        let id = evaluation.graph.find_action(module.id, &reference.action);
        let node = module.node(id.ok_or_else(Diagnostics::new)?);
        self.ensure_plannable(&node, caller)?;
        let action = ModuleAction::new(evaluation, &node).map_err(|Halted| Diagnostics::new())?;
        let expansion = evaluation.expansion(&node).map_err(|Halted| Diagnostics::new())?;
        let detail = match action.key_in(reference, &resource.scope(&caller.address.key))? {
            Some(key) if expansion.contains(&key) => return Ok((action, key)),
            Some(key) => {
                format!("{} names {}, which does not exist.", caller.address, action.address(&key))
            }
            None => {
                format!("The key that {} gives {} is not known.", caller.address, reference.action)
            }
        };
        let problem = Diagnostic::error("Reference to non-existent action instance", detail);
        Err(problem.at(reference.span).hint("Check the action's count or for_each.").into())
    }

    /// Fails if an action or a condition needs something that this round does not plan, although it
    /// changes the caller. The change would trigger nothing in a later round.
    fn ensure_plannable(&self, node: &NodeInstance, caller: &Caller) -> Result<(), Diagnostic> {
        let (what, hint) = if self.planning.later.contains(node.id) {
            ("waits for a later round", "Derive its count or for_each from values that are known.")
        } else if self.lacks_resource[node.id] {
            ("this run leaves out", "Exclude both, or neither.")
        } else {
            return Ok(());
        };
        let (graph, address) = (&self.evaluation.graph, &caller.address);
        let detail =
            format!("{address} changes, but {} needs something that {what}.", graph.name(node.id));
        Err(Diagnostic::error("Action cannot be planned yet", detail)
            .at(graph.nodes[node.id].span)
            .hint(hint))
    }

    /// A barrier for what these nodes depend on, apart from the resource `skipped`.
    fn barrier<'n>(
        &self,
        nodes: impl Iterator<Item = &'n NodeInstance>,
        skipped: Option<NodeId>,
    ) -> Barrier {
        let dependencies = nodes.flat_map(|it| self.evaluation.modules.dependencies(it));
        let kept = dependencies.filter(|(it, _)| Some(it.id) != skipped);
        let referenced = kept.filter_map(|(it, _)| self.planning.barriers.get(&it)).collect();
        self.planner.barrier(BarrierEdges { referenced, ..BarrierEdges::default() })
    }

    /// Adds the invocations that `-invoke` asks for, and returns the problems.
    fn add_requested(&mut self, target: &Target, callers: &[Caller]) -> Diagnostics {
        let Evaluation { graph, modules, .. } = self.evaluation;
        let node = invoked_node(graph, target).zip(modules.find(&target.module));
        let action =
            node.and_then(|(id, it)| ModuleAction::new(self.evaluation, &it.node(id)).ok());
        let Some(action) = action else { return not_found(graph, target).into() };
        let Ok(expansion) = self.evaluation.expansion(&action.node) else {
            return Diagnostics::new();
        };
        let mut keys = expansion.keys();
        keys.retain(|key| target.contains(&action.address(key)));
        let calls = match action.info.reads_caller {
            _ if matches!(expansion, Expansion::Unknown) => return not_applied(&action).into(),
            _ if keys.is_empty() => return not_found(graph, target).into(),
            true => self.calls_of(&action, &keys.into_iter().collect(), callers),
            false => keys.into_iter().map(|key| (key, None)).collect(),
        };
        if calls.is_empty() {
            return no_caller(&action).into();
        }
        let (after, mut problems) =
            (self.barrier([&action.node].into_iter(), None), Diagnostics::new());
        let upstream = graph.upstream_resources(&[action.node.id]).into_iter();
        let mut values = upstream.flat_map(|(id, _)| modules.nodes(id)).filter_map(|it| it.value());
        let lacks_object = values.any(|it| !it.is_wholly_known());
        for (key, caller) in calls {
            let value = caller.map_or_else(|| Value::null(Type::Dynamic), |it| it.planned.clone());
            let (caller, trigger) = (caller.map(|it| it.address.clone()), None);
            let invocation = Invocation { caller, trigger, action: action.address(&key) };
            let Some(desired) = problems.keep(describe(&action, invocation, &value)) else {
                continue;
            };
            // The result of a function such as `timestamp` is unknown too, but only until the apply.
            if lacks_object && !desired.config.is_wholly_known() {
                problems.push(not_applied(&action));
            }
            self.found.push(DesiredInvocation { after: Some(after), ..desired });
        }
        problems
    }

    /// Pairs each of `keys` with the existing instances whose triggers name it, and that `-target`
    /// allows.
    fn calls_of<'c>(
        &self,
        action: &ModuleAction<'_>,
        keys: &HashSet<InstanceKey>,
        callers: &'c [Caller],
    ) -> Vec<(InstanceKey, Option<&'c Caller>)> {
        let (targets, mut calls) = (&self.planning.options().targets, Vec::new());
        for caller in callers.iter().filter(|it| it.address.module == action.node.module.address) {
            let is_wanted =
                targets.is_empty() || targets.iter().any(|it| it.contains(&caller.address));
            let Some(resource) = self.block_of(caller).filter(|_| is_wanted) else { continue };
            let references = resource.block.action_triggers.iter().flat_map(|it| &it.actions);
            let named: BTreeSet<InstanceKey> = references
                .filter(|it| it.action == action.block.address)
                .filter_map(|it| action.key_in(it, &resource.scope(&caller.address.key)).ok()?)
                .filter(|key| keys.contains(key))
                .collect();
            calls.extend(named.into_iter().map(|key| (key, Some(caller))));
        }
        calls
    }
}

/// Evaluates an invocation's arguments and provider. It depends on nothing yet.
fn describe(
    action: &ModuleAction<'_>,
    invocation: Invocation,
    caller: &Value,
) -> Result<DesiredInvocation, Diagnostics> {
    let key = &invocation.action.key;
    let (provider, config) = (action.provider(key)?, action.arguments(key, caller)?);
    let (after, provider_after, is_conditional, depends_on_caller) = Default::default();
    Ok(DesiredInvocation {
        invocation,
        provider,
        config,
        after,
        provider_after,
        is_conditional,
        depends_on_caller,
    })
}

/// An invocation that a delete triggers uses its arguments as the plan stores them.
fn ensure_final(action: &ModuleAction<'_>, desired: &DesiredInvocation) -> Result<(), Diagnostic> {
    let (summary, flaw) = match &desired.config {
        config if !config.is_wholly_known() => ("Unknown action config", "unknown"),
        config if config.deep_marks().ephemeral => {
            ("Action config contains ephemeral values", "ephemeral")
        }
        _ => return Ok(()),
    };
    let detail = format!(
        "{} runs with a delete, so the plan must hold its arguments, and none can be {flaw}.",
        desired.invocation
    );
    let hint = "Refer to the object that is destroyed as caller.";
    Err(Diagnostic::error(summary, detail).at(action.block.span).hint(hint))
}

/// Turns the errors in an orphan's trigger into warnings.
fn not_invoked(caller: &Caller, trigger: &ActionTrigger, problems: Diagnostics) -> Diagnostics {
    let detail =
        format!("{} will be destroyed without the actions of this trigger.", caller.address);
    let warning = Diagnostic::warning("Orphaned action failed to plan", detail).at(trigger.span);
    let lowered = problems.into_iter().map(|mut problem| {
        problem.severity = Severity::Warning;
        problem
    });
    lowered.chain([warning]).collect()
}

fn not_found(graph: &ConfigGraph, target: &Target) -> Diagnostic {
    let is_action = |id: &NodeId| matches!(graph.nodes[*id].kind, NodeKind::Action(_));
    let declared = (0..graph.nodes.len()).filter(is_action).map(|id| graph.name(id));
    let suggestion = did_you_mean(&target.to_string(), declared);
    Diagnostic::error("Invalid value for -invoke", format!("The configuration has no {target}."))
        .hint("Give the address of an action, with the keys of any modules around it.")
        .maybe_hint(suggestion.filter(|_| invoked_node(graph, target).is_none()))
}

fn not_applied(action: &ModuleAction<'_>) -> Diagnostic {
    let detail = format!("{} refers to something that does not exist yet.", action.info.address);
    Diagnostic::error("Partially applied configuration", detail)
        .at(action.block.span)
        .hint("Apply the configuration first.")
}

fn no_caller(action: &ModuleAction<'_>) -> Diagnostic {
    let detail = format!(
        "{} refers to caller, and no instance that triggers it is both in the state and targeted.",
        action.info.address
    );
    Diagnostic::error("Caller not found", detail)
        .at(action.block.span)
        .hint("Apply the configuration first, or check -target.")
}
