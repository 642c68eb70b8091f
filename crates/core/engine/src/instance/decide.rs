//! Chooses the action for one object, from its configuration, its state and its provider's plan.

use std::sync::Arc;

use trueup_diagnostic::Diagnostic;
use trueup_model::drift::{Finding, Suppression};
use trueup_model::plan::{Change, Drift};
use trueup_model::provider::ProviderObject;
use trueup_model::state::{Object, State};
use trueup_model::{
    Action, BlockAddress, Desired, Halted, Ignored, InstanceAddress, Lifecycle, Mode,
    ObjectAddress, ProviderAddress, Reason, Removal, RemovalAction,
};
use trueup_value::Value;

use super::ObjectHandle;
use crate::compare::{differs, same};

/// An object as the state holds it, before any upgrade or refresh.
#[derive(Clone)]
pub(crate) struct RecordedObject {
    pub(crate) object: Arc<Object>,
    pub(crate) provider: ProviderAddress,
    pub(crate) moved_from: Option<InstanceAddress>,
}

impl RecordedObject {
    pub(crate) fn of(
        state: &State,
        address: &ObjectAddress,
        moved_from: Option<InstanceAddress>,
    ) -> Option<Self> {
        let provider = state.instances.get(&address.instance)?.provider.clone();
        Some(Self { object: state.object(address)?.clone(), provider, moved_from })
    }
}

/// The result of planning one object.
pub(crate) struct Decision {
    pub(crate) change: Change,
    /// The object after the upgrade and the refresh, for the plan's prior state. `None` if it does
    /// not exist.
    pub(crate) prior: Option<Arc<Object>>,
    /// The dependencies that the state had, before those of the configuration were merged in.
    pub(crate) recorded_dependencies: Arc<[BlockAddress]>,
    /// What the refresh found changed. It is boxed because few objects have drifted.
    pub(crate) drift: Option<Box<Drift>>,
    pub(crate) drift_notes: DriftNotes,
    pub(crate) schema: Arc<trueup_model::ResourceSchema>,
}

/// What the drift rules found in one object, and the changes to it that they proved needless.
#[derive(Default)]
pub(crate) struct DriftNotes {
    pub(crate) finding: Option<Finding>,
    pub(crate) suppressed: Vec<Suppression>,
}

impl Decision {
    /// Saves memory by sharing the state's copy of an object that the refresh has not changed.
    pub(crate) fn share_unchanged(&mut self, recorded: Option<&RecordedObject>) {
        if let Some(recorded) = recorded.filter(|it| self.prior.as_ref() == Some(&it.object)) {
            self.prior = Some(recorded.object.clone());
        }
    }
}

impl ObjectHandle<'_> {
    /// Plans an instance that the program declares. In a destroy or a refresh, a managed object is
    /// only read here, and `remove` plans its delete afterwards.
    pub(crate) async fn decide(
        &self,
        desired: &Desired,
        recorded: Option<&RecordedObject>,
        mode: Mode,
        refresh: bool,
    ) -> Result<Decision, Halted> {
        let mut decision = if !desired.address.is_managed() {
            match mode == Mode::Destroy && !refresh {
                true => self.decide_from_recorded_data(desired, recorded)?,
                false => self.decide_data(desired, recorded, mode).await?,
            }
        } else if mode == Mode::Normal {
            self.decide_managed(desired, recorded, refresh).await?
        } else {
            let mut decision = self.observe_or_import(desired, recorded, refresh).await?;
            // After a move, only the configuration knows what must be destroyed first.
            let dependencies = match refresh {
                true => self.refreshed_dependencies(desired, &decision, mode).await,
                false => decision.recorded_dependencies.clone(),
            };
            match decision.prior.as_mut().map(Arc::make_mut) {
                None => decision.change.after = self.estimate(&desired.inputs.config).into(),
                Some(object) if decision.change.imported.is_some() => {
                    object.skip_destroy = desired.lifecycle.skip_destroy;
                }
                Some(object) => {
                    // As in OpenTofu, only a refresh lifts the mark, so a destroy without one keeps
                    // what the last apply protected.
                    object.skip_destroy =
                        desired.lifecycle.skip_destroy || object.skip_destroy && !refresh;
                    if refresh || mode != Mode::Destroy {
                        object.create_before_destroy = desired.lifecycle.create_before_destroy;
                    }
                    object.dependencies = dependencies;
                }
            }
            decision
        };
        decision.change.lifecycle = desired.lifecycle.clone();
        decision.change.meta = desired.inputs.meta.clone();
        Ok(decision)
    }

    /// The dependencies of an object after a refresh that plans no change to it. They are the
    /// recorded and the declared ones together. But in a destroy, as in the normal plan that usually
    /// precedes it, an unchanged object loses the dependencies that are no longer declared.
    async fn refreshed_dependencies(
        &self,
        desired: &Desired,
        Decision { change, prior, recorded_dependencies: recorded, .. }: &Decision,
        mode: Mode,
    ) -> Arc<[BlockAddress]> {
        let all = merged(recorded, &desired.dependencies);
        let is_intact = prior.as_ref().is_some_and(|object| !object.tainted);
        if mode != Mode::Destroy || !is_intact || all.len() == desired.dependencies.len() {
            return all;
        }
        let (trial, ignored) = (self.silenced(), &desired.lifecycle.ignored);
        match Box::pin(trial.propose(&change.before, &desired.inputs, ignored)).await {
            Ok(proposal) if proposal.action == Action::NoOp => desired.dependencies.clone(),
            Ok(_) => all,
            Err(Halted) => recorded.clone(),
        }
    }

    /// Upgrades and optionally refreshes an object, and returns the decision to leave it as it is.
    pub(crate) async fn observe(
        &self,
        recorded: Option<&RecordedObject>,
        meta: Option<&Value>,
        refresh: bool,
    ) -> Result<Decision, Halted> {
        let Some(recorded) = recorded else { return Ok(self.unchanged(self.absent(), None)) };
        let upgraded = self.upgrade(recorded).await?;
        let current = if refresh { self.refresh(&upgraded, meta).await? } else { upgraded.clone() };
        let drifted = match &current.value {
            value if value.is_null() => Some(Action::Delete),
            value if !same(value, &upgraded.value) => Some(Action::Update),
            _ => recorded.moved_from.as_ref().map(|_| Action::NoOp),
        };
        let drift = drifted.filter(|_| self.address.deposed.is_none()).map(|action| Drift {
            address: self.address.clone(),
            moved_from: recorded.moved_from.clone(),
            provider: self.provider_address.clone(),
            action,
            before: upgraded.value,
            after: current.value.clone(),
        });
        let encode = || self.encode(&current, Some(&recorded.object));
        let prior = (!current.value.is_null()).then(encode).transpose()?;
        let mut decision =
            Decision { drift: drift.map(Box::new), ..self.unchanged(current, prior) };
        decision.change.moved_from = recorded.moved_from.clone();
        Ok(decision)
    }

    async fn observe_or_import(
        &self,
        desired: &Desired,
        recorded: Option<&RecordedObject>,
        refresh: bool,
    ) -> Result<Decision, Halted> {
        let meta = desired.inputs.meta.as_ref();
        let (None, Some(import)) = (recorded, &desired.import) else {
            return self.observe(recorded, meta, refresh).await;
        };
        let mut adopted = self.import_object(import, meta).await?;
        // The state has no sensitive paths for an imported object, so take them from the
        // configuration.
        adopted.value = self.marked(&adopted.value, &desired.inputs.config.sensitive_paths());
        let object = self.encode(&adopted, None)?;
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
            left_out: Default::default(),
        };
        let recorded_dependencies = change.dependencies.clone();
        Decision {
            change,
            recorded_dependencies,
            prior: prior.map(Arc::new),
            drift: None,
            drift_notes: DriftNotes::default(),
            schema: self.schema.clone(),
        }
    }

    /// An object that does not change costs one plan from its provider. A change can cost up to
    /// three more for the rules (see `adjust_plan`), and a replacement one more, for the new
    /// object.
    async fn decide_managed(
        &self,
        desired: &Desired,
        recorded: Option<&RecordedObject>,
        refresh: bool,
    ) -> Result<Decision, Halted> {
        let Desired { inputs, lifecycle, .. } = desired;
        self.validate(&inputs.config).await?;
        let mut decision = self.observe_or_import(desired, recorded, refresh).await?;
        let tainted = decision.prior.as_ref().is_some_and(|object| object.tainted);
        let (absent, exists) = (self.absent(), decision.prior.is_some());
        let start = if exists && !tainted { &decision.change.before } else { &absent };
        let mut proposal = self.propose(start, inputs, &lifecycle.ignored).await?;
        if exists && !tainted && desired.replace.is_none() {
            proposal = self.adjust_plan(&mut decision, desired, proposal).await?;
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
            Some(_) if lifecycle.skip_destroy => Action::ForgetThenCreate,
            Some(_) if lifecycle.create_before_destroy => Action::CreateThenDelete,
            Some(_) => Action::DeleteThenCreate,
        };
        // OpenTofu's JSON names a trigger that has fired even as the reason for a create.
        change.reason = change.reason.or(reason.filter(|it| *it == Reason::ReplaceByTriggers));
        if change.action.deletes() && lifecycle.prevent_destroy {
            self.refuse_delete();
        }
        if change.action.is_replace() && !tainted {
            let fresh = ProviderObject { private: proposal.planned.private, ..absent };
            proposal = self.propose(&fresh, inputs, &Ignored::Nothing).await?;
        }
        change.after = proposal.planned;
        change.dependencies = desired.dependencies.clone();
        if let Some(object) = decision.prior.as_mut().map(Arc::make_mut) {
            // As in OpenTofu, an imported object gets this setting only together with dependencies.
            let is_left_unset = change.imported.is_some()
                && refresh
                && (change.action != Action::NoOp || desired.dependencies.is_empty())
                && !self.phase.session.program.is_imperative();
            object.create_before_destroy = lifecycle.create_before_destroy && !is_left_unset;
            object.skip_destroy = lifecycle.skip_destroy;
            object.memo = lifecycle.memo.clone();
            // Until the change has been applied, the object may still rely on its old dependencies.
            object.dependencies = match change.action {
                Action::NoOp => desired.dependencies.clone(),
                _ if !refresh || change.imported.is_some() => object.dependencies.clone(),
                _ => merged(&object.dependencies, &desired.dependencies),
            };
        }
        Ok(decision)
    }

    async fn decide_data(
        &self,
        desired: &Desired,
        recorded: Option<&RecordedObject>,
        mode: Mode,
    ) -> Result<Decision, Halted> {
        let config = &desired.inputs.config;
        self.validate(config).await?;
        let waits = match desired.defer {
            _ if !config.is_wholly_known() => Some(Reason::ReadBecauseConfigUnknown),
            defer => defer.filter(|reason| *reason != Reason::ReadBecauseCheckNested),
        };
        let mut decision = match waits {
            Some(_) => self.deferred_read(config),
            None => self.found(self.read_data_with_events(&desired.inputs).await?)?,
        };
        if let Some(reason) = waits.or(desired.defer).filter(|_| mode == Mode::Normal) {
            (decision.change.action, decision.change.reason) = (Action::Read, Some(reason));
            decision.change.before = self.absent();
            decision.change.dependencies = desired.dependencies.clone();
            decision.change.moved_from = recorded.and_then(|it| it.moved_from.clone());
        }
        Ok(decision)
    }

    /// A destroy without a refresh reads nothing, so that a broken data source cannot stop it.
    fn decide_from_recorded_data(
        &self,
        desired: &Desired,
        recorded: Option<&RecordedObject>,
    ) -> Result<Decision, Halted> {
        match recorded.and_then(|recorded| self.decode_data(&recorded.object)) {
            Some(value) => self.found(value),
            None => Ok(self.deferred_read(&desired.inputs.config)),
        }
    }

    /// The decision to read a data source during the apply, because it could not be read now.
    pub(crate) fn read_at_apply(&self, desired: &Desired) -> Decision {
        let mut decision = self.deferred_read(&desired.inputs.config);
        (decision.change.action, decision.change.reason) = (Action::Read, desired.defer);
        decision.change.lifecycle = desired.lifecycle.clone();
        decision
    }

    fn deferred_read(&self, config: &Value) -> Decision {
        let mut decision = self.unchanged(self.absent(), None);
        decision.change.after = self.estimate(config).into();
        decision
    }

    fn found(&self, value: Value) -> Result<Decision, Halted> {
        let result = ProviderObject::from(value);
        let object = self.encode(&result, None)?;
        Ok(self.unchanged(result, Some(object)))
    }

    /// Decodes a data source's recorded result. Providers cannot upgrade these, so a result that no
    /// longer fits the schema is not used.
    fn decode_data(&self, object: &Object) -> Option<Value> {
        let value = object.stored.decode(self.schema.block.ty())?;
        Some(self.marked(&value, &object.sensitive))
    }

    /// Turns a decision from `observe` into the object's removal.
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
        let action = match (removal.action, removal.reason_to_keep(object.skip_destroy)) {
            (action @ (RemovalAction::Untouched | RemovalAction::Later { .. }), _) => action,
            (_, Some(reason)) => RemovalAction::Forget(Some(reason)),
            (action, None) => action,
        };
        (change.action, change.reason, change.after) = match action {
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

    /// Reports that `prevent_destroy` forbids a delete. The caller keeps the change, so that the
    /// failed plan shows what calls for it.
    fn refuse_delete(&self) {
        let (program, instance) = (self.phase.session.program, &self.address.instance);
        let problem = program.undecided_protection(instance).unwrap_or_else(|| {
            let (address, setting) = (&self.address, program.protection(instance));
            let detail = format!("The plan would destroy {address}, which has {setting} set.");
            Diagnostic::error("Instance cannot be destroyed", detail).hint(
                "Undo the change that calls for this, or leave the resource out with -exclude.",
            )
        });
        // A silenced handle's decision may still be used, so this error is reported even then.
        Self { is_silent: false, ..self.clone() }.fail(problem);
    }
}

fn merged(old: &Arc<[BlockAddress]>, new: &Arc<[BlockAddress]>) -> Arc<[BlockAddress]> {
    if old.is_empty() || old == new {
        return new.clone();
    }
    let mut all: Vec<BlockAddress> = old.iter().chain(new.iter()).cloned().collect();
    all.sort_by(|a, b| a.as_str().cmp(b.as_str()));
    all.dedup();
    all.into()
}
