//! Making a plan: the program announces what it wants, and what is left in the state is removed.

mod assemble;
mod findings;
mod foreseeing;
mod instances;
mod interrupted;
pub(crate) mod outputs;
mod postponing;
mod reads;
mod removals;
mod rounds;
mod settings;
mod still_used;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::join_all;
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::plan::Plan;
use trueup_model::state::State;
use trueup_model::{
    Action, Barrier, BarrierEdges, BlockAddress, DependencyIndex, Desired, Halted, InstanceAddress,
    Mode, ObjectAddress, Output, Planned, Planner, Provider, ProviderAddress,
};
use trueup_model::{Readiness, Trace, WaitCause};
use trueup_value::{Origin, Origins, Path, Str, Value};

use crate::instance::{Decision, Handle, Known};
use crate::session::{Phase, ProviderTable, Session, stopping_on_interrupt};
use reads::Reads;
use rounds::{Held, Rounds};
use settings::Provisional;

/// Holding an instance back can make a rule hold another, but this seldom goes far.
const MOST_PASSES: usize = 4;

pub struct PlanOptions {
    pub mode: Mode,
    /// Whether to read each recorded object again.
    pub refresh: bool,
    /// Instances to replace even if they could stay.
    pub replace: Vec<InstanceAddress>,
    /// Instances whose drift is to be repaired, where a rule does so only on demand.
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

/// As [`plan`], but the instances that earlier rounds of this run have `settled` stay as the state
/// has them. They are neither read nor changed again.
pub async fn plan_next_round(
    session: &Session<'_>,
    state: &State,
    options: &PlanOptions,
    settled: &HashSet<InstanceAddress>,
) -> (Plan, Diagnostics) {
    let (mut rounds, reads, mut passes) = (Rounds::default(), Reads::default(), 1);
    loop {
        rounds.is_last_pass = passes == MOST_PASSES;
        let pass = Pass { settled, reads: &reads, rounds: &rounds };
        let (plan, problems, more) = plan_once(session, state, options, pass).await;
        let reads_more = reads.call_for_another_pass();
        if plan.errored || !reads_more && (more.is_empty() || rounds.is_last_pass) {
            return (plan, problems);
        }
        reads.keep_warnings(problems);
        // With more data sources read, what was to be held may not have to wait at all.
        (rounds, passes) = match reads_more {
            true => (Rounds::default(), 1),
            false => (rounds.also_holding(more), passes + 1),
        };
    }
}

/// What one pass over the program takes over from earlier passes and rounds.
struct Pass<'a> {
    settled: &'a HashSet<InstanceAddress>,
    reads: &'a Reads,
    rounds: &'a Rounds,
}

/// Also returns what else should wait for a later round.
async fn plan_once(
    session: &Session<'_>,
    state: &State,
    options: &PlanOptions,
    Pass { settled, reads, rounds }: Pass<'_>,
) -> (Plan, Diagnostics, Held) {
    let phase = Phase::new(session, state, session.refresh_parallelism);
    let planning = Planning {
        rounds,
        settled,
        reads,
        provisional: ProviderTable::new(),
        unread: RefCell::default(),
        origins: RefCell::default(),
        phase: &phase,
        options,
        state: RefCell::new(state.clone()),
        moved: RefCell::default(),
        barriers: RefCell::default(),
        providers: ProviderTable::new(),
        announced: RefCell::default(),
        entries: RefCell::default(),
        discarded: RefCell::default(),
    };
    let work = async {
        let mut outcome = session.program.plan(&planning).await;
        let _ = phase.report(std::mem::take(&mut outcome.diagnostics));
        session.observer.trace(Trace::ProgramEnded);
        // After a failure, an instance that was not announced may still be wanted.
        if !phase.has_failed() {
            planning.plan_removals().await;
        }
        planning.review_calls_in_flight();
        let _ = phase.report(session.program.end_plan().await);
        outcome
    };
    let stop = async || _ = join_all(planning.providers.ready().iter().map(|it| it.0.stop())).await;
    let outcome = stopping_on_interrupt(&session.interrupt, phase.slots.serve(work), stop).await;
    if session.interrupt.is_raised() {
        phase.halt(Diagnostic::error(
            "Operation cancelled",
            "The plan was interrupted. Nothing was changed.",
        ));
    }
    let (plan, held) = planning.assemble(outcome, state);
    (plan, phase.take_problems(), held)
}

struct Planning<'a> {
    phase: &'a Phase<'a>,
    options: &'a PlanOptions,
    /// The state as it was recorded, but for moves.
    state: RefCell<State>,
    /// Where each moved instance was recorded.
    moved: RefCell<HashMap<InstanceAddress, InstanceAddress>>,
    barriers: RefCell<Vec<BarrierEdges>>,
    providers: ProviderTable<(Rc<dyn Provider>, Option<Barrier>)>,
    provisional: ProviderTable<Option<Rc<Provisional>>>,
    /// The data sources that are put off only because their providers cannot read yet.
    unread: RefCell<HashMap<BlockAddress, ProviderAddress>>,
    rounds: &'a Rounds,
    settled: &'a HashSet<InstanceAddress>,
    reads: &'a Reads,
    /// The instance that each origin stands for, and the blocks that it depends on.
    origins: RefCell<Vec<(InstanceAddress, Arc<[BlockAddress]>)>>,
    announced: RefCell<HashSet<InstanceAddress>>,
    /// Boxed, since a map that is filled in order leaves half of its room empty.
    entries: RefCell<BTreeMap<ObjectAddress, Box<Entry>>>,
    discarded: RefCell<Vec<InstanceAddress>>,
}

/// What planning learnt about one object.
pub(crate) struct Entry {
    pub(crate) decision: Decision,
    /// What its provider's settings wait for.
    pub(crate) provider_after: Option<Barrier>,
    /// Absent if the object is only being removed.
    pub(crate) wanted: Option<Wanted>,
}

impl Entry {
    /// The blocks that the object may rely on: those in the state, and those that it will have.
    pub(crate) fn dependencies(&self) -> &[BlockAddress] {
        let Decision { prior, change, .. } = &self.decision;
        prior.as_ref().map_or(&change.dependencies, |object| &object.dependencies)
    }

    pub(crate) fn ancestry(entries: &[Entry]) -> Option<DependencyIndex> {
        DependencyIndex::new(
            entries.iter().map(|it| (&it.decision.change.address.instance, it.dependencies())),
        )
    }
}

pub(crate) struct Wanted {
    pub(crate) origin: Origin,
    pub(crate) after: Option<Barrier>,
    pub(crate) config: Value,
    /// The planned value as its readers saw it.
    pub(crate) seen: Value,
    /// It is replaced, and the old object stays until a later round.
    pub(crate) keeps_old: bool,
}

impl<'a> Planning<'a> {
    async fn configured(
        &self,
        provider: &ProviderAddress,
    ) -> Result<(Rc<dyn Provider>, Option<Barrier>), Halted> {
        let ask = async || self.phase.session.program.provider(provider).await;
        self.providers.get(self.phase, provider, ask).await
    }

    async fn handle(
        &self,
        address: ObjectAddress,
        provider: &ProviderAddress,
        inputs_after: Option<Barrier>,
    ) -> Result<(Handle<'a>, Option<Barrier>), Halted> {
        let (running, after) = self.configured(provider).await?;
        let turn = Trace::Planning { instance: &address.instance, after: &[inputs_after, after] };
        self.phase.session.observer.trace(turn);
        Ok((Handle::new(self.phase, address, provider, running)?, after))
    }

    fn known(&self, address: &ObjectAddress) -> Option<Known> {
        let state = self.state.borrow();
        Some(Known {
            object: state.object(address)?.clone(),
            provider: state.instances.get(&address.instance)?.provider.clone(),
            moved_from: self.moved.borrow().get(&address.instance).cloned(),
        })
    }
}

pub(crate) fn announced_twice(address: &InstanceAddress) -> Diagnostic {
    Diagnostic::error(
        "Duplicate resource instance",
        format!("The program declares {address} more than once."),
    )
    .hint("Give each resource a name of its own.")
}

impl trueup_model::PriorState for Planning<'_> {
    fn recorded(&self) -> Vec<InstanceAddress> {
        self.state.borrow().instances.keys().cloned().collect()
    }

    fn record(&self, address: &InstanceAddress) -> Option<(ProviderAddress, Vec<BlockAddress>)> {
        let state = self.state.borrow();
        let instance = state.instances.get(address)?;
        let dependencies = instance.objects().flat_map(|(_, it)| it.dependencies.iter().cloned());
        Some((instance.provider.clone(), dependencies.collect()))
    }

    fn has_records_of(&self, provider: &ProviderAddress) -> bool {
        self.state.borrow().instances.values().any(|instance| instance.provider == *provider)
    }

    fn relocate(&self, from: &InstanceAddress, to: &InstanceAddress) -> bool {
        let instances = &mut self.state.borrow_mut().instances;
        if instances.contains_key(to) {
            return false;
        }
        if let Some(instance) = instances.remove(from) {
            instances.insert(to.clone(), instance);
            let mut moved = self.moved.borrow_mut();
            let first = moved.remove(from).unwrap_or_else(|| from.clone());
            moved.extend((first != *to).then(|| (to.clone(), first)));
        }
        true
    }

    fn changes_output(&self, name: &Str, output: &Output) -> bool {
        outputs::change(name, self.state.borrow().outputs.get(name), Some(output)).action
            != Action::NoOp
    }
}

#[async_trait(?Send)]
impl Planner for Planning<'_> {
    fn mode(&self) -> Mode {
        self.options.mode
    }

    fn last_value(&self, address: &InstanceAddress) -> Option<Value> {
        self.planned_or_last_value(address)
    }

    fn trigger_later(&self, address: InstanceAddress, source: InstanceAddress, path: Path) {
        self.rounds.triggers.borrow_mut().push((address, source, path));
    }

    fn barrier(&self, waits: BarrierEdges) -> Barrier {
        let mut barriers = self.barriers.borrow_mut();
        let barrier = Barrier(barriers.len() as u32);
        self.phase.session.observer.trace(Trace::Barrier(barrier, &waits));
        barriers.push(waits);
        barrier
    }

    async fn announce(&self, desired: Desired, readiness: Readiness) -> Result<Planned, Halted> {
        self.plan_or_postpone(desired, readiness).await
    }

    fn postpone(&self, subject: String, argument: &str, awaited: &Origins, needs: &[BlockAddress]) {
        self.demand_reads_for_instances(awaited, needs);
        let what = format!("its {argument}");
        self.note_unknown(subject, WaitCause::UnknownInstances, &what, awaited, needs);
    }
}
