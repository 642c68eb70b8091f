//! Objects that the state holds and the program no longer wants: orphans, deposed objects, and in
//! a destroy everything.

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use trueup_model::{Fate, Halted, Mode, ObjectAddress, Removal};
use trueup_state::Edit;

use super::{Entry, Planning};

impl Planning<'_> {
    pub(super) async fn plan_removals(&self) {
        let recorded: Vec<ObjectAddress> =
            self.state.borrow().objects().map(|(address, ..)| address).collect();
        let removals: FuturesUnordered<_> =
            recorded.into_iter().map(|address| self.plan_removal(address)).collect();
        removals.count().await;
    }

    async fn plan_removal(&self, address: ObjectAddress) -> Result<(), Halted> {
        let Some(known) = self.known(&address) else { return Ok(()) };
        let Some(removal) = self.removal_of(&address, &known.object.dependencies) else {
            return Ok(());
        };
        if !address.instance.is_managed() {
            match self.options.mode {
                Mode::Destroy => self.discarded.borrow_mut().push(address.instance),
                _ => self.state.borrow_mut().apply([Edit::Remove { address }]),
            }
            return Ok(());
        }
        let provider = removal.provider.as_ref().unwrap_or(&known.provider);
        let (handle, provider_after) = self.handle(address.clone(), provider).await?;
        let _slot = self.phase.slot().await?;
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
                .insert(address, Entry { decision, provider_after, wanted: None });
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
