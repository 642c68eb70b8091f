//! The shared contents of collections. Each caches its type, its marks and whether it contains
//! unknowns, so that these questions do not need a walk over a large collection every time.

use std::ops::Deref;
use std::sync::OnceLock;

use litemap::LiteMap;

use crate::{Extent, Marks, Str, Type, Value};

/// The elements of a list, set or tuple.
pub type Items = Collection<Vec<Value>>;

/// The entries of a map or object, in key order.
pub type Entries = Collection<Fields>;

/// The keys and values of a map or object. This is a sorted vector, because a B-tree takes 700
/// bytes even for one entry. Inserting a new key is therefore slow.
pub type Fields = LiteMap<Str, Value>;

pub struct Collection<C> {
    contents: C,
    pub(crate) summary: Summary,
}

/// Cached facts about the elements of a collection.
#[derive(Default)]
pub(crate) struct Summary {
    /// Lists, sets and maps set this on construction, because an empty one has no element to take
    /// the type from. Tuples and objects compute it on first use.
    pub(crate) ty: OnceLock<Type>,
    pub(crate) inner_marks: OnceLock<Marks>,
    pub(crate) has_unknown: bool,
    pub(crate) has_marks: bool,
    /// The combined size of all the elements.
    pub(crate) inner: Extent,
}

impl Summary {
    fn of<'a>(ty: Option<Type>, elements: impl Iterator<Item = &'a Value>) -> Self {
        let mut summary =
            Self { ty: ty.map(OnceLock::from).unwrap_or_default(), ..Self::default() };
        for element in elements {
            summary.has_unknown |= !element.is_wholly_known();
            summary.has_marks |= element.has_marks();
            summary.inner = summary.inner.plus(element.extent());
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
        summary.inner = summary.inner.plus(contents.keys().map(|it| Extent::of_text(it)).sum());
        Self { summary, contents }
    }
}

impl<C> Deref for Collection<C> {
    type Target = C;

    fn deref(&self) -> &C {
        &self.contents
    }
}
