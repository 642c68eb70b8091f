//! The list of clouds whose rules are built into trueup.

use trueup_diagnostic::{Diagnostics, Sources};
use trueup_matcher::{RuleFiles, Rulebook};
use trueup_model::provider_log::LogFormat;

/// Loads the built-in rules together with a project's own settings and packs.
pub fn load(files: &RuleFiles, sources: &Sources) -> Result<Rulebook, Diagnostics> {
    Rulebook::load(files, sources)
}

/// The formats in which providers log their requests to the built-in clouds.
pub fn log_formats() -> Vec<&'static dyn LogFormat> {
    vec![&trueup_aws_rules::SdkLog]
}
