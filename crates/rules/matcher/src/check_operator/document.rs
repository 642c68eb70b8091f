//! The structure of a JSON or YAML string, as far as it is known at plan time.

use std::collections::BTreeMap;

use serde_json::Value as Json;
use trueup_diagnostic::Sources;
use trueup_value::{Data, Encoding, Shape, Type, Value};
use trueup_yaml::{Content, Mode, Node};

use super::context::CheckContext;
use crate::placeholder::{self, CLOSE, OPEN};

/// YAML does not allow the control characters of a placeholder, so this word takes its place while
/// a text is parsed. The placeholder's number and a `z` follow the word.
const MARKER: &str = "trueupunknownpart";

#[derive(Clone, PartialEq)]
pub enum Document {
    /// Not even the type is known.
    Unknown,
    Null,
    Boolean,
    Number,
    /// A string, with a placeholder for each unknown part.
    Text(String),
    List(Vec<Document>),
    Map(BTreeMap<String, Document>),
}

/// A wholly known text that cannot be parsed, with the line of the error.
pub struct Malformed(pub usize);

impl Document {
    /// Parses a string. The result is `Unknown` if too little of the string is known.
    pub fn parse(
        context: &CheckContext<'_>,
        value: &Value,
        encoding: Encoding,
    ) -> Result<Self, Malformed> {
        if let Some(Shape::Encoded(used, inner)) = value.as_unknown().map(|it| &it.shape) {
            // All JSON is YAML, but not all YAML is JSON.
            let is_readable = *used == encoding || *used == Encoding::Json;
            return Ok(if is_readable { Self::of(inner) } else { Self::Unknown });
        }
        let Some(text) = placeholder::render(value) else { return Ok(Self::Unknown) };
        // A YAML template need not quote its parts, so anything but an identifier may add
        // structure.
        let is_identifier = |attribute| context.index.definitions.is_identifier(attribute);
        if encoding == Encoding::Yaml && !placeholder::attributes(&text).all(is_identifier) {
            return Ok(Self::Unknown);
        }
        let (marked, parts) = with_markers(&text);
        let parsed = match encoding {
            Encoding::Json => serde_json::from_str(&marked)
                .map(|json| Self::of_json(&json, &parts))
                .map_err(|error| Malformed(error.line())),
            Encoding::Yaml => Node::parse(&Sources::default().add("", marked), Mode::Literal)
                .map(|node| Self::of_yaml(&node, &parts))
                .map_err(|error| Malformed(error.line)),
        };
        parsed
            .or_else(|malformed| if parts.is_empty() { Err(malformed) } else { Ok(Self::Unknown) })
    }

    /// The structure that encoding `value` would give.
    pub fn of(value: &Value) -> Self {
        match value.data() {
            Data::Null(_) => Self::Null,
            Data::Bool(_) => Self::Boolean,
            Data::Number(_) => Self::Number,
            Data::List(items) | Data::Set(items) | Data::Tuple(items) => {
                Self::List(items.iter().map(Self::of).collect())
            }
            Data::Map(entries) | Data::Object(entries) => {
                Self::Map(entries.iter().map(|(key, it)| (key.to_string(), Self::of(it))).collect())
            }
            // A string about which nothing is known may still turn out to be null.
            Data::Unknown(it) if it.ty != Type::String || matches!(it.shape, Shape::Opaque) => {
                Self::Unknown
            }
            _ => placeholder::render(value).map_or(Self::Unknown, Self::Text),
        }
    }

    fn of_json(json: &Json, parts: &[&str]) -> Self {
        let entry =
            |(key, it): (&String, _)| (without_markers(key, parts), Self::of_json(it, parts));
        match json {
            Json::Null => Self::Null,
            Json::Bool(_) => Self::Boolean,
            Json::Number(_) => Self::Number,
            Json::String(text) => Self::Text(without_markers(text, parts)),
            Json::Array(all) => Self::List(all.iter().map(|it| Self::of_json(it, parts)).collect()),
            Json::Object(entries) => Self::Map(entries.iter().map(entry).collect()),
        }
    }

    fn of_yaml(node: &Node, parts: &[&str]) -> Self {
        let entry =
            |(key, it): &(String, _)| (without_markers(key, parts), Self::of_yaml(it, parts));
        match &node.content {
            Content::Unresolved => Self::Unknown,
            Content::Null => Self::Null,
            Content::Scalar { text, is_plain } => match (text.as_str(), is_plain) {
                ("Null" | "NULL", true) => Self::Null,
                ("true" | "True" | "TRUE" | "false" | "False" | "FALSE", true) => Self::Boolean,
                (_, true) if text.parse::<i64>().is_ok() => Self::Number,
                _ => Self::Text(without_markers(text, parts)),
            },
            Content::List(all) => {
                Self::List(all.iter().map(|it| Self::of_yaml(it, parts)).collect())
            }
            Content::Map(entries) => Self::Map(entries.iter().map(entry).collect()),
        }
    }

    /// The value of a key. A null counts as absent.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let Self::Map(entries) = self else { return None };
        entries.get(key).filter(|it| **it != Self::Null)
    }

    /// The elements of a list. Anything else counts as a list of one element.
    pub fn elements(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { std::slice::from_ref(self) }
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn known_text(&self) -> Option<&str> {
        self.text().filter(|it| placeholder::is_known(it))
    }

    /// Whether this is an empty string, list or object.
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Text(text) => text.is_empty(),
            Self::List(items) => items.is_empty(),
            Self::Map(entries) => entries.is_empty(),
            _ => false,
        }
    }

    /// The type as a message names it, such as "a list".
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Unknown => "unknown",
            Self::Null => "null",
            Self::Boolean => "a boolean",
            Self::Number => "a number",
            Self::Text(_) => "a string",
            Self::List(_) => "a list",
            Self::Map(_) => "an object",
        }
    }
}

/// Replaces each placeholder with a numbered marker, and returns the contents of the placeholders.
fn with_markers(text: &str) -> (String, Vec<&str>) {
    let mut pieces = text.split(OPEN);
    let (mut marked, mut parts) = (pieces.next().unwrap_or_default().to_owned(), Vec::new());
    for piece in pieces {
        let (part, rest) = piece.split_once(CLOSE).unwrap_or(("=", piece));
        marked += &format!("{MARKER}{}z{rest}", parts.len());
        parts.push(part);
    }
    (marked, parts)
}

fn without_markers(marked: &str, parts: &[&str]) -> String {
    let mut pieces = marked.split(MARKER);
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |all, piece| {
        let (number, rest) = piece.split_once('z').unwrap_or_default();
        match number.parse().ok().and_then(|at: usize| parts.get(at)) {
            Some(part) => format!("{all}{OPEN}{part}{CLOSE}{rest}"),
            None => format!("{all}{MARKER}{piece}"),
        }
    })
}
