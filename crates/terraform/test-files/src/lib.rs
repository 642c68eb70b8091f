//! Interprets the `run` blocks of test files (`.tftest.hcl`), which `docs/running/testing.md`
//! describes.
//!
//! A [`Fixture`] holds what one run plans or applies: its configuration, its variable values, and
//! its providers with mocks and overrides in place. [`Expectations`] compares the run's diagnostics
//! with its `expect_failures`, and [`Status`] is the result.
//!
//! This crate must not know how a plan or apply is run, and it prints nothing.

mod expectations;
mod fixture;
mod mocks;
mod run_context;
mod status;
mod variables;

pub use expectations::Expectations;
pub use fixture::Fixture;
pub use run_context::RunContext;
pub use status::Status;
