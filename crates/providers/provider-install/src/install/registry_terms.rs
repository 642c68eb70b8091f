//! Tells the user of the terms of Terraform's registry, when a command has asked that registry.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use trueup_diagnostic::Diagnostic;
use trueup_model::ProviderSource;

use crate::lock_file;

/// The providers that were looked up in Terraform's registry.
#[derive(Default)]
pub(super) struct RegistryTerms(Mutex<BTreeSet<String>>);

impl RegistryTerms {
    /// Notes that the registry of `source` is about to be asked for it.
    pub(super) fn note(&self, source: &ProviderSource) {
        if &*source.host == ProviderSource::TERRAFORM_HOST {
            self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(source.short());
        }
    }

    pub(super) fn warning(&self) -> Option<Diagnostic> {
        let names = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        let names = names.into_iter().reduce(|all, name| format!("{all}, {name}"))?;
        let (theirs, open) = (ProviderSource::TERRAFORM_HOST, ProviderSource::OPENTOFU_HOST);
        let detail = format!(
            "This project takes {names} from {theirs}. Its terms of use allow downloads only for \
             use with Terraform, or in support of it."
        );
        let hint = format!(
            "To use OpenTofu's registry, change that host to {open} in {} and in any `source` that \
             names it. Delete the `hashes` of those entries, and run `trueup init` again.",
            lock_file::NAME
        );
        Some(Diagnostic::warning("Terraform's registry is meant for Terraform", detail).hint(hint))
    }
}
