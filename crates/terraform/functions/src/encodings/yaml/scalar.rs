//! Resolves a YAML scalar to a value. OpenTofu has the booleans of YAML 1.1 and the numbers of YAML
//! 1.2.

use std::sync::LazyLock;

use regex::Regex;
use saphyr_parser::ScalarStyle;
use trueup_value::{Number, Type, Value};

use crate::encodings::decode_base64;
use crate::time::canonical_timestamp;

pub(super) fn resolve(text: &str, style: ScalarStyle, tag: &str) -> Result<Value, String> {
    let is_quoted = matches!(style, ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted);
    let value = match tag {
        "" if text.is_empty() && !is_quoted && style != ScalarStyle::Plain => {
            Some(Value::null(Type::String))
        }
        "" if style != ScalarStyle::Plain => Some(text.into()),
        "" if is_spelling_of(text, ".nan") || text == ".NaN" => None,
        "" => untagged(text),
        "str" => Some(text.into()),
        "binary" => decode_base64(text).map(|_| text.into()),
        // A quoted scalar is a string, whatever its tag says.
        "bool" | "int" | "float" | "timestamp" | "null" if is_quoted => Some(text.into()),
        "bool" => keyword(text),
        "int" | "float" => keyword(text).or_else(|| number(&text.replace('_', ""))),
        "timestamp" => timestamp(text),
        "null" => Some(Value::null(Type::Dynamic)),
        _ => return Err(format!("the tag !!{tag} is not supported")),
    };
    value.ok_or_else(|| {
        format!("{text:?} is not a valid {}", if tag.is_empty() { "number" } else { tag })
    })
}

fn untagged(text: &str) -> Option<Value> {
    let has_radix = |prefix, radix| {
        text.strip_prefix(prefix)
            .is_some_and(|d: &str| !d.is_empty() && d.chars().all(|c| c.is_digit(radix)))
    };
    if has_radix("0x", 16) || has_radix("0o", 8) {
        return number(text);
    }
    let decimal = || Number::parse(text).map(Value::from);
    Some(keyword(text).or_else(|| timestamp(text)).or_else(decimal).unwrap_or_else(|| text.into()))
}

/// Whether `text` is `word` in lower case, in upper case, or capitalized.
fn is_spelling_of(text: &str, word: &str) -> bool {
    let after_first = || text.trim_start_matches(['+', '-', '.']).bytes().skip(1);
    text.eq_ignore_ascii_case(word)
        && (after_first().all(|byte| byte.is_ascii_lowercase()) || text == word.to_uppercase())
}

fn keyword(text: &str) -> Option<Value> {
    let among = |words: &[&str]| words.iter().any(|word| is_spelling_of(text, word));
    Some(match () {
        _ if among(&["y", "yes", "true", "on"]) => true.into(),
        _ if among(&["n", "no", "false", "off"]) => false.into(),
        _ if among(&["", "~", "null"]) => Value::null(Type::Dynamic),
        _ if among(&[".inf", "+.inf", "-.inf"]) => Number::infinity(text.starts_with('-')).into(),
        _ => return None,
    })
}

fn number(text: &str) -> Option<Value> {
    let radix = match text.get(..2) {
        Some("0x") => 16,
        Some("0o") => 8,
        Some("0b") => 2,
        _ => return Number::parse(text).map(Value::from),
    };
    Some(Number::from_big(u64::from_str_radix(&text[2..], radix).ok()?.into()).into())
}

fn timestamp(text: &str) -> Option<Value> {
    static FORM: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let (field, zone) = ("([0-9]{1,2})", "(Z|[-+][0-9]{2}:[0-9]{2})");
        let clock = format!("([Tt]| +){field}:{field}:{field}(?:[.,][0-9]+)?{zone}?");
        Regex::new(&format!("^([0-9]{{4}})-{field}-{field}(?:{clock})?$")).ok()
    });
    let found = FORM.as_ref().filter(|_| text.get(4..5) == Some("-"))?.captures(text)?;
    let part = |at| found.get(at).map_or("", |part| part.as_str());
    // A zone is required after a T, and not allowed after a space.
    if part(4).trim().is_empty() != part(8).is_empty() {
        return None;
    }
    let [year, month, day, hour, minute, second] =
        [1, 2, 3, 5, 6, 7].map(|at| format!("{:0>2}", part(at)));
    let zone = if part(8).is_empty() { "Z" } else { part(8) };
    canonical_timestamp(&format!("{year}-{month}-{day}T{hour}:{minute}:{second}{zone}"))
}
