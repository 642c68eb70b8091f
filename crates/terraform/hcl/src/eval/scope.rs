use trueup_value::Value;

use crate::{Failure, Memo, Traversal};

/// Resolves the references and function calls in an expression.
///
/// Both branches of a conditional are evaluated, so a scope is also asked for values that end up
/// unused.
pub trait Scope {
    /// Resolves the root of `reference` and any number of its steps. Returns the value and the
    /// number of steps consumed. The evaluator applies the remaining steps.
    fn resolve(&self, reference: &Traversal) -> Result<(Value, usize), Failure>;

    /// Calls any function except `try`, `can` and `convert`. The implementation must pass the arguments' marks
    /// on to the result.
    fn call(&self, name: &str, arguments: Vec<Value>) -> Result<Value, Failure>;

    /// Returns a placeholder key and element with which to expand a `dynamic` block once when its
    /// collection is unknown. With `None`, the generated blocks are unknown as a whole.
    fn any_element(&self, _collection: &Value) -> Option<(Value, Value)> {
        None
    }

    /// The cache for expensive results. A scope that evaluates the same expressions many times
    /// should provide one.
    fn memo(&self) -> Option<&Memo> {
        None
    }
}
