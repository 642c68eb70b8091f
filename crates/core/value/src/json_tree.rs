//! Parses JSON that is nested as deeply as Go allows.
//!
//! `serde_json` checks the syntax and reads the scalars. The tree is put together here, because
//! `serde_json` builds none beyond 128 levels, and gives a meaning to some keys that start with
//! `$serde_json`.

use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value as Json};

use crate::ValueError;

/// The deepest JSON that Go reads, and so the deepest state that OpenTofu does.
const MAX_NESTING: usize = 10_000;

/// Use this, and not `serde_json::from_str`, for text that holds a value or a type.
pub fn parse(text: &str) -> Result<Json, ValueError> {
    let invalid = |error| ValueError::new(format!("invalid JSON: {error}"));
    serde_json::from_str::<IgnoredAny>(text).map_err(invalid)?;
    // Each unfinished array or object, with the key whose value comes next.
    let mut open = Vec::<(Json, Option<String>)>::new();
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches([' ', '\t', '\r', '\n', ',', ':']);
        let (finished, length) = match rest.bytes().next() {
            Some(b'[' | b'{') if open.len() == MAX_NESTING => return Err(too_deep(MAX_NESTING)),
            Some(bracket @ (b'[' | b'{')) => {
                let empty =
                    if bracket == b'[' { Json::Array(Vec::new()) } else { serde_json::json!({}) };
                open.push((empty, None));
                (None, 1)
            }
            Some(b']' | b'}') => (open.pop().map(|(json, _)| json), 1),
            _ => {
                let mut scalars = Deserializer::from_str(rest).into_iter();
                let scalar = scalars.next().transpose().map_err(invalid)?;
                (Some(scalar.unwrap_or_default()), scalars.byte_offset())
            }
        };
        rest = &rest[length..];
        match (finished, open.last_mut()) {
            (None, _) => {}
            (Some(json), None) => return Ok(json),
            (Some(json), Some((Json::Array(items), _))) => items.push(json),
            (Some(Json::String(name)), Some((_, key @ None))) => *key = Some(name),
            (Some(json), Some((object, key))) => object[key.take().unwrap_or_default()] = json,
        }
    }
}

/// Checks that valid JSON can still be read when it is part of a state file.
pub fn ensure_storable(text: &str) -> Result<(), ValueError> {
    /// This leaves room for the levels of the file around an object's attributes.
    const LIMIT: usize = MAX_NESTING - 10;
    if text.len() <= 2 * LIMIT {
        return Ok(());
    }
    let (mut depth, mut in_string, mut bytes) = (0_usize, false, text.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string && depth == LIMIT => return Err(too_deep(LIMIT)),
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}

fn too_deep(limit: usize) -> ValueError {
    ValueError::new(format!("its JSON is nested more than {limit} levels deep"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tree_is_the_one_that_serde_json_builds() {
        for text in [
            r#" {"a" : [1, -2.50e3, "]", {"":null}, [], {}], "b":"c", "\"}":true, "b":"é\n"} "#,
            "1",
            r#""text""#,
        ] {
            assert_eq!(parse(text).unwrap(), serde_json::from_str::<Json>(text).unwrap());
        }
        for text in ["", "[1,]", "{\"a\"}", "1 2", "[\"\\ud800\"]"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn no_key_is_special() {
        let text = r#"{"$serde_json::private::Number":"x"}"#;
        assert_eq!(parse(text).unwrap().to_string(), text);
    }

    #[test]
    fn only_nesting_beyond_the_limit_is_refused() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert_eq!(parse(&nested(200)).unwrap().to_string(), nested(200));
        assert!(parse(&nested(MAX_NESTING + 1)).unwrap_err().message.contains("10000 levels"));
        assert!(ensure_storable(&nested(MAX_NESTING)).is_err());
        assert!(ensure_storable(&format!(r#"["\"{}"]"#, nested(MAX_NESTING))).is_ok());
    }
}
