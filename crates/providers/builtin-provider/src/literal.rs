//! Writes known values as formatted HCL. This is written by hand because the text must be the same
//! as what OpenTofu's `encode_expr` and `encode_tfvars` return.

use std::fmt::Write;

use trueup_diagnostic::Sources;
use trueup_hcl::is_identifier;
use trueup_value::{Data, Value};

/// OpenTofu writes the key `for` without quotes, which our formatter would parse as a `for`
/// expression. This placeholder is used until formatting is done. It has the same width, and it
/// cannot occur otherwise, because that character is escaped in strings.
const FOR_KEY: &str = "\"\u{e000}\"";

pub(crate) fn expression(value: &Value) -> Result<String, String> {
    let text = file([("x", value)])?;
    Ok(text.trim_start_matches("x = ").trim_end().into())
}

pub(crate) fn file<'a>(
    attributes: impl IntoIterator<Item = (&'a str, &'a Value)>,
) -> Result<String, String> {
    let mut text = String::new();
    for (name, value) in attributes {
        text.push_str(name);
        write_assignment(value, &mut text);
    }
    let formatted = trueup_hcl::format(&Sources::default(), "the result", text.as_bytes())
        .map_err(|_| "the value is infinite, too large or too deeply nested to be written")?;
    Ok(String::from_utf8_lossy(&formatted).replace(FOR_KEY, "for"))
}

fn write_assignment(value: &Value, out: &mut String) {
    out.push_str(" = ");
    write_value(value, out);
    out.push('\n');
}

fn write_value(value: &Value, out: &mut String) {
    match value.data() {
        Data::Null(_) | Data::Unknown(_) => out.push_str("null"),
        Data::Bool(flag) => _ = write!(out, "{flag}"),
        Data::Number(number) => _ = write!(out, "{number}"),
        Data::String(text) => write_string(text, out),
        Data::List(items) | Data::Set(items) | Data::Tuple(items) => {
            out.push('[');
            for (position, item) in items.iter().enumerate() {
                out.push_str(if position == 0 { "" } else { ", " });
                write_value(item, out);
            }
            out.push(']');
        }
        Data::Map(entries) | Data::Object(entries) => {
            out.push_str(if entries.is_empty() { "{" } else { "{\n" });
            for (key, value) in entries.iter() {
                write_key(key, out);
                write_assignment(value, out);
            }
            out.push('}');
        }
    }
}

fn write_key(key: &str, out: &mut String) {
    match key {
        "for" => out.push_str(FOR_KEY),
        _ if is_identifier(key) => out.push_str(key),
        _ => write_string(key, out),
    }
}

fn write_string(text: &str, out: &mut String) {
    out.push('"');
    for (at, c) in text.char_indices() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => out.extend(c.escape_default()),
            '$' | '%' if text[at + 1..].starts_with('{') => out.extend([c, c]),
            _ if is_printable(c) => out.push(c),
            ..='\u{ffff}' => _ = write!(out, "\\u{:04x}", c as u32),
            _ => _ = write!(out, "\\U{:08x}", c as u32),
        }
    }
    out.push('"');
}

/// The standard library exposes its table of printable characters only through `escape_debug`. That
/// also escapes a combining mark at the start of a string, so a letter is put before `c`.
fn is_printable(c: char) -> bool {
    matches!(c, ' '..='~') || format!("a{c}").escape_debug().nth(1) == Some(c)
}
