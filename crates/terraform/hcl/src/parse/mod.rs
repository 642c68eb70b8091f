//! The entry points of the parser.

mod body;
mod collection;
mod cursor;
mod expression;
mod json;
mod template;
mod text;

use trueup_diagnostic::{Diagnostic, Diagnostics, FileId, SourceFile, Span};

use crate::decode::check_size;
use crate::expr::JsonString;
use crate::lexer::{lex, lex_template};
use crate::token::Token;
use crate::{Body, Expr};
use cursor::Parser;

/// How deep blocks, brackets, templates and conditionals may nest, all counted together.
pub const MAX_NESTING: usize = 256;

type Parsed<T> = Result<T, Diagnostic>;

/// Parses a file in native syntax. If there are errors, the body holds the items that could be
/// parsed.
pub fn parse_file(file: &SourceFile, problems: &mut Diagnostics) -> Body {
    match problems.keep(Input::of(file)) {
        Some(input) => Parser::new(input, &lex(input.text)).file(problems),
        None => Body::empty(start_of(file)),
    }
}

/// Parses JSON syntax. After an error the body is empty.
pub fn parse_json_file(file: &SourceFile, problems: &mut Diagnostics) -> Body {
    match problems.keep(Input::of(file).and_then(json::parse)) {
        Some(root) => Body::from_json(&root, start_of(file), problems),
        None => Body::empty(start_of(file)),
    }
}

/// Parses a text that is one expression, such as the value of `-var`.
pub fn parse_expression(file: &SourceFile) -> Result<Expr, Diagnostics> {
    Ok(Input::of(file)?.expression()?)
}

/// Parses a text that is one template, as `templatefile` reads it.
pub fn parse_template(file: &SourceFile) -> Result<Expr, Diagnostics> {
    Ok(Input::of(file)?.template()?)
}

/// Parses `text`, the content of the string at `span`.
pub(crate) fn embedded_expression(text: &str, span: Span) -> Result<Expr, Diagnostics> {
    Ok(Input::inside(text, span, 0).expression()?)
}

impl JsonString {
    pub(crate) fn template(&self, span: Span) -> &Result<Expr, Diagnostics> {
        self.template.get_or_init(|| Ok(Input::inside(&self.text, span, self.depth).template()?))
    }
}

fn start_of(file: &SourceFile) -> Span {
    Span::new(file.id, 0, 0)
}

/// A text to parse, and how its offsets map to spans.
#[derive(Clone, Copy)]
struct Input<'a> {
    text: &'a str,
    mapping: SpanMapping,
    /// The nesting that surrounds the text.
    depth: usize,
}

#[derive(Clone, Copy)]
enum SpanMapping {
    Offset(FileId, usize),
    /// The text is a string with escapes, so its offsets do not match the file's. Everything in it
    /// gets the span of the whole string.
    Fixed(Span),
}

impl<'a> Input<'a> {
    fn of(file: &'a SourceFile) -> Parsed<Self> {
        check_size(&file.name, file.text.len())?;
        Ok(Self { text: &file.text, mapping: SpanMapping::Offset(file.id, 0), depth: 0 })
    }

    fn inside(text: &'a str, quoted: Span, depth: usize) -> Self {
        let mapping = match (quoted.end - quoted.start) as usize == text.len() + 2 {
            true => SpanMapping::Offset(quoted.file, quoted.start as usize + 1),
            false => SpanMapping::Fixed(quoted),
        };
        Self { text, mapping, depth }
    }

    fn span(&self, start: usize, end: usize) -> Span {
        match self.mapping {
            SpanMapping::Offset(file, base) => Span::new(file, base + start, base + end),
            SpanMapping::Fixed(span) => span,
        }
    }

    fn span_of(&self, token: Token) -> Span {
        self.span(token.start as usize, token.end as usize)
    }

    fn expression(self) -> Parsed<Expr> {
        Parser::new(self, &lex(self.text)).standalone_expression()
    }

    fn template(self) -> Parsed<Expr> {
        Parser::new(self, &lex_template(self.text)).standalone_template()
    }
}

fn too_deep(span: Span) -> Diagnostic {
    let detail = format!("This is nested more than {MAX_NESTING} levels deep.");
    Diagnostic::error("Nesting too deep", detail)
        .at(span)
        .hint("Move inner parts into local values.")
}
