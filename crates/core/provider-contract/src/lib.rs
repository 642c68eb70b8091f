//! The contract between the engine and a provider: what the engine proposes, and what the provider
//! may answer.
//!
//! The crate holds pure functions over a schema [`Block`](trueup_model::Block) and values of its
//! type. [`proposed_new`] and [`ignore_changes`] prepare a request, and [`check_plan`] and
//! [`check_compatible`] return a [`Breach`] for each fault in an answer. Providers are tested
//! against OpenTofu's reading of the contract, so this crate keeps to that reading, quirks
//! included. It must not know any particular provider, the state or a configuration language.

mod breach;
mod check_plan;
mod compatible;
mod flagged;
mod fulfil;
mod ignore;
mod legacy;
mod member;
mod pairing;
mod propose;
mod shapes;
#[cfg(test)]
mod tests;

pub use breach::Breach;
pub use check_plan::check_plan;
pub use compatible::check_compatible;
pub use flagged::{is_write_only, mark_sensitive, set_write_only_paths, without_write_only};
pub use fulfil::{fulfils, is_blank};
pub use ignore::ignore_changes;
pub use legacy::normalize_legacy;
pub use propose::{planned_data, proposed_new};
pub use shapes::as_seen_by_readers;
