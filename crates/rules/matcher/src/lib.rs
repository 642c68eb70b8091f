//! Knowledge about clouds, as packs of rules.
//!
//! A [`Rulebook`] holds the embedded packs and those of a [`RuleFiles`], and advises the engine. Packs
//! are TOML; `docs/ordering.md` describes the format. This crate knows no language, and calls no
//! provider.

mod audit;
mod checks;
mod drift;
mod listing;
mod order;
mod pack;
mod policy;
mod project;
mod recovery;
mod rulebook;
mod survey;
#[cfg(test)]
mod tests;

pub use drift::{Hazard, HazardKind};
pub use listing::{ListedRule, ProviderSupport};
pub use project::RuleFiles;
pub use rulebook::Rulebook;
