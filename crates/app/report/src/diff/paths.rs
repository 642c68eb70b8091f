use std::collections::HashMap;

use trueup_value::{Path, Step};

/// Paths as a tree, so that following them down a value costs one look-up a step.
#[derive(Default)]
pub(crate) struct Paths {
    pub(super) ends_here: bool,
    inside: HashMap<Step, Paths>,
}

impl Paths {
    pub(crate) fn insert(&mut self, path: &Path) {
        let end = path.0.iter().fold(self, |at, step| at.inside.entry(by_name(step)).or_default());
        end.ends_here = true;
    }

    pub(super) fn step(&self, step: &Step) -> Option<&Paths> {
        self.inside.get(&by_name(step))
    }
}

impl<'a> FromIterator<&'a Path> for Paths {
    fn from_iter<I: IntoIterator<Item = &'a Path>>(paths: I) -> Self {
        let mut tree = Self::default();
        paths.into_iter().for_each(|path| tree.insert(path));
        tree
    }
}

/// An attribute and a key of one name are the same step.
fn by_name(step: &Step) -> Step {
    step.name().cloned().map_or_else(|| step.clone(), Step::Key)
}
