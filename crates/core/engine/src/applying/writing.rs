//! The steps that yield an object: reading, creating and updating.

use std::sync::Arc;

use trueup_model::plan::Change;
use trueup_model::provider::ProviderObject;
use trueup_model::state::{Edit, Object};
use trueup_model::{Action, Activity, DeposedKey, Halted, Inputs, Lifecycle, ObjectAddress};
use trueup_value::Value;

use super::Applying;
use super::operations::{Performed, Task, put};
use crate::instance::{Committed, Handle, as_it_was, as_told, baseline_after};

impl Applying<'_> {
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
        let remote = ProviderObject::from(handle.read_data(inputs).await?);
        self.record(vec![put(handle, handle.store(&remote, Arc::default(), false)?)]).await?;
        underway.finish(&remote.value);
        Ok(remote.value)
    }

    pub(super) async fn write(
        &self,
        handle: &Handle<'_>,
        task: &Task<'_>,
        inputs: &Inputs,
    ) -> Result<(ProviderObject, Performed), Halted> {
        let change = task.change;
        let creates = change.action.creates();
        let written = task.halfway.written.take();
        let prior = match creates {
            true => &handle.absent(),
            false => written.as_ref().unwrap_or(&change.before),
        };
        let (told, ignored) = (
            as_told(prior, &change.adjustments),
            change.adjustments.widening(&change.lifecycle.ignored),
        );
        let proposal = handle.propose(&told, inputs, &ignored).await?;
        handle.check_final_plan(&change.after.value, &proposal)?;
        let old = self.state.borrow().object(&change.address).filter(|_| !creates).cloned();
        let mut unmet = old.as_ref().map(|object| object.unmet.clone()).unwrap_or_default();
        let mut baseline = old.and_then(|object| object.baseline.clone());
        let store = |remote: &ProviderObject, baseline, unmet| {
            let Lifecycle { create_before_destroy, memo, .. } = &change.lifecycle;
            let object = handle.store(remote, change.dependencies.clone(), *create_before_destroy);
            let memo = self
                .run
                .imperative()
                .and_then(|it| it.memo(&change.address.instance))
                .or_else(|| memo.clone());
            object.map(|object| Object { memo, baseline, unmet, ..object })
        };
        if proposal.action == Action::NoOp
            || handle.is_late_phantom(change, baseline.as_deref(), inputs, &proposal).await
        {
            self.record(vec![put(handle, store(prior, baseline, unmet)?)]).await?;
            return Ok((prior.clone(), Performed::Unchanged));
        }
        self.checks.before_call(change, &inputs.config, &proposal.planned.value, &self.board)?;

        let activity = if creates { Activity::Create } else { Activity::Update };
        let intent = self.intend(change, &proposal.planned.value).await?;
        let underway = handle.begin(activity, &prior.value);
        let upload = handle.upload(&told.value, &proposal.planned.value, &change.adjustments);
        let committed = handle
            .commit(&told.value, &proposal.planned, &inputs.config, inputs.meta.as_ref())
            .await;
        let mut edits = Vec::from_iter(self.settle(intent, &committed));
        let Committed { object: mut remote, result, .. } = committed;
        match remote.as_ref().filter(|_| result.is_ok()) {
            Some(new) => {
                baseline = baseline_after(upload, baseline, &prior.value, &new.value)
                    .map(|it| handle.reviewed(it, &new.value));
                let (block, planned) = (&handle.schema.block, &proposal.planned.value);
                unmet = crate::causes::unmet(block, &inputs.config, planned, &new.value);
            }
            None => remote = remote.map(|it| as_it_was(it, &prior.value, &change.adjustments)),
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
}
