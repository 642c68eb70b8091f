//! What exists: recorded objects, and the journal records that change them.
//!
//! A [`State`] changes only by [`Record`]s, which a [`Journal`] makes durable. This crate knows no
//! file format or backend.

mod record;
mod state;
mod surgery;

pub use record::{Edit, Journal, Record};
pub use state::{Call, Instance, Object, State, Unmet};
pub use surgery::Move;
