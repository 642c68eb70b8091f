//! The parser for `.tf.json` files.
//!
//! It is hand-written because HCL's JSON syntax needs what `serde_json` does not keep: the span of
//! every value, and duplicate keys in source order. Like Go, it also accepts unpaired surrogates.

use std::sync::OnceLock;

use trueup_diagnostic::Diagnostic;

use super::text::{hexadecimal, keyword, number};
use super::{Input, MAX_NESTING, Parsed, too_deep};
use crate::Expr;
use crate::expr::{ExprKind, JsonString};
use crate::lexer::BYTE_ORDER_MARK;

pub(super) fn parse(input: Input) -> Parsed<Expr> {
    let rest = input.text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(input.text);
    let mut reader = Reader { input, rest };
    let root = reader.value()?;
    reader.skip_space();
    match reader.rest {
        "" => Ok(root),
        _ => Err(reader.expected("the end of the file", "Keep everything inside one object.")),
    }
}

struct Reader<'a> {
    input: Input<'a>,
    rest: &'a str,
}

impl Reader<'_> {
    fn offset(&self) -> usize {
        self.input.text.len() - self.rest.len()
    }

    fn skip_space(&mut self) {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\r', '\n']);
    }

    fn take(&mut self, symbol: char) -> bool {
        self.skip_space();
        self.rest.strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    fn expected(&self, what: &str, hint: &str) -> Diagnostic {
        let length = self.rest.chars().next().map_or(0, char::len_utf8);
        let hint = match self.rest.starts_with(['/', '#']) {
            true => "JSON has no comments. In a block, a property named \"//\" serves as one.",
            false => hint,
        };
        Diagnostic::error("Invalid JSON", format!("Expected {what} here."))
            .at(self.input.span(self.offset(), self.offset() + length))
            .hint(hint)
    }

    fn value(&mut self) -> Parsed<Expr> {
        self.skip_space();
        let start = self.offset();
        let kind = if self.take('{') {
            ExprKind::JsonObject(self.items('}', Self::property)?)
        } else if self.take('[') {
            ExprKind::Tuple(self.items(']', Self::value)?)
        } else if self.take('"') {
            let (text, depth) = (self.string()?.into(), self.input.depth);
            ExprKind::JsonString(Box::new(JsonString { text, depth, template: OnceLock::new() }))
        } else {
            self.word()?
        };
        Ok(Expr::new(kind, self.input.span(start, self.offset())))
    }

    fn items<T>(&mut self, closer: char, item: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        if self.input.depth >= MAX_NESTING {
            return Err(too_deep(self.input.span(self.offset() - 1, self.offset())));
        }
        self.input.depth += 1;
        let mut items = Vec::new();
        while !self.take(closer) {
            if !items.is_empty() && !self.take(',') {
                let what = format!("\",\" or \"{closer}\"");
                return Err(
                    self.expected(&what, "Separate items with commas, and close each bracket.")
                );
            }
            items.push(item(self)?);
        }
        self.input.depth -= 1;
        Ok(items)
    }

    fn property(&mut self) -> Parsed<(Expr, Expr)> {
        self.skip_space();
        if !self.rest.starts_with('"') {
            let hint = "Put names in double quotes, and no comma after the last property.";
            return Err(self.expected("the name of a property", hint));
        }
        let key = self.value()?;
        match self.take(':') {
            true => Ok((key, self.value()?)),
            false => Err(self.expected("\":\"", "Write \"name\": value.")),
        }
    }

    fn word(&mut self) -> Parsed<ExprKind> {
        let rest =
            self.rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "+-.".contains(c));
        let word = &self.rest[..self.rest.len() - rest.len()];
        let value = match keyword(word) {
            Some(value) => value,
            None if is_number(word) => {
                number(word, self.input.span(self.offset(), self.offset() + word.len()))?.into()
            }
            None => {
                let hint = "Put text in double quotes, and no comma after the last element.";
                return Err(self.expected("a value", hint));
            }
        };
        self.rest = rest;
        Ok(ExprKind::Literal(value))
    }

    /// Parses the rest of a string whose opening quote has been consumed.
    fn string(&mut self) -> Parsed<String> {
        let mut text = String::new();
        loop {
            let plain =
                self.rest.find(|c| matches!(c, '"' | '\\' | '\0'..' ')).unwrap_or(self.rest.len());
            text.push_str(&self.rest[..plain]);
            self.rest = &self.rest[plain..];
            if let Some(rest) = self.rest.strip_prefix('"') {
                self.rest = rest;
                return Ok(text);
            }
            let Some((character, length)) = escape(self.rest) else {
                let hint = r"End the string on its line, and write a line break as \n, a tab as \t and a backslash as \\.";
                return Err(self.expected("a closing quote or a valid escape", hint));
            };
            text.push(character);
            self.rest = &self.rest[length..];
        }
    }
}

fn escape(text: &str) -> Option<(char, usize)> {
    let character = match text.strip_prefix('\\')?.chars().next()? {
        same @ ('"' | '\\' | '/') => same,
        'b' => '\u{8}',
        'f' => '\u{c}',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'u' => return utf16_escape(text),
        _ => return None,
    };
    Some((character, 2))
}

/// Decodes a `\u` escape. An unpaired surrogate becomes U+FFFD, as in OpenTofu.
fn utf16_escape(text: &str) -> Option<(char, usize)> {
    let unit = |text: &str| Some(hexadecimal(text.strip_prefix("\\u")?, 4)? as u16);
    let units = [unit(text)?].into_iter().chain(unit(&text[6..]));
    let character = char::decode_utf16(units).next()?.unwrap_or(char::REPLACEMENT_CHARACTER);
    Some((character, character.len_utf16() * 6))
}

fn is_number(word: &str) -> bool {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let unsigned = word.strip_prefix('-').unwrap_or(word);
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
    let exponent = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
    [whole, fraction, exponent].into_iter().all(is_digits)
        && (whole == "0" || !whole.starts_with('0'))
}
