//! Source files, spans and the problems reported against them.
//!
//! Libraries return a [`Diagnostic`], which points into [`Sources`] with a [`Span`]. This crate
//! does not know how diagnostics are displayed.

mod diagnostic;
mod logins;
mod plural;
mod source;
mod special_files;
mod suggest;

pub use diagnostic::{Diagnostic, Diagnostics, NamedValue, Problem, Severity};
pub use logins::{has_login, is_credential_name, logins, without_logins};
pub use plural::counted;
pub use source::{FileId, Position, SourceFile, Sources, Span};
pub use special_files::not_special;
pub use suggest::{closest, did_you_mean};
