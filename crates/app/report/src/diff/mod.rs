//! The difference between two values, built as a tree and then written as text in OpenTofu's
//! layout.

mod align;
mod compare;
mod pair;
mod paths;
mod strings;
mod write;

use trueup_value::{Str, Value};

pub(crate) use compare::Shape;
pub(crate) use pair::Pair;
pub(crate) use paths::PathTree;
pub(crate) use write::{Layout, Writer};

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
    /// A string, number, bool or null, before and after.
    Leaf(Option<Value>, Option<Value>),
    /// The removal of a value, and the addition of one of another type.
    Retyped(Box<[Diff; 2]>),
    /// A value that becomes unknown, with the diff of the old value if there is one.
    Unknown(Option<Box<Diff>>),
    /// A sensitive value. The node does not hold the value, so no writer can leak it.
    Secret(Secret),
    WriteOnly,
    Collection(Collection),
    Block {
        attributes: Vec<DiffEntry>,
        blocks: Vec<(Str, Vec<DiffEntry>)>,
    },
}

struct Secret {
    was: bool,
    is: bool,
    same_value: bool,
    is_block: bool,
}

struct Collection {
    container: Container,
    /// Whether this is an attribute with a nested schema, which Terraform lays out slightly
    /// differently.
    nested: bool,
    entries: Vec<DiffEntry>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Container {
    Object,
    Map,
    List,
    Set,
}

/// An element's key and its diff. An element of a list or set has no key.
type DiffEntry = (Option<Str>, Diff);
