//! The clouds whose rules are built into trueup.
//!
//! [`CLOUDS`] is the only list of them. To add a cloud, write a crate like `trueup-aws-rules` and
//! add one line there. The few rules for providers that have no crate of their own, such as
//! `random` and `kubernetes`, are in this crate's `packs` folder. This crate knows no engine or
//! language.

mod other_providers;

use trueup_diagnostic::{Diagnostics, Sources};
use trueup_matcher::{Cloud, RuleFiles, Rulebook};
use trueup_model::provider_log::LogFormat;

/// AWS must stay first. A project's pack may describe a provider that no cloud claims, and its
/// policy documents are then read in the dialect of the first cloud.
pub static CLOUDS: &[&Cloud] = &[
    &trueup_aws_rules::AWS,
    // Add the next cloud here.
    &other_providers::OTHER_PROVIDERS,
];

/// Loads the built-in rules together with a project's own settings and packs.
pub fn load(files: &RuleFiles, sources: &Sources) -> Result<Rulebook, Diagnostics> {
    Rulebook::load(CLOUDS, files, sources)
}

/// The formats in which providers log their requests to the built-in clouds.
pub fn log_formats() -> Vec<&'static dyn LogFormat> {
    CLOUDS.iter().filter_map(|cloud| cloud.log_format).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::CLOUDS;

    #[test]
    fn no_two_clouds_give_one_name_to_a_scope_an_operator_or_a_pack() {
        let mut seen = HashSet::new();
        for cloud in CLOUDS {
            let names = (cloud.conventions.scopes.iter().map(|it| ("scope", it.name)))
                .chain(cloud.packs.iter().map(|it| ("pack", it.0)))
                .chain(cloud.checks.iter().map(|it| ("check", it.0)))
                .chain(cloud.equivalences.iter().map(|it| ("equivalence", it.0)))
                .chain(cloud.member_normalizers.iter().map(|it| ("members", it.0)));
            names.for_each(|name| assert!(seen.insert(name), "{name:?}"));
        }
    }
}
