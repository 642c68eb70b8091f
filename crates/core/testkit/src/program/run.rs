//! Implements `ProgramRun` for a stack, and `ImperativeRun` for one that runs beside the engine.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::Notify;
use trueup_diagnostic::Diagnostics;
use trueup_model::imperative::{AnnouncedInstance, ImperativeRun, ProgramEvent};
use trueup_model::invocation::Invocation;
use trueup_model::*;
use trueup_value::Value;

use super::StackProgram;
use crate::stack::StackLine;

/// How long an imperative program is idle before it counts as waiting for the engine.
const STALL: Duration = Duration::from_secs(1);
const GRACE: Duration = Duration::from_millis(300);

pub(crate) struct StackRun {
    program: StackProgram,
    results: Rc<ApplyResults>,
    is_paced: bool,
    has_failed: Cell<bool>,
    progress: Notify,
}

impl StackRun {
    pub(crate) fn new(program: StackProgram, mode: Mode, results: Rc<ApplyResults>) -> Self {
        let is_paced = program.is_paced && mode == Mode::Normal;
        let (has_failed, progress) = Default::default();
        Self { program, results, is_paced, has_failed, progress }
    }

    fn value(&self, address: &InstanceAddress) -> Option<Value> {
        match self.results.get(address)? {
            InstanceStatus::Pending(value) | InstanceStatus::Done(value) => Some(value),
            InstanceStatus::Failed => None,
        }
    }

    fn has_ended(&self, address: &InstanceAddress) -> bool {
        let is_reached = || self.program.reached.borrow().contains(&self.program.position(address));
        matches!(self.results.get(address), Some(InstanceStatus::Done(_) | InstanceStatus::Failed))
            && (!self.is_paced || is_reached())
    }

    /// The lines that the program has not reached yet: either the announced ones, or those in the
    /// plan.
    fn ahead(&self, announced: bool) -> impl Iterator<Item = (usize, &StackLine)> {
        let lines = self.program.lines.iter().enumerate();
        lines.filter(move |(at, it)| {
            self.program.is_announced(it) == announced
                && !self.program.reached.borrow().contains(at)
        })
    }

    /// Reaches the first such line whose dependencies have all ended, if there is one.
    fn advance(&self, announced: bool) -> Option<&StackLine> {
        let (at, line) = self.ahead(announced).find(|(_, line)| {
            line.references()
                .iter()
                .chain(&line.after)
                .chain(&line.awaits)
                .all(|it| self.has_ended(it))
        })?;
        self.program.reached.borrow_mut().insert(at);
        self.progress.notify_waiters();
        Some(line)
    }
}

#[async_trait(?Send)]
impl ProgramRun for StackRun {
    async fn provider(&self, _: &ProviderAddress) -> Result<Rc<dyn Provider>, Diagnostics> {
        Ok(Rc::new(self.program.cloud.clone()))
    }

    async fn inputs(&self, address: &InstanceAddress) -> Result<Inputs, Diagnostics> {
        let is_reached = self.program.reached.borrow().contains(&self.program.position(address));
        assert!(is_reached || !self.is_paced, "{address} was started before it was reached");
        let inputs = self.program.inputs(self.program.line(address), &|it| self.value(it));
        inputs.ok_or_else(Diagnostics::new)
    }

    async fn arguments(&self, invocation: &Invocation) -> Result<Option<Value>, Diagnostics> {
        self.inputs(&invocation.action).await.map(|inputs| Some(inputs.config))
    }

    async fn done(&self, _: &InstanceAddress, _: Action, _: &Value) -> Diagnostics {
        self.progress.notify_waiters();
        Diagnostics::new()
    }

    fn failed(&self, _: &InstanceAddress) {
        self.has_failed.set(self.is_paced);
        self.progress.notify_waiters();
    }

    fn imperative(&self) -> Option<&dyn ImperativeRun> {
        self.is_paced.then_some(self)
    }

    async fn finish(&self) -> ProgramOutcome {
        ProgramOutcome::default()
    }
}

#[async_trait(?Send)]
impl ImperativeRun for StackRun {
    async fn next_event(&self) -> ProgramEvent {
        while !self.has_failed.get() {
            if let Some(line) = self.advance(false) {
                // The program does not wait for an instance that does not change.
                if !self.has_ended(&line.address) {
                    return ProgramEvent::Reached(line.address.clone());
                }
            } else if let Some(line) = self.advance(true) {
                if let Some(inputs) = self.program.inputs(line, &|it| self.value(it)) {
                    let desired = self.program.desired(line, inputs, None);
                    let announced = AnnouncedInstance { desired, former_address: None };
                    return ProgramEvent::Announced(announced.into());
                }
            } else if self.program.lines.iter().all(|line| self.has_ended(&line.address)) {
                break;
            } else {
                self.progress.notified().await;
            }
        }
        ProgramEvent::Ended { cleanly: !self.has_failed.get() }
    }

    async fn stalled(&self) {
        tokio::time::sleep(STALL).await;
    }

    fn grace_period(&self, _: &InstanceAddress) -> Duration {
        GRACE
    }
}
