//! Keeps other people's text from steering the terminal.

use std::fmt::{Display, Write};

/// Whether a terminal would act on it: it moves the cursor or changes the direction of the text.
pub(crate) fn steers(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Whether a reader would miss it, or take it for a plain space.
fn is_invisible(character: char) -> bool {
    (character.is_whitespace() && character != ' ')
        || matches!(character, '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2060}'..='\u{206f}')
        || matches!(character, '\u{e000}'..='\u{f8ff}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

/// `text` with its control characters spelt out, apart from tabs and line ends.
pub fn printable(text: &str) -> String {
    spelt_out(&text.replace("\r\n", "\n"), |it| steers(it) && !matches!(it, '\n' | '\t'))
}

/// Like [`printable`], for text that must not start a line of its own.
pub(crate) fn one_line(text: impl Display) -> String {
    spelt_out(&text.to_string(), |it| steers(it) && it != '\t')
}

/// In double quotes, with the escapes that Terraform prints.
pub(crate) fn quoted(text: &str) -> String {
    let escaped = spelt_out(text, |it| matches!(it, '"' | '\\') || steers(it) || is_invisible(it));
    format!("\"{escaped}\"")
}

/// As the content of an HTML element.
pub(crate) fn markup(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// An attribute's name, in quotes unless it is an identifier.
pub(crate) fn attribute_name(name: &str) -> String {
    let is_identifier = name.starts_with(|it: char| it.is_alphabetic() || it == '_')
        && name.chars().all(|it| it.is_alphanumeric() || matches!(it, '_' | '-'));
    if is_identifier { name.to_owned() } else { quoted(name) }
}

fn spelt_out(text: &str, needs_escape: impl Fn(char) -> bool) -> String {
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
