//! Objects that the state holds and the program no longer wants: orphans, deposed objects, and in
//! a destroy everything.

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use trueup_model::state::Edit;
use trueup_model::{DependencyIndex, Halted, Mode, ObjectAddress, Removal, RemovalAction};

use super::{Entry, Planning};
use crate::instance::Known;

impl Planning<'_> {
    pub(super) async fn plan_removals(&self) {
        let recorded: Vec<ObjectAddress> =
            self.state.borrow().objects().map(|(address, ..)| address).collect();
        let (mut due, mut waiting) = (Vec::new(), Vec::new());
        for address in recorded {
            let Some(known) = self.known(&address) else { continue };
            let Some(removal) = self.removal_of(&address, &known.object.dependencies) else {
                continue;
            };
            if !self.must_wait(&address, &known, &removal).await {
                due.push((address, known, removal));
                continue;
            }
            self.rounds.still_used.borrow_mut().extend(known.object.dependencies.to_vec());
            if matches!(removal.action, RemovalAction::Later { .. })
                && address.instance.is_managed()
                && address.deposed.is_none()
            {
                waiting.push((address.instance, known));
            }
        }
        self.complete_what_is_still_used();
        self.remove_what_cannot_outlast(&waiting).await;
        self.postpone_replacements(&waiting);
        due.retain(|(address, _, removal)| {
            let is_used = self.rounds.still_used.borrow().contains(&address.instance.block());
            let waits = is_used
                && address.instance.is_managed()
                && matches!(removal.action, RemovalAction::Delete(_));
            waits.then(|| self.rounds.note_still_used(address)).is_none()
        });
        let removals =
            due.into_iter().map(|(at, known, removal)| self.plan_removal(at, known, removal));
        removals.collect::<FuturesUnordered<_>>().count().await;
    }

    fn complete_what_is_still_used(&self) {
        let (state, mut still_used) = (self.state.borrow(), self.rounds.still_used.borrow_mut());
        if still_used.contains(&DependencyIndex::mark()) {
            let lists = state.instances.iter().flat_map(|(address, instance)| {
                let objects = instance.current.iter().chain(instance.deposed.values());
                objects.map(move |object| (address, &*object.dependencies))
            });
            DependencyIndex::new(lists).inspect(|ancestry| ancestry.complete(&mut still_used));
        }
    }

    async fn must_wait(&self, address: &ObjectAddress, known: &Known, removal: &Removal) -> bool {
        let provider = removal.provider.as_ref().unwrap_or(&known.provider);
        let is_later = matches!(removal.action, RemovalAction::Later { .. });
        if is_later || !address.instance.is_managed() {
            return is_later;
        }
        let destroys = matches!(removal.action, RemovalAction::Delete(_));
        if let Some(hold) = self.rounds.held.get(&address.instance) {
            self.rounds.note_held(address, hold, destroys);
            return true;
        }
        let Some(provisional) = self.provisional(provider).await else { return false };
        if self.options.mode != Mode::Normal || self.can_plan_with(&provisional).await {
            return false;
        }
        let awaited = &provisional.settings.awaited;
        self.note_unknown_settings(address, provider, awaited, &known.object.dependencies);
        if destroys {
            self.note_destroyed_later(address);
        }
        true
    }

    pub(super) async fn plan_removal(
        &self,
        address: ObjectAddress,
        known: Known,
        removal: Removal,
    ) -> Result<(), Halted> {
        if !address.instance.is_managed() {
            match self.options.mode {
                Mode::Destroy => self.discarded.borrow_mut().push(address.instance),
                _ => self.state.borrow_mut().apply([Edit::Remove { address }]),
            }
            return Ok(());
        }
        let provider = removal.provider.as_ref().unwrap_or(&known.provider);
        let (handle, provider_after) = self.handle(address.clone(), provider, None).await?;
        let provisional = self.provisional(provider).await;
        let _slot = self.phase.slot(0).await?;
        Box::pin(async {
            let refreshed = self.entries.borrow_mut().remove(&address);
            let meta = removal.meta.as_ref();
            let mut decision = match (refreshed, provisional) {
                (Some(entry), _) => entry.decision,
                (None, Some(it)) => self.observe_provisionally(&handle, &known, meta, &it).await?,
                (None, None) => handle.observe(Some(&known), meta, self.options.refresh).await?,
            };
            if self.options.mode != Mode::RefreshOnly {
                handle.remove(&mut decision, &removal).await?;
            }
            self.entries
                .borrow_mut()
                .insert(address, Box::new(Entry { decision, provider_after, wanted: None }));
            Ok(())
        })
        .await
    }

    /// `None` if the object stays.
    fn removal_of(
        &self,
        address: &ObjectAddress,
        dependencies: &[trueup_model::BlockAddress],
    ) -> Option<Removal> {
        let is_wanted = self.options.mode != Mode::Destroy
            && self.announced.borrow().contains(&address.instance);
        if is_wanted {
            address.deposed.as_ref()?;
            let entries = self.entries.borrow();
            let current = &entries.get(&address.instance.current())?.decision.change;
            let (provider, meta) = (Some(current.provider.clone()), current.meta.clone());
            return Some(Removal {
                action: RemovalAction::Delete(None),
                provider,
                create_before_destroy: None,
                meta,
            });
        }
        let mut removal = self.phase.session.program.removal(&address.instance, dependencies);
        removal.action = match removal.action {
            RemovalAction::Delete(_) | RemovalAction::Protected if address.deposed.is_some() => {
                RemovalAction::Delete(None)
            }
            RemovalAction::Forget(_) if address.deposed.is_some() => RemovalAction::Forget(None),
            fate => fate,
        };
        (removal.action != RemovalAction::Untouched).then_some(removal)
    }
}
