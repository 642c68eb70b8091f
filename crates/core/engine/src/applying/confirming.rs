//! Confirming the provider settings that a plan assumed, before the provider changes anything.
//!
//! If the final settings differ, each object is read and planned again with them. A change that
//! comes out as the plan showed it goes ahead. Any other is stopped, with all that depends on it,
//! and is left to the next round.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use trueup_model::plan::{Change, Plan};
use trueup_model::provider::ProviderObject;
use trueup_model::state::Edit;
use trueup_model::{
    Action, Assumption, Halted, Inputs, Mode, ObjectAddress, ProviderAddress, ResourceSchema,
};
use trueup_value::Value;

use super::Applying;
use super::operations::{Halfway, Task};
use crate::instance::{Handle, Known, as_told, is_same_object, same};

pub(super) struct Confirmations<'a> {
    /// Only those of a plan of changes. A destroy or a refresh goes on with what it assumed.
    assumptions: HashMap<&'a ProviderAddress, &'a Assumption>,
    /// Whether each assumption proved right, once that is known.
    verdicts: RefCell<HashMap<ProviderAddress, bool>>,
    confirmed: RefCell<HashSet<ObjectAddress>>,
    pub(super) stopped: RefCell<HashSet<ObjectAddress>>,
}

impl<'a> Confirmations<'a> {
    pub(super) fn new(plan: &'a Plan) -> Self {
        let assumptions = plan.assumptions.iter().filter(|_| plan.mode == Mode::Normal);
        let assumptions = assumptions.map(|it| (&it.provider, it)).collect();
        let (verdicts, confirmed, stopped) = Default::default();
        Self { assumptions, verdicts, confirmed, stopped }
    }

    pub(super) fn is_needed_for(&self, change: &Change) -> bool {
        !matches!(change.action, Action::Read | Action::Forget)
            && self.assumptions.contains_key(&change.provider)
            && !self.confirmed.borrow().contains(&change.address)
    }

    /// With the wrong settings an object seems to be gone, or another one is imported. So the state
    /// records neither until the change is confirmed.
    pub(super) fn delays_record_of(&self, change: &Change) -> bool {
        self.is_needed_for(change)
            && change.address.instance.is_managed()
            && (change.before.value.is_null() || change.imported.is_some())
    }

    pub(super) fn has_stopped_any(&self) -> bool {
        !self.stopped.borrow().is_empty()
    }
}

impl Applying<'_> {
    /// Halts with no diagnostic if the change is stopped.
    pub(super) async fn confirm(&self, task: &Task<'_>) -> Result<(), Halted> {
        let change = task.change;
        // A step that changes nothing may come before the settings are known, across a cut edge.
        let Some(is_as_assumed) = self.verdict(&change.provider).await else { return Ok(()) };
        if !is_as_assumed && !self.comes_out_the_same(task).await? {
            self.confirmations.stopped.borrow_mut().insert(change.address.clone());
            return Err(Halted);
        }
        let is_delayed = self.confirmations.delays_record_of(change);
        self.confirmations.confirmed.borrow_mut().insert(change.address.clone());
        let address = change.address.clone();
        let edit = match self.plan.prior.object(&address).cloned() {
            _ if !is_delayed => None,
            Some(object) => Some(Edit::Put { address, provider: change.provider.clone(), object }),
            None => self.state.borrow().object(&address).map(|_| Edit::Remove { address }),
        };
        self.record(Vec::from_iter(edit)).await
    }

    /// Confirms what had no step, or had it before the settings were known.
    pub(super) async fn confirm_the_rest(&self) {
        if self.phase.has_failed() || self.confirmations.has_stopped_any() {
            return;
        }
        for change in &self.plan.changes {
            if change.action == Action::NoOp && self.confirmations.is_needed_for(change) {
                _ = self.confirm(&Task { change, halfway: &Halfway::default() }).await;
            }
        }
    }

    /// Whether the final settings prove the plan right. `None` while they are not known.
    async fn verdict(&self, provider: &ProviderAddress) -> Option<bool> {
        let Confirmations { assumptions, verdicts, .. } = &self.confirmations;
        let assumption = *assumptions.get(provider)?;
        if let Some(verdict) = verdicts.borrow().get(provider) {
            return Some(*verdict);
        }
        let settings = self.run.settings(provider).await.filter(Value::is_wholly_known)?;
        let holds = assumption.is_conclusive
            && assumption.values.iter().all(|(path, assumed)| {
                settings
                    .at(path)
                    .is_some_and(|it| same(&it.unmarked_deep(), &assumed.unmarked_deep()))
            });
        verdicts.borrow_mut().insert(provider.clone(), holds);
        Some(holds)
    }

    /// Reads and plans the object again, with the final settings.
    async fn comes_out_the_same(&self, task: &Task<'_>) -> Result<bool, Halted> {
        let change = task.change;
        let handle = self.handle(change.address.clone(), &change.provider).await?;
        // What is wrong with the inputs is reported by the step that uses them.
        let inputs = match change.after.value.is_null() {
            true => None,
            false => self.run.inputs(&change.address.instance).await.ok(),
        };
        let inputs =
            inputs.filter(|it| change.action != Action::NoOp || it.config.is_wholly_known());
        let _slot = self.slot(task.halfway).await?;
        if !change.address.instance.is_managed() {
            let Some(inputs) = inputs else { return Ok(true) };
            return Ok(same(&handle.read_data(&inputs).await?, &change.before.value));
        }

        let recorded = self.state.borrow().object(&change.address).cloned();
        let object = recorded.clone().or_else(|| self.plan.prior.object(&change.address).cloned());
        let provider = change.provider.clone();
        let known = object.map(|object| Known { object, provider, moved_from: None });
        let found = handle.observe(known.as_ref(), change.meta.as_ref(), true).await?;
        let current = &found.change.before;
        if !is_same_object(&handle.schema, &change.before.value, &current.value) {
            return Ok(false);
        }
        let Some(inputs) = inputs else { return Ok(true) };
        let is_same = is_planned_alike(&handle, change, current, &inputs).await?;
        // The next plan may again be unable to read the object, and must still see its drift.
        if let Some(object) = found.prior.filter(|_| !is_same && recorded.is_some()) {
            let (address, provider) = (change.address.clone(), change.provider.clone());
            self.record(vec![Edit::Put { address, provider, object }]).await?;
        }
        Ok(is_same)
    }
}

/// Whether the provider still plans `change` for the object, which is now found as `current`.
async fn is_planned_alike(
    handle: &Handle<'_>,
    change: &Change,
    current: &ProviderObject,
    inputs: &Inputs,
) -> Result<bool, Halted> {
    let prior = match change.action {
        Action::NoOp => current,
        Action::Update if has_drifted(&handle.schema, change, current, inputs) => return Ok(false),
        Action::Update => &change.before,
        _ => &handle.absent(),
    };
    let ignored = change.adjustments.widening(&change.lifecycle.ignored);
    let proposal = handle.propose(&as_told(prior, &change.adjustments), inputs, &ignored).await?;
    Ok(match change.action {
        Action::NoOp => proposal.action == Action::NoOp,
        _ => handle.silenced().check_final_plan(&change.after.value, &proposal).is_ok(),
    })
}

/// Whether an argument that the configuration sets is not what the planned update starts from.
fn has_drifted(
    schema: &ResourceSchema,
    change: &Change,
    now: &ProviderObject,
    inputs: &Inputs,
) -> bool {
    let is_set = |name: &str| inputs.config.get(name).is_some_and(|it| !it.is_null());
    let mut arguments = schema.block.attributes.keys().filter(|name| is_set(name));
    arguments.any(|name| {
        let values = now.value.get(name).zip(change.before.value.get(name));
        values.is_some_and(|(now, before)| !trueup_provider_contract::fulfils(&now, &before))
    })
}
