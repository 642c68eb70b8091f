//! The shared bodies of collections. Each remembers what a walk over it would find, so that asking
//! a large collection for its type, marks or unknowns costs nothing after the first time.

use std::ops::Deref;
use std::sync::OnceLock;

use litemap::LiteMap;

use crate::{Extent, Marks, Str, Type, Value};

/// The elements of a list, set or tuple.
pub type Items = Collection<Vec<Value>>;

/// The entries of a map or object, in key order.
pub type Entries = Collection<Fields>;

/// A sorted vector, since a tree takes 700 bytes even for one entry. Inserting a new key is slow.
pub type Fields = LiteMap<Str, Value>;

pub struct Collection<C> {
    contents: C,
    pub(crate) summary: Summary,
}

#[derive(Default)]
pub(crate) struct Summary {
    /// Set from the start for lists, sets and maps, which may be empty.
    pub(crate) ty: OnceLock<Type>,
    pub(crate) inner_marks: OnceLock<Marks>,
    pub(crate) has_unknown: bool,
    pub(crate) has_marks: bool,
    /// Of all the elements.
    pub(crate) inner: Extent,
}

impl Summary {
    fn of<'a>(ty: Option<Type>, elements: impl Iterator<Item = &'a Value>) -> Self {
        let mut summary =
            Self { ty: ty.map(OnceLock::from).unwrap_or_default(), ..Self::default() };
        for element in elements {
            summary.has_unknown |= !element.is_wholly_known();
            summary.has_marks |= element.has_marks();
            summary.inner = summary.inner.beside(element.extent());
        }
        summary
    }
}

impl Items {
    pub(crate) fn of_items(ty: Option<Type>, contents: Vec<Value>) -> Self {
        Self { summary: Summary::of(ty, contents.iter()), contents }
    }
}

impl Entries {
    pub(crate) fn of_entries(ty: Option<Type>, contents: Fields) -> Self {
        let mut summary = Summary::of(ty, contents.values());
        summary.inner = summary.inner.beside(contents.keys().map(|it| Extent::of_text(it)).sum());
        Self { summary, contents }
    }
}

impl<C> Deref for Collection<C> {
    type Target = C;

    fn deref(&self) -> &C {
        &self.contents
    }
}
