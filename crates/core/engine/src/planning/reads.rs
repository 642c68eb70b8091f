//! The data sources that a plan has read. One may run a program or build a package, so a plan that
//! takes several passes still reads it only once.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::plan::Change;
use trueup_model::state::Object;
use trueup_model::{BlockAddress, Desired, Halted, InstanceAddress, ResourceMode};

use crate::instance::{Decision, Handle};

type Read = Result<(Change, Arc<Object>), Halted>;

#[derive(Default)]
pub(super) struct Reads {
    results: RefCell<HashMap<InstanceAddress, Read>>,
    /// Those of the last pass, by the address that each is about.
    warnings: RefCell<HashMap<String, Vec<Diagnostic>>>,
    /// The data sources that are read even through a provider whose settings are unknown, because
    /// something would otherwise wait for a later round that OpenTofu plans at once.
    demanded: RefCell<HashSet<BlockAddress>>,
    has_new_demands: Cell<bool>,
    /// The data sources that have had their one attempt under unknown settings.
    attempted: RefCell<HashSet<InstanceAddress>>,
}

impl Reads {
    /// Asks for the data sources among `blocks` to be read in the next pass.
    pub(super) fn demand(&self, blocks: &[BlockAddress]) {
        for block in blocks.iter().filter(|it| it.resource.mode == ResourceMode::Data) {
            if self.demanded.borrow_mut().insert(block.clone()) {
                self.has_new_demands.set(true);
            }
        }
    }

    /// Whether the last pass demanded a read that it did not make.
    pub(super) fn call_for_another_pass(&self) -> bool {
        self.has_new_demands.take()
    }

    pub(super) fn is_demanded(&self, address: &InstanceAddress) -> bool {
        self.demanded.borrow().contains(&address.block())
    }

    /// Whether a data source may be read through a provider whose settings are unknown. That is tried
    /// once, if the provider has last known settings or the read is demanded.
    pub(super) fn take_attempt(&self, desired: &Desired, has_last_settings: bool) -> bool {
        let is_due = desired.defer.is_none() && desired.inputs.config.is_wholly_known();
        (has_last_settings || self.is_demanded(&desired.address))
            && (!is_due || self.attempted.borrow_mut().insert(desired.address.clone()))
    }

    pub(super) fn remember(&self, desired: &Desired, decision: &Result<Decision, Halted>) {
        let read = match decision {
            _ if desired.address.is_managed() => return,
            Ok(Decision { prior: None, .. }) => return,
            Ok(Decision { change, prior: Some(object), .. }) => {
                Ok((change.clone(), object.clone()))
            }
            Err(Halted) => Err(Halted),
        };
        self.results.borrow_mut().insert(desired.address.clone(), read);
    }

    pub(super) fn keep_warnings(&self, warnings: Diagnostics) {
        let mut kept = HashMap::<String, Vec<Diagnostic>>::new();
        for warning in warnings {
            if let Some(address) = &warning.address {
                kept.entry(address.to_string()).or_default().push(warning);
            }
        }
        self.warnings.replace(kept);
    }

    /// The result of an earlier pass, whose warnings are reported again. Holding instances back
    /// changes no argument of a data source that is still read.
    pub(super) fn recall(
        &self,
        handle: &Handle<'_>,
        desired: &Desired,
    ) -> Option<Result<Decision, Halted>> {
        let read = self.results.borrow().get(&desired.address)?.clone();
        let warnings = self.warnings.borrow_mut().remove(&desired.address.to_string());
        warnings.into_iter().flatten().for_each(|warning| handle.warn(warning));
        Some(read.map(|(change, object)| Decision {
            change,
            prior: Some(object),
            ..handle.unread(desired)
        }))
    }
}
