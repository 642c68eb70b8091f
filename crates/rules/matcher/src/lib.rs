//! Loads packs of rules and matches them against the resources of a plan.
//!
//! A [`Rulebook`] advises the engine on order, drift, phantom changes and checks. It is loaded from
//! a list of [`Cloud`]s and from a project's own [`RuleFiles`]. Packs are TOML files, and
//! `docs/custom-rules/packs.md` describes their format.
//!
//! This crate knows no cloud and no configuration language, and it calls no provider. A [`Cloud`]
//! supplies its packs, the named operators that they use, and its [`Conventions`], which include
//! its [`Scope`]s and its [`policy::PolicyDialect`]. The public modules hold what those are written
//! with. `tests/invented_cloud.rs` is a complete small example.
//!
//! Throughout the crate, a *subject* is one resource instance of the plan. It is named by its
//! position among the subjects, usually in a variable called `at`. An *object* is the thing in the
//! cloud that subjects manage or refer to.

pub mod attribute;
mod audit;
pub mod check_operator;
mod checks;
mod cloud;
mod conventions;
mod definitions;
mod drift;
mod drift_modes;
pub mod index;
mod listing;
mod order;
mod pack;
pub mod package;
mod pattern;
pub mod placeholder;
pub mod policy;
mod recovery;
mod rule;
mod rule_files;
mod rulebook;
mod selector;
pub mod values;

pub use cloud::Cloud;
pub use conventions::{Conventions, LeastLength, Scope, ScopeLookup};
pub use drift::{DriftRisk, DriftRiskKind};
pub use listing::{ListedRule, ProviderSupport};
pub use pattern::wildcard_matches;
pub use rule_files::RuleFiles;
pub use rulebook::Rulebook;
pub use selector::AttributePath;
