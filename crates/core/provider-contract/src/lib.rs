//! What the engine proposes to a provider, and what the provider may answer.
//!
//! Pure functions over a schema [`Block`](trueup_model::Block) and values of its type. A broken
//! promise is a [`Breach`]. Providers are tested against OpenTofu's reading of the contract, so
//! this crate keeps to it, quirks included. It knows no provider, state or language.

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
