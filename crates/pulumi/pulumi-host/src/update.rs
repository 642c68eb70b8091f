//! The program while the engine applies its plan.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::task::JoinHandle;
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::imperative::{AnnouncedInstance, ImperativeRun, ProgramEvent};
use trueup_model::provider::Json;
use trueup_model::{
    Action, ApplyResults, Desired, Halted, Ignored, Inputs, InstanceAddress, InstanceStatus, Mode,
    ObjectAddress, Planned, ProgramOutcome, ProgramRun, Provider, ProviderAddress,
};
use trueup_pulumi_mapping::{Name, has_grants};
use trueup_value::{Str, Type, Value};

use crate::memo::Memo;
use crate::monitor::{Desk, Monitor, Submission};

/// How long after one callback has declared a consumer another may declare its grant.
const GRACE: Duration = Duration::from_millis(300);

pub(crate) struct Update {
    monitor: Rc<Monitor>,
    mode: Mode,
    results: Rc<ApplyResults>,
    /// The instances of the plan that the program has reached.
    reached: RefCell<HashMap<InstanceAddress, Desired>>,
    waiting: RefCell<HashMap<InstanceAddress, oneshot::Sender<(Action, Value)>>>,
    events: Queue<ProgramEvent>,
    /// Gives whether the program ended cleanly.
    running: Cell<Option<JoinHandle<bool>>>,
}

struct Queue<T>(mpsc::UnboundedSender<T>, Mutex<mpsc::UnboundedReceiver<T>>);

impl<T> Queue<T> {
    fn new() -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self(sender, receiver.into())
    }

    fn push(&self, item: T) {
        let _ = self.0.send(item);
    }

    async fn pop(&self) -> Option<T> {
        self.1.lock().await.recv().await
    }
}

impl Update {
    /// Only a normal apply runs the program.
    pub(crate) fn start(monitor: Rc<Monitor>, mode: Mode, results: Rc<ApplyResults>) -> Rc<Self> {
        let update = Rc::new(Self {
            monitor,
            mode,
            results,
            reached: RefCell::default(),
            waiting: RefCell::default(),
            events: Queue::new(),
            running: Cell::new(None),
        });
        if mode == Mode::Normal {
            update.running.set(Some(tokio::task::spawn_local(update.clone().run())));
        }
        update
    }

    async fn run(self: Rc<Self>) -> bool {
        let mut running = std::pin::pin!(self.monitor.run(&*self));
        // The engine hears of a failure at once, and not only when the process is gone.
        let ended = tokio::select! {
            biased;
            ended = &mut running => Some(ended),
            () = self.monitor.stopping() => None,
        };
        self.events.push(ProgramEvent::Ended { cleanly: ended == Some(true) });
        match ended {
            Some(ended) => ended,
            None => running.await,
        }
    }

    /// Refuses an instance for which the approved change is no longer what the program asks.
    fn hold_to_plan(&self, desired: &Desired) -> Result<(), Diagnostic> {
        let differs = |detail: String| Diagnostic::error("Program differs from its plan", detail);
        if let Some(input) = self.departure(desired) {
            let detail =
                format!("The program now gives {input} another value than it did in the preview.");
            return Err(differs(detail)
                .hint("Make the value the same on every run, or list it in ignoreChanges."));
        }
        let Desired { address, lifecycle, .. } = desired;
        if (lifecycle.prevent_destroy || lifecycle.retains)
            && self.results.destroyed.contains(address)
        {
            let detail = format!(
                "The plan replaces {address}, and the program now has an option that keeps its object, such as protect or retainOnDelete."
            );
            return Err(differs(detail).hint("Give the resource the same options on every run."));
        }
        Ok(())
    }

    fn recorded_memo(&self, address: &InstanceAddress) -> Option<Memo> {
        Memo::of(self.monitor.context.object(address)?).ok()
    }

    /// The input that the program gives another value than the one that was approved.
    fn departure(&self, desired: &Desired) -> Option<Str> {
        let previewed = self.monitor.context.previewed.borrow();
        let is_ignored = |name: &Str| match &desired.lifecycle.ignored {
            Ignored::Paths(paths) => {
                paths.iter().any(|it| it.0.first().and_then(|it| it.name()) == Some(name))
            }
            _ => false,
        };
        let mut inputs = previewed.get(&desired.address)?.as_entries()?.iter();
        let differs = |name: &Str, then| {
            desired.inputs.config.get(name).is_some_and(|now| !fulfils(&now, then))
        };
        inputs
            .find(|(name, then)| !is_ignored(name) && differs(name, then))
            .map(|(name, _)| name.clone())
    }

    fn refuse(&self, address: &InstanceAddress, problem: Diagnostic) -> Halted {
        let span = self.monitor.context.spans.borrow().get(address).copied();
        self.monitor.report(problem.at(span).about(address))
    }
}

/// Whether `now` is what `then` could have turned into.
fn fulfils(now: &Value, then: &Value) -> bool {
    match then.as_entries() {
        _ if then.is_wholly_known() => now == then,
        Some(entries) => {
            entries.iter().all(|(key, then)| now.get(key).is_none_or(|now| fulfils(&now, then)))
        }
        None => true,
    }
}

#[async_trait(?Send)]
impl Desk for Update {
    async fn submit(
        &self,
        Submission { mut desired, former, name, .. }: Submission,
    ) -> Result<Planned, Halted> {
        let address = desired.address.clone();
        let result = |action, value| Planned {
            action,
            prior: Value::null(Type::Dynamic),
            value,
            is_postponed: false,
        };
        self.hold_to_plan(&desired).map_err(|problem| self.refuse(&address, problem))?;
        match self.results.get(&address) {
            Some(InstanceStatus::Done(value)) => return Ok(result(Action::NoOp, value)),
            Some(InstanceStatus::Failed) => return Err(Halted),
            Some(InstanceStatus::Pending(planned)) => {
                if let Name::Generated(attribute) = name {
                    let chosen = planned.get(&attribute).filter(Value::is_known);
                    let path = trueup_value::Path::attribute(attribute);
                    let keep = |made: &Value| chosen.clone().unwrap_or_else(|| made.clone());
                    desired.inputs.config = desired.inputs.config.update_at(&path.0, &keep);
                }
                self.reached.borrow_mut().insert(address.clone(), desired);
                self.events.push(ProgramEvent::Reached(address.clone()));
            }
            None => {
                let announced = AnnouncedInstance { desired, former_address: former };
                self.events.push(ProgramEvent::Announced(announced.into()));
            }
        }
        let (sender, done) = oneshot::channel();
        self.waiting.borrow_mut().insert(address, sender);
        done.await.map(|(action, value)| result(action, value)).map_err(|_| Halted)
    }
}

#[async_trait(?Send)]
impl ProgramRun for Update {
    async fn provider(&self, address: &ProviderAddress) -> Result<Rc<dyn Provider>, Diagnostics> {
        self.monitor.providers.get(address).await
    }

    async fn inputs(&self, address: &InstanceAddress) -> Result<Inputs, Diagnostics> {
        self.reached.borrow().get(address).map(|it| it.inputs.clone()).ok_or_else(Diagnostics::new)
    }

    /// The preview may have missed the `.get` that has taken a resource's place.
    async fn before_delete(&self, object: &ObjectAddress, _: &Value) -> Diagnostics {
        if !self.monitor.registry.is_relinquished(&object.instance) {
            return Diagnostics::new();
        }
        let detail = format!("The plan destroys {object}, but the program still reads its object.");
        Diagnostic::error("Program differs from its plan", detail)
            .hint("Apply again, to forget the object and leave it in place.")
            .into()
    }

    async fn done(&self, address: &InstanceAddress, action: Action, value: &Value) -> Diagnostics {
        if let Some(sender) = self.waiting.borrow_mut().remove(address) {
            self.monitor.note_activity();
            let _ = sender.send((action, value.clone()));
        }
        Diagnostics::new()
    }

    /// As in Pulumi, the first failure ends the program.
    fn failed(&self, _: &InstanceAddress) {
        self.monitor.stop();
    }

    fn imperative(&self) -> Option<&dyn ImperativeRun> {
        (self.mode == Mode::Normal).then_some(self)
    }

    async fn finish(&self) -> ProgramOutcome {
        self.monitor.stop();
        match self.running.take() {
            Some(running) => self.monitor.outcome(running.await.unwrap_or(false)),
            None if self.mode == Mode::Destroy && !self.monitor.context.is_narrowed() => {
                ProgramOutcome::default()
            }
            None => self.monitor.outcome(false),
        }
    }
}

#[async_trait(?Send)]
impl ImperativeRun for Update {
    async fn next_event(&self) -> ProgramEvent {
        self.events.pop().await.unwrap_or(ProgramEvent::Ended { cleanly: false })
    }

    async fn stalled(&self) {
        self.monitor.stalled().await;
    }

    fn grace_period(&self, address: &InstanceAddress) -> Duration {
        if has_grants(&address.resource.type_name) { GRACE } else { Duration::ZERO }
    }

    fn memo(&self, address: &InstanceAddress) -> Option<Json> {
        self.reached.borrow().get(address)?.lifecycle.memo.clone()
    }

    fn recorded_sources(&self, address: &InstanceAddress) -> Option<Vec<(Str, InstanceAddress)>> {
        Some(self.recorded_memo(address).into_iter().flat_map(|memo| memo.sources).collect())
    }

    /// The preview may have missed what `deletedWith` names, which then does not take this along.
    fn objection_to_forgetting(&self, address: &InstanceAddress) -> Option<Diagnostic> {
        let memo = self.recorded_memo(address)?;
        (!memo.retain && self.monitor.registry.has_container_of(&memo)).then(|| {
            let detail = format!(
                "{address} was to go with the resource that its deletedWith names, but the program still declares that. It was left as it is."
            );
            Diagnostic::warning("Planned change not made", detail).hint("Apply again to delete it.")
        })
    }
}
