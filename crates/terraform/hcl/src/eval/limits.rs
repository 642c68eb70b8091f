//! Limits on what an expression builds. A few lines can double a value fifty times over.

use trueup_diagnostic::{Diagnostic, Span};
use trueup_value::{Extent, Value};

use super::problem::Fault;
use super::{Evaluator, Failure};

const MAX_VALUES: usize = 1 << 24;
const MAX_TEXT_BYTES: usize = 256 << 20;
const MAX_DEPTH: usize = 1024;

impl Evaluator<'_> {
    /// Whether something of this size may be built. If not, the evaluation ends.
    pub(super) fn admits(&mut self, extent: Extent, span: Span) -> bool {
        let excess = match extent {
            _ if self.is_exhausted => return false,
            it if it.values > MAX_VALUES => format!("hold more than {MAX_VALUES} values"),
            it if it.text_bytes > MAX_TEXT_BYTES => {
                format!("hold more than {} MiB of text", MAX_TEXT_BYTES >> 20)
            }
            it if it.depth > MAX_DEPTH => format!("be nested more than {MAX_DEPTH} levels deep"),
            _ => return true,
        };
        let problem = Diagnostic::error("Value too large", format!("The result would {excess}."))
            .hint("Look for a value that is repeated within itself, or for loops within loops.");
        self.fail(span, Fault::Reference(Failure::from(problem).fatal()));
        self.is_exhausted = true;
        false
    }

    /// One argument of any size may be read, as in `length(aws_instance.many)`.
    pub(super) fn admits_arguments(&mut self, arguments: &[Value], span: Span) -> bool {
        let extents = || arguments.iter().map(Value::extent).enumerate();
        let largest = extents().max_by_key(|(_, it)| it.values.saturating_add(it.text_bytes));
        let others = extents().filter(|it| Some(*it) != largest).map(|(_, it)| it).sum();
        self.admits(others, span)
    }
}
