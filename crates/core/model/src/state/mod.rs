//! What exists: recorded objects, and the journal records that change them.
//!
//! A [`State`] changes only by [`Record`]s, which a [`Journal`] makes durable. This module knows no
//! file format or backend.

mod objects;
mod record;
mod surgery;

pub use objects::{Call, Instance, Object, State, Unmet};
pub use record::{Edit, Journal, Record};
pub use surgery::Move;
