//! Confirms the provider settings that a plan assumed, before that provider changes anything.
//!
//! If the final settings differ, each of the provider's objects is read and planned again with
//! them. A change that comes out as the plan showed it goes ahead. Any other change is stopped,
//! together with everything that depends on it, and is left to the next round.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use trueup_model::plan::{Change, Plan};
use trueup_model::provider::ProviderObject;
use trueup_model::{Action, Assumption, Halted, Inputs, Mode, ObjectAddress, ProviderAddress};
use trueup_provider_contract::fulfils;
use trueup_value::Value;

use super::{Executor, Task};
use crate::compare::{is_same_object, same};
use crate::instance::{ObjectHandle, RecordedObject, with_stale_trigger};

#[derive(Default)]
pub(crate) struct AssumedSettings<'a> {
    /// Empty for a destroy or a refresh, which never learn the final settings.
    assumptions: HashMap<&'a ProviderAddress, &'a Assumption>,
    /// Whether each assumption proved right, once the final settings are known.
    verdicts: RefCell<HashMap<ProviderAddress, bool>>,
    confirmed: RefCell<HashSet<ObjectAddress>>,
    pub(crate) stopped: RefCell<HashSet<ObjectAddress>>,
}

impl<'a> AssumedSettings<'a> {
    pub(super) fn new(plan: &'a Plan) -> Self {
        let assumptions = plan.assumptions.iter().filter(|_| plan.mode == Mode::Normal);
        Self { assumptions: assumptions.map(|it| (&it.provider, it)).collect(), ..Self::default() }
    }

    pub(super) fn needs_confirming(&self, change: &Change) -> bool {
        !matches!(change.action, Action::Read | Action::Forget)
            && self.assumptions.contains_key(&change.provider)
            && !self.confirmed.borrow().contains(&change.address)
    }

    /// With the wrong settings, an object may seem to be gone, or the wrong one may be imported. So
    /// the state records neither result of the plan's refresh until the change is confirmed.
    pub(crate) fn delays_record_of(&self, change: &Change) -> bool {
        self.needs_confirming(change)
            && change.address.instance.is_managed()
            && (change.before.value.is_null() || change.imported.is_some())
    }

    pub(crate) fn has_stopped_any(&self) -> bool {
        !self.stopped.borrow().is_empty()
    }

    /// Fails without a diagnostic if the change has to be stopped.
    pub(super) async fn confirm(
        &self,
        executor: &Executor<'_>,
        task: &Task<'_>,
    ) -> Result<(), Halted> {
        let change = task.change;
        // A step that changes nothing can run before the settings are known, if its edge was cut.
        let Some(is_as_assumed) = self.verdict(executor, change).await else { return Ok(()) };
        if !is_as_assumed && !comes_out_the_same(executor, task).await? {
            self.stopped.borrow_mut().insert(change.address.clone());
            return Err(Halted);
        }
        let was_delayed = self.delays_record_of(change);
        self.confirmed.borrow_mut().insert(change.address.clone());
        let refreshed = executor.plan.prior.object(&change.address).cloned();
        if was_delayed && (refreshed.is_some() || executor.writer.object(&change.address).is_some())
        {
            executor.writer.record(vec![change.put_or_remove(refreshed)]).await?;
        }
        Ok(())
    }

    /// Confirms the unchanged objects that had no step, or ran it before the settings were known.
    pub(crate) async fn confirm_unchanged(&self, executor: &Executor<'_>) {
        if executor.phase.has_failed() || self.has_stopped_any() {
            return;
        }
        for change in &executor.plan.changes {
            if change.action == Action::NoOp && self.needs_confirming(change) {
                _ = self.confirm(executor, &Task::new(change)).await;
            }
        }
    }

    /// Whether the final settings of the change's provider prove the plan right. Returns `None`
    /// while they are not known.
    async fn verdict(&self, executor: &Executor<'_>, change: &Change) -> Option<bool> {
        let provider = &change.provider;
        let assumption = *self.assumptions.get(provider)?;
        if let Some(verdict) = self.verdicts.borrow().get(provider) {
            return Some(*verdict);
        }
        let settings = executor.program.settings(provider).await.filter(Value::is_wholly_known)?;
        let holds = assumption.is_conclusive
            && assumption.values.iter().all(|(path, assumed)| {
                let actual = settings.at(path);
                actual.is_some_and(|it| same(&it.unmarked_deep(), &assumed.unmarked_deep()))
            });
        self.verdicts.borrow_mut().insert(provider.clone(), holds);
        Some(holds)
    }
}

/// Reads and plans the object again with the final settings, and compares that with the plan.
async fn comes_out_the_same(executor: &Executor<'_>, task: &Task<'_>) -> Result<bool, Halted> {
    let (Executor { plan, program, writer, .. }, change) = (executor, task.change);
    let handle = executor.handle(&change.address, &change.provider).await?;
    // Errors in the inputs are reported by the step that uses them.
    let inputs = match change.after.value.is_null() {
        true => None,
        false => program.inputs(&change.address.instance).await.ok(),
    };
    let inputs = inputs.filter(|it| change.action != Action::NoOp || it.config.is_wholly_known());
    let _slot = executor.slot_for(task).await?;
    if !change.address.instance.is_managed() {
        let Some(inputs) = inputs else { return Ok(true) };
        return Ok(same(&handle.read_data(&inputs).await?, &change.before.value));
    }

    let in_state = writer.object(&change.address);
    let object = in_state.clone().or_else(|| plan.prior.object(&change.address).cloned());
    let provider = change.provider.clone();
    let recorded = object.map(|object| RecordedObject { object, provider, moved_from: None });
    let found = handle.observe(recorded.as_ref(), change.meta.as_ref(), true).await?;
    let current = &found.change.before;
    if !is_same_object(&handle.schema, &change.before.value, &current.value) {
        return Ok(false);
    }
    let Some(inputs) = inputs else { return Ok(true) };
    let is_same = is_planned_alike(&handle, change, current, &inputs).await?;
    // Record the drift, because the next plan may again be unable to read the object.
    if !is_same && found.prior.is_some() && in_state.is_some() {
        writer.record(vec![change.put_or_remove(found.prior)]).await?;
    }
    Ok(is_same)
}

/// Whether the provider still plans `change` for the object, which has been read as `current`.
async fn is_planned_alike(
    handle: &ObjectHandle<'_>,
    change: &Change,
    current: &ProviderObject,
    inputs: &Inputs,
) -> Result<bool, Halted> {
    // An update is stopped if an argument that it sets no longer has the value that the plan showed.
    let is_set = |name: &str| inputs.config.get(name).is_some_and(|it| !it.is_null());
    let has_drifted = |name: &str| {
        let values = current.value.get(name).zip(change.before.value.get(name));
        is_set(name) && values.is_some_and(|(now, before)| !fulfils(&now, &before))
    };
    let mut attributes = handle.schema.block.attributes.keys();
    let prior = match change.action {
        Action::NoOp => current,
        Action::Update if attributes.any(|name| has_drifted(name)) => return Ok(false),
        Action::Update => &change.before,
        _ => &handle.absent(),
    };
    let prior = with_stale_trigger(prior, &change.adjustments);
    let proposal = handle.propose(&prior, inputs, &change.ignored()).await?;
    Ok(match change.action {
        Action::NoOp => proposal.action == Action::NoOp,
        _ => handle.silenced().check_final_plan(&change.after.value, &proposal).is_ok(),
    })
}
