use serde::{Deserialize, Serialize};
use unicode_segmentation::UnicodeSegmentation;

use crate::{Number, Origin, Path, Str, Type, Value};

/// A value that will be known only after apply, with what is known of it already.
#[derive(Clone, Debug)]
pub struct Unknown {
    pub ty: Type,
    pub refinements: Refinements,
    /// For rules only. It never reaches a provider, the state or a saved plan.
    pub shape: Shape,
}

impl Unknown {
    pub fn new(ty: Type) -> Self {
        Self { ty, refinements: Refinements::default(), shape: Shape::Opaque }
    }
}

/// Limits on what an unknown may turn out to be. All but `not_null` hold only if it is not null.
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

/// How an unknown was made. A computation that changes the value makes it `Opaque` again.
#[derive(Clone, Debug)]
pub enum Shape {
    Opaque,
    /// Exactly this attribute of this instance, so two unknowns can be seen to be the same.
    Attribute(Origin, Path),
    /// These strings, known or not, one after another.
    Template(Vec<Value>),
    /// The text of a structure that is partly known.
    Encoded(Encoding, Value),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Json,
    Yaml,
}

/// The start of `text` that stays the same whatever follows it. A last letter may yet take an
/// accent, but a last delimiter cannot.
pub fn stable_prefix(text: &str) -> Option<Str> {
    const DELIMITERS: &str = "-_:;/\\,.(){}[]|?!~ \t@#$%^&*+\"'";
    let text = crate::normalize(text);
    let (start, last) = text.grapheme_indices(true).next_back()?;
    let end = if last.len() == 1 && DELIMITERS.contains(last) { text.len() } else { start };
    (end > 0).then(|| text[..end].into())
}
