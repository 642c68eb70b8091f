//! Reusing the results of costly expressions.
//!
//! `element(a[*].id, count.index)` would build the same list for every instance, and a loop does
//! likewise in every round. A result is reused only if each name in the expression still gives a
//! copy of the value that it gave then, so nothing has to tell a memo that a value has changed.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};

use trueup_value::{Extent, Value};

use super::Evaluator;
use crate::expr::{Accessor, ExprKind};
use crate::{Expr, LAZY_FUNCTIONS};

/// Below this many steps, evaluating costs little more than looking for an earlier result.
const LEAST_EFFORT: usize = 64;
const BYTES_PER_STEP: usize = 16;
/// Instances of a few modules may take turns at one expression.
const MOST_KEPT: usize = 4;

/// For scopes in which each function has one meaning.
pub struct Memo {
    is_pure: fn(&str) -> bool,
    least_effort: usize,
    costly: RefCell<HashMap<*const (), Costly>>,
}

struct Costly {
    /// Kept alive, so that its address stays its own.
    _expr: Expr,
    is_pure: bool,
    /// Results with their inputs, the latest first.
    results: VecDeque<(Vec<Value>, Value)>,
}

impl Memo {
    /// `is_pure` says whether a function's result follows from its arguments alone.
    pub fn new(is_pure: fn(&str) -> bool) -> Self {
        Self { is_pure, least_effort: LEAST_EFFORT, costly: RefCell::default() }
    }

    #[cfg(test)]
    pub(crate) fn of_everything(is_pure: fn(&str) -> bool) -> Self {
        Self { least_effort: 0, ..Self::new(is_pure) }
    }

    fn is_worthwhile(&self, expr: &Expr) -> bool {
        self.costly.borrow().get(&expr.address()).is_some_and(|it| it.is_pure)
    }

    fn find(&self, expr: &Expr, inputs: &[Value]) -> Option<Value> {
        let costly = self.costly.borrow();
        let mut results = costly.get(&expr.address())?.results.iter();
        let found = results.find(|(then, _)| then.iter().zip(inputs).all(|(a, b)| a.is_copy_of(b)));
        found.map(|(_, result)| result.clone())
    }

    /// A first evaluation comes without inputs and keeps nothing, since most have no second.
    fn note(&self, expr: &Expr, inputs: Option<Vec<Value>>, result: &Value) {
        let is_pure = |name: &str| LAZY_FUNCTIONS.contains(&name) || (self.is_pure)(name);
        let mut costly = self.costly.borrow_mut();
        let costly = costly.entry(expr.address()).or_insert_with(|| Costly {
            _expr: expr.clone(),
            is_pure: expr.functions().iter().all(|it| is_pure(it.trim_start_matches("core::"))),
            results: VecDeque::new(),
        });
        if let Some(inputs) = inputs {
            costly.results.truncate(MOST_KEPT - 1);
            costly.results.push_front((inputs, result.clone()));
        }
    }
}

impl<'a> Evaluator<'a> {
    /// The scope's memo, if the expression is of a kind that can do much work by itself.
    pub(super) fn memo_for(&self, expr: &Expr) -> Option<&'a Memo> {
        let may_be_costly = match expr.kind() {
            ExprKind::Access(_, accessors) => matches!(accessors[..], [.., Accessor::Splat(..)]),
            ExprKind::Call(_)
            | ExprKind::Conditional { .. }
            | ExprKind::For(_)
            | ExprKind::Join(_) => true,
            _ => false,
        };
        self.scope.filter(|_| may_be_costly)?.memo()
    }

    /// What fails is evaluated anew, so that each problem is reported as it would be without a memo.
    pub(super) fn recall_or_compute(&mut self, expr: &'a Expr, memo: &Memo) -> Value {
        let inputs = memo.is_worthwhile(expr).then(|| self.inputs(expr)).flatten();
        if let Some(result) = inputs.as_ref().and_then(|inputs| memo.find(expr, inputs)) {
            return result;
        }
        let (effort, failures) = (self.effort, self.problems.len() + self.fatal.len());
        let result = self.compute(expr);
        let has_failed = self.problems.len() + self.fatal.len() > failures;
        if !has_failed && self.effort - effort >= memo.least_effort {
            memo.note(expr, inputs, &result);
        }
        result
    }

    /// Counts the work of going through a value of this size.
    pub(super) fn exert(&mut self, extent: Extent) {
        let steps = extent.values.saturating_add(extent.text_bytes / BYTES_PER_STEP);
        self.effort += steps.min(LEAST_EFFORT);
    }

    fn inputs(&self, expr: &Expr) -> Option<Vec<Value>> {
        expr.variables().into_iter().map(|it| Some(self.look_up(it).ok()?.0)).collect()
    }
}
