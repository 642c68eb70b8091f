//! Runs the program a second time, while the engine applies the plan. Each registration is matched
//! with its planned change, and is answered when the engine has made that change.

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
use trueup_pulumi_mapping::{PhysicalName, has_grants};
use trueup_value::{Str, Type, Value};

use crate::monitor::{Monitor, Registration, RegistrationSink};
use crate::recorded_options::RecordedOptions;

/// How long the engine holds back a resource that may need a permission. One callback of the
/// program may declare the resource just before another declares the permission.
const GRACE_PERIOD: Duration = Duration::from_millis(300);

pub(crate) struct Update {
    monitor: Rc<Monitor>,
    mode: Mode,
    results: Rc<ApplyResults>,
    /// The planned instances that the program has registered so far.
    reached: RefCell<HashMap<InstanceAddress, Desired>>,
    /// The registrations that are waiting for the engine to finish their instance.
    waiting: RefCell<HashMap<InstanceAddress, oneshot::Sender<(Action, Value)>>>,
    events: mpsc::UnboundedSender<ProgramEvent>,
    unread_events: Mutex<mpsc::UnboundedReceiver<ProgramEvent>>,
    /// The task that runs the program. Its result is whether the program ended cleanly.
    running: Cell<Option<JoinHandle<bool>>>,
}

impl Update {
    /// Starts the program, except in a destroy or a refresh, which work from the state alone.
    pub(crate) fn start(monitor: Rc<Monitor>, mode: Mode, results: Rc<ApplyResults>) -> Rc<Self> {
        let (events, unread_events) = mpsc::unbounded_channel();
        let update = Rc::new(Self {
            monitor,
            mode,
            results,
            reached: RefCell::default(),
            waiting: RefCell::default(),
            events,
            unread_events: unread_events.into(),
            running: Cell::new(None),
        });
        if mode == Mode::Normal {
            update.running.set(Some(tokio::task::spawn_local(update.clone().run())));
        }
        update
    }

    async fn run(self: Rc<Self>) -> bool {
        let mut running = std::pin::pin!(self.monitor.run(&*self));
        // Tell the engine about a failure at once, without waiting for the process to exit.
        let ended = tokio::select! {
            biased;
            ended = &mut running => Some(ended),
            () = self.monitor.stopping() => None,
        };
        _ = self.events.send(ProgramEvent::Ended { cleanly: ended == Some(true) });
        match ended {
            Some(ended) => ended,
            None => running.await,
        }
    }

    /// Fails if the program now asks for something other than the change that was approved.
    fn check_against_plan(&self, desired: &Desired) -> Result<(), Diagnostic> {
        let differs = |detail: String| Diagnostic::error("Program differs from its plan", detail);
        if let Some(input) = self.changed_input(desired) {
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

    fn recorded_options(&self, address: &InstanceAddress) -> Option<RecordedOptions> {
        RecordedOptions::of(self.monitor.context.object(address)?).ok()
    }

    /// Returns the first input whose value differs from the one in the preview.
    fn changed_input(&self, desired: &Desired) -> Option<Str> {
        let previewed = self.monitor.context.previewed.borrow();
        let is_ignored = |name: &Str| match &desired.lifecycle.ignored {
            Ignored::Paths(paths) => {
                paths.iter().any(|it| it.0.first().and_then(|it| it.name()) == Some(name))
            }
            _ => false,
        };
        let mut inputs = previewed.get(&desired.address)?.as_entries()?.iter();
        let differs = |name: &Str, expected| {
            desired
                .inputs
                .config
                .get(name)
                .is_some_and(|current| !is_consistent(&current, expected))
        };
        inputs
            .find(|(name, expected)| !is_ignored(name) && differs(name, expected))
            .map(|(name, _)| name.clone())
    }

    fn refuse(&self, address: &InstanceAddress, problem: Diagnostic) -> Halted {
        let span = self.monitor.context.spans.borrow().get(address).copied();
        self.monitor.report(problem.at(span).about(address))
    }
}

/// Whether `current` agrees with `expected`, whose unknown parts may have any value.
fn is_consistent(current: &Value, expected: &Value) -> bool {
    match expected.as_entries() {
        _ if expected.is_wholly_known() => current == expected,
        Some(entries) => entries.iter().all(|(key, expected)| {
            current.get(key).is_none_or(|current| is_consistent(&current, expected))
        }),
        None => true,
    }
}

#[async_trait(?Send)]
impl RegistrationSink for Update {
    async fn submit(
        &self,
        Registration { mut desired, former, name, .. }: Registration,
    ) -> Result<Planned, Halted> {
        let address = desired.address.clone();
        let result = |action, value| Planned {
            action,
            prior: Value::null(Type::Dynamic),
            value,
            is_postponed: false,
        };
        self.check_against_plan(&desired).map_err(|problem| self.refuse(&address, problem))?;
        match self.results.get(&address) {
            Some(InstanceStatus::Done(value)) => return Ok(result(Action::NoOp, value)),
            Some(InstanceStatus::Failed) => return Err(Halted),
            Some(InstanceStatus::Pending(planned)) => {
                // Each run generates another random name, so use the one that the plan shows.
                if let PhysicalName::Generated(attribute) = name {
                    let chosen = planned.get(&attribute).filter(Value::is_known);
                    let path = trueup_value::Path::attribute(attribute);
                    let keep =
                        |generated: &Value| chosen.clone().unwrap_or_else(|| generated.clone());
                    desired.inputs.config = desired.inputs.config.update_at(&path.0, &keep);
                }
                self.reached.borrow_mut().insert(address.clone(), desired);
                _ = self.events.send(ProgramEvent::Reached(address.clone()));
            }
            None => {
                let announced = AnnouncedInstance { desired, former_address: former };
                _ = self.events.send(ProgramEvent::Announced(announced.into()));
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

    /// Stops the deletion of an object that the program now reads with `.get`. The preview may have
    /// missed that call, for example if it is inside a callback.
    async fn before_delete(&self, object: &ObjectAddress, _: &Value) -> Diagnostics {
        if !self.monitor.registry.is_read_only(&object.instance) {
            return Diagnostics::new();
        }
        let detail = format!("The plan destroys {object}, but the program still reads its object.");
        Diagnostic::error("Program differs from its plan", detail)
            .hint("Apply again, to forget the object and leave it in place.")
            .into()
    }

    async fn done(&self, address: &InstanceAddress, action: Action, value: &Value) -> Diagnostics {
        if let Some(sender) = self.waiting.borrow_mut().remove(address) {
            self.monitor.record_activity();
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
            None if self.mode == Mode::Destroy => self.monitor.destroy_outcome(),
            None => self.monitor.outcome(false),
        }
    }
}

#[async_trait(?Send)]
impl ImperativeRun for Update {
    async fn next_event(&self) -> ProgramEvent {
        let event = self.unread_events.lock().await.recv().await;
        event.unwrap_or(ProgramEvent::Ended { cleanly: false })
    }

    async fn stalled(&self) {
        self.monitor.stalled().await;
    }

    fn grace_period(&self, address: &InstanceAddress) -> Duration {
        if has_grants(&address.resource.type_name) { GRACE_PERIOD } else { Duration::ZERO }
    }

    fn memo(&self, address: &InstanceAddress) -> Option<Json> {
        self.reached.borrow().get(address)?.lifecycle.memo.clone()
    }

    fn recorded_sources(&self, address: &InstanceAddress) -> Option<Vec<(Str, InstanceAddress)>> {
        Some(self.recorded_options(address).into_iter().flat_map(|memo| memo.sources).collect())
    }

    /// Keeps an object in the state if the resource that its `deletedWith` names is still declared.
    /// The preview may have missed that resource, and assumed that it was being deleted.
    fn objection_to_forgetting(&self, address: &InstanceAddress) -> Option<Diagnostic> {
        let memo = self.recorded_options(address)?;
        (!memo.retain && self.monitor.registry.declares_deleted_with(&memo)).then(|| {
            let detail = format!(
                "{address} was to go with the resource that its deletedWith names, but the program still declares that resource. It was left as it is."
            );
            Diagnostic::warning("Planned change not made", detail).hint("Apply again to delete it.")
        })
    }
}
