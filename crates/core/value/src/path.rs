use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Str;

/// The location of a nested value. A path never leads into a set, because set elements have no
/// keys.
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

    /// Whether this path equals `outer` or lies inside it. An attribute and a map key with the same
    /// name count as the same step.
    pub fn starts_with(&self, outer: &Path) -> bool {
        outer.0.len() <= self.0.len() && self.0.iter().zip(&outer.0).all(|(a, b)| a.matches(b))
    }
}

impl Step {
    /// Whether both steps select the same element. An attribute matches a map key of the same name.
    pub(crate) fn matches(&self, other: &Step) -> bool {
        self == other || self.name().is_some_and(|name| other.name() == Some(name))
    }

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
