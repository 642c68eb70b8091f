use serde::{Deserialize, Serialize};
use unicode_segmentation::UnicodeSegmentation;

use crate::{Number, Origin, Path, Str, Type, Value};

/// A value that will be known only after apply, together with what is already known about it.
#[derive(Clone, Debug)]
pub struct Unknown {
    pub ty: Type,
    pub refinements: Refinements,
    /// Only trueup's own analysis uses the shape. It never reaches a provider, the state or a saved
    /// plan.
    pub shape: Shape,
}

impl Unknown {
    pub fn new(ty: Type) -> Self {
        Self { ty, refinements: Refinements::default(), shape: Shape::Opaque }
    }
}

/// Constraints on the value that an unknown will have. All except `not_null` apply only if the
/// value is not null.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refinements {
    pub not_null: bool,
    pub prefix: Option<Str>,
    pub min: Option<Bound>,
    pub max: Option<Bound>,
    pub min_length: usize,
    pub max_length: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bound {
    pub limit: Number,
    pub inclusive: bool,
}

/// How an unknown was computed. Any other computation on the unknown gives an `Opaque` result.
#[derive(Clone, Debug)]
pub enum Shape {
    Opaque,
    /// The unknown is exactly this attribute of this instance. Two unknowns with the same attribute
    /// will have the same value.
    Attribute(Origin, Path),
    /// The unknown is the concatenation of these strings, some of which may be known.
    Template(Vec<Value>),
    /// The unknown is the JSON or YAML encoding of this partly known value.
    Encoded(Encoding, Value),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Json,
    Yaml,
}

/// Returns the longest prefix of `text` that cannot change when more text is appended. The last
/// character is dropped unless it is a delimiter, because Unicode normalization could merge it with
/// a combining accent that follows.
pub fn stable_prefix(text: &str) -> Option<Str> {
    const DELIMITERS: &str = "-_:;/\\,.(){}[]|?!~ \t@#$%^&*+\"'";
    let text = crate::normalize(text);
    let (start, last) = text.grapheme_indices(true).next_back()?;
    let end = if last.len() == 1 && DELIMITERS.contains(last) { text.len() } else { start };
    (end > 0).then(|| text[..end].into())
}
