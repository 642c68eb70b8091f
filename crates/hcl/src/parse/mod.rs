//! The ways into the parser.
#![allow(unused)]

use std::sync::Arc;

use trueup_diagnostic::{Diagnostic, Diagnostics, SourceFile, Sources, Span};

use crate::expr::JsonString;
use crate::{Body, Expr, Traversal};

/// The size of the largest file that is read.
pub const MAX_FILE_BYTES: usize = 64 << 20;
/// How deep blocks, brackets, templates and conditionals may nest, all counted together.
pub const MAX_NESTING: usize = 256;

/// Checks the size and encoding of a file's bytes, and registers its text under `name`.
pub fn decode_source(
    sources: &Sources,
    name: &str,
    bytes: &[u8],
) -> Result<Arc<SourceFile>, Diagnostic> {
    Err(pending())
}
/// Parses native syntax. After an error the body holds the items that were understood.
pub fn parse_file(file: &SourceFile, problems: &mut Diagnostics) -> Body {
    problems.push(pending());
    Body::empty(Span::new(file.id, 0, 0))
}
/// Parses JSON syntax. After an error the body is empty.
pub fn parse_json_file(file: &SourceFile, problems: &mut Diagnostics) -> Body {
    parse_file(file, problems)
}
pub fn parse_expression(file: &SourceFile) -> Result<Expr, Diagnostics> {
    Err(pending().into())
}
pub fn parse_template(file: &SourceFile) -> Result<Expr, Diagnostics> {
    Err(pending().into())
}
pub fn parse_traversal(file: &SourceFile) -> Result<Traversal, Diagnostics> {
    Err(pending().into())
}
pub(crate) fn embedded_expression(text: &str, span: Span) -> Result<Expr, Diagnostics> {
    Err(pending().into())
}
impl JsonString {
    pub(crate) fn template(&self, span: Span) -> &Result<Expr, Diagnostics> {
        self.template.get_or_init(|| Err(pending().into()))
    }
}
fn pending() -> Diagnostic {
    Diagnostic::unsupported("parsing HCL")
}
