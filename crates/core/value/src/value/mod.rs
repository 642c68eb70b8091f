//! The [`Value`] type. The child modules hold the parts of a value that contain values in turn,
//! and the operations on values.

pub(crate) mod collection;
mod equals;
pub(crate) mod extent;
mod identical;
mod set_order;
pub(crate) mod unknown;
mod walk;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use unicode_normalization::{UnicodeNormalization, is_nfc};

use self::collection::Summary;
use crate::{Entries, Fields, Items, Marks, Number, Str, Type, Unknown};

#[derive(Clone)]
pub struct Value {
    data: Data,
    marks: Marks,
}

/// The contents of a value, without its marks. Elements that are read from here lack the marks of
/// their container. Use [`Value::get`] and [`Value::index`] to get elements that have them.
#[derive(Clone)]
pub enum Data {
    Null(Type),
    Unknown(Arc<Unknown>),
    Bool(bool),
    Number(Number),
    String(Str),
    List(Arc<Items>),
    /// The elements are sorted and unique. Their marks are stored on the set itself.
    Set(Arc<Items>),
    Tuple(Arc<Items>),
    Map(Arc<Entries>),
    Object(Arc<Entries>),
}

/// Converts `text` to Unicode normalization form C, in which all strings and keys are stored.
pub fn normalize(text: impl Into<Str>) -> Str {
    let text = text.into();
    if text.is_ascii() || is_nfc(&text) { text } else { text.nfc().collect::<String>().into() }
}

/// Whether `character` is printable, so that a quoted string needs no escape for it. Callers must
/// still escape quotes and backslashes.
pub fn is_printable(character: char) -> bool {
    match character {
        ' '..='~' => true,
        // `escape_debug` leaves exactly the printable characters unescaped. The leading letter is
        // needed because it also escapes a combining mark at the start of a string.
        _ => String::from_iter(['a', character]).escape_debug().count() == 2,
    }
}

impl Value {
    fn new(data: Data) -> Self {
        Self { data, marks: Marks::default() }
    }

    pub fn null(ty: Type) -> Self {
        Self::new(Data::Null(ty))
    }

    pub fn unknown(ty: Type) -> Self {
        Unknown::new(ty).into()
    }

    /// An unknown that will not be null. An untyped unknown cannot have refinements, so it gets
    /// none.
    pub fn unknown_not_null(ty: Type) -> Self {
        let mut unknown = Unknown::new(ty);
        unknown.refinements.not_null = unknown.ty != Type::Dynamic;
        unknown.into()
    }

    pub fn string(text: impl Into<Str>) -> Self {
        Self::new(Data::String(normalize(text)))
    }

    /// Builds a list. The items must already have the type `element`.
    pub fn list(element: Type, items: impl IntoIterator<Item = Value>) -> Self {
        let items = Items::of_items(Some(Type::list(element)), items.into_iter().collect());
        Self::new(Data::List(Arc::new(items)))
    }

    /// Builds a set. The items must already have the type `element`. Their marks move to the set.
    pub fn set(element: Type, items: impl IntoIterator<Item = Value>) -> Self {
        let items: Vec<Value> = items.into_iter().collect();
        let marks = items.iter().map(Value::deep_marks).collect();
        let items = set_order::sorted_unique(items.iter().map(Value::unmarked_deep).collect());
        Self { data: Data::Set(Arc::new(Items::of_items(Some(Type::set(element)), items))), marks }
    }

    pub fn tuple(items: impl IntoIterator<Item = Value>) -> Self {
        Self::new(Data::Tuple(Arc::new(Items::of_items(None, items.into_iter().collect()))))
    }

    /// Builds a map. The values must already have the type `element`.
    pub fn map<K: Into<Str>>(element: Type, entries: impl IntoIterator<Item = (K, Value)>) -> Self {
        let entries = Entries::of_entries(Some(Type::map(element)), keyed(entries));
        Self::new(Data::Map(Arc::new(entries)))
    }

    pub fn object<K: Into<Str>>(attributes: impl IntoIterator<Item = (K, Value)>) -> Self {
        Self::new(Data::Object(Arc::new(Entries::of_entries(None, keyed(attributes)))))
    }

    pub fn empty_object() -> Self {
        Self::object::<Str>([])
    }

    pub fn data(&self) -> &Data {
        &self.data
    }

    pub fn ty(&self) -> Type {
        match &self.data {
            Data::Null(ty) => ty.clone(),
            Data::Unknown(unknown) => unknown.ty.clone(),
            Data::Bool(_) => Type::Bool,
            Data::Number(_) => Type::Number,
            Data::String(_) => Type::String,
            Data::List(items) | Data::Set(items) | Data::Tuple(items) => {
                items.summary.ty.get_or_init(|| Type::tuple(items.iter().map(Value::ty))).clone()
            }
            Data::Map(entries) | Data::Object(entries) => {
                let attributes = entries.iter().map(|(name, value)| (name.clone(), value.ty()));
                entries.summary.ty.get_or_init(|| Type::object(attributes)).clone()
            }
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.data, Data::Null(_))
    }

    /// Whether the value itself is known. A known collection may still contain unknowns.
    pub fn is_known(&self) -> bool {
        !matches!(self.data, Data::Unknown(_))
    }

    pub fn is_wholly_known(&self) -> bool {
        self.is_known() && !self.summary().is_some_and(|summary| summary.has_unknown)
    }

    pub fn as_unknown(&self) -> Option<&Unknown> {
        if let Data::Unknown(unknown) = &self.data { Some(unknown) } else { None }
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Data::Bool(flag) = self.data { Some(flag) } else { None }
    }

    pub fn as_number(&self) -> Option<&Number> {
        if let Data::Number(number) = &self.data { Some(number) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Data::String(text) = &self.data { Some(text) } else { None }
    }

    /// The elements of a known list, set or tuple, without the container's marks.
    pub fn as_items(&self) -> Option<&[Value]> {
        match &self.data {
            Data::List(items) | Data::Set(items) | Data::Tuple(items) => Some(items),
            _ => None,
        }
    }

    /// The entries of a known map or object, without the container's marks.
    pub fn as_entries(&self) -> Option<&Fields> {
        match &self.data {
            Data::Map(entries) | Data::Object(entries) => Some(entries),
            _ => None,
        }
    }

    /// The values directly inside this one, without the container's marks.
    pub fn children(&self) -> impl Iterator<Item = &Value> {
        let entries = self.as_entries().into_iter().flat_map(Fields::values);
        self.as_items().unwrap_or_default().iter().chain(entries)
    }

    /// An attribute or map element, with the container's marks.
    pub fn get(&self, key: &str) -> Option<Value> {
        Some(self.as_entries()?.get(key)?.clone().with_marks(&self.marks))
    }

    /// An element by position, with the container's marks.
    pub fn index(&self, position: usize) -> Option<Value> {
        Some(self.as_items()?.get(position)?.clone().with_marks(&self.marks))
    }

    /// The marks on this value itself. They also apply to everything nested in it.
    pub fn marks(&self) -> &Marks {
        &self.marks
    }

    /// The marks found anywhere in this value.
    pub fn deep_marks(&self) -> Marks {
        match self.summary() {
            Some(summary) if summary.has_marks => {
                let inner = || self.children().map(Value::deep_marks).collect();
                self.marks.union(summary.inner_marks.get_or_init(inner))
            }
            _ => self.marks.clone(),
        }
    }

    /// Whether this value, or any inside it, is marked.
    pub fn has_marks(&self) -> bool {
        !self.marks.is_empty() || self.summary().is_some_and(|summary| summary.has_marks)
    }

    /// Adds `marks` to the value's own marks.
    pub fn with_marks(mut self, marks: &Marks) -> Self {
        if !marks.is_empty() {
            self.marks = self.marks.union(marks);
        }
        self
    }

    /// Removes the value's own marks. Nested values keep theirs.
    pub fn unmarked(&self) -> Self {
        Self::new(self.data.clone())
    }

    pub fn unmarked_deep(&self) -> Self {
        match self.summary() {
            Some(summary) if summary.has_marks => {
                self.unmarked().map_children(|_, child| child.unmarked_deep())
            }
            _ => self.unmarked(),
        }
    }

    pub(crate) fn summary(&self) -> Option<&Summary> {
        match &self.data {
            Data::List(items) | Data::Set(items) | Data::Tuple(items) => Some(&items.summary),
            Data::Map(entries) | Data::Object(entries) => Some(&entries.summary),
            _ => None,
        }
    }
}

fn keyed<K: Into<Str>>(entries: impl IntoIterator<Item = (K, Value)>) -> Fields {
    let fields: Fields = entries.into_iter().map(|(key, value)| (normalize(key), value)).collect();
    let mut sorted = fields.into_tuple_vec();
    sorted.shrink_to_fit();
    Fields::from_sorted_store_unchecked(sorted)
}

/// Structural equality, which ignores marks. Any two nulls are equal, and so are two unknowns of
/// the same type. For the language's `==`, see [`Value::equals`].
impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        match (&self.data, &other.data) {
            (Data::Null(_), Data::Null(_)) => true,
            (Data::Unknown(a), Data::Unknown(b)) => a.ty == b.ty,
            (Data::Bool(a), Data::Bool(b)) => a == b,
            (Data::Number(a), Data::Number(b)) => a == b,
            (Data::String(a), Data::String(b)) => a == b,
            (Data::List(a), Data::List(b))
            | (Data::Set(a), Data::Set(b))
            | (Data::Tuple(a), Data::Tuple(b)) => Arc::ptr_eq(a, b) || ***a == ***b,
            (Data::Map(a), Data::Map(b)) | (Data::Object(a), Data::Object(b)) => {
                Arc::ptr_eq(a, b) || ***a == ***b
            }
            _ => false,
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match &self.data {
            Data::Bool(flag) => flag.hash(state),
            // Equal numbers may differ in precision, but not in their nearest float.
            Data::Number(number) => (number.to_i64(), number.to_f64().to_bits()).hash(state),
            Data::String(text) => text.hash(state),
            _ => self.steps().for_each(|child| child.hash(state)),
        }
    }
}

/// Hides sensitive and ephemeral values, so that no log or failed assertion can leak them.
impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.marks.is_secret() {
            return f.write_str("(sensitive value)");
        }
        match &self.data {
            Data::Null(_) => f.write_str("null"),
            Data::Unknown(unknown) => write!(f, "(unknown {})", unknown.ty),
            Data::Bool(flag) => write!(f, "{flag}"),
            Data::Number(number) => write!(f, "{number}"),
            Data::String(text) => write!(f, "{text:?}"),
            Data::List(items) => write!(f, "list{:?}", ***items),
            Data::Set(items) => write!(f, "set{:?}", ***items),
            Data::Tuple(items) => items.fmt(f),
            Data::Map(entries) => {
                f.write_str("map").and_then(|()| f.debug_map().entries(entries.iter()).finish())
            }
            Data::Object(entries) => f.debug_map().entries(entries.iter()).finish(),
        }
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::new(Data::Bool(flag))
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        Self::new(Data::Number(number))
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Number::from(number).into()
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::string(text)
    }
}

impl From<Unknown> for Value {
    fn from(unknown: Unknown) -> Self {
        Self::new(Data::Unknown(Arc::new(unknown)))
    }
}
