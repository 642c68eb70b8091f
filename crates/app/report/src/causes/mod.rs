//! Explains why changes are planned: in a plan, for `trueup why`, after `apply -verify`, and in the
//! drift report.

mod drift;
mod groups;
mod json;
mod verify;
mod why;
mod words;

pub use drift::DriftReport;
pub(crate) use groups::{by_cause, cause_lines};
pub(crate) use json::{explanations_json, location_json};
pub use verify::Verification;
pub use why::Why;
pub(crate) use words::{at, cause_notes};

/// The version of the JSON that `why` and `drift` print.
const FORMAT_VERSION: &str = "1.0";
