//! Memoization of expensive expressions.
//!
//! Without it, `element(a[*].id, count.index)` would build the same list for every instance, and a
//! loop would do the same in every iteration. A result is reused only if every reference in the
//! expression still has the value that it had when the result was computed. The cache therefore
//! never needs to be invalidated.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};

use trueup_value::{Extent, Value};

use super::Evaluator;
use crate::analysis::CONVERT;
use crate::expr::{Accessor, ExprKind};
use crate::{Expr, LAZY_FUNCTIONS};

/// Expressions that take fewer steps than this are not cached, because a lookup would cost about as
/// much as evaluating them.
const MIN_STEPS: usize = 64;
const BYTES_PER_STEP: usize = 16;
/// The number of results kept for each expression. More than one is needed because the instances of
/// several modules may evaluate the same expression in turn.
const MAX_RESULTS: usize = 4;

/// A cache of the results of expensive expressions. It is keyed by the expression and its inputs,
/// so a function name must mean the same in all the scopes that share a memo.
pub struct Memo {
    is_pure: fn(&str) -> bool,
    min_steps: usize,
    expensive: RefCell<HashMap<*const (), CachedResults>>,
}

struct CachedResults {
    /// Keeps the expression alive, so that no other expression can reuse its address, which is the
    /// key.
    _expr: Expr,
    is_pure: bool,
    /// Pairs of inputs and result, most recent first.
    results: VecDeque<(Vec<Value>, Value)>,
}

impl Memo {
    /// `is_pure` tells whether a function's result depends only on its arguments.
    pub fn new(is_pure: fn(&str) -> bool) -> Self {
        Self { is_pure, min_steps: MIN_STEPS, expensive: RefCell::default() }
    }

    #[cfg(test)]
    pub(crate) fn of_everything(is_pure: fn(&str) -> bool) -> Self {
        Self { min_steps: 0, ..Self::new(is_pure) }
    }

    fn is_cached(&self, expr: &Expr) -> bool {
        self.expensive.borrow().get(&expr.address()).is_some_and(|it| it.is_pure)
    }

    fn find(&self, expr: &Expr, inputs: &[Value]) -> Option<Value> {
        let expensive = self.expensive.borrow();
        let mut results = expensive.get(&expr.address())?.results.iter();
        let found = results.find(|(then, _)| then.iter().zip(inputs).all(|(a, b)| a.is_copy_of(b)));
        found.map(|(_, result)| result.clone())
    }

    /// Records that `expr` is expensive, and caches `result` if `inputs` are given. The first
    /// evaluation has no inputs and caches nothing, because most expressions are evaluated only
    /// once.
    fn record(&self, expr: &Expr, inputs: Option<Vec<Value>>, result: &Value) {
        let is_pure =
            |name: &str| LAZY_FUNCTIONS.contains(&name) || name == CONVERT || (self.is_pure)(name);
        let mut expensive = self.expensive.borrow_mut();
        let expensive = expensive.entry(expr.address()).or_insert_with(|| CachedResults {
            _expr: expr.clone(),
            is_pure: expr.functions().iter().all(|it| is_pure(it.trim_start_matches("core::"))),
            results: VecDeque::new(),
        });
        if let Some(inputs) = inputs {
            expensive.results.truncate(MAX_RESULTS - 1);
            expensive.results.push_front((inputs, result.clone()));
        }
    }
}

impl<'a> Evaluator<'a> {
    /// Returns the scope's memo if `expr` is a kind of expression that can be expensive.
    pub(super) fn memo_for(&self, expr: &Expr) -> Option<&'a Memo> {
        let may_be_expensive = match expr.kind() {
            ExprKind::Access(_, accessors) => matches!(accessors[..], [.., Accessor::Splat(..)]),
            ExprKind::Call(_)
            | ExprKind::Conditional { .. }
            | ExprKind::For(_)
            | ExprKind::Join(_) => true,
            _ => false,
        };
        self.scope.filter(|_| may_be_expensive)?.memo()
    }

    /// Returns a cached result, or evaluates `expr`. Failures are never cached, so problems are
    /// reported exactly as they would be without a memo.
    pub(super) fn cached_or_compute(&mut self, expr: &'a Expr, memo: &Memo) -> Value {
        let inputs = memo.is_cached(expr).then(|| self.inputs(expr)).flatten();
        if let Some(result) = inputs.as_ref().and_then(|inputs| memo.find(expr, inputs)) {
            return result;
        }
        let (steps_taken, failures) = (self.steps_taken, self.problems.len() + self.fatal.len());
        let result = self.compute(expr);
        let has_failed = self.problems.len() + self.fatal.len() > failures;
        if !has_failed && self.steps_taken - steps_taken >= memo.min_steps {
            memo.record(expr, inputs, &result);
        }
        result
    }

    /// Adds the cost of traversing a value of this size to the step count.
    pub(super) fn count_steps(&mut self, extent: Extent) {
        let steps = extent.values.saturating_add(extent.text_bytes / BYTES_PER_STEP);
        self.steps_taken += steps.min(MIN_STEPS);
    }

    fn inputs(&self, expr: &Expr) -> Option<Vec<Value>> {
        expr.variables().into_iter().map(|it| Some(self.look_up(it).ok()?.0)).collect()
    }
}
