//! Interprets the `run` blocks of test files (`.tftest.hcl`), which `docs/running/testing.md`
//! describes.
//!
//! [`RunOrder`] says when each run may start, and [`FileValues`] holds what the runs of a file
//! share. A [`Fixture`] holds what one run plans or applies: its configuration, its variable values,
//! and its providers with mocks and overrides in place. [`Expectations`] compares the run's
//! diagnostics with its `expect_failures`, and [`Status`] is the result. Each of them follows either
//! OpenTofu or Terraform, and [`dialects_to_try`] says which of the two may apply to a file.
//!
//! This crate must not know how a plan or apply is run, and it prints nothing.

mod expectations;
mod fixture;
mod likely_dialect;
mod mocks;
mod overrides;
mod provider_blocks;
mod run_context;
mod run_order;
mod status;
mod suite_context;
mod variables;

pub use expectations::Expectations;
pub use fixture::Fixture;
pub use likely_dialect::dialects_to_try;
pub use run_context::RunContext;
pub use run_order::RunOrder;
pub use status::Status;
pub use suite_context::SuiteContext;
pub use variables::FileValues;
