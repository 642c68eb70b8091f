//! Matches the imports that `import` blocks or the `import` command ask for with planned instances.

use std::cell::RefCell;
use std::collections::BTreeMap;

use trueup_diagnostic::{Diagnostic, Diagnostics, Span};
use trueup_model::{Import, InstanceAddress};

use super::prior_instances::PriorInstances;
use crate::import_blocks::ImportInModule;

/// The imports that no instance has taken yet, each with the span of its `to` argument.
#[derive(Default)]
pub(super) struct PendingImports(RefCell<BTreeMap<InstanceAddress, (Import, Option<Span>)>>);

impl PendingImports {
    /// Adds the imports of one block in one instance of its module.
    pub(super) fn add_block(&self, import: &ImportInModule) -> Result<(), Diagnostics> {
        let block = import.block;
        for (to, import) in import.evaluate()? {
            if self.0.borrow_mut().insert(to.clone(), (import, Some(block.to_span))).is_some() {
                let summary = format!("Duplicate import configuration for \"{to}\"");
                let problem = Diagnostic::error(summary, "An instance can import only one object.");
                return Err(problem.at(block.span).hint("Remove one of the imports.").into());
            }
        }
        Ok(())
    }

    /// Adds the import that the `import` command asks for.
    pub(super) fn add_command(
        &self,
        (address, import): &(InstanceAddress, Import),
        prior: &PriorInstances,
    ) -> Result<(), Diagnostic> {
        if !address.is_managed() {
            let detail = format!("{address} is not a managed resource.");
            let problem = Diagnostic::error("Invalid import address", detail);
            return Err(problem.hint("Data sources are read, not imported."));
        }
        if prior.keys(&address.block(), &address.module).contains(&address.key) {
            let detail = format!("The state already has an object at {address}.");
            let hint =
                "To import another object to this address, first remove this one from the state.";
            return Err(Diagnostic::error("Resource already managed", detail).hint(hint));
        }
        self.0.borrow_mut().insert(address.clone(), (import.clone(), None));
        Ok(())
    }

    pub(super) fn take(&self, address: &InstanceAddress) -> Option<Import> {
        self.0.borrow_mut().remove(address).map(|(import, _)| import)
    }

    /// Returns an error for each import that is left over, although its target `was_visited`.
    pub(super) fn unused(&self, was_visited: impl Fn(&InstanceAddress) -> bool) -> Diagnostics {
        let unused = self.0.take().into_iter().filter(|(address, _)| was_visited(address));
        let errors = unused.map(|(address, (_, span))| {
            let detail = format!("The configuration does not declare {address}.");
            Diagnostic::error("Configuration for import target does not exist", detail)
                .at(span)
                .hint("Check the address and its keys, or write the resource block.")
        });
        errors.collect()
    }
}
