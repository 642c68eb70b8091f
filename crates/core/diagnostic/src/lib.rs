//! Source files, spans and the problems reported against them.
//!
//! Libraries return a [`Diagnostic`] that points into [`Sources`] by [`Span`]. This crate does not
//! know how either is shown.

mod diagnostic;
mod plural;
mod source;
mod special;
mod suggest;

pub use diagnostic::{Diagnostic, Diagnostics, NamedValue, Problem, Severity};
pub use plural::counted;
pub use source::{FileId, Position, SourceFile, Sources, Span};
pub use special::not_special;
pub use suggest::{closest, did_you_mean};
