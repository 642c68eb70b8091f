//! The state in memory, and the journal records that change it.
//!
//! A [`State`] changes only by [`Record`]s, which a [`Journal`] makes durable. This module must not
//! know any file format or backend.

pub(crate) mod abridged;
mod moves;
mod objects;
mod record;

pub use moves::Move;
pub use objects::{Call, Instance, Object, State, Unmet};
pub use record::{Edit, Journal, Record};
