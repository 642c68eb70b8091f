//! Strings as text, known or not. An unknown part becomes a placeholder that names its origins, so
//! that two unknowns from one source give the same text.

use std::collections::BTreeSet;

use trueup_value::{Data, Origin, Origins, Path, Shape, Step, Value};

pub(crate) const OPEN: char = '\u{1}';
pub(crate) const CLOSE: char = '\u{2}';
/// JSON allows those marks only in escaped form.
const OPEN_IN_JSON: &str = r"\u0001";
const CLOSE_IN_JSON: &str = r"\u0002";

/// `around` are the origins of the collections that hold `value`.
pub(crate) fn render(value: &Value, around: &Origins) -> Option<String> {
    let unknown = match value.data() {
        Data::String(text) => return Some(text.to_string()),
        Data::Bool(flag) => return Some(flag.to_string()),
        Data::Number(number) => return Some(number.to_string()),
        Data::Unknown(unknown) => unknown,
        _ => return None,
    };
    match &unknown.shape {
        Shape::Attribute(origin, path) => Some(placeholder([*origin], &spelled(path))),
        Shape::Template(parts) => {
            let around = around.union(&value.marks().origins);
            let inner = |part: &Value| match part.marks().origins.is_empty() {
                true => render(part, &around),
                false => render(part, &Origins::default()),
            };
            parts.iter().map(inner).collect()
        }
        Shape::Opaque | Shape::Encoded(..) => {
            Some(placeholder(value.awaited_origins().union(around).to_set(), ""))
        }
    }
}

fn placeholder(origins: impl IntoIterator<Item = Origin>, path: &str) -> String {
    let origins: Vec<String> = origins.into_iter().map(|origin| origin.0.to_string()).collect();
    format!("{OPEN}{}={path}{CLOSE}", origins.join(","))
}

/// The steps of a path with dots between them. Patterns split a text at `:` and `/`, and some kinds
/// ignore case, so all but plain characters are escaped. That keeps different paths different.
fn spelled(path: &Path) -> String {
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

pub(crate) fn is_known(text: &str) -> bool {
    !text.contains(OPEN)
}

/// Whether some part is known only by its origins, which two different values may share.
pub(crate) fn is_opaque(text: &str) -> bool {
    text.contains(&format!("={CLOSE}"))
}

/// The origins of the unknown parts.
pub(crate) fn origins(text: &str) -> BTreeSet<Origin> {
    let lists = text.split(OPEN).skip(1).filter_map(|rest| Some(rest.split_once('=')?.0));
    lists.flat_map(|list| list.split(',')).filter_map(|it| it.parse().ok().map(Origin)).collect()
}

/// The instance whose attribute the whole text is, if it is one.
pub(crate) fn sole_origin(text: &str) -> Option<Origin> {
    let (origin, path) = text.strip_prefix(OPEN)?.strip_suffix(CLOSE)?.split_once('=')?;
    (!path.is_empty() && is_known(path)).then(|| origin.parse().ok().map(Origin))?
}

/// Whether nothing is known of it, not even where it comes from.
pub(crate) fn is_blank(text: &str) -> bool {
    text.is_empty() || text.strip_prefix(OPEN).and_then(|it| it.strip_suffix(CLOSE)) == Some("=")
}

/// The text with `stand_in` for each unknown part.
pub(crate) fn filled(text: &str, stand_in: &str) -> String {
    let mut pieces = text.split(OPEN);
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |all, rest| all + stand_in + rest.split_once(CLOSE).map_or("", |it| it.1))
}

pub(crate) fn escaped_for_json(text: &str) -> String {
    text.replace(OPEN, OPEN_IN_JSON).replace(CLOSE, CLOSE_IN_JSON)
}

/// As `filled`, for JSON text.
pub(crate) fn filled_json(json: &str, stand_in: &str) -> String {
    let text = json.replace(OPEN_IN_JSON, &OPEN.to_string());
    filled(&text.replace(CLOSE_IN_JSON, &CLOSE.to_string()), stand_in)
}
