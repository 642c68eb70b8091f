use std::fmt;

use trueup_diagnostic::Diagnostic;
use trueup_value::Value;

use crate::{Memo, Traversal};

/// Gives names and functions their meaning.
///
/// Both branches of a conditional are evaluated, so a scope is also asked for what ends up unused.
pub trait Scope {
    /// Looks up the root of `reference` together with any number of its steps, and says how many
    /// steps that was. The evaluator applies the rest.
    fn resolve(&self, reference: &Traversal) -> Result<(Value, usize), Failure>;

    /// Calls any function but `try` and `can`. The result must carry the marks that it takes from
    /// the arguments.
    fn call(&self, name: &str, arguments: Vec<Value>) -> Result<Value, Failure>;

    /// A key and an element to stand for all those of a `dynamic` block's unknown collection.
    /// Without them, its blocks are unknown as a whole.
    fn any_element(&self, _collection: &Value) -> Option<(Value, Value)> {
        None
    }

    /// Where to keep costly results, for a scope that evaluates the same expressions many times.
    fn memo(&self) -> Option<&Memo> {
        None
    }
}

/// Why a scope has no answer. Most failures end in `try`, so the message is made only on demand.
pub struct Failure {
    render: Box<dyn FnOnce() -> Diagnostic>,
    pub(super) argument: Option<usize>,
    pub(super) is_fatal: bool,
}

impl Failure {
    /// A diagnostic without a span is given that of the reference or the call.
    pub fn lazy(render: impl FnOnce() -> Diagnostic + 'static) -> Self {
        Self { render: Box::new(render), argument: None, is_fatal: false }
    }

    /// Blames the argument at `index`, counted from 0.
    pub fn in_argument(self, index: usize) -> Self {
        Self { argument: Some(index), ..self }
    }

    /// Makes it surface even from `try`, `can` or a branch that is not taken.
    pub fn fatal(self) -> Self {
        Self { is_fatal: true, ..self }
    }

    pub fn into_diagnostic(self) -> Diagnostic {
        (self.render)()
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::lazy(move || diagnostic)
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Failure").field("argument", &self.argument).finish_non_exhaustive()
    }
}
