//! Parses quoted strings, heredocs and template files.
//!
//! A template is parsed in two passes. The first produces a flat list of pieces, because `~` and
//! `<<-` strip white space without regard to directives. The second nests the pieces inside their
//! directives.

use trueup_diagnostic::{Diagnostic, Span};
use trueup_value::Value;

use super::cursor::{Expected, LineEndings, Parser};
use super::text::{unescape_quoted, unescape_sequences};
use super::{MAX_NESTING, Parsed, too_deep};
use crate::expr::{ExprKind, For, ForHeader};
use crate::token::{Kind, Token};
use crate::{Expr, Name};

const CLOSE_SEQUENCE: Expected = Expected {
    summary: "Extra characters in template sequence",
    what: "\"}\"",
    hint: "Close the sequence. For the literal text \"${\" or \"%{\", write \"$${\" or \"%%{\".",
};
const DIRECTIVE: Expected = Expected {
    summary: "Invalid template directive",
    what: "if, else, endif, for or endfor",
    hint: "For the literal text \"%{\", write \"%%{\".",
};
const PLAIN_LABEL: Expected = Expected {
    summary: "Invalid string literal",
    what: "plain text",
    hint: "A block's label is fixed, so it cannot hold \"${ }\" or \"%{ }\".",
};

enum Piece {
    Text(String),
    Value(Expr),
    If(Expr),
    Else,
    EndIf,
    For(Box<ForHeader>),
    EndFor,
}

type Pieces = Vec<(Piece, Span)>;

impl Parser<'_> {
    pub(super) fn standalone_template(mut self) -> Parsed<Expr> {
        let span = self.input.span(0, self.input.text.len());
        Ok(Expr::new(assemble(self.pieces(false)?)?, span))
    }

    pub(super) fn template(&mut self, open: Token) -> Parsed<ExprKind> {
        let mut pieces = self.pieces(open.kind == Kind::OpenQuote)?;
        self.close_template(open)?;
        if self.text(open).starts_with("<<-") {
            remove_indent(&mut pieces);
        }
        assemble(pieces)
    }

    pub(super) fn quoted_label(&mut self, open: Token) -> Parsed<Name> {
        let text = self.take_if(Kind::Text).map(|token| self.literal(token, true)).transpose()?;
        if self.peek().kind.opens_sequence() {
            return Err(self.unexpected(&PLAIN_LABEL));
        }
        self.close_template(open)?;
        Ok(Name { text: text.unwrap_or_default().into(), span: self.span_from(open) })
    }

    fn close_template(&mut self, open: Token) -> Parsed<()> {
        if matches!(self.take().kind, Kind::CloseQuote | Kind::CloseHeredoc) {
            return Ok(());
        }
        let opening = self.text(open).trim_end();
        let (detail, hint) = match opening.trim_start_matches(['<', '-']) {
            "\"" => (
                "This string does not end on its line.",
                "Add the closing quote. For a line break write \\n, or use a heredoc.".into(),
            ),
            marker => (
                "This heredoc never ends.",
                format!(
                    "End it with a line that holds only {marker}, and a line break after that."
                ),
            ),
        };
        let span = self.input.span(open.start as usize, open.start as usize + opening.len());
        Err(Diagnostic::error("Unterminated template string", detail).at(span).hint(hint))
    }

    fn literal(&self, token: Token, is_quoted: bool) -> Parsed<String> {
        if !is_quoted {
            return Ok(unescape_sequences(self.text(token)));
        }
        let start = token.start as usize;
        unescape_quoted(self.text(token), |at| self.input.span(start + at, start + at + 1))
    }

    fn pieces(&mut self, is_quoted: bool) -> Parsed<Pieces> {
        let outer_depth = self.input.depth;
        let pieces = self.read_pieces(is_quoted, outer_depth);
        self.input.depth = outer_depth;
        pieces
    }

    /// The first pass. Each open directive counts toward the nesting limit, because the second pass
    /// turns it into a level of the tree.
    fn read_pieces(&mut self, is_quoted: bool, outer_depth: usize) -> Parsed<Pieces> {
        let mut pieces = Pieces::new();
        while matches!(self.peek().kind, Kind::Text | Kind::OpenInterpolation | Kind::OpenDirective)
        {
            let first = self.peek();
            let piece = match first.kind {
                Kind::Text => self.text_piece(is_quoted)?,
                _ => self.nested(LineEndings::Ignored, Self::sequence)?,
            };
            if first.kind != Kind::Text
                && self.text(first).ends_with('~')
                && let Some((Piece::Text(before), _)) = pieces.last_mut()
            {
                before.truncate(before.trim_end().len());
            }
            self.input.depth = match piece {
                Piece::If(_) | Piece::For(_) => self.input.depth + 1,
                Piece::EndIf | Piece::EndFor => self.input.depth.saturating_sub(1).max(outer_depth),
                _ => self.input.depth,
            };
            if self.input.depth >= MAX_NESTING && matches!(piece, Piece::If(_) | Piece::For(_)) {
                return Err(too_deep(self.span_from(first)));
            }
            pieces.push((piece, self.span_from(first)));
        }
        match self.peek().kind {
            Kind::Invalid => Err(self.unexpected(&CLOSE_SEQUENCE)),
            _ => Ok(pieces),
        }
    }

    fn text_piece(&mut self, is_quoted: bool) -> Parsed<Piece> {
        let previous = self.tokens[..self.at].last();
        let is_stripped = previous
            .is_some_and(|token| token.kind == Kind::CloseSequence && self.text(*token) == "~}");
        let token = self.take();
        let text = self.literal(token, is_quoted)?;
        Ok(Piece::Text(if is_stripped { text.trim_start().into() } else { text }))
    }

    fn sequence(&mut self) -> Parsed<Piece> {
        let open = self.take();
        let piece = match open.kind {
            Kind::OpenInterpolation => Piece::Value(self.expression()?),
            _ if self.take_keyword("if") => Piece::If(self.expression()?),
            _ if self.take_keyword("else") => Piece::Else,
            _ if self.take_keyword("endif") => Piece::EndIf,
            _ if self.take_keyword("for") => Piece::For(Box::new(self.for_header()?)),
            _ if self.take_keyword("endfor") => Piece::EndFor,
            _ => return Err(self.unexpected(&DIRECTIVE)),
        };
        self.close(open, &CLOSE_SEQUENCE)?;
        Ok(piece)
    }
}

/// Removes the indent that all lines of a `<<-` heredoc share. Blank lines stay as they are.
fn remove_indent(pieces: &mut Pieces) {
    let mut lines = Vec::new();
    let mut starts_line = true;
    for (piece, _) in pieces {
        let Piece::Text(text) = piece else {
            if starts_line {
                return;
            }
            continue;
        };
        let ends_line = text.ends_with('\n');
        if starts_line && !(ends_line && text.trim().is_empty()) {
            lines.push(text);
        }
        starts_line = ends_line;
    }
    let indents = lines.iter().map(|line| line.chars().take_while(|c| c.is_whitespace()).count());
    let shared = indents.min().unwrap_or(0);
    for line in lines {
        let length: usize = line.chars().take(shared).map(char::len_utf8).sum();
        line.drain(..length);
    }
}

fn assemble(pieces: Pieces) -> Parsed<ExprKind> {
    if let [(Piece::Value(expr), _)] = pieces.as_slice() {
        return Ok(ExprKind::Interpolation(expr.clone()));
    }
    match section(&mut pieces.into_iter().peekable())? {
        (kind, None) => Ok(kind),
        (_, Some((_, span))) => Err(misplaced(span)),
    }
}

type Remaining = std::iter::Peekable<std::vec::IntoIter<(Piece, Span)>>;

/// Combines pieces up to the next `else`, `endif` or `endfor`. Returns the expression and that
/// closing piece.
fn section(pieces: &mut Remaining) -> Parsed<(ExprKind, Option<(Piece, Span)>)> {
    let mut parts = Vec::new();
    let mut is_plain = true;
    let end = loop {
        let next = pieces.next();
        is_plain &= !matches!(next, Some((Piece::Value(_), _)));
        parts.push(match next {
            Some((Piece::Text(text), span)) => joined_text(text, span, pieces),
            Some((Piece::Value(expr), _)) => expr,
            Some((Piece::If(condition), span)) => if_directive(condition, span, pieces)?,
            Some((Piece::For(header), span)) => for_directive(*header, span, pieces)?,
            end => break end,
        });
    };
    let kind = match parts.as_slice() {
        [] => ExprKind::Literal(Value::from("")),
        [only] if is_plain && let ExprKind::Literal(text) = only.kind() => {
            ExprKind::Literal(text.clone())
        }
        _ => ExprKind::Template(parts),
    };
    Ok((kind, end))
}

fn joined_text(mut text: String, mut span: Span, pieces: &mut Remaining) -> Expr {
    while let Some((Piece::Text(more), end)) =
        pieces.next_if(|(piece, _)| matches!(piece, Piece::Text(_)))
    {
        text.push_str(&more);
        span = span.to(end);
    }
    Expr::from_value(Value::string(text), span)
}

/// Parses the body of the directive at `start`. Returns it with the piece that ends it, and that
/// piece's span.
fn enclosed(start: Span, closer: &str, pieces: &mut Remaining) -> Parsed<(Expr, Piece, Span)> {
    match section(pieces)? {
        (kind, Some((end, span))) => Ok((Expr::new(kind, start.to(span)), end, span)),
        (_, None) => {
            Err(Diagnostic::error("Unexpected end of template", "This directive never ends.")
                .at(start)
                .hint(format!("Add %{{ {closer} }}.")))
        }
    }
}

fn if_directive(condition: Expr, start: Span, pieces: &mut Remaining) -> Parsed<Expr> {
    let (then, end, span) = enclosed(start, "endif", pieces)?;
    let (otherwise, end, span) = match end {
        Piece::Else => enclosed(span, "endif", pieces)?,
        _ => (Expr::from_value(Value::from(""), span), end, span),
    };
    match end {
        Piece::EndIf => {
            Ok(Expr::new(ExprKind::Conditional { condition, then, otherwise }, start.to(span)))
        }
        _ => Err(misplaced(span)),
    }
}

fn for_directive(header: ForHeader, start: Span, pieces: &mut Remaining) -> Parsed<Expr> {
    let (value, end, span) = enclosed(start, "endfor", pieces)?;
    let Piece::EndFor = end else { return Err(misplaced(span)) };
    let each = For { header, key: None, value, condition: None, groups: false };
    Ok(Expr::new(ExprKind::Join(Box::new(each)), start.to(span)))
}

fn misplaced(span: Span) -> Diagnostic {
    Diagnostic::error(
        "Unexpected template directive",
        "This does not match the directive that is open here.",
    )
    .at(span)
    .hint("Pair each if with one endif and at most one else, and each for with one endfor.")
}
