//! The plan phase, in which the configuration leads and the engine answers.
//!
//! [`Planning`] walks the config graph in dependency order. It visits each node once, in all the
//! instances of its module together, and `resource` announces each resource instance to the
//! engine. Resources that do not depend on each other are planned concurrently. Once the engine has
//! decided on every change, `invocations` finds the actions that these trigger.
//!
//! Each of the other files is a part that owns its state, or has none, and that does not know about
//! [`Planning`].

mod barriers;
mod imports;
mod invocations;
mod later_round;
mod lost_settings;
mod move_order;
mod move_validation;
mod moves;
mod orphans;
mod pending_changes;
mod prior_instances;
mod removal;
mod resource;
mod siblings;
mod triggers;
mod unknown_settings;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use trueup_config::ModuleId;
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_graph::Turn;
use trueup_model::invocation::{Caller, DesiredInvocation};
use trueup_model::state::Instance;
use trueup_model::{
    Barrier, BarrierEdges, Halted, InstanceAddress, Mode, ModuleAddress, ModulePath, Planner,
    ProgramOutcome, Provider, ProviderAddress, Removal, RemovalAction, ResourceMode, Target,
    UnknownSettings,
};

use crate::async_evaluator::AsyncEvaluator;
use crate::config_graph::{Node, NodeId, NodeKind};
use crate::context::CommandContext;
use crate::evaluation::{Evaluation, NodeInstance, Phase, program_outcome};
use crate::import_blocks::ImportInModule;
use crate::selection::{Leftover, Selection};
use crate::{Options, relevant};
use barriers::Barriers;
use imports::PendingImports;
use later_round::LaterRound;
use moves::Moves;
use orphans::Orphans;
use pending_changes::PendingChanges;
use prior_instances::PriorInstances;
use removal::Removals;
use triggers::ReplaceTriggers;

pub(crate) struct Planning {
    pub evaluator: AsyncEvaluator,
    mode: Mode,
    selection: Selection,
    prior: Rc<PriorInstances>,
    orphans: Orphans,
    removals: Removals,
    barriers: Barriers,
    imports: PendingImports,
    changes: PendingChanges,
    triggers: ReplaceTriggers,
    later: LaterRound,
    /// Whether a node has failed, so that the nodes after it were skipped.
    failed: Cell<bool>,
    /// The problems with moves, which are reported after the walk.
    move_problems: RefCell<Diagnostics>,
    implied_moves: HashMap<String, Target>,
    /// Whether the moves are invalid, so that the addresses in the state cannot be trusted.
    has_invalid_moves: Cell<bool>,
}

impl Planning {
    /// Starts a plan, and applies the configuration's moves to the prior state.
    pub(crate) async fn new(context: &Rc<CommandContext>, planner: &dyn Planner) -> Self {
        let ((graph, _), mode) = (context.graph().await, planner.mode());
        let evaluation = Evaluation::new(context, graph, Phase::Plan(mode));
        evaluation.conditions.only_warns.update(|it| it || planner.precedes_destroy());
        let Moves { sources: moved, implied, problems } = match context.options.only_imports() {
            true => Default::default(),
            false => moves::apply_moves(&context.config, planner),
        };
        let state = instances_in_state(planner);
        let mut selection = Selection::new(graph, &context.options, &state);
        invocations::cover(graph, &context.options, mode, &mut selection);
        let refusal = moves::check_targeting(&moved, &selection).err();
        let failed = evaluation.report(Diagnostics::from_iter(refusal)).is_err();
        let prior = Rc::new(PriorInstances::new(state.iter().map(|(address, _)| address)));
        let moved = moved.into_keys().collect();
        _ = evaluation.report(lost_settings::warnings(graph, &state));
        let orphans =
            Orphans::new(graph, &state, |it| selection.covers_leftover(it, Leftover::Orphan));
        let removals = Removals::new(&evaluation, mode, &mut selection, &state, moved);
        Self {
            orphans,
            barriers: Barriers::new(graph, removals.forgetting(&evaluation, &state)),
            removals,
            evaluator: AsyncEvaluator::new(evaluation),
            mode,
            selection,
            triggers: ReplaceTriggers::new(prior.clone()),
            prior,
            imports: PendingImports::default(),
            changes: PendingChanges::default(),
            later: LaterRound::default(),
            failed: Cell::new(failed),
            move_problems: RefCell::new(problems),
            implied_moves: implied,
            has_invalid_moves: Cell::new(failed),
        }
    }

    pub(crate) fn evaluation(&self) -> &Evaluation {
        &self.evaluator.evaluation
    }

    fn options(&self) -> &Options {
        &self.evaluation().context.options
    }

    pub(crate) async fn run(&self, planner: &dyn Planner) -> ProgramOutcome {
        let (evaluation, graph) = (self.evaluation(), &self.evaluation().graph);
        if !self.failed.get() && self.mode != Mode::Destroy {
            self.walk(planner).await;
            self.plan_check_blocks(planner).await;
        } else if !self.failed.get() && !self.prior.is_empty() {
            self.walk(planner).await;
        }
        if self.mode == Mode::Destroy && self.selection.is_partial() {
            // The refresh may have changed the dependencies in the state.
            self.removals.select_destroyed(&instances_in_state(planner));
        }
        if self.mode == Mode::Destroy && !self.selection.is_partial() {
            let outputs = graph.module(ModuleId::ROOT).outputs.values();
            outputs.for_each(|id| evaluation.conditions.complete(*id, &evaluation.modules));
        }
        if !self.failed.get() {
            _ = evaluation.report(self.imports.unused(|to| {
                let is_postponed =
                    graph.find(&to.block()).is_some_and(|id| self.later.contains(id));
                self.selection.flags_allow(to) && !is_postponed
            }));
        }
        if !self.options().only_imports() {
            let mut problems = self.move_problems.take();
            problems.extend(move_validation::check(evaluation, &self.implied_moves));
            self.has_invalid_moves.update(|it| it || problems.has_errors());
            let is_targeted = self.selection.is_partial() && self.options().invoke.is_none();
            problems.extend(is_targeted.then(targeting_warning));
            _ = evaluation.report(problems);
        }
        let this_round = self.selection.without(graph, |id| self.later.contains(id));
        let mut outcome = program_outcome(evaluation, &this_round);
        if self.mode == Mode::Normal {
            outcome.ephemeral = self.evaluator.ephemerals.visited();
        }
        let relevant = relevant::attributes(graph, self.unlisted_changes(&outcome));
        ProgramOutcome { relevant, diagnostics: evaluation.take_problems(), ..outcome }
    }

    /// Whether this is a normal plan that has visited every node.
    pub(crate) fn is_complete(&self) -> bool {
        !self.failed.get() && self.mode == Mode::Normal
    }

    pub(crate) fn is_resource_without_instances(&self, id: NodeId) -> bool {
        let Evaluation { graph, modules, .. } = self.evaluation();
        let is_empty = |node: &NodeInstance| node.expansion().is_none_or(|it| it.len() == 0);
        graph.is_resource(id)
            && (!self.selection.covers(id) || modules.nodes(id).iter().all(is_empty))
    }

    /// Returns a configured provider, and the barrier that its settings wait for.
    pub(crate) async fn provider(
        &self,
        address: &ProviderAddress,
    ) -> Result<(Rc<dyn Provider>, Option<Barrier>), Halted> {
        let address = &self.evaluation().graph.config.follow_passed(address);
        let provider = self.evaluator.provider(address).await?;
        let block = self.evaluation().graph.provider(address);
        Ok((provider, block.and_then(|id| self.barriers.get_all(id))))
    }

    pub(crate) async fn unknown_settings(
        &self,
        address: &ProviderAddress,
        planner: &dyn Planner,
    ) -> Option<UnknownSettings> {
        unknown_settings::assume_settings(&self.evaluator, &self.later, planner, address).await
    }

    pub(crate) fn removal(&self, of: &InstanceAddress, is_deposed: bool) -> Removal {
        let removal = self.removals.removal(self.evaluation(), &self.later, of, is_deposed);
        let is_certain = !self.failed.get()
            || self.mode == Mode::Normal
                && (is_deposed || removal::is_undeclared(self.evaluation(), of));
        match is_certain && !self.has_invalid_moves.get() {
            true => removal,
            false => Removal { action: RemovalAction::Untouched, ..removal },
        }
    }

    /// The barrier that everything in a module waits for, if the configuration still calls it.
    pub(crate) fn start_of_module(&self, path: &ModulePath) -> Option<Barrier> {
        let graph = &self.evaluation().graph;
        self.barriers.get_all(graph.module(graph.config.node(path)?.id).expand?)
    }

    pub(crate) async fn invocations(
        &self,
        callers: &[Caller],
        planner: &dyn Planner,
    ) -> Vec<DesiredInvocation> {
        invocations::desired(self, planner, callers).await
    }

    /// Visits every covered node except `check` blocks, each as soon as its dependencies are done.
    async fn walk(&self, planner: &dyn Planner) {
        if let Some(import) = &self.options().import
            && let Err(problem) = self.imports.add_command(import, &self.prior)
        {
            self.evaluation().halt(problem);
            return self.failed.set(true);
        }
        let Evaluation { graph, modules, .. } = self.evaluation();
        // A destroy needs the root outputs only to refresh them.
        let skips_outputs = self.mode == Mode::Destroy && !planner.refreshes();
        let is_left_out = |id: NodeId| {
            let Node { module, kind, .. } = &graph.nodes[id];
            let is_root_output = *module == ModuleId::ROOT && matches!(kind, NodeKind::Output(_));
            !self.selection.covers(id) || graph.is_check(id) || skips_outputs && is_root_output
        };
        let (mut schedule, mut running) = (graph.schedule(), FuturesUnordered::new());
        let succeeded =
            |result: Result<(), Halted>| result.inspect_err(|_| self.failed.set(true)).is_ok();
        loop {
            while let Some(turn) = schedule.next_turn() {
                match turn {
                    Turn::Skip(id) => {
                        modules.nodes(id).iter().for_each(|node| node.store(Err(Halted)));
                        self.failed.set(true);
                    }
                    Turn::Run(id) if is_left_out(id) => schedule.end(id, true),
                    Turn::Run(id) if graph.is_resource(id) => running
                        .push(async move { (id, self.plan_resource(planner, id, None).await) }),
                    Turn::Run(id) => schedule.end(id, succeeded(self.plan_value(planner, id))),
                }
            }
            let Some((id, result)) = running.next().await else { return };
            schedule.end(id, succeeded(result));
        }
    }

    /// `check` blocks examine the finished infrastructure, so their data sources wait for every
    /// other resource.
    async fn plan_check_blocks(&self, planner: &dyn Planner) {
        let Evaluation { graph, modules, .. } = self.evaluation();
        let ids =
            (0..graph.nodes.len()).filter(|id| graph.is_check(*id) && self.selection.covers(*id));
        let is_skipped = |id: &NodeId| modules.nodes(*id).iter().any(NodeInstance::is_evaluated);
        let (data, checks): (Vec<_>, Vec<_>) =
            ids.filter(|id| !is_skipped(id)).partition(|id| graph.is_resource(*id));
        if !data.is_empty() {
            let blocks = graph.resources().flat_map(|(id, _)| modules.nodes(id));
            let written = blocks.filter_map(|block| self.barriers.get(&block)).collect();
            let everything = Some(planner.barrier(BarrierEdges { written, ..Default::default() }));
            join_all(data.iter().map(|id| self.plan_resource(planner, *id, everything))).await;
        }
        checks.into_iter().for_each(|id| _ = self.plan_value(planner, id));
    }

    /// Visits a resource in every instance of its module.
    async fn plan_resource(
        &self,
        planner: &dyn Planner,
        id: NodeId,
        also_after: Option<Barrier>,
    ) -> Result<(), Halted> {
        let evaluation @ Evaluation { graph, modules, conditions, .. } = self.evaluation();
        self.later.inherit(graph, id);
        self.barriers.begin(planner, evaluation, id);
        let blocks = modules.nodes(id);
        let results = blocks.iter().map(async |node| {
            let result = resource::plan_block(self, planner, node, also_after).await;
            result.inspect_err(|halted| node.store(Err(*halted)))
        });
        let results = join_all(results).await;
        self.barriers.end(planner, id);
        if self.later.contains(id) {
            let resources = blocks.iter().filter_map(|node| evaluation.resource(node).ok());
            resources.for_each(|it| self.triggers.carry_over(planner, &it, &self.later));
        }
        // The block also has a change if it loses objects because their module instance is gone.
        let managed = graph.resource(id).filter(|it| it.1.address.mode == ResourceMode::Managed);
        let prior = managed.into_iter().flat_map(|it| self.prior.modules(&it.0.address));
        prior.filter(|it| modules.find(it).is_none()).for_each(|it| self.changes.add(id, it));
        conditions.complete(id, modules);
        results.into_iter().collect()
    }

    /// Visits a node that is not a resource, in every instance of its module.
    fn plan_value(&self, planner: &dyn Planner, id: NodeId) -> Result<(), Halted> {
        let evaluation @ Evaluation { graph, modules, conditions, .. } = self.evaluation();
        let mut result = Ok(());
        self.barriers.begin(planner, evaluation, id);
        for node in modules.nodes(id) {
            result = result.and(evaluation.evaluate(&node).map_err(|_| Halted));
            self.later.postpone_if_unknown(evaluation, planner, &node);
            self.barriers.set(planner, &node, self.barriers.of_dependencies(&node, evaluation));
        }
        self.barriers.end(planner, id);
        if self.mode != Mode::Destroy || !matches!(graph.nodes[id].kind, NodeKind::Output(_)) {
            conditions.complete(id, modules);
        }
        let is_postponed = self.later.inherit(graph, id);
        let runs_imports =
            self.mode == Mode::Normal && !planner.precedes_destroy() || self.options().only_fetches;
        match graph.nodes[id].kind {
            NodeKind::Import(position) if runs_imports && !is_postponed && result.is_ok() => {
                modules.nodes(id).iter().try_for_each(|node| {
                    let block = ImportInModule::new(evaluation, &node.module, position);
                    self.imports.add_block(&block).map_err(|it| evaluation.halt(it))
                })
            }
            _ => result,
        }
    }

    /// What counts as changing for relevant attributes, though the engine lists no change for it:
    /// ephemeral resources, and the outputs of child modules unless they are null.
    fn unlisted_changes(&self, outcome: &ProgramOutcome) -> Vec<(ModuleAddress, NodeId)> {
        let Evaluation { graph, modules, .. } = self.evaluation();
        let children = graph.config.modules.iter().filter(|it| it.parent.is_some());
        let outputs = children.flat_map(|it| graph.module(it.id).outputs.values());
        let outputs = (outputs.flat_map(|id| modules.nodes(*id)))
            .filter(|it| self.mode != Mode::Destroy && it.value().is_some_and(|it| !it.is_null()));
        let ephemeral = outcome.ephemeral.iter().filter_map(|it| modules.block_of(&it.0));
        outputs.chain(ephemeral).map(|it| (it.module.address.clone(), it.id)).collect()
    }
}

fn instances_in_state(planner: &dyn Planner) -> Vec<(InstanceAddress, Instance)> {
    let addresses = planner.recorded().into_iter();
    addresses.filter_map(|at| planner.instance(&at).map(|instance| (at, instance))).collect()
}

fn targeting_warning() -> Diagnostic {
    let detail = "With -target or -exclude, the plan may not hold all the changes that the configuration asks for.";
    Diagnostic::warning("Resource targeting is in effect", detail)
        .hint("Use these flags to recover from errors, not routinely.")
}
