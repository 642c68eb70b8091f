//! Renders strings as text even if they are partly unknown.
//!
//! Each unknown part becomes a placeholder that names its origins, which are the instances that it
//! comes from. Two unknowns with the same source therefore give the same text. A placeholder is
//! `ORIGINS=ATTRIBUTE` between two control characters. The attribute is empty if the unknown is the
//! result of a computation.

use std::collections::BTreeSet;

use serde_json::Value as Json;
use trueup_value::{Data, Encoding, Origin, Origins, Path, Shape, Step, Value};

pub(crate) const OPEN: char = '\u{1}';
pub(crate) const CLOSE: char = '\u{2}';
/// JSON allows control characters only in escaped form.
const OPEN_IN_JSON: &str = r"\u0001";
const CLOSE_IN_JSON: &str = r"\u0002";

/// What messages show in the place of an unknown part.
pub(crate) const KNOWN_AFTER_APPLY: &str = "(known after apply)";

/// Returns `None` for a null or a known collection.
pub fn render(value: &Value) -> Option<String> {
    render_within(value, &Origins::default())
}

/// `outer` holds the origins of the collections that contain `value`.
pub(crate) fn render_within(value: &Value, outer: &Origins) -> Option<String> {
    let Some(unknown) = value.as_unknown() else { return crate::values::scalar_text(value) };
    match &unknown.shape {
        Shape::Attribute(origin, path) => Some(placeholder([*origin], &encode_path(path))),
        Shape::Template(parts) => {
            let outer = outer.union(&value.marks().origins);
            let inner = |part: &Value| match part.marks().origins.is_empty() {
                true => render_within(part, &outer),
                false => render(part),
            };
            parts.iter().map(inner).collect()
        }
        Shape::Opaque | Shape::Encoded(..) => {
            Some(placeholder(value.awaited_origins().union(outer).to_set(), ""))
        }
    }
}

fn placeholder(origins: impl IntoIterator<Item = Origin>, path: &str) -> String {
    let origins: Vec<String> = origins.into_iter().map(|origin| origin.0.to_string()).collect();
    format!("{OPEN}{}={path}{CLOSE}", origins.join(","))
}

/// Joins the steps of a path with dots. Patterns split a text at `:` and `/`, and some kinds ignore
/// case, so all but lower-case letters, digits, `_` and `-` are escaped to keep paths distinct.
fn encode_path(path: &Path) -> String {
    let escaped = |c: char| match c {
        'a'..='z' | '0'..='9' | '_' | '-' => c.to_string(),
        _ => format!("%{:x}%", u32::from(c)),
    };
    let steps = path.0.iter().map(|step| match step {
        Step::Attribute(name) | Step::Key(name) => name.chars().map(escaped).collect(),
        Step::Index(index) => index.to_string(),
    });
    steps.collect::<Vec<String>>().join(".")
}

pub fn is_known(text: &str) -> bool {
    !text.contains(OPEN)
}

/// Whether every unknown part is a plain attribute of some instance. Two such texts that are equal
/// now are sure to be equal once known. Two computations may differ despite having equal origins.
pub fn is_exact(text: &str) -> bool {
    !text.contains(&format!("={CLOSE}"))
}

/// The attribute of each unknown part, or an empty text for a part that is a computation.
pub fn attributes(text: &str) -> impl Iterator<Item = &str> {
    text.split(OPEN).skip(1).filter_map(|rest| Some(rest.split_once(CLOSE)?.0.split_once('=')?.1))
}

/// The origins of the unknown parts.
pub fn origins(text: &str) -> BTreeSet<Origin> {
    let lists = text.split(OPEN).skip(1).filter_map(|rest| Some(rest.split_once('=')?.0));
    lists.flat_map(|list| list.split(',')).filter_map(|it| it.parse().ok().map(Origin)).collect()
}

/// If the whole text is one unknown attribute of an instance, returns that instance's origin.
pub fn sole_origin(text: &str) -> Option<Origin> {
    let (origin, path) = text.strip_prefix(OPEN)?.strip_suffix(CLOSE)?.split_once('=')?;
    (!path.is_empty() && is_known(path)).then(|| origin.parse().ok().map(Origin))?
}

/// Whether the text is empty, or is one unknown whose origins are not known either.
pub(crate) fn says_nothing(text: &str) -> bool {
    text.is_empty() || text.strip_prefix(OPEN).and_then(|it| it.strip_suffix(CLOSE)) == Some("=")
}

/// Replaces each placeholder with `filler`.
pub fn fill(text: &str, filler: &str) -> String {
    let mut pieces = text.split(OPEN);
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |all, rest| all + filler + rest.split_once(CLOSE).map_or("", |it| it.1))
}

/// Replaces each placeholder in serialised JSON with `filler`.
pub(crate) fn fill_json(json: &str, filler: &str) -> String {
    let text = json.replace(OPEN_IN_JSON, &OPEN.to_string());
    fill(&text.replace(CLOSE_IN_JSON, &CLOSE.to_string()), filler)
}

/// Parses a string of JSON, which may be a template or a `jsonencode` with unknown parts.
pub fn parse_json(document: &Value) -> Option<Json> {
    if let Some(Shape::Encoded(Encoding::Json, inner)) = document.as_unknown().map(|it| &it.shape) {
        return Some(to_json(inner, &Origins::default()));
    }
    let text = render(document)?.replace(OPEN, OPEN_IN_JSON).replace(CLOSE, CLOSE_IN_JSON);
    serde_json::from_str(&text).ok()
}

/// Converts a value to JSON, in which numbers and unknowns become strings. `outer` holds the
/// origins of the collections that contain `value`.
pub fn to_json(value: &Value, outer: &Origins) -> Json {
    let inner = outer.union(&value.marks().origins);
    match value.data() {
        Data::List(items) | Data::Set(items) | Data::Tuple(items) => {
            items.iter().map(|item| to_json(item, &inner)).collect()
        }
        Data::Map(entries) | Data::Object(entries) => {
            entries.iter().map(|(key, it)| (key.to_string(), to_json(it, &inner))).collect()
        }
        Data::Bool(flag) => Json::Bool(*flag),
        _ => render_within(value, outer).map_or(Json::Null, Json::String),
    }
}
