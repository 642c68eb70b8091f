//! The steps that give an instance its value: reading, creating and updating.

use std::sync::Arc;

use trueup_model::plan::Change;
use trueup_model::provider::ProviderObject;
use trueup_model::state::{Edit, Object};
use trueup_model::{Action, Activity, DeposedKey, Halted, Inputs, Lifecycle, ObjectAddress};
use trueup_value::Value;

use super::{Executor, Performed, StepResult, Task};
use crate::applying::journal_writer::Intent;
use crate::instance::{ObjectHandle, with_real_trigger, with_stale_trigger};
use crate::unmet;

impl Executor<'_> {
    pub(crate) async fn read_or_write(&self, task: &Task<'_>, inputs: &Inputs) -> StepResult {
        let change = task.change;
        let mut handle = self.handle(&change.address, &change.provider).await?;
        handle.advisory = change.lifecycle.advisory;
        let slot = match task.slot.take() {
            Some(slot) => self.writer.ensure_calls_allowed().map(|()| slot)?,
            None => self.slot_for(task).await?,
        };
        task.slot.replace(Some(slot));
        // Boxing this keeps the futures of the thousands of steps that wait for a slot small.
        let result = Box::pin(async {
            handle.validate(&inputs.config).await?;
            match change.action {
                Action::Read => Ok((self.read(&handle, inputs).await?, Performed::Unchanged)),
                _ => self.write(&handle, task, inputs).await.map(|(it, how)| (it.value, how)),
            }
        })
        .await;
        task.slot.take();
        let (value, performed) = result?;
        self.finish(change, &value, performed).await
    }

    /// The create step of a replacement that only unknown inputs called for. If the final inputs
    /// turn out to change nothing, the old object stays. Otherwise it is replaced, and a delete that
    /// has to come first is made here.
    pub(super) async fn replace_if_needed(&self, task: &Task<'_>, inputs: &Inputs) -> StepResult {
        let change = task.change;
        let handle = self.handle(&change.address, &change.provider).await?;
        let slot = self.slot_for(task).await?;
        handle.validate(&inputs.config).await?;
        let proposal = handle.propose(&change.before, inputs, &change.ignored()).await?;
        drop(slot);
        if proposal.action == Action::NoOp && proposal.replace_paths.is_empty() {
            task.skips_delete.set(true);
            let old = Arc::unwrap_or_clone(self.writer.object(&change.address).ok_or(Halted)?);
            let dependencies = change.dependencies.clone();
            self.writer.record(vec![handle.put(Object { dependencies, ..old })]).await?;
            return self.finish(change, &change.before.value, Performed::Unchanged).await;
        }
        if change.action == Action::DeleteThenCreate {
            let planned = &proposal.planned.value;
            self.checks.before_delete(change, &inputs.config, planned, &self.results)?;
            task.skips_delete.set(true);
            self.delete(task).await?;
        }
        self.read_or_write(task, inputs).await
    }

    async fn read(&self, handle: &ObjectHandle<'_>, inputs: &Inputs) -> Result<Value, Halted> {
        let activity = handle.start_activity(Activity::Read, &handle.absent().value);
        let result = ProviderObject::from(handle.read_data(inputs).await?);
        self.writer.record(vec![handle.put(handle.encode(&result, None)?)]).await?;
        activity.finish(&result.value);
        Ok(result.value)
    }

    /// Plans the create or update again with the final inputs, checks that against the approved
    /// plan, and makes the call if there is still something to change.
    pub(super) async fn write(
        &self,
        handle: &ObjectHandle<'_>,
        task: &Task<'_>,
        inputs: &Inputs,
    ) -> Result<(ProviderObject, Performed), Halted> {
        let Change { address, lifecycle, adjustments, .. } = task.change;
        let (change, creates) = (task.change, task.change.action.creates());
        let widened = task.widened.take();
        let prior =
            if creates { &handle.absent() } else { widened.as_ref().unwrap_or(&change.before) };
        let sent_prior = with_stale_trigger(prior, adjustments);
        let proposal = handle.propose(&sent_prior, inputs, &change.ignored()).await?;
        handle.check_final_plan(&change.after.value, &proposal)?;
        let old = self.writer.object(&change.address).filter(|_| !creates);
        let baseline = old.as_ref().and_then(|object| object.baseline.as_deref());
        if proposal.action == Action::NoOp
            || handle.is_late_phantom(change, baseline, inputs, &proposal).await
        {
            let mut object = handle.encode(prior, old.as_deref())?;
            // OpenTofu leaves the record as it is if the update turns out to change nothing.
            if proposal.action != Action::NoOp || self.program.imperative().is_some() {
                object = self.with_lifecycle(change, object);
            }
            self.writer.record(vec![handle.put(object)]).await?;
            return Ok((prior.clone(), Performed::Unchanged));
        }
        let planned = &proposal.planned.value;
        self.checks.before_call(change, &inputs.config, planned, &self.results)?;

        let upload = handle.upload(&sent_prior.value, planned, adjustments);
        let provisions = creates && lifecycle.provisioned;
        let (mut untainted, mut is_recorded) = (None, false);
        let edits_for = |result: Option<&ProviderObject>, succeeded: bool| {
            if !provisions {
                // Releasing the slot now lets the next call's intent share this result's disk sync.
                task.slot.take();
            }
            let Some(result) = result else { return Ok(Vec::new()) };
            is_recorded = true;
            let object = if succeeded {
                let baseline = old.as_ref().and_then(|object| object.baseline.clone());
                let baseline = handle.baseline_after(upload, baseline, &prior.value, &result.value);
                let unmet =
                    unmet::attributes(&handle.schema.block, &inputs.config, planned, &result.value);
                Object { baseline, unmet, ..handle.encode(result, None)? }
            } else {
                let result = with_real_trigger(result, &prior.value, adjustments);
                handle.encode(&result, old.as_deref())?
            };
            let object = untainted.insert(self.with_lifecycle(change, object)).clone();
            let object = Object { tainted: creates && (!succeeded || provisions), ..object };
            Ok(self.depose(handle, task).into_iter().chain([handle.put(object)]).collect())
        };
        let (action, activity) = match creates {
            true => (Action::Create, Activity::Create),
            false => (Action::Update, Activity::Update),
        };
        let request = handle.apply_request(&sent_prior.value, &proposal.planned, inputs);
        let start = || handle.start_activity(activity, &prior.value);
        // A replacement keeps its slot, so that the object is not missing for long. A widened update
        // holds its slot elsewhere.
        let is_loose = !provisions && !task.recreates.get() && task.slot.borrow().is_some();
        let intent = Intent { change, action, slot: is_loose.then_some(&task.slot) };
        let called = self.writer.call(handle, intent, request, start, edits_for).await;
        // The old object is forgotten by the record of the new one, so a create that fails without
        // leaving an object leaves the old one in the state.
        if is_recorded && change.action == Action::ForgetThenCreate {
            self.notify_done(change, Activity::Forget);
        }
        let (result, activity) = called?;
        let (result, untainted) = result.zip(untainted).ok_or(Halted)?;
        if provisions {
            self.phase.report(self.program.provision(&address.instance, &result.value).await)?;
            task.slot.take();
            self.writer.record(vec![handle.put(untainted)]).await?;
        }
        activity.finish(&result.value);
        Ok((result, Performed::Changed))
    }

    /// Gives an object the dependencies and lifecycle settings that the program now declares.
    fn with_lifecycle(&self, change: &Change, object: Object) -> Object {
        let Lifecycle { create_before_destroy, skip_destroy, ref memo, .. } = change.lifecycle;
        let final_memo = self.program.imperative().and_then(|it| it.memo(&change.address.instance));
        let (memo, dependencies) = (final_memo.or(memo.clone()), change.dependencies.clone());
        Object { tainted: false, dependencies, create_before_destroy, skip_destroy, memo, ..object }
    }

    /// Deposes the old object of a create-before-destroy replacement. The edit goes into the record
    /// that holds the new object, so a create that fails or is killed leaves the old one current.
    fn depose(&self, handle: &ObjectHandle<'_>, task: &Task<'_>) -> Option<Edit> {
        let (Change { action, lifecycle, .. }, state) = (task.change, self.writer.state());
        let instance = state.instances.get(&handle.address.instance);
        let instance =
            instance.filter(|_| *action == Action::CreateThenDelete && !lifecycle.retains)?;
        let random_key = || DeposedKey::from(format!("{:08x}", fastrand::u32(..)));
        let key = std::iter::repeat_with(random_key).find(|it| !instance.deposed.contains_key(it));
        task.deposed_as.replace(key.clone());
        let address = ObjectAddress { deposed: key, ..handle.address.clone() };
        let (provider, object) = (handle.provider_address.clone(), instance.current.clone()?);
        Some(Edit::Put { address, provider, object })
    }
}
