//! How large a value is once written out. Parts are shared, so that can be far more than it takes
//! in memory.

use std::iter::Sum;

use crate::{Data, Shape, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    /// The value itself, and all inside it.
    pub values: usize,
    /// Of strings and keys.
    pub text_bytes: usize,
    /// The most collections within one another.
    pub depth: usize,
}

impl Extent {
    /// Both side by side.
    pub fn beside(self, other: Self) -> Self {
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
        parts.fold(Self::default(), Self::beside)
    }
}

impl Value {
    /// A collection remembers this. An unknown counts all that is known of it.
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
