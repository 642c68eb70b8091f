//! Parses arguments and blocks. After an error, the parser skips that item and continues with the
//! next.

use trueup_diagnostic::{Diagnostic, Diagnostics};

use super::cursor::{Expected, LineEndings, Parser};
use super::{MAX_NESTING, Parsed};
use crate::token::{Kind, Token};
use crate::{Attribute, Block, Body, Content, Name};

/// The parser stops after this many errors. Otherwise a file that is not HCL at all would get an
/// error for every line.
const MAX_ERRORS: usize = 25;

const ITEM: Expected = Expected {
    summary: "Argument or block definition required",
    what: "the name of an argument or a block",
    hint: "Write name = value or name { ... }, with the name unquoted.",
};
const AFTER_NAME: Expected = Expected {
    summary: "Argument or block definition required",
    what: "\"=\" or \"{\"",
    hint: "Write name = value for an argument, or name { ... } for a block.",
};
const AFTER_LABEL: Expected = Expected {
    summary: "Invalid block definition",
    what: "another label or \"{\"",
    hint: "Put the opening brace on the line of the labels, with no \"=\" before it.",
};
const AFTER_ARGUMENT: Expected = Expected {
    summary: "Missing newline after argument",
    what: "the end of the line",
    hint: "Put each argument on its own line, with no comma after it.",
};
const AFTER_BLOCK: Expected = Expected {
    summary: "Missing newline after block definition",
    what: "the end of the line",
    hint: "Start a new line after the closing brace.",
};
const ONE_LINE_BLOCK: Expected = Expected {
    summary: "Invalid single-argument block definition",
    what: "one argument and then \"}\" on this line",
    hint: "For anything more, start a new line after the opening brace.",
};

impl Parser<'_> {
    pub(super) fn file(mut self, problems: &mut Diagnostics) -> Body {
        self.lines = LineEndings::Significant;
        let mut found = Diagnostics::new();
        let content = self.items(None, &mut found);
        problems.extend(found);
        Body::new(content, self.input.span(0, 0))
    }

    /// Parses items up to and including the brace that closes `open`, or to the end of the file.
    fn items(&mut self, open: Option<Token>, problems: &mut Diagnostics) -> Content {
        let mut content = Content::default();
        let known_problems = problems.len();
        while problems.len() < MAX_ERRORS {
            self.skip_line_ends();
            if open.is_some() && self.take_if(Kind::CloseBrace).is_some() {
                break;
            }
            if self.peek().kind == Kind::End {
                // Report the unclosed block only if it had no other error, because recovering from
                // one may have skipped the closing brace.
                let open = open.filter(|_| problems.len() == known_problems);
                problems.extend(open.map(|open| self.unclosed_block(open)));
                break;
            }
            let start = self.at;
            if let Err(problem) = self.item(&mut content, problems) {
                problems.push(problem);
                self.skip_item(start);
            }
        }
        content.drop_duplicates(problems);
        content
    }

    fn unclosed_block(&self, open: Token) -> Diagnostic {
        let mut problem = self.unclosed(open);
        problem.summary = "Unclosed configuration block".into();
        problem
    }

    fn item(&mut self, content: &mut Content, problems: &mut Diagnostics) -> Parsed<()> {
        let name = self.expect_name(&ITEM)?;
        if self.take_if(Kind::Assign).is_some() {
            let expr = self.expression()?;
            self.line_end(&AFTER_ARGUMENT)?;
            content.attributes.push(Attribute { name, expr });
            return Ok(());
        }
        content.blocks.push(self.block(name, problems)?);
        if problems.len() < MAX_ERRORS
            && let Err(problem) = self.line_end(&AFTER_BLOCK)
        {
            problems.push(problem);
            self.skip_item(self.at);
        }
        Ok(())
    }

    fn line_end(&self, expected: &Expected) -> Parsed<()> {
        match self.peek().kind {
            Kind::Newline | Kind::LineComment | Kind::End => Ok(()),
            _ => Err(self.unexpected(expected)),
        }
    }

    fn block(&mut self, kind: Name, problems: &mut Diagnostics) -> Parsed<Block> {
        let labels = self.labels()?;
        let header = labels.last().map_or(kind.span, |label| kind.span.to(label.span));
        let open = self
            .expect(Kind::OpenBrace, if labels.is_empty() { &AFTER_NAME } else { &AFTER_LABEL })?;
        let content = self.nested(LineEndings::Significant, |parser| match parser.peek().kind {
            Kind::Newline | Kind::LineComment | Kind::End | Kind::CloseBrace => {
                Ok(parser.items(Some(open), problems))
            }
            _ => parser.one_line_body(open),
        })?;
        Ok(Block { kind, labels, body: Body::new(content, header), header })
    }

    fn one_line_body(&mut self, open: Token) -> Parsed<Content> {
        let name = self.expect_name(&ITEM)?;
        self.expect(Kind::Assign, &ONE_LINE_BLOCK)?;
        let expr = self.expression()?;
        self.close(open, &ONE_LINE_BLOCK)?;
        Ok(Content { attributes: vec![Attribute { name, expr }], blocks: Vec::new() })
    }

    fn labels(&mut self) -> Parsed<Vec<Name>> {
        let mut labels = Vec::new();
        loop {
            if let Some(token) = self.take_if(Kind::Name) {
                labels.push(self.name(token));
            } else if let Some(open) = self.take_if(Kind::OpenQuote) {
                labels.push(self.quoted_label(open)?);
            } else {
                return Ok(labels);
            }
        }
    }

    /// Skips the item that begins at the token `start`. It ends at the first line ending outside
    /// brackets, or at a closing brace that belongs to the enclosing block.
    fn skip_item(&mut self, start: usize) {
        let mut closers = Vec::new();
        self.at = start;
        loop {
            let kind = self.tokens[self.at].kind;
            if kind == Kind::End || (kind.ends_line() && closers.is_empty()) {
                return;
            }
            if kind == Kind::UnclosedQuote {
                closers.truncate(innermost(&closers, Kind::CloseQuote).unwrap_or(closers.len()));
                while closers.ends_with(&[Kind::CloseQuote, Kind::CloseSequence]) {
                    closers.truncate(closers.len() - 2);
                }
            } else if kind.is_closer() || kind == Kind::CloseQuote {
                match innermost(&closers, kind) {
                    Some(depth) => closers.truncate(depth),
                    None if kind == Kind::CloseBrace && self.at > start && self.input.depth > 0 => {
                        return;
                    }
                    None => {}
                }
            }
            closers.extend(kind.closer().or((kind == Kind::OpenQuote).then_some(Kind::CloseQuote)));
            self.at += 1;
        }
    }
}

/// Finds the innermost open bracket that `kind` closes. The search is bounded, so that a file with
/// many stray closing brackets still takes linear time.
fn innermost(closers: &[Kind], kind: Kind) -> Option<usize> {
    let distance = closers.iter().rev().take(MAX_NESTING).position(|closer| *closer == kind)?;
    Some(closers.len() - 1 - distance)
}
