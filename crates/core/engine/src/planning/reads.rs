//! Remembers data source reads from one pass to the next. A data source may run a program or build
//! a package, so a plan that takes several passes still reads each one only once.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::plan::Change;
use trueup_model::state::Object;
use trueup_model::{BlockAddress, Desired, Halted, InstanceAddress, ResourceMode};

use crate::instance::{Decision, ObjectHandle};

type ReadResult = Result<(Change, Arc<Object>), Halted>;

#[derive(Default)]
pub(super) struct DataSourceReads {
    results: RefCell<HashMap<InstanceAddress, ReadResult>>,
    /// The warnings of the previous pass, by the address that each is about.
    warnings: RefCell<HashMap<String, Vec<Diagnostic>>>,
    /// The data sources to read even though their provider's settings are unknown. Without them,
    /// something that OpenTofu plans at once would have to wait for a later round.
    requested: RefCell<HashSet<BlockAddress>>,
    has_new_requests: Cell<bool>,
    /// The data sources that have been tried once with unknown provider settings, and are not tried
    /// again.
    attempted: RefCell<HashSet<InstanceAddress>>,
}

impl DataSourceReads {
    /// Asks for the data sources among `blocks` to be read in the next pass.
    pub(super) fn request(&self, blocks: &[BlockAddress]) {
        for block in blocks.iter().filter(|it| it.resource.mode == ResourceMode::Data) {
            if self.requested.borrow_mut().insert(block.clone()) {
                self.has_new_requests.set(true);
            }
        }
    }

    /// Whether any data source has been requested since the last call.
    pub(super) fn take_new_requests(&self) -> bool {
        self.has_new_requests.take()
    }

    pub(super) fn is_requested(&self, address: &InstanceAddress) -> bool {
        self.requested.borrow().contains(&address.block())
    }

    /// Whether to try reading a data source through a provider whose settings are unknown. That is
    /// tried once, if the provider has last known settings or the read has been requested.
    pub(super) fn take_attempt(&self, desired: &Desired, has_last_settings: bool) -> bool {
        let is_due = desired.defer.is_none() && desired.inputs.config.is_wholly_known();
        (has_last_settings || self.is_requested(&desired.address))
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

    /// Returns an earlier pass's result, and reports its warnings again. The result is still valid,
    /// because holding instances back changes no argument of a data source that is still read.
    pub(super) fn recall(
        &self,
        handle: &ObjectHandle<'_>,
        desired: &Desired,
    ) -> Option<Result<Decision, Halted>> {
        let read = self.results.borrow().get(&desired.address)?.clone();
        let warnings = self.warnings.borrow_mut().remove(&desired.address.to_string());
        warnings.into_iter().flatten().for_each(|warning| handle.phase.warn(warning));
        Some(read.map(|(change, object)| Decision {
            change,
            prior: Some(object),
            ..handle.read_at_apply(desired)
        }))
    }
}
