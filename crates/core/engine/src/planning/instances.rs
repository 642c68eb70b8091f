//! Planning one instance that the program has announced.

use trueup_model::drift::RepairRequest;
use trueup_model::{Action, Desired, Halted, Mode, Planned, Reason};

use super::settings::Provisional;
use super::{Entry, PlanOptions, Planning, Wanted, announced_twice};
use crate::instance::{Decision, Handle, Known, as_seen_by_readers};

impl Planning<'_> {
    /// `provisional` is given if the settings of the instance's provider are not known.
    pub(super) async fn plan_instance(
        &self,
        mut desired: Desired,
        provisional: Option<&Provisional>,
    ) -> Result<Planned, Halted> {
        if !self.announced.borrow_mut().insert(desired.address.clone()) {
            return Err(self.phase.halt(announced_twice(&desired.address)));
        }
        let origin = self.next_origin(&desired);
        let address = desired.address.current();
        if self.options.replace.contains(&desired.address) {
            desired.replace = desired.replace.or(Some(Reason::ReplaceByRequest));
        }
        let (mut handle, provider_after) =
            self.handle(address.clone(), &desired.provider, desired.after).await?;
        handle.advisory = desired.lifecycle.advisory;
        let mut known = self.known(&address);
        let postponed = known.as_mut().and_then(|it| crate::replace_mark::unmark(&mut it.object));
        desired.replace = desired.replace.or(postponed);
        let slot = self.phase.slot(0).await?;
        // A data source may run a program or build a package, and is not safe to read twice.
        let turn = match desired.address.is_managed() {
            true => None,
            false => Some(self.phase.narrow_turn().await?),
        };
        // Boxed, so that the thousands of instances which wait for a slot stay small.
        let decision =
            Box::pin(self.decide_once(&mut handle, &mut desired, known.as_ref(), provisional))
                .await;
        drop((turn, slot));
        // What a check could not read now may exist by the end of the apply.
        let failed = decision.is_err();
        let retries = desired.lifecycle.advisory && self.options.mode == Mode::Normal;
        let mut decision =
            decision.or_else(|it| retries.then(|| handle.unread(&desired)).ok_or(it))?;
        decision.share_unchanged(known.as_ref());
        // The mark stays until the object is replaced, in case the apply does not get that far.
        if let Some((object, reason)) = decision.prior.as_mut().zip(postponed) {
            crate::replace_mark::mark(object, reason);
        }

        let change = &decision.change;
        let seen = as_seen_by_readers(&change.after.value, Some(&desired.inputs.config), origin);
        let is_missing = self.options.mode != Mode::Normal && decision.prior.is_none();
        let action =
            if is_missing && desired.address.is_managed() { Action::Create } else { change.action };
        let planned = Planned {
            action,
            prior: change.before.value.clone(),
            value: seen.clone(),
            is_postponed: false,
        };
        let wanted = Wanted {
            origin,
            after: desired.after,
            config: desired.inputs.config,
            seen,
            keeps_old: false,
        };
        self.entries
            .borrow_mut()
            .insert(address, Box::new(Entry { decision, provider_after, wanted: Some(wanted) }));
        if failed { Err(Halted) } else { Ok(planned) }
    }

    /// Chooses between planning an instance afresh and reusing what this run has found already.
    async fn decide_once(
        &self,
        handle: &mut Handle<'_>,
        desired: &mut Desired,
        known: Option<&Known>,
        provisional: Option<&Provisional>,
    ) -> Result<Decision, Halted> {
        if known.is_some() && self.settled.contains(&desired.address) {
            return handle.keep(desired, known).await;
        }
        if let Some(decision) = self.reads.recall(handle, desired) {
            provisional.inspect(|it| it.note_reuse(self.reads.is_demanded(&desired.address)));
            return decision;
        }
        let decision = match provisional {
            Some(it) => self.decide_provisionally(handle, desired, known, it).await,
            None => {
                if desired.import.is_none() {
                    desired.import = self.adoption(handle, desired).await;
                }
                self.decide(handle, desired, known, self.options.refresh).await
            }
        };
        self.reads.remember(desired, &decision);
        decision
    }

    pub(super) async fn decide(
        &self,
        handle: &mut Handle<'_>,
        desired: &Desired,
        known: Option<&Known>,
        refresh: bool,
    ) -> Result<Decision, Halted> {
        let PlanOptions { mode, repair, .. } = self.options;
        let is_asked = repair.contains(&desired.address);
        handle.demand = if is_asked { RepairRequest::IfDrifted } else { RepairRequest::None };
        loop {
            let decision = handle.decide(desired, known, *mode, refresh).await?;
            if handle.demand != RepairRequest::IfDrifted
                || !self.shows_need_for_repair(&decision, desired)
            {
                return Ok(decision);
            }
            handle.demand = RepairRequest::Certain;
        }
    }
}
