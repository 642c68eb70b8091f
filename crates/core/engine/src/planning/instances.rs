//! Plans one instance that the program has announced.

use trueup_model::drift::RepairRequest;
use trueup_model::{Action, Desired, Halted, Mode, Planned, Readiness, Reason, WaitCause};

use super::later_round::HoldReason;
use super::unknown_settings::{Attempt, ProvisionalProvider};
use super::{PlanOptions, PlanningPass};
use crate::instance::{Decision, ObjectHandle, RecordedObject, as_seen_by_readers, declared_twice};
use crate::pending_replacement;
use crate::plan_entry::{Declaration, PlanEntry};

impl PlanningPass<'_> {
    /// Plans an instance if it can be planned in this round. Otherwise lists it as waiting, and
    /// returns an estimate of its value.
    pub(super) async fn plan_or_postpone(
        &self,
        desired: Desired,
        readiness: Readiness,
    ) -> Result<Planned, Halted> {
        let (later_round, block) = (self.later_round, desired.address.block());
        if readiness != Readiness::Ready {
            let reason = || "it depends on something that waits".into();
            later_round.note(&block, WaitCause::Follows, false, reason);
        } else if let Some(hold) = later_round.held.get(&desired.address) {
            later_round.note_held(&block, hold, false);
            if !matches!(hold, HoldReason::Ordered { destroys: false, .. }) {
                later_round.note_held(&desired.address, hold, true);
            }
        } else {
            let provisional = self.provisional(&desired.provider).await;
            let may_wait = provisional.is_some() || !later_round.unread.borrow().is_empty();
            if !may_wait || self.options.mode != Mode::Normal {
                return self.plan_instance(desired, provisional.as_deref()).await;
            }
            match Box::pin(self.try_to_plan(&desired, provisional)).await? {
                Attempt::Planned(planned) => return Ok(planned),
                Attempt::WaitsFor(it) => {
                    let (awaited, needs) = (&it.settings.awaited, &desired.dependencies);
                    later_round.note_unknown_settings(&block, &it.provider, awaited, needs);
                }
            }
        }
        Box::pin(self.forecast(desired, readiness)).await
    }

    /// Plans an instance and adds its entry. `provisional` is `Some` if the settings of its
    /// provider are not known.
    pub(super) async fn plan_instance(
        &self,
        mut desired: Desired,
        provisional: Option<&ProvisionalProvider>,
    ) -> Result<Planned, Halted> {
        if !self.announced.borrow_mut().insert(desired.address.clone()) {
            return Err(self.phase.halt(declared_twice(&desired.address)));
        }
        let origin = self.later_round.next_origin(&desired);
        let address = desired.address.current();
        if self.options.replace.contains(&desired.address) {
            desired.replace = desired.replace.or(Some(Reason::ReplaceByRequest));
        }
        let (mut handle, provider_after) =
            self.handle(address.clone(), &desired.provider, desired.after).await?;
        handle.advisory = desired.lifecycle.advisory;
        let mut recorded = self.recorded_object(&address);
        let postponed =
            recorded.as_mut().and_then(|it| pending_replacement::unmark(&mut it.object));
        desired.replace = desired.replace.or(postponed);
        let slot = self.phase.slot(0).await?;
        // A data source may run a program or build a package, so it cannot be retried as a refresh
        // is. It therefore stays within the normal parallelism.
        let permit = match desired.address.is_managed() {
            true => None,
            false => Some(self.phase.normal_parallelism_permit().await?),
        };
        // Boxing this keeps the futures of the thousands of instances that wait for a slot small.
        let decision =
            Box::pin(self.decide_once(&mut handle, &mut desired, recorded.as_ref(), provisional))
                .await;
        drop((permit, slot));
        // A data source in a `check` block is read again during the apply, when its object may
        // exist.
        let failed = decision.is_err();
        let retries = desired.lifecycle.advisory && self.options.mode == Mode::Normal;
        let mut decision =
            decision.or_else(|it| retries.then(|| handle.read_at_apply(&desired)).ok_or(it))?;
        if decision.change.action == Action::Read {
            decision.change.moved_from = recorded.as_ref().and_then(|it| it.moved_from.clone());
        }
        decision.share_unchanged(recorded.as_ref());
        // The mark stays in the state until the object is replaced, in case the apply fails before
        // that.
        if let Some((object, reason)) = decision.prior.as_mut().zip(postponed) {
            pending_replacement::mark(object, reason);
        }

        let change = &decision.change;
        let seen = as_seen_by_readers(&change.after.value, Some(&desired.inputs.config), origin);
        let is_missing = self.options.mode != Mode::Normal && decision.prior.is_none();
        let action =
            if is_missing && desired.address.is_managed() { Action::Create } else { change.action };
        let (prior, value) = (change.before.value.clone(), seen.clone());
        let (after, config) = (desired.after, desired.inputs.config);
        let declaration = Some(Declaration { origin, after, config, seen, keeps_old: false });
        let entry = PlanEntry { decision, provider_after, declaration, invocation: None };
        self.entries.borrow_mut().insert(address, entry.into());
        if failed { Err(Halted) } else { Ok(Planned { action, prior, value, is_postponed: false }) }
    }

    /// Plans an instance, unless an earlier round has finished it or an earlier pass has read it.
    async fn decide_once(
        &self,
        handle: &mut ObjectHandle<'_>,
        desired: &mut Desired,
        recorded: Option<&RecordedObject>,
        provisional: Option<&ProvisionalProvider>,
    ) -> Result<Decision, Halted> {
        if recorded.is_some() && self.finished.contains(&desired.address) {
            // Planning as for a destroy without a refresh takes the object just as the state has it.
            return handle.decide(desired, recorded, Mode::Destroy, false).await;
        }
        if let Some(decision) = self.reads.recall(handle, desired) {
            provisional.inspect(|it| it.note_reuse(self.reads.is_requested(&desired.address)));
            return decision;
        }
        let decision = match provisional {
            Some(it) => self.decide_provisionally(handle, desired, recorded, it).await,
            None => {
                if desired.import.is_none() {
                    desired.import = self.recovery_import(handle, desired).await;
                }
                self.decide(handle, desired, recorded, self.options.refresh).await
            }
        };
        self.reads.remember(desired, &decision);
        decision
    }

    /// Plans an instance with its provider. If `-repair` names it, and only other objects show that
    /// it has drifted, it is planned a second time with that knowledge.
    pub(super) async fn decide(
        &self,
        handle: &mut ObjectHandle<'_>,
        desired: &Desired,
        recorded: Option<&RecordedObject>,
        refresh: bool,
    ) -> Result<Decision, Halted> {
        let PlanOptions { mode, repair, .. } = self.options;
        let is_requested = repair.contains(&desired.address);
        handle.repair = if is_requested { RepairRequest::IfDrifted } else { RepairRequest::None };
        let decision = handle.decide(desired, recorded, *mode, refresh).await?;
        if !is_requested || !self.shows_need_for_repair(&decision, desired) {
            return Ok(decision);
        }
        handle.repair = RepairRequest::Certain;
        handle.decide(desired, recorded, *mode, refresh).await
    }
}
