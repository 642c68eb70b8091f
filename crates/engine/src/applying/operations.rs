//! What each step of a change does.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use trueup_diagnostic::Diagnostic;
use trueup_model::provider::Remote;
use trueup_model::{
    Action, Activity, DeposedKey, Desired, Event, Halted, Inputs, Lifecycle, Mode, ObjectAddress,
    Progress, ProviderAddress,
};
use trueup_plan::{Change, Step};
use trueup_state::{Edit, Object};
use trueup_value::Value;

use super::Applying;
use crate::instance::{Committed, Handle, Known, as_it_was, as_told, baseline_after};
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
    deposed_as: RefCell<Option<DeposedKey>>,
    /// The object after an earlier write.
    pub(super) written: RefCell<Option<Remote>>,
    /// The create of a replacement has kept the old object, or deleted it already.
    pub(super) has_nothing_to_delete: Cell<bool>,
    /// The delete of a replacement hands its slot on, so that the gap before the create is short.
    pub(super) slot: RefCell<Option<Slot>>,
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
                    _ if change.steering.recheck.is_some() => {
                        Box::pin(self.replace_if_needed(task, &inputs)).await
                    }
                    _ => self.produce(task, &inputs).await,
                }
            }
        }
    }

    /// Plans and applies, in one go, an instance that the plan did not show.
    pub(super) async fn perform_announced(&self, desired: &Desired) -> Result<Performed, Halted> {
        let address = desired.address.current();
        let handle = self.handle(address.clone(), &desired.provider).await?;
        if !desired.inputs.config.is_wholly_known() {
            return Err(self.never_known(&handle));
        }
        let known = self.state.borrow().instances.get(&desired.address).and_then(|instance| {
            Some(Known {
                object: instance.current.clone()?,
                provider: instance.provider.clone(),
                moved_from: None,
            })
        });
        let halfway = Halfway::default();
        let slot = self.slot(&halfway).await?;
        let decision = handle.decide(desired, known.as_ref(), Mode::Normal, true).await?;
        drop(slot);
        let change = &decision.change;
        let refreshed = match decision.prior {
            Some(object) => Edit::Put { address, provider: change.provider.clone(), object },
            None => Edit::Remove { address },
        };
        self.record(vec![refreshed]).await?;
        self.phase
            .session
            .observer
            .notify(Event::Announced { instance: desired.address.clone(), action: change.action });

        let task = Task { change, halfway: &halfway };
        if change.action == Action::NoOp {
            return self.perform(&task, Step::Keep).await;
        }
        if change.action == Action::DeleteThenCreate {
            self.delete(&task).await?;
        }
        let performed = self.produce(&task, &desired.inputs).await?;
        match change.action {
            Action::CreateThenDelete if self.run.pace().is_some() => {
                self.superseded.borrow_mut().push((decision.change, halfway));
            }
            Action::CreateThenDelete => _ = self.delete(&task).await?,
            _ => {}
        }
        Ok(performed)
    }

    pub(super) async fn give_up_on_inputs(&self, change: &Change) -> Halted {
        let handle = self.handle(change.address.clone(), &change.provider).await;
        handle.map_or(Halted, |handle| self.never_known(&handle))
    }

    fn never_known(&self, handle: &Handle<'_>) -> Halted {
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
        let slot = self.unless_stopped(self.phase.slot(halfway.urgency.get())).await??;
        self.may_go_on().map(|()| slot)
    }

    /// The result of a wait, unless the run is interrupted or its program fails first.
    pub(super) async fn unless_stopped<T>(
        &self,
        wait: impl Future<Output = T>,
    ) -> Result<T, Halted> {
        self.phase.session.interrupt.unless_raised(self.program_failed.unless_raised(wait)).await?
    }

    pub(super) async fn produce(
        &self,
        task: &Task<'_>,
        inputs: &Inputs,
    ) -> Result<Performed, Halted> {
        let change = task.change;
        let mut handle = self.handle(change.address.clone(), &change.provider).await?;
        handle.advisory = change.lifecycle.advisory;
        let slot = match task.halfway.slot.take() {
            Some(slot) => self.may_go_on().map(|()| slot)?,
            None => self.slot(task.halfway).await?,
        };
        task.halfway.slot.replace(Some(slot));
        // Boxed, so that the thousands of steps which wait for a slot stay small.
        let produced = Box::pin(async {
            handle.validate(&inputs.config).await?;
            match change.action {
                Action::Read => Ok((self.read(&handle, inputs).await?, Performed::Unchanged)),
                _ => self.write(&handle, task, inputs).await.map(|(it, how)| (it.value, how)),
            }
        })
        .await;
        task.halfway.slot.take();
        let (value, performed) = produced?;
        self.conclude(change, &value).await.map(|()| performed)
    }

    async fn read(&self, handle: &Handle<'_>, inputs: &Inputs) -> Result<Value, Halted> {
        let underway = handle.begin(Activity::Read, &handle.absent().value);
        let remote = Remote::from(handle.read_data(inputs).await?);
        self.record(vec![put(handle, handle.store(&remote, Arc::default(), false)?)]).await?;
        underway.finish(&remote.value);
        Ok(remote.value)
    }

    pub(super) async fn write(
        &self,
        handle: &Handle<'_>,
        task: &Task<'_>,
        inputs: &Inputs,
    ) -> Result<(Remote, Performed), Halted> {
        let change = task.change;
        let creates = change.action.creates();
        let written = task.halfway.written.take();
        let prior = match creates {
            true => &handle.absent(),
            false => written.as_ref().unwrap_or(&change.before),
        };
        let (told, ignored) =
            (as_told(prior, &change.steering), change.steering.widening(&change.lifecycle.ignored));
        let proposal = handle.propose(&told, inputs, &ignored).await?;
        handle.check_final_plan(&change.after.value, &proposal)?;
        let old = self.state.borrow().object(&change.address).filter(|_| !creates).cloned();
        let mut unmet = old.as_ref().map(|object| object.unmet.clone()).unwrap_or_default();
        let mut baseline = old.and_then(|object| object.baseline.clone());
        let store = |remote: &Remote, baseline, unmet| {
            let Lifecycle { create_before_destroy, memo, .. } = &change.lifecycle;
            let object = handle.store(remote, change.dependencies.clone(), *create_before_destroy);
            let memo = self.run.memo(&change.address.instance).or_else(|| memo.clone());
            object.map(|object| Object { memo, baseline, unmet, ..object })
        };
        if proposal.action == Action::NoOp
            || handle.is_late_phantom(change, baseline.as_deref(), inputs, &proposal).await
        {
            self.record(vec![put(handle, store(prior, baseline, unmet)?)]).await?;
            return Ok((prior.clone(), Performed::Unchanged));
        }
        self.checks.before_call(change, &inputs.config, &proposal.planned.value, &*self.board)?;

        let activity = if creates { Activity::Create } else { Activity::Update };
        let intent = self.intend(change, &proposal.planned.value).await?;
        let underway = handle.begin(activity, &prior.value);
        let upload = handle.upload(&told.value, &proposal.planned.value, &change.steering);
        let committed = handle
            .commit(&told.value, &proposal.planned, &inputs.config, inputs.meta.as_ref())
            .await;
        let mut edits = Vec::from_iter(self.settle(intent, &committed));
        let Committed { object: mut remote, result, .. } = committed;
        match remote.as_ref().filter(|_| result.is_ok()) {
            Some(new) => {
                baseline = baseline_after(upload, baseline, &prior.value, &new.value);
                let (block, planned) = (&handle.schema.block, &proposal.planned.value);
                unmet = crate::causes::unmet(block, &inputs.config, planned, &new.value);
            }
            None => remote = remote.map(|it| as_it_was(it, &prior.value, &change.steering)),
        }
        let provisions = creates && change.lifecycle.provisioned;
        let object = remote.as_ref().map(|it| store(it, baseline, unmet)).transpose()?;
        if let Some(object) = object.clone() {
            edits.extend(self.depose(handle, task));
            edits.push(put(
                handle,
                Object { tainted: creates && (result.is_err() || provisions), ..object },
            ));
        }
        if !provisions {
            // The next call's intent follows this result in the journal, so one sync can serve both.
            task.halfway.slot.take();
        }
        self.record(edits).await.and(result)?;
        let (remote, object) = remote.zip(object).ok_or(Halted)?;
        if provisions {
            self.phase.report(self.run.provision(&change.address.instance, &remote.value).await)?;
            self.record(vec![put(handle, object)]).await?;
        }
        underway.finish(&remote.value);
        Ok((remote, Performed::Changed))
    }

    /// Sets the old object of a replacement aside. This happens in the record that holds the new
    /// one, so a create that fails or is cut short leaves the old object current.
    fn depose(&self, handle: &Handle<'_>, task: &Task<'_>) -> Option<Edit> {
        let state = self.state.borrow();
        let instance = state.instances.get(&handle.address.instance);
        let Change { action, lifecycle, .. } = task.change;
        let instance =
            instance.filter(|_| *action == Action::CreateThenDelete && !lifecycle.retains)?;
        let keys =
            std::iter::repeat_with(|| DeposedKey::from(format!("{:08x}", fastrand::u32(..))));
        let key = keys.into_iter().find(|key| !instance.deposed.contains_key(key));
        task.halfway.deposed_as.replace(key.clone());
        let address = ObjectAddress { deposed: key, ..handle.address.clone() };
        Some(Edit::Put {
            address,
            provider: handle.provider_address.clone(),
            object: instance.current.clone()?,
        })
    }

    async fn forget(&self, change: &Change) -> Result<Performed, Halted> {
        // A create that went first has taken the old object's place already.
        if change.action != Action::CreateThenDelete {
            self.record(vec![Edit::Remove { address: change.address.clone() }]).await?;
        }
        self.tell_done_at_once(change, Activity::Forget);
        Ok(Performed::Unchanged)
    }

    /// Deletes what announced instances have replaced, dependents first.
    pub(super) async fn delete_superseded(&self) -> Result<(), Halted> {
        for (change, halfway) in self.superseded.take().iter().rev() {
            self.delete(&Task { change, halfway }).await?;
        }
        Ok(())
    }

    pub(super) async fn delete(&self, task: &Task<'_>) -> Result<Performed, Halted> {
        let change = task.change;
        if change.action.is_replace() && change.lifecycle.retains {
            return self.forget(change).await;
        }
        let deposed = task.halfway.deposed_as.borrow().clone().or(change.address.deposed.clone());
        let address = ObjectAddress { deposed, ..change.address.clone() };
        let handle = self.handle(address.clone(), &change.provider).await?;
        let slot = self.slot(task.halfway).await?;
        Box::pin(async {
            let old = self.state.borrow().object(&address).cloned().ok_or(Halted)?;
            let (prior, meta) = (&change.before.value, change.meta.as_ref());
            let underway = handle.begin(Activity::Delete, prior);
            if address.deposed.is_none() && !old.tainted {
                self.phase.report(self.run.before_delete(&address, prior).await)?;
            }
            // A replacement's planned private data belongs to the new object.
            let private = if change.action.is_replace() { &change.before } else { &change.after }
                .private
                .clone();
            let planned =
                Remote { private, identity: change.before.identity.clone(), ..handle.absent() };
            self.record(vec![Edit::Begin {
                address: address.clone(),
                action: Action::Delete,
                clue: None,
            }])
            .await?;
            let Committed { object, answered, result } =
                handle.commit(prior, &planned, &planned.value, meta).await;
            let mut edits =
                Vec::from_iter(answered.then(|| Edit::End { address: address.clone() }));
            if let Some(remaining) = object {
                let object = handle.store(
                    &remaining,
                    old.dependencies.clone(),
                    old.create_before_destroy,
                )?;
                edits.push(put(
                    &handle,
                    Object {
                        tainted: old.tainted,
                        memo: old.memo.clone(),
                        baseline: old.baseline.clone(),
                        ..object
                    },
                ));
            } else if result.is_ok() {
                edits.push(Edit::Remove { address: address.clone() });
            }
            self.record(edits).await.and(result)?;
            underway.finish(&planned.value);
            task.halfway.slot.replace((change.action == Action::DeleteThenCreate).then_some(slot));
            Ok(Performed::Changed)
        })
        .await
    }

    /// Hands an instance's final value to the program.
    pub(super) async fn conclude(&self, change: &Change, value: &Value) -> Result<(), Halted> {
        let address = &change.address.instance;
        self.board.set(address, Progress::Done(value.clone()));
        self.phase.report(self.run.done(address, change.action, value).await)
    }

    /// For what needs no call: recording it was all there was to do.
    fn tell_done_at_once(&self, change: &Change, activity: Activity) {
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
