use std::fmt;

use trueup_diagnostic::Diagnostic;

/// An error from a [`crate::Scope`]. Most are caught by `try`, so the message is built only on demand.
pub struct Failure {
    render: Box<dyn FnOnce() -> Diagnostic>,
    pub(super) argument: Option<usize>,
    pub(super) is_fatal: bool,
}

impl Failure {
    /// If the diagnostic that `render` returns has no span, it gets the span of the reference or
    /// call.
    pub fn lazy(render: impl FnOnce() -> Diagnostic + 'static) -> Self {
        Self { render: Box::new(render), argument: None, is_fatal: false }
    }

    /// Attributes the error to the argument at `index`, counted from 0.
    pub fn in_argument(self, index: usize) -> Self {
        Self { argument: Some(index), ..self }
    }

    /// Makes the error impossible to suppress with `try`, `can` or a branch that is not taken.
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
