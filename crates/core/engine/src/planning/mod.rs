//! Making a plan. The program announces the instances that it wants, each is planned with its
//! provider, and whatever else is in the state is planned for removal.
//!
//! A *pass* is one evaluation of the program. Most plans take one; [`AnotherPass`] lists the reasons
//! for more. A *round* is one plan and its apply. What cannot be planned yet, such as a block with
//! an unknown `for_each`, waits for a later round, which the engine's caller starts.

mod apply_scope;
mod assemble;
mod before_destroy;
mod drift;
mod forecast;
mod instances;
mod interrupted;
mod invocations;
mod later_round;
mod moves;
mod postponed_replacements;
mod reads;
mod removals;
mod still_used;
mod unknown_settings;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use async_trait::async_trait;
use futures_util::future::join_all;
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::plan::{Drift, Plan};
use trueup_model::state::{Instance, State};
use trueup_model::{
    Action, Barrier, BarrierEdges, BlockAddress, Desired, Halted, InstanceAddress, Mode,
    ObjectAddress, Planned, Planner, PriorState, ProgramOutcome, Provider, ProviderAddress,
    Readiness, Trace, WaitCause,
};
use trueup_value::{Origins, Path, Value};

use crate::instance::{ObjectHandle, RecordedObject};
use crate::phase::{PerProvider, Phase};
use crate::plan_entry::PlanEntry;
use crate::session::Session;
use crate::unsupported;
use before_destroy::Refresh;
use later_round::{HeldBack, LaterRound};
use moves::Moves;
use reads::DataSourceReads;
use unknown_settings::ProvisionalProvider;

pub struct PlanOptions {
    pub mode: Mode,
    /// Whether to read each object in the state again.
    pub refresh: bool,
    /// The instances named by `-replace`.
    pub replace: Vec<InstanceAddress>,
    /// The instances named by `-repair`, whose drift rules would otherwise only report.
    pub repair: Vec<InstanceAddress>,
}

/// Plans as much as can be planned. If the diagnostics hold an error, the plan is marked `errored`.
pub async fn plan(
    session: &Session<'_>,
    state: &State,
    options: &PlanOptions,
) -> (Plan, Diagnostics) {
    plan_next_round(session, state, options, &HashSet::new()).await
}

/// Like [`plan`], but the instances that earlier rounds of this run have `finished` are taken as
/// the state has them. They are neither read nor changed again.
pub async fn plan_next_round(
    session: &Session<'_>,
    state: &State,
    options: &PlanOptions,
    finished: &HashSet<InstanceAddress>,
) -> (Plan, Diagnostics) {
    let reads = DataSourceReads::default();
    if !before_destroy::applies(session, state, options) {
        return plan_in_passes(session, state, options, finished, &reads).await;
    }
    match Box::pin(before_destroy::refresh(session, state, &reads)).await {
        Refresh::Done(refreshed) => {
            let ((replace, repair), reads) = (Default::default(), DataSourceReads::default());
            let options = PlanOptions { mode: Mode::Destroy, refresh: false, replace, repair };
            plan_in_passes(session, &refreshed, &options, finished, &reads).await
        }
        Refresh::Failed(problems) => {
            let (prior, without_rules) = (state.clone(), session.rules.is_none());
            let plan = Plan { mode: Mode::Destroy, errored: true, ..Plan::default() };
            (Plan { prior, without_rules, ..plan }, problems)
        }
        Refresh::Inconclusive => plan_in_passes(session, state, options, finished, &reads).await,
    }
}

async fn plan_in_passes(
    session: &Session<'_>,
    state: &State,
    options: &PlanOptions,
    finished: &HashSet<InstanceAddress>,
    reads: &DataSourceReads,
) -> (Plan, Diagnostics) {
    let mut later_round = LaterRound::default();
    loop {
        let phase = Phase::new(session, state, session.refresh_parallelism);
        let pass = PlanningPass::new(&phase, options, finished, &later_round, reads, state);
        let (plan, another_pass) = pass.run(state).await;
        later_round = match another_pass {
            None => return (plan, phase.take_problems()),
            // With more data sources read, the instances that were held back may not have to wait.
            Some(AnotherPass::ReadDataSources) => LaterRound::default(),
            Some(AnotherPass::HoldBack(instances)) => later_round.also_holding(instances),
        };
        reads.keep_warnings(phase.take_problems());
    }
}

/// Why a pass's plan is thrown away, and the program is evaluated again.
enum AnotherPass {
    /// Something had to wait for data sources that were not read because their provider's settings
    /// are unknown. OpenTofu would have read them, so the next pass tries to.
    ReadDataSources,
    /// These instances were planned, but must be applied together with or after something that waits
    /// for a later round. The next pass makes them wait too, and so also everything that reads them.
    HoldBack(HeldBack),
}

/// One evaluation of the program. It is the `Planner` that the program announces its instances to.
struct PlanningPass<'a> {
    phase: &'a Phase<'a>,
    options: &'a PlanOptions,
    finished: &'a HashSet<InstanceAddress>,
    later_round: &'a LaterRound,
    reads: &'a DataSourceReads,
    /// Whether this pass only refreshes the state for a destroy.
    precedes_destroy: bool,
    /// The state as it was recorded, with the moves so far.
    state: RefCell<State>,
    moves: Moves,
    barriers: RefCell<Vec<BarrierEdges>>,
    providers: PerProvider<(Rc<dyn Provider>, Option<Barrier>)>,
    /// Holds `None` for a provider whose settings are known.
    provisional: PerProvider<Option<Rc<ProvisionalProvider>>>,
    announced: RefCell<HashSet<InstanceAddress>>,
    /// The entries are boxed because a `BTreeMap` that is filled in order leaves its nodes half empty.
    entries: RefCell<BTreeMap<ObjectAddress, Box<PlanEntry>>>,
    /// The data sources that a destroy drops from the state.
    discarded: RefCell<Vec<InstanceAddress>>,
}

impl<'a> PlanningPass<'a> {
    fn new(
        phase: &'a Phase<'a>,
        options: &'a PlanOptions,
        finished: &'a HashSet<InstanceAddress>,
        later_round: &'a LaterRound,
        reads: &'a DataSourceReads,
        state: &State,
    ) -> Self {
        Self {
            phase,
            options,
            finished,
            later_round,
            reads,
            precedes_destroy: false,
            state: RefCell::new(state.clone()),
            moves: Moves::default(),
            barriers: RefCell::default(),
            providers: PerProvider::new(),
            provisional: PerProvider::new(),
            announced: RefCell::default(),
            entries: RefCell::default(),
            discarded: RefCell::default(),
        }
    }

    /// Plans the instances that the program announces, and then the removal of the others.
    async fn plan_objects(&self) -> ProgramOutcome {
        let (phase, Session { program, interrupt, .. }) = (self.phase, self.phase.session);
        let mut outcome = program.plan(self).await;
        _ = phase.report(std::mem::take(&mut outcome.diagnostics));
        phase.trace(Trace::ProgramEnded);
        // After a failure, an instance that was not announced may still be wanted.
        if !phase.has_failed() || program.knows_removals_after_failure() && !interrupt.is_raised() {
            self.plan_removals().await;
        }
        outcome
    }

    fn report_interrupt(&self) {
        if self.phase.session.interrupt.is_raised() {
            let detail = "The plan was interrupted. Nothing was changed.";
            self.phase.halt(Diagnostic::error("Operation cancelled", detail));
        }
    }

    async fn run(self, recorded: &State) -> (Plan, Option<AnotherPass>) {
        let Self { phase, later_round, reads, .. } = self;
        let program = phase.session.program;
        let work = async {
            let outcome = self.plan_objects().await;
            let invocations =
                if phase.has_failed() { Vec::new() } else { self.plan_invocations().await };
            self.review_calls_in_flight();
            let moved = self.unrefreshed_moves().await;
            let lacking = unsupported::find(self.entries.borrow().values().map(Box::as_ref), phase);
            _ = phase.report(program.end_plan().await);
            (outcome, invocations, lacking, moved)
        };
        let stop = async || _ = join_all(self.providers.ready().iter().map(|it| it.0.stop())).await;
        let (outcome, invocations, unsupported, moved) = phase.run(work, stop).await;
        self.report_interrupt();
        let (mut plan, held) = self.assemble(outcome, invocations, recorded);
        plan.drift.extend(moved);
        plan.drift.sort_by(|a, b| a.address.cmp(&b.address));
        let another_pass = if reads.take_new_requests() {
            Some(AnotherPass::ReadDataSources)
        } else {
            (!held.is_empty() && later_round.can_hold_more()).then_some(AnotherPass::HoldBack(held))
        };
        let another_pass = another_pass.filter(|_| !plan.errored);
        (Plan { unsupported, ..plan }, another_pass)
    }

    /// In a refresh-only plan, the moves of objects that `-target` or `-exclude` keeps from being
    /// read. The apply records these too, so the plan shows them.
    async fn unrefreshed_moves(&self) -> Vec<Drift> {
        if self.options.mode != Mode::RefreshOnly {
            return Vec::new();
        }
        let describe = async |to: InstanceAddress| {
            let address = to.current();
            let is_listed = to.is_managed() && !self.entries.borrow().contains_key(&address);
            let RecordedObject { object, provider, moved_from } =
                self.recorded_object(&address).filter(|_| is_listed)?;
            let catalog = self.phase.session.providers.catalog(&provider.source).await.ok()?;
            let schema = catalog.resource(to.resource.mode, &to.resource.type_name).ok()??;
            let value = object.stored.decode(schema.block.ty())?;
            let value = value.with_sensitive_paths(&object.sensitive);
            let after = trueup_provider_contract::mark_sensitive(&schema.block, &value);
            let (action, before) = (Action::NoOp, after.clone());
            Some(Drift { address, moved_from, provider, action, before, after })
        };
        let moved = join_all(self.moves.destinations().into_iter().map(&describe)).await;
        moved.into_iter().flatten().collect()
    }

    async fn configured(
        &self,
        provider: &ProviderAddress,
    ) -> Result<(Rc<dyn Provider>, Option<Barrier>), Halted> {
        let configure = async || self.phase.session.program.provider(provider).await;
        self.providers.get(self.phase, provider, configure).await
    }

    /// Also returns the barrier that the provider's settings depend on.
    async fn handle(
        &self,
        address: ObjectAddress,
        provider: &ProviderAddress,
        inputs_after: Option<Barrier>,
    ) -> Result<(ObjectHandle<'a>, Option<Barrier>), Halted> {
        let (running, after) = self.configured(provider).await?;
        let instance = &address.instance;
        self.phase.trace(Trace::Planning { instance, after: &[inputs_after, after] });
        Ok((ObjectHandle::new(self.phase, address, provider, running)?, after))
    }

    fn recorded_object(&self, address: &ObjectAddress) -> Option<RecordedObject> {
        RecordedObject::of(&self.state.borrow(), address, self.moves.source_of(&address.instance))
    }
}

#[async_trait(?Send)]
impl Planner for PlanningPass<'_> {
    fn mode(&self) -> Mode {
        self.options.mode
    }

    fn refreshes(&self) -> bool {
        self.options.refresh
    }

    fn precedes_destroy(&self) -> bool {
        self.precedes_destroy
    }

    fn barrier(&self, edges: BarrierEdges) -> Barrier {
        let mut barriers = self.barriers.borrow_mut();
        let barrier = Barrier(barriers.len() as u32);
        self.phase.trace(Trace::Barrier(barrier, &edges));
        barriers.push(edges);
        barrier
    }

    async fn announce(&self, desired: Desired, readiness: Readiness) -> Result<Planned, Halted> {
        self.plan_or_postpone(desired, readiness).await
    }

    fn last_value(&self, address: &InstanceAddress) -> Option<Value> {
        self.planned_or_last_value(address)
    }

    fn postpone(&self, subject: String, argument: &str, awaited: &Origins, needs: &[BlockAddress]) {
        if self.later_round.waits_only_for_reads(awaited, needs) {
            self.reads.request(needs);
        }
        let what = format!("its {argument}");
        self.later_round.note_unknown(subject, WaitCause::UnknownInstances, &what, awaited, needs);
    }

    fn trigger_later(&self, address: InstanceAddress, source: InstanceAddress, path: Path) {
        self.later_round.triggers.borrow_mut().push((address, source, path));
    }
}

impl PriorState for PlanningPass<'_> {
    fn recorded(&self) -> Vec<InstanceAddress> {
        self.state.borrow().instances.keys().cloned().collect()
    }

    fn record(&self, address: &InstanceAddress) -> Option<(ProviderAddress, Vec<BlockAddress>)> {
        let state = self.state.borrow();
        let instance = state.instances.get(address)?;
        let dependencies = instance.objects().flat_map(|(_, it)| it.dependencies.iter().cloned());
        Some((instance.provider.clone(), dependencies.collect()))
    }

    fn instance(&self, address: &InstanceAddress) -> Option<Instance> {
        let mut instance = self.state.borrow().instances.get(address)?.clone();
        if let Some(entry) = self.entries.borrow().get(&address.current()) {
            instance.current = entry.decision.prior.clone().or(instance.current);
        }
        Some(instance)
    }

    fn has_records_of(&self, provider: &ProviderAddress) -> bool {
        self.state.borrow().instances.values().any(|instance| instance.provider == *provider)
    }

    fn relocate(&self, from: &InstanceAddress, to: &InstanceAddress) -> bool {
        self.moves.make(&mut self.state.borrow_mut(), from, to)
    }
}
