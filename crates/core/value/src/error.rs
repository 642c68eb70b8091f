use std::fmt;

use crate::{Path, Step};

/// The reason why a value does not fit a type or a format. The message never quotes the value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValueError {
    /// Where in the value the problem is. The path ends at a sensitive or ephemeral collection,
    /// because its keys are secret too.
    pub path: Path,
    pub message: String,
}

impl ValueError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { path: Path::root(), message: message.into() }
    }

    /// Prepends `step` to the path, as the error is passed up to the enclosing collection.
    pub fn inside(mut self, step: Step) -> Self {
        self.path.0.insert(0, step);
        self
    }

    pub(crate) fn hidden_if(self, secret: bool) -> Self {
        if secret { Self::new(self.message) } else { self }
    }

    pub(crate) fn required(what: impl fmt::Display) -> Self {
        Self::new(format!("{what} is required"))
    }
}

impl fmt::Display for ValueError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for step in &self.path.0 {
            match step {
                Step::Attribute(name) => write!(f, "attribute {name:?}: ")?,
                Step::Key(key) => write!(f, "element {key:?}: ")?,
                Step::Index(index) => write!(f, "element {index}: ")?,
            }
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for ValueError {}
