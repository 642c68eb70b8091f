//! The canonical formatting of native syntax, which equals that of `tofu fmt` byte for byte.
//!
//! Line breaks are never added or removed. A few legacy forms are rewritten, and after that only
//! the spaces between tokens change.

mod layout;
mod rewrite;
mod spacing;

use std::borrow::Cow;

use trueup_diagnostic::{Diagnostic, Diagnostics, Sources};

use crate::lexer::lex;
use crate::token::Kind;
use crate::{decode_source, parse_file};

/// Formats a `.tf` or `.tfvars` file, which is registered under `name` for any syntax errors.
/// It works on bytes so that a comment in another encoding is kept as it is.
pub fn format(sources: &Sources, name: &str, bytes: &[u8]) -> Result<Vec<u8>, Diagnostics> {
    let file = decode_source(sources, name, bytes)?;
    let mut problems = Diagnostics::new();
    let body = parse_file(&file, &mut problems);
    if problems.has_errors() {
        return Err(problems);
    }
    let mut output = Vec::with_capacity(bytes.len());
    let tokens = lex(&file.text);
    layout::write(&rewrite::words(&body, &tokens, bytes), &mut output);
    // OpenTofu keeps the spaces that end a file with no final line break.
    let used = tokens.iter().rev().nth(1).map_or(0, |last| last.end as usize);
    output.resize(output.len() + bytes.len() - used, b' ');
    check_syntax(sources, name, &output)?;
    Ok(output)
}

/// Checks that the output still parses. OpenTofu's rules break a few valid files, for example by
/// removing the space in `a.0 .1`. Such a file is left unformatted.
fn check_syntax(sources: &Sources, name: &str, output: &[u8]) -> Result<(), Diagnostic> {
    let file = decode_source(sources, &format!("{name} (formatted)"), output)?;
    let mut problems = Diagnostics::new();
    parse_file(&file, &mut problems);
    let Some(first) = problems.first() else { return Ok(()) };
    let detail = format!("The standard layout would make {name} invalid, so it is left as it is.");
    Err(Diagnostic::error("Cannot format file", detail)
        .at(first.span)
        .hint("Write this expression without \"${ }\" around it, and its indexes in brackets."))
}

/// A token of the output.
#[derive(Clone)]
struct Word<'a> {
    kind: Kind,
    bytes: Cow<'a, [u8]>,
}

impl Word<'_> {
    fn new(kind: Kind, text: &str) -> Self {
        Self { kind, bytes: text.as_bytes().to_vec().into() }
    }

    fn is_name(&self, name: &str) -> bool {
        self.kind == Kind::Name && *self.bytes == *name.as_bytes()
    }
}
