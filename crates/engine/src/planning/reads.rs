//! The data sources that a plan has read. One may run a program or build a package, so a plan that
//! takes several passes still reads it only once.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::{Desired, Halted, InstanceAddress};
use trueup_plan::Change;
use trueup_state::Object;

use crate::instance::{Decision, Handle};

type Read = Result<(Change, Arc<Object>), Halted>;

#[derive(Default)]
pub(super) struct Reads {
    results: RefCell<HashMap<InstanceAddress, Read>>,
    /// Those of the last pass, by the address that each is about.
    warnings: RefCell<HashMap<String, Vec<Diagnostic>>>,
}

impl Reads {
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
