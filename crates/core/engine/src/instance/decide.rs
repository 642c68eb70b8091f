//! Choosing the change for one object.

use std::sync::Arc;

use trueup_diagnostic::Diagnostic;
use trueup_model::plan::{Change, Drift};
use trueup_model::provider::{ProviderObject, StoredAttributes};
use trueup_model::state::Object;
use trueup_model::{
    Action, BlockAddress, Desired, Halted, Ignored, InstanceAddress, Lifecycle, Mode,
    ProviderAddress, Reason, Removal, RemovalAction,
};
use trueup_value::{Value, json};

use super::propose::differs;
use super::steer::Remarks;
use super::{Handle, same};

/// An object as the state has it.
#[derive(Clone)]
pub(crate) struct Known {
    pub(crate) object: Arc<Object>,
    pub(crate) provider: ProviderAddress,
    pub(crate) moved_from: Option<InstanceAddress>,
}

pub(crate) struct Decision {
    pub(crate) change: Change,
    /// What the state should hold before any change is made.
    pub(crate) prior: Option<Arc<Object>>,
    /// The dependencies that the state had, before those of the configuration joined them.
    pub(crate) recorded: Arc<[BlockAddress]>,
    /// Boxed, since few objects have any.
    pub(crate) drift: Option<Box<Drift>>,
    pub(crate) remarks: Remarks,
    pub(crate) schema: Arc<trueup_model::ResourceSchema>,
}

impl Decision {
    /// Keeps one copy of an object that is as it was recorded.
    pub(crate) fn share_unchanged(&mut self, known: Option<&Known>) {
        if let Some(known) = known.filter(|it| self.prior.as_ref() == Some(&it.object)) {
            self.prior = Some(known.object.clone());
        }
    }
}

impl Handle<'_> {
    pub(crate) async fn decide(
        &self,
        desired: &Desired,
        known: Option<&Known>,
        mode: Mode,
        refresh: bool,
    ) -> Result<Decision, Halted> {
        let mut decision = if !desired.address.is_managed() {
            match mode == Mode::Destroy && !refresh {
                true => self.recall_data(desired, known)?,
                false => self.decide_data(desired, mode).await?,
            }
        } else if mode == Mode::Normal {
            self.decide_managed(desired, known, refresh).await?
        } else {
            let mut decision = self.observe_or_adopt(desired, known, refresh).await?;
            match decision.prior.as_mut().map(Arc::make_mut) {
                None => decision.change.after = self.foreseen(&desired.inputs.config).into(),
                Some(_) if decision.change.imported.is_some() => {}
                Some(object) => {
                    object.create_before_destroy = desired.lifecycle.create_before_destroy;
                    // After a move, only the configuration knows what must be destroyed first.
                    if refresh {
                        object.dependencies = merged(&object.dependencies, &desired.dependencies);
                    }
                }
            }
            decision
        };
        decision.change.lifecycle = desired.lifecycle.clone();
        decision.change.meta = desired.inputs.meta.clone();
        Ok(decision)
    }

    /// The decision to leave an object as it is now found to be.
    pub(crate) async fn observe(
        &self,
        known: Option<&Known>,
        meta: Option<&Value>,
        refresh: bool,
    ) -> Result<Decision, Halted> {
        let Some(known) = known else { return Ok(self.unchanged(self.absent(), None)) };
        let recorded = self.restore(known).await?;
        let current = if refresh { self.refresh(&recorded, meta).await? } else { recorded.clone() };
        let drifted = match &current.value {
            value if value.is_null() => Some(Action::Delete),
            value if !same(value, &recorded.value) => Some(Action::Update),
            _ => known.moved_from.as_ref().map(|_| Action::NoOp),
        };
        let drift = drifted.filter(|_| self.address.deposed.is_none()).map(|action| Drift {
            address: self.address.clone(),
            moved_from: known.moved_from.clone(),
            provider: self.provider_address.clone(),
            action,
            before: recorded.value,
            after: current.value.clone(),
        });
        let old = &known.object;
        let prior = match current.value.is_null() {
            true => None,
            false => {
                let object =
                    self.store(&current, old.dependencies.clone(), old.create_before_destroy)?;
                let (memo, baseline) = (old.memo.clone(), old.baseline.clone());
                Some(Object {
                    tainted: old.tainted,
                    memo,
                    baseline,
                    unmet: old.unmet.clone(),
                    ..object
                })
            }
        };
        let mut decision =
            Decision { drift: drift.map(Box::new), ..self.unchanged(current, prior) };
        decision.change.moved_from = known.moved_from.clone();
        Ok(decision)
    }

    async fn observe_or_adopt(
        &self,
        desired: &Desired,
        known: Option<&Known>,
        refresh: bool,
    ) -> Result<Decision, Halted> {
        let meta = desired.inputs.meta.as_ref();
        let (None, Some(import)) = (known, &desired.import) else {
            return self.observe(known, meta, refresh).await;
        };
        let mut adopted = self.adopt(import, meta).await?;
        // No state says yet what is secret, so the configuration does.
        adopted.value = self.marked(&adopted.value, &desired.inputs.config.sensitive_paths());
        let object = self.store(&adopted, Arc::default(), false)?;
        let mut decision = self.unchanged(adopted, Some(object));
        decision.change.imported = Some(import.clone());
        Ok(decision)
    }

    fn unchanged(&self, current: ProviderObject, prior: Option<Object>) -> Decision {
        let change = Change {
            address: self.address.clone(),
            moved_from: None,
            imported: None,
            provider: self.provider_address.clone(),
            action: Action::NoOp,
            reason: None,
            before: current.clone(),
            after: current,
            replace_paths: Vec::new(),
            dependencies: prior.as_ref().map(|it| it.dependencies.clone()).unwrap_or_default(),
            lifecycle: Lifecycle::default(),
            meta: None,
            adjustments: Default::default(),
        };
        let recorded = change.dependencies.clone();
        Decision {
            change,
            recorded,
            prior: prior.map(Arc::new),
            drift: None,
            remarks: Remarks::default(),
            schema: self.schema.clone(),
        }
    }

    async fn decide_managed(
        &self,
        desired: &Desired,
        known: Option<&Known>,
        refresh: bool,
    ) -> Result<Decision, Halted> {
        let Desired { inputs, lifecycle, .. } = desired;
        self.validate(&inputs.config).await?;
        let mut decision = self.observe_or_adopt(desired, known, refresh).await?;
        let tainted = decision.prior.as_ref().is_some_and(|object| object.tainted);
        let (absent, exists) = (self.absent(), decision.prior.is_some());
        let start = if exists && !tainted { &decision.change.before } else { &absent };
        let mut proposal = self.propose(start, inputs, &lifecycle.ignored).await?;
        if exists && !tainted && desired.replace.is_none() {
            proposal = self.steer(&mut decision, desired, proposal).await?;
        }

        let change = &mut decision.change;
        if exists && !tainted {
            let (before, after) = (&change.before.value, &proposal.planned.value);
            let changed = lifecycle.replace_on.iter().filter(|it| differs(before, after, it));
            proposal.replace_paths.extend(changed.cloned());
        }
        let forced =
            (!proposal.replace_paths.is_empty()).then_some(Reason::ReplaceBecauseCannotUpdate);
        let reason = if tainted && desired.replace != Some(Reason::ReplaceByTriggers) {
            Some(Reason::ReplaceBecauseTainted)
        } else {
            desired.replace.or(change.reason).or(forced)
        };
        change.reason = reason.filter(|_| exists);
        change.replace_paths = std::mem::take(&mut proposal.replace_paths);
        change.action = match change.reason {
            None => proposal.action,

            Some(_) if lifecycle.create_before_destroy => Action::CreateThenDelete,
            Some(_) => Action::DeleteThenCreate,
        };
        if change.action.is_replace() && lifecycle.prevent_destroy {
            self.refuse_delete();
        }
        if change.action.is_replace() && !tainted {
            let fresh = ProviderObject { private: proposal.planned.private, ..absent };
            proposal = self.propose(&fresh, inputs, &Ignored::Nothing).await?;
        }
        change.after = proposal.planned;
        change.dependencies = desired.dependencies.clone();
        if let Some(object) = decision.prior.as_mut().map(Arc::make_mut) {
            object.create_before_destroy = lifecycle.create_before_destroy;
            object.memo = lifecycle.memo.clone();
            // Until the change is made, the object may still rely on what it used to.
            object.dependencies = match change.action {
                Action::NoOp => desired.dependencies.clone(),
                _ if !refresh => object.dependencies.clone(),
                _ => merged(&object.dependencies, &desired.dependencies),
            };
        }
        Ok(decision)
    }

    async fn decide_data(&self, desired: &Desired, mode: Mode) -> Result<Decision, Halted> {
        let config = &desired.inputs.config;
        self.validate(config).await?;
        let waits = match desired.defer {
            _ if !config.is_wholly_known() => Some(Reason::ReadBecauseConfigUnknown),
            defer => defer.filter(|reason| *reason != Reason::ReadBecauseCheckNested),
        };
        let mut decision = match waits {
            Some(_) => self.put_off(config),
            None => self.found(self.read_data_aloud(&desired.inputs).await?)?,
        };
        if let Some(reason) = waits.or(desired.defer).filter(|_| mode == Mode::Normal) {
            (decision.change.action, decision.change.reason) = (Action::Read, Some(reason));
            decision.change.before = self.absent();
        }
        Ok(decision)
    }

    /// A destroy without a refresh reads nothing, so that a broken data source cannot stop it.
    fn recall_data(&self, desired: &Desired, known: Option<&Known>) -> Result<Decision, Halted> {
        match known.and_then(|known| self.recall(&known.object)) {
            Some(value) => self.found(value),
            None => Ok(self.put_off(&desired.inputs.config)),
        }
    }

    /// The decision to try again at apply a read that has failed.
    pub(crate) fn unread(&self, desired: &Desired) -> Decision {
        let mut decision = self.put_off(&desired.inputs.config);
        (decision.change.action, decision.change.reason) = (Action::Read, desired.defer);
        decision.change.lifecycle = desired.lifecycle.clone();
        decision
    }

    fn put_off(&self, config: &Value) -> Decision {
        let mut decision = self.unchanged(self.absent(), None);
        decision.change.after = self.foreseen(config).into();
        decision
    }

    fn found(&self, value: Value) -> Result<Decision, Halted> {
        let remote = ProviderObject::from(value);
        let object = self.store(&remote, Arc::default(), false)?;
        Ok(self.unchanged(remote, Some(object)))
    }

    /// Data sources have no upgrades, so a result that no longer fits the schema is simply not used.
    fn recall(&self, object: &Object) -> Option<Value> {
        let StoredAttributes::Json(attributes) = &object.stored.attributes else { return None };
        let value = json::decode(attributes.text(), self.schema.block.ty()).ok()?;
        Some(self.marked(&value, &object.sensitive))
    }

    /// Turns the decision to leave an object into its removal.
    pub(crate) async fn remove(
        &self,
        decision: &mut Decision,
        removal: &Removal,
    ) -> Result<(), Halted> {
        let change = &mut decision.change;
        let Some(object) = &decision.prior else {
            change.after = self.absent();
            return Ok(());
        };
        change.meta = removal.meta.clone();
        change.lifecycle.create_before_destroy = self.address.deposed.is_some()
            || removal.create_before_destroy.unwrap_or(object.create_before_destroy);
        (change.action, change.reason, change.after) = match removal.action {
            RemovalAction::Untouched | RemovalAction::Later { .. } => return Ok(()),
            RemovalAction::Protected => {
                self.refuse_delete();
                (Action::Delete, None, self.absent())
            }
            RemovalAction::Forget(reason) => {
                let detail =
                    format!("{} will stay as it is, but no longer be managed.", self.address);
                let warning =
                    Diagnostic::warning("Resource going to be removed from the state", detail);
                self.phase.warn(warning.hint("To manage it again later, import it."));
                (Action::Forget, reason, self.absent())
            }
            RemovalAction::Delete(reason) => (
                Action::Delete,
                reason,
                self.propose_delete(&change.before, change.meta.as_ref()).await?,
            ),
        };
        Ok(())
    }

    /// The change stays in the failed plan, which shows what calls for it.
    fn refuse_delete(&self) {
        let setting = self.phase.session.program.protection(&self.address.instance);
        let detail = format!("The plan would destroy {}, which has {setting} set.", self.address);
        let hint = format!(
            "Undo the change that calls for this, remove {setting}, or leave the resource out with -exclude."
        );
        let problem = Diagnostic::error("Instance cannot be destroyed", detail).hint(hint);
        // A trial goes on after this too, so it must not keep quiet about it.
        Self { is_silent: false, ..self.clone() }.fail(problem);
    }
}

fn merged(old: &Arc<[BlockAddress]>, new: &Arc<[BlockAddress]>) -> Arc<[BlockAddress]> {
    if old.is_empty() || old == new {
        return new.clone();
    }
    let mut all: Vec<BlockAddress> = old.iter().chain(new.iter()).cloned().collect();
    all.sort_by_cached_key(BlockAddress::to_string);
    all.dedup();
    all.into()
}
