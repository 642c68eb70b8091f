//! Functions that encode values as text, and decode them again.

mod charset;
mod csv;
mod gzip;
mod json_text;
mod yaml;

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use trueup_value::{Encoding, Shape, Type, Unknown, Value, json};

use crate::Function;
use crate::call::{Call, Outcome, invalid};
use crate::signature::{any, string};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

pub(crate) fn functions() -> Vec<Function> {
    vec![
        Function::text("base64encode", ["str"], |[text]| to_base64(text.as_bytes())),
        Function::new("base64decode", [string("str").moved()], Type::String, |call| {
            utf8(from_base64(call)?)
        }),
        Function::new("base64gzip", [string("str")], Type::String, gzip::compress),
        Function::new("base64gunzip", [string("str").moved()], Type::String, gzip::decompress),
        Function::new(
            "textencodebase64",
            ["string", "encoding"].map(string),
            Type::String,
            charset::encode,
        ),
        Function::new(
            "textdecodebase64",
            ["source", "encoding"].map(string),
            Type::String,
            charset::decode,
        ),
        Function::new(
            "yamlencode",
            [any("value").or_null().or_unknown()],
            Type::String,
            yaml::encode,
        )
        .nullable(),
        Function::new("yamldecode", [string("src")], Type::Dynamic, yaml::decode).nullable(),
        Function::text("urlencode", ["str"], |[text]| url_encode(text)),
        Function::new("urldecode", [string("str")], Type::String, url_decode),
        Function::new("csvdecode", [string("str")], Type::Dynamic, csv::decode),
        Function::new("jsonencode", [any("val").or_null().or_unknown()], Type::String, json_encode),
        Function::generic("jsondecode", [string("str")], json_type, json_text::decode).nullable(),
    ]
}

pub(crate) fn to_base64(bytes: &[u8]) -> String {
    BASE64.encode(bytes)
}

/// The text may be broken into lines.
pub(crate) fn decode_base64(text: &str) -> Option<Vec<u8>> {
    BASE64.decode(text.replace(['\r', '\n'], "")).ok()
}

/// Decodes the first argument.
pub(crate) fn from_base64(call: &Call) -> Outcome<Vec<u8>> {
    decode_base64(call.text(0)).map_or_else(|| invalid(0, "it is not valid Base64"), Ok)
}

pub(crate) fn utf8(bytes: Vec<u8>) -> Outcome {
    String::from_utf8(bytes)
        .map(Value::string)
        .or_else(|_| invalid(0, "what it decodes to is not UTF-8 text"))
}

fn url_encode(text: &str) -> String {
    let encode = |byte: u8| match byte {
        b' ' => "+".into(),
        _ if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) => {
            char::from(byte).to_string()
        }
        _ => format!("%{byte:02X}"),
    };
    text.bytes().map(encode).collect()
}

fn url_decode(call: &Call) -> Outcome {
    let text = call.text(0).replace('+', " ");
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let Some(Ok(byte)) = piece.get(..2).map(hex::decode) else {
            return invalid(0, "two hexadecimal digits must follow each %");
        };
        bytes.extend(byte.into_iter().chain(piece[2..].bytes()));
    }
    utf8(bytes)
}

/// The text of a structure that is not wholly known, which rules can still read.
fn encoded_later(call: &Call, encoding: Encoding) -> Unknown {
    Unknown {
        shape: Shape::Encoded(encoding, call.for_shape(&call[0])),
        ..Unknown::new(Type::String)
    }
}

fn json_encode(call: &Call) -> Outcome {
    if call.is_wholly_known() {
        // The error's path could name the keys of a secret map.
        return json::encode_plain(&call[0])
            .map(Value::string)
            .or_else(|error| invalid(0, error.message));
    }
    let mut text = encoded_later(call, Encoding::Json);
    text.refinements.prefix = match call[0].ty() {
        _ if call[0].as_unknown().is_some_and(|unknown| !unknown.refinements.not_null) => None,
        Type::String => Some("\"".into()),
        Type::Map(_) | Type::Object(_) => Some("{".into()),
        Type::List(_) | Type::Set(_) | Type::Tuple(_) => Some("[".into()),
        Type::Dynamic | Type::Bool | Type::Number => None,
    };
    Ok(call.refined_unknown(text))
}

fn json_type(call: &Call) -> Outcome<Type> {
    let prefix = call[0].as_unknown().and_then(|unknown| unknown.refinements.prefix.as_deref());
    match prefix.unwrap_or_default().trim_start().chars().next() {
        None | Some('{' | '[' | 'n') => Ok(Type::Dynamic),
        Some('"') => Ok(Type::String),
        Some('t' | 'f') => Ok(Type::Bool),
        Some('-' | '.' | '0'..='9') => Ok(Type::Number),
        Some(_) => invalid(0, "JSON cannot begin as this text does"),
    }
}
