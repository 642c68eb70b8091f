use std::fmt;
use std::sync::Arc;

use trueup_diagnostic::Span;
use trueup_value::Value;

use crate::Name;

/// A name followed by steps that need no evaluation: `aws_instance.web[0].id`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Traversal {
    pub root: Name,
    pub steps: Vec<Step>,
}

impl Traversal {
    pub fn span(&self) -> Span {
        self.span_through(self.steps.len())
    }

    /// The span of the root and its first `steps` steps.
    pub fn span_through(&self, steps: usize) -> Span {
        let last = self.steps.iter().take(steps).next_back();
        last.map_or(self.root.span, |step| self.root.span.to(step.span))
    }

    /// The name in step `index`, if that step is written `.name`.
    pub fn attribute(&self, index: usize) -> Option<&str> {
        match &self.steps.get(index)?.kind {
            StepKind::Attribute(name) => Some(name),
            StepKind::Index(_) => None,
        }
    }

    /// The key in step `index`, if that step is written `[key]` or `.0`.
    pub fn key(&self, index: usize) -> Option<&Key> {
        match &self.steps.get(index)?.kind {
            StepKind::Index(key) => Some(key),
            StepKind::Attribute(_) => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub kind: StepKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum StepKind {
    Attribute(Arc<str>),
    Index(Key),
}

/// A literal index. An index with any other literal, such as `[1.5]` or `[true]`, is not part of a
/// traversal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    Int(u64),
    String(Arc<str>),
}

impl Key {
    pub(crate) fn of(value: &Value) -> Option<Key> {
        match value.as_number() {
            Some(number) => number.to_i64()?.try_into().ok().map(Key::Int),
            None => value.as_str().map(|text| Key::String(text.into())),
        }
    }

    pub fn to_value(&self) -> Value {
        match self {
            Self::Int(index) => i64::try_from(*index).unwrap_or(i64::MAX).into(),
            Self::String(key) => Value::string(key.clone()),
        }
    }
}

impl fmt::Display for Traversal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.root)?;
        self.steps.iter().try_for_each(|step| step.kind.fmt(f))
    }
}

impl fmt::Display for StepKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Attribute(name) => write!(f, ".{name}"),
            Self::Index(Key::Int(index)) => write!(f, "[{index}]"),
            Self::Index(Key::String(key)) => write!(f, "[{key:?}]"),
        }
    }
}
