//! Errors that are the provider's fault, and not the configuration's.

use std::fmt::Display;

use trueup_diagnostic::Diagnostic;
use trueup_model::ProviderSource;

const REPORT_IT: &str = "This is a fault in the provider, not in your configuration. Try another \
    version of it, or report this to its authors. TF_LOG=debug shows its log.";

/// `predicate` completes a sentence that starts with "The provider NAME".
pub(crate) fn blame(source: &ProviderSource, summary: &str, predicate: impl Display) -> Diagnostic {
    Diagnostic::error(summary, format!("The provider {} {predicate}", source.short()))
        .hint(REPORT_IT)
}

pub(crate) fn failed_to_start(source: &ProviderSource, predicate: impl Display) -> Diagnostic {
    blame(source, "Provider failed to start", predicate).hint(
        "Check that its file is a provider plugin built for this system and that it may be run. \
         `trueup init` installs it again.",
    )
}

pub(crate) fn invalid_schema(source: &ProviderSource, reason: impl Display) -> Diagnostic {
    blame(source, "Invalid provider schema", format!("gave no usable schema: {reason}."))
}

pub(crate) fn invalid_answer(source: &ProviderSource, what: impl Display) -> Diagnostic {
    blame(source, "Provider returned an invalid value", format!("returned {what}."))
}
