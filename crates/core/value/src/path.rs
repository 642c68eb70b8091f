use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Str;

/// A place inside a value. A path never enters a set, whose elements have no names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Path(pub Vec<Step>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    /// An attribute of an object.
    Attribute(Str),
    /// A key of a map.
    Key(Str),
    /// A position in a list or tuple.
    Index(usize),
}

impl Path {
    pub fn root() -> Self {
        Self::default()
    }

    pub fn attribute(name: impl Into<Str>) -> Self {
        Self(vec![Step::Attribute(name.into())])
    }

    pub fn join(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }

    /// Whether this is `outer`, or lies inside it. An attribute and a key of one name agree.
    pub fn starts_with(&self, outer: &Path) -> bool {
        let agree =
            |(a, b): (&Step, &Step)| a == b || a.name().is_some_and(|n| b.name() == Some(n));
        outer.0.len() <= self.0.len() && self.0.iter().zip(&outer.0).all(agree)
    }
}

impl Step {
    pub fn name(&self) -> Option<&Str> {
        match self {
            Step::Attribute(name) | Step::Key(name) => Some(name),
            Step::Index(_) => None,
        }
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Attribute(name) if position == 0 => f.write_str(name)?,
                Step::Attribute(name) => write!(f, ".{name}")?,
                Step::Key(key) => write!(f, "[{key:?}]")?,
                Step::Index(index) => write!(f, "[{index}]")?,
            }
        }
        Ok(())
    }
}
