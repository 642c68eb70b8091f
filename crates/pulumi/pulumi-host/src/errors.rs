//! Errors that several parts of this crate report.

use trueup_diagnostic::{Diagnostic, did_you_mean};
use trueup_pulumi_mapping::{InvalidInput, Mapping, Package};

/// The error for a feature that Pulumi has and trueup does not implement.
pub(crate) fn unsupported(what: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::unsupported(what).hint("Remove it, or run this program with Pulumi.")
}

/// The error for an input of `owner` that does not fit the provider's schema.
pub(crate) fn invalid_input(
    owner: &str,
    InvalidInput { path, reason, hint }: InvalidInput,
) -> Diagnostic {
    Diagnostic::error("Invalid input", format!("For {owner}, {path} {reason}.")).maybe_hint(hint)
}

/// The error for a Pulumi type or function that has no Terraform equivalent in trueup's table.
pub(crate) fn no_mapping(token: &str) -> Diagnostic {
    match Package::name_in(token) {
        "pulumi-nodejs" | "pulumi-python" => unsupported("dynamic providers"),
        "aws" => unsupported(token)
            .hint("No Terraform type is known for it. If it is new, it needs a newer provider and a newer trueup.")
            .maybe_hint(did_you_mean(token, Mapping::tokens())),
        name if Package::named(name).is_some() => unsupported(token),
        name => unsupported(format!("the Pulumi package {name:?}, which {token} belongs to")),
    }
}
