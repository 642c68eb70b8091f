//! Plans the objects that are in the state and that the program no longer wants: orphans, deposed
//! objects, and in a destroy all of them.

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use trueup_model::state::Edit;
use trueup_model::{
    Action, BarrierEdges, Halted, Mode, ObjectAddress, Planner, Removal, RemovalAction, WaitCause,
};

use super::PlanningPass;
use crate::instance::RecordedObject;
use crate::plan_entry::PlanEntry;

impl PlanningPass<'_> {
    pub(super) async fn plan_removals(&self) {
        let addresses: Vec<ObjectAddress> =
            self.state.borrow().objects().map(|(address, ..)| address).collect();
        let (mut due, mut waiting) = (Vec::new(), Vec::new());
        for address in addresses {
            let Some(recorded) = self.recorded_object(&address) else { continue };
            let Some(removal) = self.removal_of(&address, &recorded.object.dependencies) else {
                continue;
            };
            if !self.must_wait(&address, &recorded, &removal).await {
                due.push((address, recorded, removal));
                continue;
            }
            self.later_round.still_used.borrow_mut().extend(recorded.object.dependencies.to_vec());
            if matches!(removal.action, RemovalAction::Later { .. })
                && address.instance.is_managed()
                && address.deposed.is_none()
            {
                waiting.push((address.instance, recorded));
            }
        }
        self.remove_what_cannot_outlast(&waiting).await;
        self.postpone_replacements(&waiting);
        due.retain(|(address, recorded, removal)| {
            let is_used = self.later_round.still_used.borrow().contains(&address.instance.block());
            let waits = is_used
                && address.instance.is_managed()
                && removal.deletes(recorded.object.skip_destroy);
            waits.then(|| self.later_round.note_still_used(address)).is_none()
        });
        let removals =
            due.into_iter().map(|(at, recorded, removal)| self.plan_removal(at, recorded, removal));
        removals.collect::<FuturesUnordered<_>>().count().await;
    }

    /// Whether an object's removal has to wait for a later round. If so, it is listed as waiting.
    async fn must_wait(
        &self,
        address: &ObjectAddress,
        recorded: &RecordedObject,
        removal: &Removal,
    ) -> bool {
        let provider = removal.provider.as_ref().unwrap_or(&recorded.provider);
        let is_later = matches!(removal.action, RemovalAction::Later { .. });
        if is_later || !address.instance.is_managed() {
            return is_later;
        }
        let destroys = removal.deletes(recorded.object.skip_destroy);
        if let Some(hold) = self.later_round.held.get(&address.instance) {
            self.later_round.note_held(address, hold, destroys);
            return true;
        }
        let Some(provisional) = self.provisional(provider).await else { return false };
        if self.options.mode != Mode::Normal || self.can_plan_with(&provisional).await {
            return false;
        }
        let awaited = &provisional.settings.awaited;
        self.later_round.note_unknown_settings(
            address,
            provider,
            awaited,
            &recorded.object.dependencies,
        );
        if destroys {
            let reason = || "it is destroyed once the settings of its provider are known".into();
            self.later_round.note(address, WaitCause::UnknownSettings, true, reason);
        }
        true
    }

    pub(super) async fn plan_removal(
        &self,
        address: ObjectAddress,
        recorded: RecordedObject,
        removal: Removal,
    ) -> Result<(), Halted> {
        if !address.instance.is_managed() {
            match self.options.mode {
                Mode::Destroy => self.discarded.borrow_mut().push(address.instance),
                _ => self.state.borrow_mut().apply([Edit::Remove { address }]),
            }
            return Ok(());
        }
        let provider = removal.provider.as_ref().unwrap_or(&recorded.provider);
        let (handle, provider_after) = self.handle(address.clone(), provider, None).await?;
        let provisional = self.provisional(provider).await;
        let _slot = self.phase.slot(0).await?;
        Box::pin(async {
            let refreshed = self.entries.borrow_mut().remove(&address);
            let meta = removal.meta.as_ref();
            let mut decision = match (refreshed, provisional) {
                (Some(entry), _) => entry.decision,
                (None, Some(it)) => {
                    self.observe_provisionally(&handle, &recorded, meta, &it).await?
                }
                (None, None) => handle.observe(Some(&recorded), meta, self.options.refresh).await?,
            };
            if self.options.mode != Mode::RefreshOnly {
                handle.remove(&mut decision, &removal).await?;
            }
            let forgets = decision.change.action == Action::Forget;
            let program = self.phase.session.program;
            let provider_after = match forgets.then(|| program.forgotten_after(&address.instance)) {
                Some(Some(after)) => {
                    let incidental = provider_after.into_iter().chain([after]).collect();
                    Some(self.barrier(BarrierEdges { incidental, ..BarrierEdges::default() }))
                }
                _ => provider_after,
            };
            let entry = PlanEntry { decision, provider_after, declaration: None, invocation: None };
            self.entries.borrow_mut().insert(address, entry.into());
            Ok(())
        })
        .await
    }

    /// Asks the program what to do with an object. Returns `None` if the object stays.
    fn removal_of(
        &self,
        address: &ObjectAddress,
        dependencies: &[trueup_model::BlockAddress],
    ) -> Option<Removal> {
        let is_wanted = self.options.mode != Mode::Destroy
            && self.announced.borrow().contains(&address.instance);
        let program = self.phase.session.program;
        let mut removal = match address.deposed {
            Some(_) => program.removal_of_deposed(&address.instance, dependencies),
            None if is_wanted => return None,
            None => program.removal(&address.instance, dependencies),
        };
        if is_wanted && removal.action != RemovalAction::Untouched {
            let entries = self.entries.borrow();
            let current = &entries.get(&address.instance.current())?.decision.change;
            let (provider, meta) = (Some(current.provider.clone()), current.meta.clone());
            return Some(Removal {
                action: RemovalAction::Delete(None),
                provider,
                create_before_destroy: None,
                skip_destroy: current.lifecycle.skip_destroy.then_some(true),
                meta,
            });
        }
        removal.action = match removal.action {
            RemovalAction::Delete(_) | RemovalAction::Protected if address.deposed.is_some() => {
                RemovalAction::Delete(None)
            }
            RemovalAction::Forget(_) if address.deposed.is_some() => RemovalAction::Forget(None),
            action => action,
        };
        (removal.action != RemovalAction::Untouched).then_some(removal)
    }
}
