use std::collections::HashMap;

use trueup_value::{Path, Step};

/// A set of paths stored as a tree, so that following them into a value costs one lookup for each
/// step.
#[derive(Default)]
pub(crate) struct PathTree {
    pub(super) ends_here: bool,
    inside: HashMap<Step, PathTree>,
}

impl PathTree {
    pub(crate) fn insert(&mut self, path: &Path) {
        let end = path.0.iter().fold(self, |at, step| at.inside.entry(by_name(step)).or_default());
        end.ends_here = true;
    }

    pub(super) fn step(&self, step: &Step) -> Option<&PathTree> {
        self.inside.get(&by_name(step))
    }
}

impl<'a> FromIterator<&'a Path> for PathTree {
    fn from_iter<I: IntoIterator<Item = &'a Path>>(paths: I) -> Self {
        let mut tree = Self::default();
        paths.into_iter().for_each(|path| tree.insert(path));
        tree
    }
}

/// Normalizes a step, so that an attribute and a map key with the same name are equal.
fn by_name(step: &Step) -> Step {
    step.name().cloned().map_or_else(|| step.clone(), Step::Key)
}
