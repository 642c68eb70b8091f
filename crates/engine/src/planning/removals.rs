//! Objects that the state holds and the program no longer wants: orphans, deposed objects, and in
//! a destroy everything.

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use trueup_model::{Ancestry, Fate, Halted, Mode, ObjectAddress, Removal};
use trueup_state::Edit;

use super::{Entry, Planning};
use crate::instance::Known;

impl Planning<'_> {
    pub(super) async fn plan_removals(&self) {
        let recorded: Vec<ObjectAddress> =
            self.state.borrow().objects().map(|(address, ..)| address).collect();
        let mut due = Vec::new();
        for address in recorded {
            let Some(known) = self.known(&address) else { continue };
            let Some(removal) = self.removal_of(&address, &known.object.dependencies) else {
                continue;
            };
            match self.must_wait(&address, &known, &removal).await {
                Ok(true) => {
                    self.rounds.still_used.borrow_mut().extend(known.object.dependencies.to_vec())
                }
                Ok(false) => due.push((address, known, removal)),
                Err(Halted) => {}
            }
        }
        self.complete_what_is_still_used();
        due.retain(|(address, _, removal)| {
            let is_used = self.rounds.still_used.borrow().contains(&address.instance.block());
            let waits =
                is_used && address.instance.is_managed() && matches!(removal.fate, Fate::Delete(_));
            waits.then(|| self.rounds.note_still_used(address)).is_none()
        });
        let removals =
            due.into_iter().map(|(at, known, removal)| self.plan_removal(at, known, removal));
        removals.collect::<FuturesUnordered<_>>().count().await;
    }

    fn complete_what_is_still_used(&self) {
        let (state, mut still_used) = (self.state.borrow(), self.rounds.still_used.borrow_mut());
        if still_used.contains(&Ancestry::mark()) {
            let lists = state.instances.iter().flat_map(|(address, instance)| {
                let objects = instance.current.iter().chain(instance.deposed.values());
                objects.map(move |object| (address, &*object.dependencies))
            });
            Ancestry::new(lists).inspect(|ancestry| ancestry.complete(&mut still_used));
        }
    }

    async fn must_wait(
        &self,
        address: &ObjectAddress,
        known: &Known,
        removal: &Removal,
    ) -> Result<bool, Halted> {
        let provider = removal.provider.as_ref().unwrap_or(&known.provider);
        if removal.fate == Fate::Later || !address.instance.is_managed() {
            return Ok(removal.fate == Fate::Later);
        }
        if let Some(rule) = self.rounds.held.get(&address.instance) {
            self.rounds.note_held(address, rule);
            return Ok(true);
        }
        let Some(awaited) = self.unknown_settings(provider).await else { return Ok(false) };
        if self.options.mode != Mode::Normal {
            return Err(self.refuse_unknown_settings(address, provider));
        }
        self.note_unknown_settings(address, provider, &awaited, &known.object.dependencies);
        Ok(true)
    }

    async fn plan_removal(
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
        let _slot = self.phase.slot(0).await?;
        Box::pin(async {
            let refreshed = self.entries.borrow_mut().remove(&address);
            let mut decision = match refreshed {
                Some(entry) => entry.decision,
                None => {
                    handle
                        .observe(Some(&known), removal.meta.as_ref(), self.options.refresh)
                        .await?
                }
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
                fate: Fate::Delete(None),
                provider,
                create_before_destroy: None,
                meta,
            });
        }
        let mut removal = self.phase.session.program.removal(&address.instance, dependencies);
        removal.fate = match removal.fate {
            Fate::Delete(_) | Fate::Protected if address.deposed.is_some() => Fate::Delete(None),
            Fate::Forget(_) if address.deposed.is_some() => Fate::Forget(None),
            fate => fate,
        };
        (removal.fate != Fate::Untouched).then_some(removal)
    }
}
