//! The HCL language: native and JSON syntax, expressions, templates and formatting.
//!
//! A file parses to a [`Body`], which a caller takes apart with a [`Schema`] into [`Attribute`]s
//! and [`Block`]s. An attribute holds an [`Expr`], which can be inspected, or evaluated in a
//! [`Scope`]. This crate does not know what a resource, a variable or a function is.

mod analysis;
mod body;
mod conditions;
mod decode;
mod defaults;
mod edit;
mod eval;
mod expr;
mod format;
mod lexer;
mod parse;
#[cfg(test)]
mod tests;
mod token;
mod traversal;
mod type_constraint;

pub use analysis::DynamicStep;
pub use body::{Attribute, Block, Body, Content, FixedSchema, Schema};
pub use conditions::Claim;
pub use decode::{MAX_FILE_BYTES, decode_source};
pub use defaults::Defaults;
pub use edit::{Edit, Editor};
pub use eval::{Failure, LAZY_FUNCTIONS, Memo, Scope, traverse};
pub use expr::{Call, Expr, Name};
pub use format::format;
pub use parse::{MAX_NESTING, parse_expression, parse_file, parse_json_file, parse_template};
pub use traversal::{Key, Step, StepKind, Traversal};
pub use type_constraint::TypeConstraint;

/// Whether `text` can be written as a bare name.
pub fn is_identifier(text: &str) -> bool {
    let mut chars = text.chars();
    chars.next().is_some_and(starts_identifier) && chars.all(continues_identifier)
}

fn starts_identifier(c: char) -> bool {
    c == '_' || unicode_ident::is_xid_start(c)
}

fn continues_identifier(c: char) -> bool {
    c == '-' || unicode_ident::is_xid_continue(c)
}
