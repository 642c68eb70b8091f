//! The size of a value when it is written out in full. Values share their parts, so this can be far
//! more than the memory that the value uses.

use std::iter::Sum;

use crate::{Data, Shape, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    /// The number of values, counting the value itself and everything nested in it.
    pub values: usize,
    /// The total length of all strings and keys.
    pub text_bytes: usize,
    /// How deeply collections are nested.
    pub depth: usize,
}

impl Extent {
    /// The combined size of two sibling values: the counts add up, and the greater depth applies.
    pub fn plus(self, other: Self) -> Self {
        Self {
            values: self.values.saturating_add(other.values),
            text_bytes: self.text_bytes.saturating_add(other.text_bytes),
            depth: self.depth.max(other.depth),
        }
    }

    pub(crate) fn of_text(text: &str) -> Self {
        Self { text_bytes: text.len(), ..Self::default() }
    }
}

impl Sum for Extent {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Self::plus)
    }
}

impl Value {
    /// The deepest value that is stored, or taken from a provider. Its type takes two levels of
    /// JSON for each of its own, and must stay within what Go reads.
    pub const MAX_DEPTH: usize = 4096;

    /// Returns the size of the value. Collections cache it. For an unknown, the size includes the
    /// known parts of its [`Shape`].
    pub fn extent(&self) -> Extent {
        let inner = match (self.data(), self.summary()) {
            (_, Some(summary)) => Extent { depth: summary.inner.depth + 1, ..summary.inner },
            (Data::String(text), _) => Extent::of_text(text),
            (Data::Unknown(unknown), _) => match &unknown.shape {
                Shape::Template(parts) => parts.iter().map(Value::extent).sum(),
                Shape::Encoded(_, structure) => structure.extent(),
                Shape::Opaque | Shape::Attribute(..) => Extent::default(),
            },
            _ => Extent::default(),
        };
        Extent { values: inner.values.saturating_add(1), ..inner }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_part_counts_each_time() {
        let part = Value::object([("key", "text".into())]);
        let twice = Value::tuple([part.clone(), part]);
        assert_eq!(twice.extent(), Extent { values: 5, text_bytes: 14, depth: 2 });
        let doubled = (0..80).fold(twice, |it, _| Value::tuple([it.clone(), it]));
        assert_eq!(doubled.extent().values, usize::MAX);
    }
}
