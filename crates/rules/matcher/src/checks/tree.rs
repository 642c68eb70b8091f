//! The structure of a JSON or YAML string, as far as it is known.

use std::collections::BTreeMap;

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};
use serde_json::Value as Json;
use trueup_value::{Data, Encoding, Origins, Shape, Type, Value};

use crate::survey::text;

const MAX_DEPTH: usize = 64;
/// Stands for an unknown part while a text is parsed. Its number and a `z` follow it.
const STAND_IN: &str = "trueupunknownpart";

#[derive(Clone, PartialEq)]
pub(super) enum Node {
    /// Not even its type is known.
    Any,
    Null,
    Boolean,
    Number,
    /// With a placeholder for each unknown part.
    Text(String),
    List(Vec<Node>),
    Map(BTreeMap<String, Node>),
}

/// The line at which a known text stops being valid.
pub(super) struct Malformed(pub usize);

impl Node {
    /// `Any` if too little is known to read it.
    pub(super) fn read(value: &Value, encoding: Encoding) -> Result<Self, Malformed> {
        if let Some(Shape::Encoded(used, inner)) = value.as_unknown().map(|it| &it.shape) {
            // All JSON is YAML, but not the reverse.
            let is_readable = *used == encoding || *used == Encoding::Json;
            return Ok(if is_readable { Self::of(inner) } else { Self::Any });
        }
        let Some(text) = text::render(value, &Origins::default()) else { return Ok(Self::Any) };
        // Nothing quotes a part of a YAML template, so most could bring a structure of their own.
        if encoding == Encoding::Yaml && !unknown_attributes(&text).all(is_identifier) {
            return Ok(Self::Any);
        }
        let (plain, parts) = with_stand_ins(&text);
        let read = match encoding {
            Encoding::Json => serde_json::from_str(&plain)
                .map(|json| Self::of_json(&json, &parts))
                .map_err(|error| Malformed(error.line())),
            Encoding::Yaml => {
                Yaml { parser: Parser::new_from_str(&plain), parts: &parts }.document()
            }
        };
        read.or_else(|malformed| if parts.is_empty() { Err(malformed) } else { Ok(Self::Any) })
    }

    pub(super) fn of(value: &Value) -> Self {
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
            // An opaque string may yet turn out to be null.
            Data::Unknown(it) if it.ty != Type::String || matches!(it.shape, Shape::Opaque) => {
                Self::Any
            }
            _ => text::render(value, &Origins::default()).map_or(Self::Any, Self::Text),
        }
    }

    fn of_json(json: &Json, parts: &[&str]) -> Self {
        match json {
            Json::Null => Self::Null,
            Json::Bool(_) => Self::Boolean,
            Json::Number(_) => Self::Number,
            Json::String(text) => Self::Text(restored(text, parts)),
            Json::Array(items) => {
                Self::List(items.iter().map(|it| Self::of_json(it, parts)).collect())
            }
            Json::Object(entries) => Self::Map(
                entries
                    .iter()
                    .map(|(key, it)| (restored(key, parts), Self::of_json(it, parts)))
                    .collect(),
            ),
        }
    }

    /// A null counts as absent.
    pub(super) fn get(&self, key: &str) -> Option<&Node> {
        let Self::Map(entries) = self else { return None };
        entries.get(key).filter(|it| **it != Self::Null)
    }

    /// The elements of a list, or else the node itself.
    pub(super) fn each(&self) -> &[Node] {
        if let Self::List(items) = self { items } else { std::slice::from_ref(self) }
    }

    pub(super) fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub(super) fn known_text(&self) -> Option<&str> {
        self.text().filter(|it| text::is_known(it))
    }

    /// Whether it is an empty string, list or object.
    pub(super) fn is_empty(&self) -> bool {
        match self {
            Self::Text(text) => text.is_empty(),
            Self::List(items) => items.is_empty(),
            Self::Map(entries) => entries.is_empty(),
            _ => false,
        }
    }

    /// For a sentence.
    pub(super) fn sort(&self) -> &'static str {
        match self {
            Self::Any => "unknown",
            Self::Null => "null",
            Self::Boolean => "a boolean",
            Self::Number => "a number",
            Self::Text(_) => "a string",
            Self::List(_) => "a list",
            Self::Map(_) => "an object",
        }
    }
}

/// For each unknown part, the attribute that it is, or an empty text if it is a computation.
pub(super) fn unknown_attributes(text: &str) -> impl Iterator<Item = &str> {
    let parts = text.split(text::OPEN).skip(1);
    parts.filter_map(|rest| Some(rest.split_once(text::CLOSE)?.0.split_once('=')?.1))
}

/// Whether it is an instance's own ARN, name or id, which is a plain word and is never empty.
pub(super) fn is_identifier(attribute: &str) -> bool {
    !attribute.contains('.') && matches!(attribute.rsplit('_').next(), Some("arn" | "name" | "id"))
}

fn with_stand_ins(text: &str) -> (String, Vec<&str>) {
    let mut pieces = text.split(text::OPEN);
    let (mut plain, mut parts) = (pieces.next().unwrap_or_default().to_owned(), Vec::new());
    for piece in pieces {
        let (part, rest) = piece.split_once(text::CLOSE).unwrap_or(("=", piece));
        plain += &format!("{STAND_IN}{}z{rest}", parts.len());
        parts.push(part);
    }
    (plain, parts)
}

fn restored(plain: &str, parts: &[&str]) -> String {
    let mut pieces = plain.split(STAND_IN);
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |all, piece| {
        let (number, rest) = piece.split_once('z').unwrap_or_default();
        match number.parse().ok().and_then(|at: usize| parts.get(at)) {
            Some(part) => format!("{all}{}{part}{}{rest}", text::OPEN, text::CLOSE),
            None => format!("{all}{STAND_IN}{piece}"),
        }
    })
}

/// Aliases, merges and tags are not resolved: what they give is `Any`.
struct Yaml<'a> {
    parser: Parser<'a, StrInput<'a>>,
    parts: &'a [&'a str],
}

impl<'a> Yaml<'a> {
    fn next(&mut self) -> Result<Event<'a>, Malformed> {
        let next = self.parser.next().transpose().map_err(|it| Malformed(it.marker().line()))?;
        Ok(next.map_or(Event::StreamEnd, |(event, _)| event))
    }

    fn document(mut self) -> Result<Node, Malformed> {
        let (_, Event::DocumentStart(_)) = (self.next()?, self.next()?) else {
            return Ok(Node::Null);
        };
        let node = self.node(0)?;
        self.next().map(|_| node.unwrap_or(Node::Null))
    }

    /// `None` at the end of a collection.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Malformed> {
        Ok(Some(match self.next()? {
            _ if depth > MAX_DEPTH => return Err(Malformed(1)),
            Event::Scalar(text, ScalarStyle::Plain, _, None) => self.plain(&text),
            Event::Scalar(text, _, _, None) => Node::Text(restored(&text, self.parts)),
            Event::Scalar(..) | Event::Alias(_) => Node::Any,
            Event::SequenceStart(..) => {
                let items = std::iter::from_fn(|| self.node(depth + 1).transpose());
                Node::List(items.collect::<Result<_, _>>()?)
            }
            Event::MappingStart(..) => self.mapping(depth + 1)?,
            _ => return Ok(None),
        }))
    }

    fn mapping(&mut self, depth: usize) -> Result<Node, Malformed> {
        let mut entries = BTreeMap::new();
        while let Some(key) = self.node(depth)? {
            let value = self.node(depth)?.unwrap_or(Node::Null);
            entries.insert(key.text().unwrap_or_default().to_owned(), value);
        }
        Ok(if entries.contains_key("<<") { Node::Any } else { Node::Map(entries) })
    }

    fn plain(&self, text: &str) -> Node {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Node::Null,
            "true" | "True" | "TRUE" | "false" | "False" | "FALSE" => Node::Boolean,
            _ if text.parse::<i64>().is_ok() => Node::Number,
            _ => Node::Text(restored(text, self.parts)),
        }
    }
}
