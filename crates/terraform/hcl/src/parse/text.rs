//! Decodes the values of literal tokens.

use trueup_diagnostic::{Diagnostic, Span};
use trueup_value::{Number, Type, Value};

use super::Parsed;

pub(super) fn keyword(name: &str) -> Option<Value> {
    match name {
        "true" => Some(Value::from(true)),
        "false" => Some(Value::from(false)),
        "null" => Some(Value::null(Type::Dynamic)),
        _ => None,
    }
}

pub(super) fn number(text: &str, span: Span) -> Parsed<Number> {
    Number::parse(text).ok_or_else(|| {
        Diagnostic::error("Invalid number literal", "This is not a number, or it is out of range.")
            .at(span)
            .hint("Put text such as a version or an address in double quotes.")
    })
}

/// Replaces `$${` with `${`, and `%%{` with `%{`.
pub(super) fn unescape_sequences(text: &str) -> String {
    text.replace("$${", "${").replace("%%{", "%{")
}

/// Decodes the escapes in a quoted string. `span_at` maps an offset in `text` to a span for errors.
pub(super) fn unescape_quoted(text: &str, span_at: impl Fn(usize) -> Span) -> Parsed<String> {
    let mut decoded = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((plain, escaped)) = rest.split_once('\\') {
        let Some((character, length)) = escape(escaped) else {
            return Err(invalid_escape(span_at(text.len() - escaped.len() - 1)));
        };
        decoded.push_str(&unescape_sequences(plain));
        decoded.push(character);
        rest = &escaped[length..];
    }
    decoded.push_str(&unescape_sequences(rest));
    Ok(decoded)
}

/// Decodes the escape that follows a backslash. Returns the character and the length of the escape.
fn escape(text: &str) -> Option<(char, usize)> {
    let code_point = |digits| Some((char::from_u32(hexadecimal(&text[1..], digits)?)?, digits + 1));
    match text.as_bytes().first()? {
        b'n' => Some(('\n', 1)),
        b'r' => Some(('\r', 1)),
        b't' => Some(('\t', 1)),
        b'"' => Some(('"', 1)),
        b'\\' => Some(('\\', 1)),
        b'u' => code_point(4),
        b'U' => code_point(8),
        _ => None,
    }
}

/// Parses the first `digits` characters as a hexadecimal number. `digits` must be at most 8.
pub(super) fn hexadecimal(text: &str, digits: usize) -> Option<u32> {
    text.get(..digits)?.chars().try_fold(0, |value, digit| Some(value * 16 + digit.to_digit(16)?))
}

fn invalid_escape(span: Span) -> Diagnostic {
    let detail =
        r#"A backslash must begin \n, \r, \t, \", \\, or a character as \uNNNN or \UNNNNNNNN."#;
    Diagnostic::error("Invalid escape sequence", detail)
        .at(span)
        .hint(r#"For a backslash itself write \\, and for "${" write "$${"."#)
}
