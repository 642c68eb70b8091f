//! Limits on the size of the values that an expression builds. Without them, a few lines that
//! double a value repeatedly would exhaust memory.

use trueup_diagnostic::{Diagnostic, Span};
use trueup_value::{Extent, Value};

use super::error::Cause;
use super::{Evaluator, Failure};

const MAX_VALUES: usize = 1 << 24;
const MAX_TEXT_BYTES: usize = 256 << 20;
const MAX_DEPTH: usize = 1024;

impl Evaluator<'_> {
    /// Checks that a value of this size may be built. If not, it reports an error and stops the
    /// evaluation.
    pub(super) fn check_size(&mut self, extent: Extent, span: Span) -> bool {
        let excess = match extent {
            _ if self.limit_exceeded => return false,
            it if it.values > MAX_VALUES => format!("hold more than {MAX_VALUES} values"),
            it if it.text_bytes > MAX_TEXT_BYTES => {
                format!("hold more than {} MiB of text", MAX_TEXT_BYTES >> 20)
            }
            it if it.depth > MAX_DEPTH => format!("be nested more than {MAX_DEPTH} levels deep"),
            _ => return true,
        };
        let problem = Diagnostic::error("Value too large", format!("The result would {excess}."))
            .hint("Look for a value that is repeated within itself, or for loops within loops.");
        self.fail(span, Cause::Reference(Failure::from(problem).fatal()));
        self.limit_exceeded = true;
        false
    }

    /// Checks the combined size of a call's arguments. The largest is exempt, so that a call such
    /// as `length(aws_instance.many)` works on a value of any size.
    pub(super) fn check_argument_sizes(&mut self, arguments: &[Value], span: Span) -> bool {
        let extents = || arguments.iter().map(Value::extent).enumerate();
        let largest = extents().max_by_key(|(_, it)| it.values.saturating_add(it.text_bytes));
        let others = extents().filter(|it| Some(*it) != largest).map(|(_, it)| it).sum();
        self.check_size(others, span)
    }
}
