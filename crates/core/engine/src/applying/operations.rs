//! Which operation a step of a change calls for, and what all of them share.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use trueup_diagnostic::Diagnostic;
use trueup_model::plan::{Change, Step};
use trueup_model::provider::ProviderObject;
use trueup_model::state::{Edit, Object};
use trueup_model::{
    Action, Activity, DeposedKey, Event, Halted, InstanceAddress, InstanceStatus, ObjectAddress,
    ProviderAddress,
};
use trueup_value::Value;

use super::Applying;
use crate::instance::Handle;
use crate::slots::Slot;

/// A change as it is carried out.
pub(super) struct Task<'a> {
    pub(super) change: &'a Change,
    pub(super) halfway: &'a Halfway,
}

/// What the first step of a change leaves for its second.
#[derive(Default)]
pub(super) struct Halfway {
    /// Where the create of a replacement has put the old object.
    pub(super) deposed_as: RefCell<Option<DeposedKey>>,
    /// The object after an earlier write.
    pub(super) written: RefCell<Option<ProviderObject>>,
    /// The create of a replacement has kept the old object, or deleted it already.
    pub(super) has_nothing_to_delete: Cell<bool>,
    /// The delete of a replacement hands its slot on, so that the gap before the create is short.
    pub(super) slot: RefCell<Option<Slot>>,
    /// The step that is running makes again an object that this apply has destroyed.
    pub(super) restores: Cell<bool>,
    /// Of the step that is running.
    pub(super) urgency: Cell<u64>,
}

pub(super) enum Performed {
    /// The cloud was changed.
    Changed,
    Unchanged,
    /// Its inputs are not known yet, so nothing was done.
    TooEarly,
}

impl<'a> Applying<'a> {
    pub(super) async fn perform(&self, task: &Task<'_>, step: Step) -> Result<Performed, Halted> {
        let change = task.change;
        if self.confirmations.is_needed_for(change) {
            Box::pin(self.confirm(task)).await?;
        }
        let has_started = change.action == Action::CreateThenDelete && step == Step::Delete
            || change.action == Action::DeleteThenCreate && step == Step::Create;
        if change.imported.is_some() && !has_started && step != Step::Widen {
            self.tell_done_at_once(change, Activity::Import);
        }
        match step {
            Step::Keep => {
                self.conclude(change, &change.before.value).await.map(|()| Performed::Unchanged)
            }
            Step::Forget => self.forget(change).await,
            Step::Delete if task.halfway.has_nothing_to_delete.get() => Ok(Performed::Unchanged),
            Step::Delete => self.delete(task).await,
            Step::Read | Step::Create | Step::Widen | Step::Update => {
                let inputs = self.run.inputs(&change.address.instance).await;
                let inputs = inputs.map_err(|problems| self.phase.halt(problems))?;
                if !inputs.config.is_wholly_known() {
                    return Ok(Performed::TooEarly);
                }
                match step {
                    Step::Widen => self.widen(task, &inputs).await,
                    _ if change.adjustments.recheck.is_some() => {
                        Box::pin(self.replace_if_needed(task, &inputs)).await
                    }
                    _ => self.produce(task, &inputs).await,
                }
            }
        }
    }

    pub(super) async fn give_up_on_inputs(&self, change: &Change) -> Halted {
        let handle = self.handle(change.address.clone(), &change.provider).await;
        handle.map_or(Halted, |handle| self.never_known(&handle))
    }

    pub(super) fn never_known(&self, handle: &Handle<'_>) -> Halted {
        let detail = "Some inputs are still unknown, though all that they depend on is done.";
        let hint = "Apply again. If this comes back, it is a bug in trueup; please report it.";
        handle.fail(Diagnostic::error("Configuration contains unknown value", detail).hint(hint))
    }

    pub(super) async fn handle(
        &self,
        address: ObjectAddress,
        provider: &ProviderAddress,
    ) -> Result<Handle<'a>, Halted> {
        let running = self
            .providers
            .get(self.phase, provider, async || self.run.provider(provider).await)
            .await?;
        Handle::new(self.phase, address, provider, running)
    }

    /// No call may start once its result could not be recorded.
    pub(super) fn may_go_on(&self) -> Result<(), Halted> {
        let must_stop = self.journal_failed.get() || self.phase.session.interrupt.is_raised();
        if must_stop { Err(Halted) } else { Ok(()) }
    }

    pub(super) async fn slot(&self, halfway: &Halfway) -> Result<Slot, Halted> {
        let turn = self.phase.slot(halfway.urgency.get());
        let slot = self.unless_stopped(halfway.restores.get(), turn).await??;
        self.may_go_on().map(|()| slot)
    }

    /// The result of a wait, unless the run is interrupted or its program fails first. A step that
    /// `restores` outlasts the program: it could have been made already, but for the rules' waits.
    pub(super) async fn unless_stopped<T>(
        &self,
        restores: bool,
        wait: impl Future<Output = T>,
    ) -> Result<T, Halted> {
        let wait = async {
            if restores { Ok(wait.await) } else { self.program_failed.unless_raised(wait).await }
        };
        self.phase.session.interrupt.unless_raised(wait).await?
    }

    /// Whether this apply has deleted the instance's object, and has made no new one yet.
    pub(super) fn has_destroyed(&self, address: &InstanceAddress) -> bool {
        let address = address.current();
        self.state.borrow().object(&address).is_none()
            && self.plan.change(&address).is_some_and(|it| it.action.deletes())
    }

    /// Hands an instance's final value to the program.
    pub(super) async fn conclude(&self, change: &Change, value: &Value) -> Result<(), Halted> {
        let address = &change.address.instance;
        self.board.set(address, InstanceStatus::Done(value.clone()));
        self.note_settled(address);
        self.phase.report(self.run.done(address, change.action, value).await)
    }

    /// For what needs no call: recording it was all there was to do.
    pub(super) fn tell_done_at_once(&self, change: &Change, activity: Activity) {
        let (object, id) =
            (change.address.clone(), crate::instance::shown_id(&change.before.value));
        let observer = self.phase.session.observer;
        observer.notify(Event::Started { object: object.clone(), activity, id: id.clone() });
        observer.notify(Event::Finished { object, activity, id, elapsed: Default::default() });
    }
}

pub(super) fn put(handle: &Handle<'_>, object: Object) -> Edit {
    Edit::Put {
        address: handle.address.clone(),
        provider: handle.provider_address.clone(),
        object: Arc::new(object),
    }
}
