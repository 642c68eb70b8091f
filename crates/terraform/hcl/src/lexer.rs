//! Splits native syntax into tokens.
//!
//! The lexer never fails: invalid input becomes a token, which the parser reports. Only spaces,
//! tabs and a leading byte-order mark are skipped.

use crate::name::{continues_identifier, starts_identifier};
use crate::token::{Kind, Token};

pub(crate) const BYTE_ORDER_MARK: &str = "\u{feff}";

/// The tokens of a file or an expression. The last is [`Kind::End`].
pub(crate) fn lex(text: &str) -> Vec<Token> {
    Lexer::run(text, Mode::Code)
}

/// The tokens of a text that is one template, with no quotes around it.
pub(crate) fn lex_template(text: &str) -> Vec<Token> {
    Lexer::run(text, Mode::Template)
}

#[derive(Clone, Copy)]
enum Mode<'a> {
    Code,
    /// Code inside `${ }` or `%{ }`. `braces` counts the braces that are open within it.
    Sequence {
        braces: usize,
    },
    Quoted,
    Heredoc {
        marker: &'a str,
    },
    Template,
}

struct Lexer<'a> {
    text: &'a str,
    at: usize,
    mode: Mode<'a>,
    outer: Vec<Mode<'a>>,
    tokens: Vec<Token>,
}

impl<'a> Lexer<'a> {
    fn run(text: &'a str, mode: Mode<'a>) -> Vec<Token> {
        let at = if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        let tokens = Vec::with_capacity(text.len() / 8);
        let mut lexer = Self { text, at, mode, outer: Vec::new(), tokens };
        while lexer.at < text.len() {
            match lexer.mode {
                Mode::Code | Mode::Sequence { .. } => lexer.code(),
                Mode::Quoted => lexer.quoted(),
                Mode::Heredoc { marker } => lexer.heredoc(marker),
                Mode::Template => lexer.template_part(),
            }
        }
        lexer.emit(Kind::End, 0);
        lexer.tokens
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn emit(&mut self, kind: Kind, length: usize) {
        self.tokens.push(Token { kind, start: self.at as u32, end: (self.at + length) as u32 });
        self.at += length;
    }

    fn enter(&mut self, mode: Mode<'a>, kind: Kind, length: usize) {
        self.outer.push(std::mem::replace(&mut self.mode, mode));
        self.emit(kind, length);
    }

    fn leave(&mut self, kind: Kind, length: usize) {
        self.mode = self.outer.pop().unwrap_or(Mode::Code);
        self.emit(kind, length);
    }

    fn code(&mut self) {
        let rest = self.rest();
        match (rest.as_bytes(), &mut self.mode) {
            ([b' ' | b'\t', ..], _) => self.at += 1,
            ([b'"', ..], _) => self.enter(Mode::Quoted, Kind::OpenQuote, 1),
            ([b'}', ..], Mode::Sequence { braces: 0 }) => self.leave(Kind::CloseSequence, 1),
            ([b'~', b'}', ..], Mode::Sequence { braces: 0 }) => self.leave(Kind::CloseSequence, 2),
            ([b'{', ..], Mode::Sequence { braces }) => {
                *braces += 1;
                self.emit(Kind::OpenBrace, 1);
            }
            ([b'}', ..], Mode::Sequence { braces }) => {
                *braces -= 1;
                self.emit(Kind::CloseBrace, 1);
            }
            _ => match heredoc_opening(rest) {
                Some((marker, length)) => {
                    self.enter(Mode::Heredoc { marker }, Kind::OpenHeredoc, length)
                }
                None => {
                    let (kind, length) = plain_token(rest);
                    self.emit(kind, length);
                }
            },
        }
    }

    fn quoted(&mut self) {
        match self.rest().as_bytes() {
            [b'"', ..] => self.leave(Kind::CloseQuote, 1),
            [b'\r' | b'\n', ..] => {
                self.leave(Kind::UnclosedQuote, 0);
                // In `"${a"` the missing brace is the mistake, so the outer string ends here too.
                while matches!(
                    (self.mode, self.outer.last()),
                    (Mode::Sequence { .. }, Some(Mode::Quoted))
                ) {
                    self.outer.pop();
                    self.mode = self.outer.pop().unwrap_or(Mode::Code);
                }
            }
            _ => self.template_part(),
        }
    }

    fn heredoc(&mut self, marker: &str) {
        let starts_line = self.text[..self.at].ends_with('\n');
        match starts_line.then(|| heredoc_closing(self.rest(), marker)).flatten() {
            Some(length) => self.leave(Kind::CloseHeredoc, length),
            None => self.template_part(),
        }
    }

    /// Handles a carriage return that no line feed follows. As in OpenTofu, the rest of a template
    /// file becomes plain text, and in a heredoc it is an error.
    fn bare_carriage_return(&mut self) {
        match self.mode {
            Mode::Template => self.emit(Kind::Text, self.rest().len()),
            _ => self.emit(Kind::Invalid, 1),
        }
    }

    fn template_part(&mut self) {
        let rest = self.rest().as_bytes();
        let kind = match rest {
            [b'$', b'{', ..] => Kind::OpenInterpolation,
            [b'%', b'{', ..] => Kind::OpenDirective,
            [b'\r', after @ ..] if !after.starts_with(b"\n") => return self.bare_carriage_return(),
            _ => {
                return self.emit(Kind::Text, text_length(rest, matches!(self.mode, Mode::Quoted)));
            }
        };
        let length = if rest.get(2) == Some(&b'~') { 3 } else { 2 };
        self.enter(Mode::Sequence { braces: 0 }, kind, length);
    }
}

fn text_length(bytes: &[u8], is_quoted: bool) -> usize {
    let mut length = 0;
    loop {
        length += match &bytes[length..] {
            [] | [b'$' | b'%', b'{', ..] => return length,
            [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => 3,
            [b'"' | b'\r' | b'\n', ..] if is_quoted => return length,
            [b'\\', b'"' | b'\\', ..] if is_quoted => 2,
            [b'\n', ..] => return length + 1,
            [b'\r', b'\n', ..] => return length + 2,
            [b'\r', ..] => return length,
            _ => 1,
        };
    }
}

/// If `text` starts with `<<EOT` or `<<-EOT`, returns the marker and the length up to and including
/// the line ending.
fn heredoc_opening(text: &str) -> Option<(&str, usize)> {
    let named = text.strip_prefix("<<")?;
    let named = named.strip_prefix('-').unwrap_or(named);
    let (marker, after) = named.split_at(name_length(named)?);
    let body = after.strip_prefix("\r\n").or_else(|| after.strip_prefix('\n'))?;
    Some((marker, text.len() - body.len()))
}

/// If `text` starts with a line that holds only `marker`, returns its length. As in OpenTofu, the
/// line must have a line ending.
fn heredoc_closing(text: &str, marker: &str) -> Option<usize> {
    let (line, _) = text.split_once('\n')?;
    (line.trim() == marker).then(|| line.strip_suffix('\r').unwrap_or(line).len())
}

fn name_length(text: &str) -> Option<usize> {
    text.starts_with(starts_identifier)
        .then(|| text.find(|c| !continues_identifier(c)).unwrap_or(text.len()))
}

/// The length of the number at the start of `bytes`. It includes every dot that is followed by more
/// of a number, so `1.e2` and the invalid `1.2.3` are each one token.
fn number_length(bytes: &[u8]) -> usize {
    let (mut at, mut length) = (0, 0);
    loop {
        at += match &bytes[at..] {
            [b'0'..=b'9' | b'.', ..] => 1,
            [b'e' | b'E', b'0'..=b'9', ..] => 2,
            [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => 3,
            _ => return length,
        };
        if bytes[at - 1] != b'.' {
            length = at;
        }
    }
}

/// The kind and length of the next token, for tokens that do not change the lexer's mode.
fn plain_token(text: &str) -> (Kind, usize) {
    match text.as_bytes() {
        [b'\n', ..] => (Kind::Newline, 1),
        [b'\r', b'\n', ..] => (Kind::Newline, 2),
        [b'#', ..] | [b'/', b'/', ..] => {
            (Kind::LineComment, text.find('\n').map_or(text.len(), |at| at + 1))
        }
        [b'/', b'*', ..] => match text[2..].find("*/") {
            Some(inner) => (Kind::BlockComment, inner + 4),
            None => (Kind::UnclosedComment, text.len()),
        },
        bytes @ [b'0'..=b'9', ..] => (Kind::Number, number_length(bytes)),
        bytes => name_length(text)
            .map(|length| (Kind::Name, length))
            .or_else(|| punctuation(bytes))
            .unwrap_or_else(|| (Kind::Invalid, text.chars().next().map_or(1, char::len_utf8))),
    }
}

fn punctuation(bytes: &[u8]) -> Option<(Kind, usize)> {
    Some(match bytes {
        [b'.', b'.', b'.', ..] => (Kind::Ellipsis, 3),
        [b'=', b'=', ..] => (Kind::Equal, 2),
        [b'=', b'>', ..] => (Kind::Arrow, 2),
        [b'!', b'=', ..] => (Kind::NotEqual, 2),
        [b'<', b'=', ..] => (Kind::LessOrEqual, 2),
        [b'>', b'=', ..] => (Kind::GreaterOrEqual, 2),
        [b'&', b'&', ..] => (Kind::And, 2),
        [b'|', b'|', ..] => (Kind::Or, 2),
        [b':', b':', ..] => (Kind::DoubleColon, 2),
        [b'{', ..] => (Kind::OpenBrace, 1),
        [b'}', ..] => (Kind::CloseBrace, 1),
        [b'[', ..] => (Kind::OpenBracket, 1),
        [b']', ..] => (Kind::CloseBracket, 1),
        [b'(', ..] => (Kind::OpenParen, 1),
        [b')', ..] => (Kind::CloseParen, 1),
        [b'=', ..] => (Kind::Assign, 1),
        [b':', ..] => (Kind::Colon, 1),
        [b',', ..] => (Kind::Comma, 1),
        [b'.', ..] => (Kind::Dot, 1),
        [b'?', ..] => (Kind::Question, 1),
        [b'!', ..] => (Kind::Bang, 1),
        [b'+', ..] => (Kind::Plus, 1),
        [b'-', ..] => (Kind::Minus, 1),
        [b'*', ..] => (Kind::Star, 1),
        [b'/', ..] => (Kind::Slash, 1),
        [b'%', ..] => (Kind::Percent, 1),
        [b'<', ..] => (Kind::Less, 1),
        [b'>', ..] => (Kind::Greater, 1),
        _ => return None,
    })
}
