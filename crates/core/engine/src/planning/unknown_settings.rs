//! Planning with a provider whose settings will be known only during the apply, such as a
//! Kubernetes provider whose cluster is being changed.
//!
//! The provider is given the last known values of those settings. If there are none, or they no
//! longer work, its objects are planned from the state without a refresh. Either way the plan holds
//! an [`Assumption`], which the apply confirms.

use std::cell::Cell;
use std::rc::Rc;

use trueup_diagnostic::Diagnostic;
use trueup_model::{
    Assumption, Desired, Halted, InstanceAddress, Mode, ObjectAddress, Planned, ProviderAddress,
    Reason, UnknownSettings, fill_unknowns,
};
use trueup_value::{Marks, Value};

use super::PlanningPass;
use crate::compare::is_same_object;
use crate::instance::{Decision, ObjectHandle, RecordedObject};

/// A provider whose settings are not known, and what this pass has learnt about using it.
pub(super) struct ProvisionalProvider {
    pub(super) provider: ProviderAddress,
    pub(super) settings: UnknownSettings,
    /// Whether the provider can read objects. It is cleared once a read with the last known
    /// settings has failed.
    can_read: Cell<bool>,
    /// Whether anything was planned from the state alone, or with the last known settings.
    is_relied_on: Cell<bool>,
}

pub(super) enum Attempt {
    Planned(Planned),
    /// The instance cannot be planned until the settings of this provider are known.
    WaitsFor(Rc<ProvisionalProvider>),
}

impl ProvisionalProvider {
    /// Notes that this pass uses the result of a data source that an earlier pass read through this
    /// provider.
    pub(super) fn note_reuse(&self, was_requested: bool) {
        self.is_relied_on.update(|it| it || self.settings.can_read || was_requested);
    }
}

impl PlanningPass<'_> {
    /// Returns `None` if the provider's settings are known.
    pub(super) async fn provisional(
        &self,
        provider: &ProviderAddress,
    ) -> Option<Rc<ProvisionalProvider>> {
        let ask = async || {
            let settings = self.phase.session.program.unknown_settings(provider, self).await;
            Ok(settings.map(|settings| {
                Rc::new(ProvisionalProvider {
                    provider: provider.clone(),
                    can_read: settings.can_read.into(),
                    is_relied_on: Cell::new(false),
                    settings,
                })
            }))
        };
        self.provisional.get(self.phase, provider, ask).await.ok()?
    }

    /// Whether the provider can be configured in this round.
    pub(super) async fn can_plan_with(&self, provisional: &ProvisionalProvider) -> bool {
        !provisional.settings.waits && self.configured(&provisional.provider).await.is_ok()
    }

    /// Plans an instance that may have to wait for unknown provider settings: those of its `own`
    /// provider, or those of a data source that it reads. If it has to, its entry is taken out
    /// again.
    pub(super) async fn try_to_plan(
        &self,
        desired: &Desired,
        own: Option<Rc<ProvisionalProvider>>,
    ) -> Result<Attempt, Halted> {
        let planned = match &own {
            Some(own) if !self.can_plan_with(own).await => Err(Halted),
            _ => self.plan_instance(desired.clone(), own.as_deref()).await,
        };
        let awaited = match (planned, self.unread_source_of_replacement(desired)) {
            (Ok(planned), None) => return Ok(Attempt::Planned(planned)),
            (Ok(_), Some(provider)) => {
                self.reads.request(&desired.dependencies);
                self.provisional(&provider).await
            }
            (Err(Halted), _) => own,
        };
        let awaited = awaited.ok_or(Halted)?;
        self.announced.borrow_mut().remove(&desired.address);
        self.entries.borrow_mut().remove(&desired.address.current());
        Ok(Attempt::WaitsFor(awaited))
    }

    /// If only unknown values force this instance's replacement, and it depends on a data source
    /// that was left unread for lack of provider settings, returns that provider. OpenTofu would
    /// have read the data source and might have kept the object, so the replacement has to wait
    /// unless the next pass can read it.
    fn unread_source_of_replacement(&self, desired: &Desired) -> Option<ProviderAddress> {
        let (entries, unread) = (self.entries.borrow(), self.later_round.unread.borrow());
        let change = &entries.get(&desired.address.current())?.decision.change;
        let is_unknown = |path| change.after.value.at(path).is_none_or(|it| !it.is_wholly_known());
        let is_doubtful = change.reason == Some(Reason::ReplaceBecauseCannotUpdate)
            && change.replace_paths.iter().all(is_unknown);
        let mut sources = desired.dependencies.iter().filter_map(|block| unread.get(block));
        is_doubtful.then(|| sources.next().cloned())?
    }

    /// Plans an instance whose provider's settings are not known. In a normal plan, an error with
    /// no diagnostic means that the instance has to wait for a later round.
    pub(super) async fn decide_provisionally(
        &self,
        handle: &mut ObjectHandle<'_>,
        desired: &mut Desired,
        recorded: Option<&RecordedObject>,
        provisional: &ProvisionalProvider,
    ) -> Result<Decision, Halted> {
        let (refresh, is_managed) = (self.options.refresh, desired.address.is_managed());
        let can_read = match is_managed {
            true => provisional.can_read.get(),
            false => self.reads.take_attempt(desired, provisional.can_read.get()),
        };
        let is_import = recorded.is_none() && desired.import.is_some();
        provisional.is_relied_on.update(|it| it || can_read || is_managed && recorded.is_some());
        if self.options.mode != Mode::Normal {
            if !can_read && is_import {
                return Err(self.refuse_unknown_settings(&handle.address, &desired.provider));
            }
            if !can_read && !is_managed {
                desired.defer = Some(Reason::ReadBecauseDependencyPending);
            }
            let decision = self.decide(handle, desired, recorded, refresh).await?;
            return self.ensure_found_again(decision, provisional);
        }

        handle.validate(&desired.inputs.config).await?;
        let mut trial = handle.silenced();
        if can_read {
            if desired.import.is_none() {
                desired.import = self.recovery_import(handle, desired).await;
            }
            match self.decide(&mut trial, desired, recorded, refresh).await {
                Ok(decision) if !is_moved_and_gone(&decision) => return Ok(decision),
                Err(Halted) if is_managed && recorded.is_some() => {
                    // If the provider can read the object, the error is not due to the settings.
                    // Plan again to report it.
                    if trial.observe(recorded, desired.inputs.meta.as_ref(), true).await.is_ok() {
                        return self.decide(handle, desired, recorded, refresh).await;
                    }
                    provisional.can_read.set(false);
                }
                Ok(_) => provisional.can_read.set(false),
                Err(Halted) => {}
            }
        }
        if recorded.is_none() && desired.import.is_some() {
            return Err(Halted);
        }
        if !is_managed {
            let was_due = desired.defer.replace(Reason::ReadBecauseDependencyPending).is_none();
            if was_due && desired.inputs.config.is_wholly_known() {
                self.later_round
                    .unread
                    .borrow_mut()
                    .insert(desired.address.block(), desired.provider.clone());
            }
        }
        self.decide(&mut trial, desired, recorded, false).await
    }

    /// Refreshes an object that is about to be removed, if its provider is able to.
    pub(super) async fn observe_provisionally(
        &self,
        handle: &ObjectHandle<'_>,
        recorded: &RecordedObject,
        meta: Option<&Value>,
        provisional: &ProvisionalProvider,
    ) -> Result<Decision, Halted> {
        let refresh = self.options.refresh;
        provisional.is_relied_on.set(true);
        if self.options.mode != Mode::Normal {
            let decision = handle.observe(Some(recorded), meta, refresh).await?;
            return self.ensure_found_again(decision, provisional);
        }
        if provisional.can_read.get() {
            match handle.silenced().observe(Some(recorded), meta, refresh).await {
                Ok(decision) if !is_moved_and_gone(&decision) => return Ok(decision),
                _ => provisional.can_read.set(false),
            }
        }
        handle.observe(Some(recorded), meta, false).await
    }

    /// A destroy or a refresh never learns the missing settings. As in OpenTofu, the provider is
    /// configured without them, but its answer is trusted only if it finds the recorded object
    /// again.
    fn ensure_found_again(
        &self,
        decision: Decision,
        provisional: &ProvisionalProvider,
    ) -> Result<Decision, Halted> {
        let address = &decision.change.address;
        let is_recorded =
            address.instance.is_managed() && self.state.borrow().object(address).is_some();
        let is_found = self.options.refresh
            && decision.prior.is_some()
            && (decision.drift.as_ref())
                .is_none_or(|it| is_same_object(&decision.schema, &it.before, &it.after));
        match provisional.settings.can_read || !is_recorded || is_found {
            true => Ok(decision),
            false => Err(self.refuse_unknown_settings(address, &provisional.provider)),
        }
    }

    fn refuse_unknown_settings(
        &self,
        object: &ObjectAddress,
        provider: &ProviderAddress,
    ) -> Halted {
        let detail = format!(
            "The settings of {provider} depend on something that does not exist, and {object} was not found without them."
        );
        let hint = "Create what they depend on, or give the settings directly.";
        self.phase.halt(Diagnostic::error("Provider settings are not known", detail).hint(hint))
    }

    /// See [`trueup_model::Planner::last_value`].
    pub(super) fn planned_or_last_value(&self, address: &InstanceAddress) -> Option<Value> {
        let entries = self.entries.borrow();
        let entry = entries.get(&address.current())?;
        let Decision { change, schema, .. } = &entry.decision;
        let last = match address.is_managed() {
            true => Some(change.before.value.clone()).filter(|it| !it.is_null()),
            false => self.recorded_object(&change.address).and_then(
                |RecordedObject { object, .. }| {
                    let value = object.stored.decode(schema.block.ty())?;
                    let value = value.with_sensitive_paths(&object.sensitive);
                    Some(trueup_provider_contract::mark_sensitive(&schema.block, &value))
                },
            ),
        };
        let value = match last {
            Some(last) => fill_unknowns(&change.after.value, &last, &mut |_, _| {}),
            None => change.after.value.clone(),
        };
        Some(match value.is_wholly_known() {
            true => value,
            false => value.with_marks(&Marks::from_origin(entry.declaration.as_ref()?.origin)),
        })
    }

    pub(super) fn assumptions(&self) -> Vec<Assumption> {
        let all = self.provisional.ready().into_iter().flatten();
        let relied_on = all.filter(|it| it.is_relied_on.get()).map(|it| Assumption {
            provider: self.phase.as_spelt_in_state(&it.provider),
            known_after: self.later_round.known_after(&it.settings.awaited),
            values: it.settings.assumed.clone(),
            was_read: it.can_read.get(),
            is_conclusive: it.can_read.get() && it.settings.is_listed,
        });
        let mut assumptions: Vec<_> = relied_on.collect();
        assumptions.sort_by(|a, b| a.provider.cmp(&b.provider));
        assumptions
    }
}

/// Such a result of a read cannot be used. An apply keeps an object that seems to be gone until the
/// settings are confirmed, but it records every move at once, and it cannot do both.
fn is_moved_and_gone(decision: &Decision) -> bool {
    decision.change.moved_from.is_some() && decision.prior.is_none()
}
