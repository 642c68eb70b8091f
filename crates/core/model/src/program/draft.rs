//! A plan whose changes are all known, and the part of it that a partial run applies.

use crate::Mode;
use crate::plan::{Change, LeftOut, Node, Suppression};

/// A plan before its graph is built.
pub struct Draft<'a> {
    pub mode: Mode,
    pub changes: Vec<&'a Change>,
    /// The changes that providers planned and rules proved needless.
    pub suppressed: &'a [Suppression],
    /// The steps of `changes`, with only the edges that order deletes against other steps. The
    /// program knows all other edges itself.
    pub order: Vec<Node>,
}

/// What the apply of a partial run covers, which can be less than its plan does.
pub struct ApplyScope {
    /// One for each of the draft's changes.
    pub left_out: Vec<LeftOut>,
    /// The names of the outputs and other values that the apply evaluates.
    pub evaluated: Vec<String>,
}
