//! The HCL language: native and JSON syntax, expressions, templates and formatting.
//!
//! A file parses to a [`Body`], which a caller decodes with a [`Schema`] into [`Attribute`]s and
//! [`Block`]s. An attribute holds an [`Expr`], which can be inspected, or evaluated in a [`Scope`].
//! This crate does not know what a resource, a variable or a function is.
//!
//! It is hand-written because its results must equal those of Go's HCL library. The `hcl-rs` and
//! `hcl-edit` crates evaluate without unknown values, marks or cty's types and numbers, and do not
//! read `.tf.json` files or reproduce `tofu fmt`.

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
mod name;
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
pub use expr::{Call, Expr};
pub use format::format;
pub use name::{Name, is_identifier};
pub use parse::{MAX_NESTING, parse_expression, parse_file, parse_json_file, parse_template};
pub use traversal::{Key, Step, StepKind, Traversal};
pub use type_constraint::TypeConstraint;
