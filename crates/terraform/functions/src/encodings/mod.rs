//! Functions that encode values as text, and decode them again.

mod charset;
mod csv;
mod gzip;
mod json_text;
mod yaml;

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use trueup_value::{Encoding, Shape, Type, Unknown, Value, json};

use crate::Function;
use crate::call::{Call, CallResult, invalid};
use crate::signature::{any, string};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

pub(crate) fn functions() -> Vec<Function> {
    let anything = |name| any(name).or_null().or_unknown();
    vec![
        Function::text("base64encode", ["str"], |[text]| to_base64(text.as_bytes())),
        Function::new("base64decode", [string("str").per_element()], Type::String, |call| {
            utf8(from_base64(call)?)
        }),
        Function::fallible_text("base64gzip", ["str"], gzip::compress),
        Function::new(
            "base64gunzip",
            [string("str").per_element()],
            Type::String,
            gzip::decompress,
        ),
        Function::fallible_text("textencodebase64", ["string", "encoding"], charset::encode),
        Function::fallible_text("textdecodebase64", ["source", "encoding"], charset::decode),
        Function::new("yamlencode", [anything("value")], Type::String, yaml::encode).nullable(),
        Function::new("yamldecode", [string("src")], Type::Dynamic, yaml::decode).nullable(),
        Function::text("urlencode", ["str"], |[text]| url_encode(text)),
        Function::fallible_text("urldecode", ["str"], url_decode),
        Function::new("csvdecode", [string("str")], Type::Dynamic, csv::decode),
        Function::new("jsonencode", [anything("val")], Type::String, json_encode),
        Function::generic("jsondecode", [string("str")], json_type, json_text::decode).nullable(),
    ]
}

pub(crate) fn to_base64(bytes: &[u8]) -> String {
    BASE64.encode(bytes)
}

/// Decodes Base64. As in Go, line breaks in the text are ignored.
pub(crate) fn decode_base64(text: &str) -> Option<Vec<u8>> {
    BASE64.decode(text.replace(['\r', '\n'], "")).ok()
}

/// Decodes the first argument.
pub(crate) fn from_base64(call: &Call) -> CallResult<Vec<u8>> {
    decode_base64(call.text(0)).map_or_else(|| invalid(0, "it is not valid Base64"), Ok)
}

pub(crate) fn utf8(bytes: Vec<u8>) -> CallResult {
    String::from_utf8(bytes)
        .map(Value::string)
        .or_else(|_| invalid(0, "what it decodes to is not UTF-8 text"))
}

/// Escapes as Go's `url.QueryEscape` does. `form_urlencoded` would escape `~` and leave `*`.
fn url_encode(text: &str) -> String {
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(text, ESCAPED).to_string().replace("%20", "+")
}

/// Decodes as Go's `url.QueryUnescape` does, which rejects a malformed escape.
fn url_decode(call: &Call) -> CallResult {
    let text = call.text(0).replace('+', " ");
    let is_escape = |after: &str| after.get(..2).is_some_and(|digits| hex::decode(digits).is_ok());
    if !text.split('%').skip(1).all(is_escape) {
        return invalid(0, "two hexadecimal digits must follow each %");
    }
    utf8(percent_decode_str(&text).collect())
}

/// The unknown result of encoding a partly known value. Its shape holds the value, so that rules
/// can still read the known parts.
fn unknown_encoding(call: &Call, encoding: Encoding) -> Unknown {
    Unknown {
        shape: Shape::Encoded(encoding, call.for_shape(&call[0])),
        ..Unknown::new(Type::String)
    }
}

fn json_encode(call: &Call) -> CallResult {
    if call.is_wholly_known() {
        // Leave out the error's path, which could name the keys of a sensitive map.
        return json::encode_plain(&call[0])
            .map(Value::string)
            .or_else(|error| invalid(0, error.message));
    }
    let mut text = unknown_encoding(call, Encoding::Json);
    text.refinements.prefix = match call[0].ty() {
        _ if call[0].as_unknown().is_some_and(|unknown| !unknown.refinements.not_null) => None,
        Type::String => Some("\"".into()),
        Type::Map(_) | Type::Object(_) => Some("{".into()),
        Type::List(_) | Type::Set(_) | Type::Tuple(_) => Some("[".into()),
        Type::Dynamic | Type::Bool | Type::Number => None,
    };
    Ok(call.refined_unknown(text))
}

fn json_type(call: &Call) -> CallResult<Type> {
    let prefix = call[0].as_unknown().and_then(|unknown| unknown.refinements.prefix.as_deref());
    match prefix.unwrap_or_default().trim_start().chars().next() {
        None | Some('{' | '[' | 'n') => Ok(Type::Dynamic),
        Some('"') => Ok(Type::String),
        Some('t' | 'f') => Ok(Type::Bool),
        Some('-' | '.' | '0'..='9') => Ok(Type::Number),
        Some(_) => invalid(0, "JSON cannot begin as this text does"),
    }
}
