//! Carries out single steps of a plan. It knows nothing about their order.

mod assumed_settings;
mod delete;
mod invoke;
mod widen;
mod write;

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;

use futures_util::future::join_all;
use tokio::time::{Instant, Sleep, sleep_until};
use trueup_diagnostic::Diagnostic;
use trueup_model::plan::{Change, Plan, Step};
use trueup_model::provider::ProviderObject;
use trueup_model::{
    Action, Activity, ApplyResults, DeposedKey, Event, Halted, InstanceAddress, InstanceStatus,
    ObjectAddress, ProgramRun, Provider, ProviderAddress,
};
use trueup_value::Value;

use super::journal_writer::JournalWriter;
use crate::checking::FinalChecks;
use crate::instance::{ObjectHandle, shown_id};
use crate::phase::{PerProvider, Phase};
use crate::session::Interrupt;
use crate::slots::Slot;
use assumed_settings::AssumedSettings;

pub(super) struct Executor<'a> {
    pub(super) phase: &'a Phase<'a>,
    pub(super) plan: &'a Plan,
    pub(super) writer: &'a JournalWriter<'a>,
    pub(super) checks: FinalChecks<'a>,
    pub(super) program: Rc<dyn ProgramRun>,
    pub(super) results: Rc<ApplyResults>,
    pub(super) assumed_settings: AssumedSettings<'a>,
    /// The instances that have their final values. Only filled if another round may follow, or if
    /// the plan invokes actions.
    pub(super) finished: RefCell<HashSet<InstanceAddress>>,
    /// Once this is raised no new step starts, but the calls in flight run to their end.
    pub(super) program_failed: Interrupt,
    providers: PerProvider<Rc<dyn Provider>>,
}

/// A change while it is applied. A replacement or a widened update has two steps, which share this.
pub(super) struct Task<'a> {
    pub(super) change: &'a Change,
    /// The priority of the running step, for getting a parallelism slot.
    pub(super) priority: Cell<u64>,
    /// The running step recreates an object that this apply has deleted.
    pub(super) recreates: Cell<bool>,
    /// A replacement's delete passes its slot on to the create, to keep the outage short.
    pub(super) slot: RefCell<Option<Slot>>,
    /// The key under which a create-before-destroy replacement has deposed the old object.
    pub(super) deposed_as: RefCell<Option<DeposedKey>>,
    /// The object after the first write of a widened update.
    widened: RefCell<Option<ProviderObject>>,
    /// The create step of a rechecked replacement has kept the old object, or deleted it itself.
    skips_delete: Cell<bool>,
}

impl<'a> Task<'a> {
    pub(super) fn new(change: &'a Change) -> Self {
        let (priority, recreates, slot, deposed_as, widened, skips_delete) = Default::default();
        Self { change, priority, recreates, slot, deposed_as, widened, skips_delete }
    }
}

pub(super) enum Performed {
    /// The step changed something in the cloud.
    Changed,
    Unchanged,
    /// The step did nothing, because its inputs are not known yet. It can be tried again.
    InputsUnknown,
}

pub(super) type StepResult = Result<Performed, Halted>;

impl<'a> Executor<'a> {
    /// Starts the program's apply phase.
    pub(super) fn new(
        phase: &'a Phase<'a>,
        plan: &'a Plan,
        writer: &'a JournalWriter<'a>,
        checks: FinalChecks<'a>,
    ) -> Self {
        let results = Rc::new(ApplyResults::initial(plan));
        Self {
            phase,
            plan,
            writer,
            checks,
            program: phase.session.program.start(plan.mode, results.clone()),
            results,
            assumed_settings: AssumedSettings::new(plan),
            finished: RefCell::default(),
            program_failed: Interrupt::default(),
            providers: PerProvider::new(),
        }
    }

    pub(super) async fn perform(&self, task: &Task<'_>, step: Step) -> StepResult {
        let change = task.change;
        if self.assumed_settings.needs_confirming(change) {
            Box::pin(self.assumed_settings.confirm(self, task)).await?;
        }
        let is_second_step = change.action == Action::CreateThenDelete && step == Step::Delete
            || change.action == Action::DeleteThenCreate && step == Step::Create;
        if change.imported.is_some() && !is_second_step && step != Step::Widen {
            self.notify_done(change, Activity::Import);
        }
        match step {
            Step::Keep => self.finish(change, &change.before.value, Performed::Unchanged).await,
            Step::Forget => self.forget(change).await,
            Step::Invoke => Ok(Performed::Unchanged),
            Step::Delete if task.skips_delete.get() => Ok(Performed::Unchanged),
            Step::Delete => self.delete(task).await,
            Step::Read | Step::Create | Step::Widen | Step::Update => {
                let inputs = self.program.inputs(&change.address.instance).await;
                let inputs = inputs.map_err(|problems| self.phase.halt(problems))?;
                match step {
                    _ if !inputs.config.is_wholly_known() => Ok(Performed::InputsUnknown),
                    Step::Widen => self.widen(task, &inputs).await,
                    _ if change.adjustments.recheck.is_some() => {
                        Box::pin(self.replace_if_needed(task, &inputs)).await
                    }
                    _ => self.read_or_write(task, &inputs).await,
                }
            }
        }
    }

    /// Gives an instance's final value to the program, which checks its postconditions.
    async fn finish(&self, change: &Change, value: &Value, performed: Performed) -> StepResult {
        let address = &change.address.instance;
        self.results.set(address, InstanceStatus::Done(value.clone()));
        let Plan { waiting, assumptions, invocations, .. } = self.plan;
        if !waiting.is_empty() || !assumptions.is_empty() || !invocations.is_empty() {
            self.finished.borrow_mut().insert(address.clone());
        }
        let problems = self.program.done(address, change.action, value).await;
        self.phase.report(problems).map(|()| performed)
    }

    /// Fails an instance whose inputs are still unknown when there is nothing left to wait for.
    pub(super) async fn refuse_unknown_inputs(
        &self,
        address: &ObjectAddress,
        provider: &ProviderAddress,
    ) -> StepResult {
        let detail = "Some inputs are still unknown, though all that they depend on is done.";
        let hint = "If -target or -exclude leaves out an instance that this one reads, include it. Otherwise apply again, and report a bug in trueup if this comes back.";
        let problem = Diagnostic::error("Configuration contains unknown value", detail).hint(hint);
        Err(self.handle(address, provider).await?.fail(problem))
    }

    pub(super) async fn handle(
        &self,
        address: &ObjectAddress,
        provider: &ProviderAddress,
    ) -> Result<ObjectHandle<'a>, Halted> {
        let configure = async || self.program.provider(provider).await;
        let running = self.providers.get(self.phase, provider, configure).await?;
        ObjectHandle::new(self.phase, address.clone(), provider, running)
    }

    pub(super) async fn stop_providers(&self) {
        join_all(self.providers.ready().iter().map(|it| it.stop())).await;
    }

    pub(super) async fn slot_for(&self, task: &Task<'_>) -> Result<Slot, Halted> {
        self.slot(task.priority.get(), task.recreates.get()).await
    }

    pub(super) async fn slot(&self, priority: u64, recreates: bool) -> Result<Slot, Halted> {
        let slot = self.unless_stopped(recreates, self.phase.slot(priority)).await??;
        self.writer.ensure_calls_allowed().map(|()| slot)
    }

    /// Waits for `wait`, unless the run is interrupted or the program fails first. A step that
    /// `recreates` an object goes on after the program has failed: without the rules' waits, it
    /// might have been done already, and stopping it would lose the object.
    pub(super) async fn unless_stopped<T>(
        &self,
        recreates: bool,
        wait: impl Future<Output = T>,
    ) -> Result<T, Halted> {
        let wait = async {
            if recreates { Ok(wait.await) } else { self.program_failed.unless_raised(wait).await }
        };
        self.phase.session.interrupt.unless_raised(wait).await?
    }

    /// Whether this apply has deleted the instance's object, and has not created a new one yet.
    pub(super) fn has_deleted(&self, address: &InstanceAddress) -> bool {
        let address = address.current();
        self.writer.object(&address).is_none()
            && self.plan.change(&address).is_some_and(|it| it.action.deletes())
    }

    /// Tells the user that `object` waits for earlier changes to propagate, and returns that wait.
    pub(super) fn settle(&self, object: ObjectAddress, until: Instant, reason: &str) -> Sleep {
        let remaining = until - Instant::now();
        self.phase.notify(Event::Settling { object, remaining, reason: reason.into() });
        sleep_until(until)
    }

    /// Reports an activity that needs no provider call, and so ends as soon as it starts.
    pub(super) fn notify_done(&self, change: &Change, activity: Activity) {
        let (object, id) = (change.address.clone(), shown_id(&change.before.value));
        self.phase.notify(Event::Started { object: object.clone(), activity, id: id.clone() });
        self.phase.notify(Event::Finished { object, activity, id, elapsed: Default::default() });
    }
}
