//! The parser's position in the tokens, and its errors for unexpected tokens.

use trueup_diagnostic::{Diagnostic, Span};

use super::{Input, MAX_NESTING, Parsed, too_deep};
use crate::Name;
use crate::token::{Kind, Token};

pub(super) struct Parser<'a> {
    pub input: Input<'a>,
    pub tokens: &'a [Token],
    /// The index of the next token.
    pub at: usize,
    /// Line endings separate items in bodies and objects, and are ignored inside other brackets.
    pub lines: LineEndings,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LineEndings {
    Significant,
    Ignored,
}

/// Describes what the parser expects next, for the error if it finds something else.
pub(super) struct Expected {
    pub summary: &'static str,
    pub what: &'static str,
    pub hint: &'static str,
}

impl<'a> Parser<'a> {
    pub(super) fn new(input: Input<'a>, tokens: &'a [Token]) -> Self {
        Self { input, tokens, at: 0, lines: LineEndings::Ignored }
    }

    fn next_index(&self, mut index: usize, lines: LineEndings) -> usize {
        loop {
            let kind = self.tokens[index].kind;
            if kind != Kind::BlockComment && !(kind.ends_line() && lines == LineEndings::Ignored) {
                return index;
            }
            index += 1;
        }
    }

    pub(super) fn peek(&self) -> Token {
        self.tokens[self.next_index(self.at, self.lines)]
    }

    pub(super) fn take(&mut self) -> Token {
        let index = self.next_index(self.at, self.lines);
        let token = self.tokens[index];
        self.at = index + usize::from(token.kind != Kind::End);
        token
    }

    pub(super) fn take_if(&mut self, kind: Kind) -> Option<Token> {
        (self.peek().kind == kind).then(|| self.take())
    }

    /// Takes `word` if it comes next, on this line or a later one.
    pub(super) fn take_keyword(&mut self, word: &str) -> bool {
        let index = self.next_index(self.at, LineEndings::Ignored);
        let token = self.tokens[index];
        let is_next = token.kind == Kind::Name && self.text(token) == word;
        if is_next {
            self.at = index + 1;
        }
        is_next
    }

    pub(super) fn skip_line_ends(&mut self) {
        self.at = self.next_index(self.at, LineEndings::Ignored);
    }

    pub(super) fn expect(&mut self, kind: Kind, expected: &Expected) -> Parsed<Token> {
        self.take_if(kind).ok_or_else(|| self.unexpected(expected))
    }

    pub(super) fn expect_name(&mut self, expected: &Expected) -> Parsed<Name> {
        self.expect(Kind::Name, expected).map(|token| self.name(token))
    }

    /// Takes the token that closes `open`. If the text ends first, the error points at `open`.
    pub(super) fn close(&mut self, open: Token, expected: &Expected) -> Parsed<Token> {
        match self.peek().kind {
            kind if Some(kind) == open.kind.closer() => Ok(self.take()),
            Kind::End => Err(self.unclosed(open)),
            _ => Err(self.unexpected(expected)),
        }
    }

    pub(super) fn text(&self, token: Token) -> &'a str {
        &self.input.text[token.range()]
    }

    pub(super) fn name(&self, token: Token) -> Name {
        Name { text: self.text(token).into(), span: self.input.span_of(token) }
    }

    /// The span from `first` to the end of the last token that was consumed.
    pub(super) fn span_from(&self, first: Token) -> Span {
        let end = self.tokens[self.at.saturating_sub(1)].end.max(first.start);
        self.input.span(first.start as usize, end as usize)
    }

    /// Runs `parse` one level deeper. Every recursion of the parser passes through here.
    pub(super) fn nested<T>(
        &mut self,
        lines: LineEndings,
        parse: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<T> {
        if self.input.depth >= MAX_NESTING {
            return Err(too_deep(self.input.span_of(self.peek())));
        }
        let outer = std::mem::replace(&mut self.lines, lines);
        self.input.depth += 1;
        let result = parse(self);
        self.input.depth -= 1;
        self.lines = outer;
        result
    }

    pub(super) fn unclosed(&self, open: Token) -> Diagnostic {
        let (summary, closer) = match open.kind {
            Kind::OpenBrace => ("Unclosed brace", "}"),
            Kind::OpenBracket => ("Unclosed bracket", "]"),
            Kind::OpenParen => ("Unbalanced parentheses", ")"),
            _ => ("Unclosed template sequence", "}"),
        };
        Diagnostic::error(summary, format!("This {:?} is never closed.", self.text(open)))
            .at(self.input.span_of(open))
            .hint(format!("Add the missing {closer:?}."))
    }

    pub(super) fn unexpected(&self, expected: &Expected) -> Diagnostic {
        let token = self.peek();
        let start = token.start as usize;
        let (problem, length) = match token.kind {
            Kind::Invalid => (invalid_character(self.text(token)), token.range().len()),
            Kind::UnclosedComment => {
                let problem = Diagnostic::error("Unterminated comment", "This comment never ends.");
                (problem.hint("Add the missing \"*/\"."), 2)
            }
            _ => {
                let detail =
                    format!("Expected {}, but found {}.", expected.what, self.describe(token));
                let length = if token.kind.ends_line() { 0 } else { token.range().len() };
                (Diagnostic::error(expected.summary, detail).hint(expected.hint), length)
            }
        };
        problem.at(self.input.span(start, start + length))
    }

    /// Describes a token for an error message, without quoting text that could be part of a secret.
    fn describe(&self, token: Token) -> String {
        match token.kind {
            Kind::Name => "a name".into(),
            Kind::Number => "a number".into(),
            Kind::Newline | Kind::LineComment | Kind::UnclosedQuote => "the end of the line".into(),
            Kind::OpenQuote | Kind::Text => "a string".into(),
            Kind::OpenHeredoc | Kind::CloseHeredoc => "a heredoc".into(),
            Kind::End => "the end of the text".into(),
            _ => format!("{:?}", self.text(token)),
        }
    }
}

fn invalid_character(character: &str) -> Diagnostic {
    let hint = match character {
        "'" | "`" | "‘" | "’" | "“" | "”" => "Put strings in straight double quotes (\").",
        ";" => "Put each argument on its own line, and separate elements with commas.",
        "&" => "Write \"&&\" for a logical and.",
        "|" => "Write \"||\" for a logical or.",
        "^" => "Use the pow function for powers.",
        "$" => "Write a reference as it is: \"${ }\" belongs only inside a string.",
        "\r" => "Save the file with LF or CRLF line ends.",
        _ if character.trim().is_empty() => "Replace it with an ordinary space.",
        _ => "Remove it, or put it in a quoted string.",
    };
    let detail = format!("The character {character:?} cannot stand here.");
    Diagnostic::error("Invalid character", detail).hint(hint)
}
