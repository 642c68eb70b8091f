//! Making a plan: each node of the outline has its turn, in all instances of its module at once.

mod imports;
mod instances;
mod move_rules;
mod moves;
mod relevant;
mod removal;
mod rounds;
mod settings;
mod triggers;

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_graph::Turn;
use trueup_model::{
    Barrier, BarrierEdges, BlockAddress, Halted, InstanceAddress, InstanceKey, Mode, ModuleAddress,
    Planner, ProgramOutcome, Provider, ProviderAddress,
};

pub(crate) use imports::check_import;
pub(crate) use removal::removed_block;

use crate::evaluation::{Evaluation, Spot, Stage};
use crate::outline::{Cause, Kind, NodeId, Selection};
use crate::program::Shared;

pub(crate) struct Planning {
    pub evaluation: Evaluation,
    mode: Mode,
    selection: Selection,
    /// The keys that the state holds for each block in each instance of its module, after moves.
    recorded: HashMap<BlockAddress, HashMap<ModuleAddress, Vec<InstanceKey>>>,
    /// The addresses that a move has brought an instance to.
    moved: HashSet<InstanceAddress>,
    teardown: removal::Teardown,
    imports: imports::Imports,
    /// For each resource, the instances of its module in which something will change.
    pending: RefCell<HashMap<NodeId, HashSet<ModuleAddress>>>,
    /// What was planned for each block that a `replace_triggered_by` names.
    triggers: RefCell<HashMap<Spot, triggers::Source>>,
    /// The resources that have some instance.
    populated: RefCell<HashSet<NodeId>>,
    /// The nodes that wait for a later round.
    waiting: RefCell<HashSet<NodeId>>,
    failed: Cell<bool>,
}

impl Planning {
    pub(crate) async fn new(shared: &Rc<Shared>, planner: &dyn Planner) -> Self {
        let ((outline, _), mode) = (shared.outline().await, planner.mode());
        let evaluation = Evaluation::new(shared, outline, Stage::Plan(mode));
        let mut problems = Diagnostics::new();
        let moved = match shared.options.only_imports() {
            true => HashSet::new(),
            false => moves::carry_out(&shared.config, planner, &mut problems),
        };
        _ = evaluation.report(problems);
        let addresses = planner.recorded();
        let mut recorded = HashMap::<_, HashMap<_, Vec<_>>>::new();
        for address in &addresses {
            let modules = recorded.entry(address.block()).or_default();
            modules.entry(address.module.clone()).or_default().push(address.key.clone());
        }
        let selection = Selection::new(outline, &shared.options);
        let teardown = removal::Teardown::new(&shared.options, planner, &addresses);
        let (imports, pending, triggers, populated, failed) = Default::default();
        let mut planning = Self {
            evaluation,
            mode,
            selection,
            recorded,
            moved,
            teardown,
            imports,
            pending,
            triggers,
            populated,
            waiting: RefCell::default(),
            failed,
        };
        planning.cover_providers_of_removals(planner, &addresses);
        planning
    }

    pub(crate) async fn run(&self, planner: &dyn Planner) -> ProgramOutcome {
        let evaluation = &self.evaluation;
        let has_work = self.mode != Mode::Destroy || !self.recorded.is_empty();
        if has_work && self.admit_import_command().is_ok() {
            self.sweep(planner).await;
        }
        if !self.failed.get() && self.mode != Mode::Destroy {
            self.run_checks(planner).await;
        }
        if !self.failed.get() {
            self.refuse_unused_imports();
        }
        if !evaluation.shared.options.only_imports() {
            _ = evaluation.report(move_rules::check(evaluation));
            self.warn_of_selection();
        }
        let waiting = self.selection.without(&evaluation.outline, |id| self.is_waiting(id));
        let outcome = evaluation.outcome(&waiting);
        let relevant = self.relevant(planner, &outcome);
        let ephemeral =
            if self.mode == Mode::Normal { evaluation.ephemerals() } else { Vec::new() };
        ProgramOutcome { relevant, ephemeral, diagnostics: evaluation.take_problems(), ..outcome }
    }

    /// Whether every node has had its turn, in a plan of changes.
    pub(crate) fn is_whole(&self) -> bool {
        !self.failed.get() && self.mode == Mode::Normal
    }

    /// Whether this is a resource that has no instance in the plan.
    pub(crate) fn left_empty(&self, id: NodeId) -> bool {
        let is_resource = self.evaluation.outline.resource(id).is_some();
        is_resource && !self.populated.borrow().contains(&id)
    }

    pub(crate) async fn provider(
        &self,
        address: &ProviderAddress,
    ) -> Result<(Rc<dyn Provider>, Option<Barrier>), Diagnostics> {
        // The evaluation holds the cause of a failure, and reports it at the end.
        let provider = self.evaluation.provider(address).await.map_err(|_| Diagnostics::new())?;
        let spot = self.evaluation.provider_spot(address).await.ok().flatten();
        Ok((provider, spot.and_then(|spot| spot.slot().barrier)))
    }

    async fn sweep(&self, planner: &dyn Planner) {
        let outline = &self.evaluation.outline;
        let (mut schedule, mut running) = (outline.schedule(), FuturesUnordered::new());
        loop {
            while let Some(turn) = schedule.next_turn() {
                match turn {
                    Turn::Skip(_) => self.failed.set(true),
                    Turn::Run(id) if !self.selection.covers(id) || outline.is_check(id) => {
                        schedule.end(id, true)
                    }
                    Turn::Run(id) if outline.resource(id).is_some() => {
                        running
                            .push(async move { (id, self.plan_resource(planner, id, None).await) });
                    }
                    Turn::Run(id) => schedule.end(id, self.noting(self.plan_value(planner, id))),
                }
            }
            let Some((id, result)) = running.next().await else { return };
            schedule.end(id, self.noting(result));
        }
    }

    fn noting(&self, result: Result<(), Halted>) -> bool {
        self.failed.set(self.failed.get() || result.is_err());
        result.is_ok()
    }

    /// `check` blocks look at the finished infrastructure, so they come after everything else.
    async fn run_checks(&self, planner: &dyn Planner) {
        let (evaluation, outline) = (&self.evaluation, &self.evaluation.outline);
        let checks = (0..outline.nodes.len())
            .filter(|id| outline.is_check(*id) && self.selection.covers(*id));
        let (data, checks): (Vec<_>, Vec<_>) =
            checks.partition(|id| outline.resource(*id).is_some());
        if !data.is_empty() {
            let spots = outline.resources().flat_map(|(id, ..)| evaluation.spots(id));
            let written = spots.filter_map(|spot| spot.slot().barrier).collect();
            let everything =
                Some(planner.barrier(BarrierEdges { written, ..BarrierEdges::default() }));
            join_all(data.iter().map(|id| self.plan_resource(planner, *id, everything))).await;
        }
        for id in checks {
            _ = self.plan_value(planner, id);
            evaluation.spots(id).iter().for_each(|spot| evaluation.note_unread_data(spot));
        }
    }

    /// Any node but a resource.
    fn plan_value(&self, planner: &dyn Planner, id: NodeId) -> Result<(), Halted> {
        let evaluation = &self.evaluation;
        let mut result = Ok(());
        for spot in evaluation.spots(id) {
            evaluation.value(&spot);
            result = result.and(spot.held().unwrap_or(Err(Halted)).map(drop));
            self.postpone_if_unknown(planner, &spot);
            let barrier = join(planner, self.waits(&spot));
            spot.slot().barrier = barrier;
        }
        evaluation.expect_verdicts(id);
        let follows = self.follows(id);
        match evaluation.outline.nodes[id].kind {
            Kind::Import(position) if !follows => {
                result.and_then(|()| self.register_import(position))
            }
            _ => result,
        }
    }

    fn waits(&self, spot: &Spot) -> BarrierEdges {
        let mut waits = BarrierEdges::default();
        for (need, cause) in self.evaluation.needs(spot) {
            let list =
                if cause == Cause::Written { &mut waits.written } else { &mut waits.referenced };
            list.extend(need.slot().barrier);
        }
        waits.referenced.sort_unstable();
        waits.referenced.dedup();
        waits
    }

    fn warn_of_selection(&self) {
        if self.selection.is_partial() {
            let detail = "With -target or -exclude, the plan may not hold all the changes that the configuration asks for.";
            let problem = Diagnostic::warning("Resource targeting is in effect", detail);
            _ = self
                .evaluation
                .report(problem.hint("Use these flags to recover from errors, not routinely."));
        }
    }
}

/// One barrier for all of `waits`, which is new only if it has to be.
fn join(planner: &dyn Planner, waits: BarrierEdges) -> Option<Barrier> {
    match (&waits.instances[..], &waits.written[..], &waits.referenced[..]) {
        ([], [], []) => None,
        ([], [], [only]) => Some(*only),
        _ => Some(planner.barrier(waits)),
    }
}
