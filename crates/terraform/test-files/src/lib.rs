//! What a run of a test file is given, and how it is judged.
//!
//! A [`Fixture`] is one run's tree of modules, its values, and the doubles that stand in for
//! providers. [`Expectations`] sort out the failures that a run asked for. This crate runs no plan
//! or apply, and prints nothing. `docs/testing.md` describes the files.

mod doubles;
mod expectations;
mod fixture;
mod status;
mod variables;

pub use expectations::Expectations;
pub use fixture::{Fixture, RunContext};
pub use status::Status;
