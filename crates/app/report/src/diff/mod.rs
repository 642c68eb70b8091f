//! The difference between two values: first as a tree, then as text.

mod align;
mod compare;
mod pair;
mod paths;
mod strings;
mod write;

use trueup_value::{Str, Value};

pub(crate) use compare::Shape;
pub(crate) use pair::Pair;
pub(crate) use paths::Paths;
pub(crate) use write::{Look, Writer};

pub(crate) struct Diff {
    pub(crate) edit: Edit,
    forces_replacement: bool,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Edit {
    Same,
    Add,
    Remove,
    Change,
}

enum Kind {
    /// Strings, numbers, bools or nulls, before and after.
    Leaf(Option<Value>, Option<Value>),
    /// One value goes, and one of another type comes.
    Retyped(Box<[Diff; 2]>),
    /// With the value that it takes the place of.
    Unknown(Option<Box<Diff>>),
    /// It holds nothing of the value, so no writer can leak it.
    Secret(Secret),
    WriteOnly,
    Collection(Collection),
    Block {
        attributes: Vec<Entry>,
        blocks: Vec<(Str, Vec<Entry>)>,
    },
}

struct Secret {
    was: bool,
    is: bool,
    same_value: bool,
    is_block: bool,
}

struct Collection {
    form: Form,
    /// It is an attribute with a schema of its own, which Terraform lays out a little differently.
    nested: bool,
    entries: Vec<Entry>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Object,
    Map,
    List,
    Set,
}

/// An element of a list or set has no key.
type Entry = (Option<Str>, Diff);
