//! Everything that an apply needs only for a program which reveals its resources as it runs; see
//! [`trueup_model::imperative`]. The scheduler reaches all of it through [`Imperative`].
//!
//! - [`registration_waits`] decides which steps wait for the program, and finds deadlocks.
//! - [`late_grants`] makes a write wait for permissions that the preview could not show.
//! - [`announced`] plans and applies an instance that the preview could not show.
//! - [`deferred_deletes`] keeps objects that the program may still declare.
//!
//! The first two use neither the scheduler nor the executor, so they can serve any code that stands
//! between a running program and its providers.

mod announced;
mod deferred_deletes;
mod late_grants;
mod registration_waits;

use std::cell::RefCell;
use std::time::Duration;

use trueup_diagnostic::Diagnostic;
use trueup_model::imperative::{ImperativeRun, ProgramEvent};
use trueup_model::plan::Step;
use trueup_model::{Event, Halted, InstanceAddress, Rules, Trace};
use trueup_value::Value;

use super::executor::{Executor, Performed, StepResult, Task};
use super::nodes::{NodeState, Nodes};
use announced::Announcements;
use deferred_deletes::DeferredDeletes;
use late_grants::{LateGrants, Write};
use registration_waits::{Deadlock, RegistrationWaits, Verdict};

pub(super) struct Imperative<'a> {
    executor: &'a Executor<'a>,
    program: &'a dyn ImperativeRun,
    waits: RefCell<RegistrationWaits<'a>>,
    announcements: RefCell<Announcements>,
    late_grants: LateGrants,
    deferred_deletes: DeferredDeletes,
}

impl<'a> Imperative<'a> {
    /// Returns `None` unless the program runs beside this apply.
    pub(super) fn new(executor: &'a Executor<'a>) -> Option<Self> {
        let program = executor.program.imperative()?;
        let waits = RegistrationWaits::new(executor.plan).into();
        let (announcements, late_grants, deferred_deletes) = Default::default();
        Some(Self { executor, program, waits, announcements, late_grants, deferred_deletes })
    }

    /// Waits for the program's next event. An interrupt counts as a failure of the program. The
    /// deferred deletes are made before a clean end is passed on, since the deletes that the end
    /// releases may be of objects that they depend on.
    pub(super) async fn next_event(&self) -> ProgramEvent {
        let interrupt = &self.executor.phase.session.interrupt;
        match interrupt.unless_raised(self.program.next_event()).await {
            Ok(ProgramEvent::Ended { cleanly: true }) => {
                let deleted = self.deferred_deletes.delete_all(self.executor).await;
                ProgramEvent::Ended { cleanly: deleted.is_ok() }
            }
            event => event.unwrap_or(ProgramEvent::Ended { cleanly: false }),
        }
    }

    /// Acts on an event, and returns the nodes for which `next_state` may now have a new answer.
    pub(super) fn handle(&self, event: ProgramEvent, nodes: &mut Nodes) -> Vec<usize> {
        match event {
            ProgramEvent::Reached(address) => self.waits.borrow_mut().reach(&address),
            ProgramEvent::Announced(announced) => {
                self.admit(*announced, nodes);
                Vec::new()
            }
            ProgramEvent::Ended { cleanly } => {
                self.waits.borrow_mut().ended_cleanly = Some(cleanly);
                self.executor.phase.trace(Trace::ProgramEnded);
                if !cleanly {
                    self.executor.program_failed.raise();
                }
                nodes.all(NodeState::HeldForProgram).collect()
            }
        }
    }

    /// The state that a node moves to once its dependencies are done.
    pub(super) fn next_state(&self, node: usize) -> NodeState {
        match self.waits.borrow().verdict(node) {
            Verdict::Start => NodeState::Running,
            Verdict::Hold => NodeState::HeldForProgram,
            Verdict::Needless => NodeState::Succeeded(None),
            Verdict::ProgramFailed => NodeState::Failed,
            Verdict::NeverReached => {
                let detail = format!(
                    "The program declared {} in the preview, but not while it was applied. It was left as it is.",
                    self.name(node)
                );
                self.executor.phase.warn(Diagnostic::warning("Planned change not made", detail));
                NodeState::Succeeded(None)
            }
        }
    }

    /// Call this while no step is running. It returns only if the program has stalled on a node
    /// that is itself waiting for the program. A rule must never hang a valid run, so the caller
    /// then starts that node without its dependencies.
    pub(super) async fn deadlocked_node(&self, nodes: &Nodes) -> usize {
        let is_unstarted =
            |node| matches!(nodes.state(node), NodeState::Waiting | NodeState::HeldForProgram);
        let deadlock = self.waits.borrow_mut().deadlock(is_unstarted);
        let Some(Deadlock { held, awaited }) = deadlock else {
            return std::future::pending().await;
        };
        self.program.stalled().await;
        let Executor { phase, plan, .. } = self.executor;
        let Some((change, _)) = plan.step(held) else { return held };
        let instance = change.address.instance.clone();
        let awaited = awaited.iter().map(|&node| self.name(node)).collect::<Vec<_>>().join(", ");
        let detail = format!(
            "{instance} was to wait for {awaited}, but the program does not get there without it, so it went first."
        );
        let hint = "Declare a grant outside any callback or promise that waits for its consumer.";
        phase.warn(Diagnostic::warning("Inferred order not kept", detail).hint(hint));
        let line = format!("Released, since the program has not reached {awaited}");
        phase.notify(Event::CommandOutput { instance, label: String::new(), line });
        held
    }

    fn name(&self, node: usize) -> String {
        self.executor.plan.step(node).map(|(change, step)| change.name(step)).unwrap_or_default()
    }

    /// Whether `perform` will wait for late grants before it makes this step's call.
    pub(super) fn delays(&self, task: &Task<'_>, step: Step) -> bool {
        step.writes() && self.grace_period(&task.change.address.instance).is_some()
    }

    /// Whether a node that starts now removes an object that the program may yet declare.
    pub(super) fn may_keep_object(&self, node: usize) -> bool {
        self.waits.borrow().is_premature_delete(node)
            || matches!(self.executor.plan.step(node), Some((_, Step::Forget)))
    }

    /// Performs a step of the plan. `may_keep` is what `may_keep_object` said when it started.
    pub(super) async fn perform(&self, task: &Task<'_>, step: Step, may_keep: bool) -> StepResult {
        let Self { executor, program, deferred_deletes, .. } = self;
        if may_keep && Box::pin(deferred_deletes.keeps(executor, *program, task)).await? {
            return Ok(Performed::Unchanged);
        }
        let work = Box::pin(executor.perform(task, step));
        if !step.writes() {
            return work.await;
        }
        let (address, provider) = (&task.change.address.instance, &task.change.provider);
        self.after_late_grants(Write { address, provider, announced: None }, work).await
    }

    /// The rules, and how long the instance waits for late grants. `None` if it does not wait.
    fn grace_period(&self, address: &InstanceAddress) -> Option<(&'a dyn Rules, Duration)> {
        let rules = self.executor.phase.session.rules?;
        Some((rules, self.program.grace_period(address))).filter(|(_, it)| !it.is_zero())
    }

    /// Runs `work` once any late grants that it needs have propagated. If it writes a grant itself,
    /// it runs at once, and other writes may have to wait for it.
    async fn after_late_grants(
        &self,
        write: Write<'_>,
        work: impl Future<Output = StepResult>,
    ) -> StepResult {
        let Self { executor, late_grants, .. } = self;
        let Some((rules, grace)) = self.grace_period(write.address) else { return work.await };
        if rules.is_grant(&write.address.resource) {
            return late_grants
                .track(&write, work, |it| matches!(it, Ok(Performed::Changed)))
                .await;
        }
        let wait = Box::pin(async {
            if !late_grants.wait_until_quiet(&write, grace).await {
                return Ok(());
            }
            let (Executor { plan, results, .. }, config) = (executor, self.config(&write).await?);
            if let Some((until, why)) = late_grants.settling(&write, config, rules, plan, results) {
                executor.settle(write.address.current(), until, &why).await;
            }
            Ok(())
        });
        executor.unless_stopped(executor.has_deleted(write.address), wait).await??;
        work.await
    }

    async fn config(&self, write: &Write<'_>) -> Result<Value, Halted> {
        let Executor { phase, program, .. } = self.executor;
        match write.announced {
            Some(config) => Ok(config.clone()),
            None => Ok(program.inputs(write.address).await.map_err(|it| phase.halt(it))?.config),
        }
    }
}
