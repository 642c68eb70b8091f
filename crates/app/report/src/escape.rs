//! Escapes text from configurations and providers, so that it cannot control the terminal.

use std::fmt::{Display, Write};

/// Whether a terminal would act on `character`, by moving the cursor or changing the text
/// direction.
pub(crate) fn is_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Whether a reader would not see `character`, or would take it for an ordinary space.
fn is_invisible(character: char) -> bool {
    (character.is_whitespace() && character != ' ')
        || matches!(character, '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2060}'..='\u{206f}')
        || matches!(character, '\u{e000}'..='\u{f8ff}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

/// Escapes the control characters in `text`, except for tabs and line endings.
pub fn printable(text: &str) -> String {
    escaped_if(&text.replace("\r\n", "\n"), |it| is_control(it) && !matches!(it, '\n' | '\t'))
}

/// Like [`printable`], but also escapes line endings, so that the text cannot fake a line of
/// output.
pub(crate) fn one_line(text: impl Display) -> String {
    escaped_if(&text.to_string(), |it| is_control(it) && it != '\t')
}

/// Puts `text` in double quotes, with the escapes that Terraform prints.
pub(crate) fn quoted(text: &str) -> String {
    let inner =
        escaped_if(text, |it| matches!(it, '"' | '\\') || is_control(it) || is_invisible(it));
    format!("\"{inner}\"")
}

/// Escapes `text` for use as the content of an HTML element.
pub(crate) fn markup(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// An attribute's name, in quotes unless it is an identifier.
pub(crate) fn attribute_name(name: &str) -> String {
    let is_identifier = name.starts_with(|it: char| it.is_alphabetic() || it == '_')
        && name.chars().all(|it| it.is_alphanumeric() || matches!(it, '_' | '-'));
    if is_identifier { name.to_owned() } else { quoted(name) }
}

fn escaped_if(text: &str, needs_escape: impl Fn(char) -> bool) -> String {
    let mut out = String::with_capacity(text.len());
    for character in text.chars() {
        let code = character as u32;
        match character {
            _ if !needs_escape(character) => out.push(character),
            '"' | '\\' => out.extend(['\\', character]),
            '\x07'..='\r' => out.extend(['\\', b"abtnvfr"[code as usize - 7] as char]),
            '\0'..='\x7f' => _ = write!(out, "\\x{code:02x}"),
            '\u{80}'..='\u{ffff}' => _ = write!(out, "\\u{code:04x}"),
            _ => _ = write!(out, "\\U{code:08x}"),
        }
    }
    out
}
