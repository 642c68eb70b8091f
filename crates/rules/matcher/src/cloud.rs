//! Everything that one cloud supplies to the matcher.

use trueup_model::provider_log::LogFormat;

use crate::check_operator::BuildCheckOperator;
use crate::conventions::Conventions;
use crate::rule::drift::{DocumentEquivalence, MemberNormalizer};

/// The rules of one cloud, or of another family of providers.
///
/// The names of operators, scopes, kinds, links and groups are shared by all packs, so that a
/// project's pack can use any of them. A cloud must choose names that no other cloud uses.
pub struct Cloud {
    /// The name and the text of each pack. [`packs!`](crate::packs) builds this list.
    pub packs: &'static [(&'static str, &'static str)],
    pub conventions: Conventions,
    /// The operators that a check can name under `must`.
    pub checks: &'static [(&'static str, BuildCheckOperator)],
    /// The operators that an `[[equivalent]]` rule can name under `by`.
    pub equivalences: &'static [(&'static str, DocumentEquivalence)],
    /// The operators that an `[[addition]]` rule can name under `members`.
    pub member_normalizers: &'static [(&'static str, MemberNormalizer)],
    /// How the cloud's providers log their requests.
    pub log_format: Option<&'static dyn LogFormat>,
}

impl Cloud {
    /// A cloud that supplies nothing. Use it to fill in the fields that a cloud does not need.
    pub const EMPTY: Self = Self {
        packs: &[],
        conventions: Conventions::NONE,
        checks: &[],
        equivalences: &[],
        member_normalizers: &[],
        log_format: None,
    };
}

/// Embeds the named files from the calling crate's `packs` folder.
#[macro_export]
macro_rules! packs {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/packs/", $name)))),*]
    };
}
