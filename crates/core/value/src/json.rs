//! The JSON encoding of values and types. Marks are ignored.
//!
//! The writer is hand-written because its output must equal Go's byte
//! for byte, in state files and in `jsonencode`: unlike `serde_json`, Go escapes `<`, `>`, `&`,
//! U+2028 and U+2029, and prints numbers in full without an exponent.

use std::fmt::Write;

use serde_json::Value as Json;

use crate::convert::{homogeneous, parse_number};
pub use crate::json_tree::{ensure_storable, parse};
use crate::{Data, Step, Type, Value, ValueError, normalize};

/// Encodes `value` as the type `ty`. Where `ty` is dynamic, the value is wrapped in an object
/// together with its actual type. An unknown is an error.
pub fn encode(value: &Value, ty: &Type) -> Result<String, ValueError> {
    let mut out = String::new();
    write(&value.conformed(ty)?, Some(ty), &mut out)?;
    Ok(out)
}

/// Encodes `value` as ordinary JSON without type information, as `jsonencode` does.
pub fn encode_plain(value: &Value) -> Result<String, ValueError> {
    let mut out = String::new();
    write(value, None, &mut out)?;
    Ok(out)
}

/// Decodes `text` as the type `ty`. Attributes that are missing from the text become null, and an
/// attribute that the type does not have is an error.
pub fn decode(text: &str, ty: &Type) -> Result<Value, ValueError> {
    decode_parsed(&parse(text)?, ty)
}

/// Decodes `text` without a type, as `jsondecode` does: arrays become tuples, and objects stay
/// objects.
pub fn implied(text: &str) -> Result<Value, ValueError> {
    implied_parsed(&parse(text)?)
}

pub fn implied_parsed(json: &Json) -> Result<Value, ValueError> {
    Ok(match json {
        Json::Null => Value::null(Type::Dynamic),
        Json::Bool(flag) => (*flag).into(),
        Json::Number(number) => parse_number(number.as_str())?.into(),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => {
            Value::tuple(items.iter().map(implied_parsed).collect::<Result<Vec<_>, _>>()?)
        }
        Json::Object(entries) => {
            let values = entries.values().map(implied_parsed).collect::<Result<Vec<_>, _>>()?;
            Value::object(entries.keys().map(String::as_str).zip(values))
        }
    })
}

pub fn decode_parsed(json: &Json, ty: &Type) -> Result<Value, ValueError> {
    let item = |(at, (json, ty))| decode_parsed(json, ty).map_err(|e| e.inside(Step::Index(at)));
    match (json, ty) {
        (Json::Null, _) => Ok(Value::null(ty.without_optional())),
        (_, Type::Dynamic) => match (json.get("value"), json.get("type")) {
            (Some(value), Some(ty)) => decode_parsed(value, &Type::from_parsed_json(ty)?),
            _ => Err(ValueError::required("an object with a value and its type")),
        },
        (Json::Number(number), Type::String) => Ok(number.as_str().into()),
        (Json::Bool(_) | Json::Number(_) | Json::String(_), _) => implied_parsed(json)?.convert(ty),
        (Json::Array(items), Type::List(element) | Type::Set(element)) => {
            let items = items.iter().zip(std::iter::repeat(&**element)).enumerate().map(item);
            let (element, items) = homogeneous(items.collect::<Result<_, _>>()?, element)?;
            let is_list = matches!(ty, Type::List(_));
            Ok(if is_list { Value::list(element, items) } else { Value::set(element, items) })
        }
        (Json::Array(items), Type::Tuple(types)) if items.len() == types.len() => {
            let items = items.iter().zip(&**types).enumerate().map(item);
            Ok(Value::tuple(items.collect::<Result<Vec<_>, _>>()?))
        }
        (Json::Object(entries), Type::Map(element)) => {
            let values = entries.iter().map(|(key, json)| {
                decode_parsed(json, element).map_err(|e| e.inside(Step::Key(key.as_str().into())))
            });
            let (element, values) = homogeneous(values.collect::<Result<_, _>>()?, element)?;
            Ok(Value::map(element, entries.keys().map(String::as_str).zip(values)))
        }
        (Json::Object(entries), Type::Object(object)) => {
            if let Some(name) = entries.keys().find(|name| ty.attribute(name).is_none()) {
                return Err(ValueError::new(format!("unsupported attribute {name:?}")));
            }
            let attributes = object.attributes.iter().map(|(name, ty)| {
                let value = decode_parsed(entries.get(&**name).unwrap_or(&Json::Null), ty);
                Ok((name.clone(), value.map_err(|e| e.inside(Step::Attribute(name.clone())))?))
            });
            Ok(Value::object(attributes.collect::<Result<Vec<_>, ValueError>>()?))
        }
        _ => Err(ValueError::new(format!("{ty} required"))),
    }
}

fn write(value: &Value, ty: Option<&Type>, out: &mut String) -> Result<(), ValueError> {
    if ty == Some(&Type::Dynamic) && value.ty() != Type::Dynamic {
        out.push_str("{\"value\":");
        write(value, Some(&value.ty()), out)?;
        out.extend([",\"type\":", &value.ty().to_json(), "}"]);
        return Ok(());
    }
    match value.data() {
        Data::Unknown(_) => return Err(ValueError::new("the value is not known yet")),
        Data::Number(number) if number.is_infinite() => {
            return Err(ValueError::new("JSON cannot hold an infinite number"));
        }
        Data::Null(_) => out.push_str("null"),
        Data::Bool(flag) => out.push_str(if *flag { "true" } else { "false" }),
        Data::Number(number) => out.push_str(&number.to_string()),
        Data::String(text) => write_string(text, out),
        _ => {
            let keyed = value.as_entries().is_some();
            out.push(if keyed { '{' } else { '[' });
            for (position, (step, child)) in value.steps().enumerate() {
                if position > 0 {
                    out.push(',');
                }
                if let Some(name) = step.name() {
                    write_string(name, out);
                    out.push(':');
                }
                write(child, ty.and_then(|ty| ty.step(&step)), out)
                    .map_err(|error| error.inside(step).hidden_if(value.marks().is_secret()))?;
            }
            out.push(if keyed { '}' } else { ']' });
        }
    }
    Ok(())
}

/// Appends `text` as a quoted string. Like Go, it escapes the characters that are special in HTML.
pub fn write_string(text: &str, out: &mut String) {
    out.push('"');
    for character in text.chars() {
        match character {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            '\x08' => out.push_str("\\b"),
            '\x0c' => out.push_str("\\f"),
            '\0'..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                // Writing to a string cannot fail.
                let _ = write!(out, "\\u{:04x}", character as u32);
            }
            _ => out.push(character),
        }
    }
    out.push('"');
}

impl Type {
    /// Encodes the type as in state files, for example `["list","string"]`.
    pub fn to_json(&self) -> String {
        // Every key is a string, so this cannot fail.
        let text = serde_json::to_string(self).unwrap_or_default();
        ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(text, |text, unsafe_in_html| {
            text.replace(unsafe_in_html, &format!("\\u{:04x}", unsafe_in_html as u32))
        })
    }

    pub fn from_json(text: &str) -> Result<Type, ValueError> {
        Type::from_parsed_json(&parse(text)?)
    }

    pub fn from_parsed_json(json: &Json) -> Result<Type, ValueError> {
        let invalid = || ValueError::new("invalid description of a type");
        let (kind, details) = match json {
            Json::Array(parts) => parts.split_first().ok_or_else(invalid)?,
            _ => (json, &[][..]),
        };
        Ok(match (kind.as_str().ok_or_else(invalid)?, details) {
            ("dynamic", []) => Type::Dynamic,
            ("bool", []) => Type::Bool,
            ("number", []) => Type::Number,
            ("string", []) => Type::String,
            ("list", [element]) => Type::list(Type::from_parsed_json(element)?),
            ("set", [element]) => Type::set(Type::from_parsed_json(element)?),
            ("map", [element]) => Type::map(Type::from_parsed_json(element)?),
            ("tuple", [Json::Null]) => Type::tuple([]),
            ("tuple", [Json::Array(elements)]) => {
                Type::Tuple(elements.iter().map(Type::from_parsed_json).collect::<Result<_, _>>()?)
            }
            ("object", [Json::Object(attributes), optional @ ..]) if optional.len() <= 1 => {
                let mut object = crate::ObjectType::default();
                for (name, ty) in attributes {
                    object.attributes.insert(normalize(&**name), Type::from_parsed_json(ty)?);
                }
                for name in optional.iter().filter_map(Json::as_array).flatten() {
                    object.optional.insert(normalize(name.as_str().ok_or_else(invalid)?));
                }
                Type::Object(object.into())
            }
            _ => return Err(invalid()),
        })
    }
}
