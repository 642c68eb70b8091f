//! Function calls, and the two functions that catch errors.

use trueup_diagnostic::Span;
use trueup_value::{Shape, Type, Unknown, Value};

use super::problem::Fault;
use super::{Evaluator, origins_in, pending};
use crate::{Call, Expr};

/// The functions that the evaluator implements itself, so that no [`crate::Scope`] is asked.
pub const LAZY_FUNCTIONS: [&str; 2] = ["can", "try"];

/// The arguments of a call: those still to evaluate, then those that `...` spread out.
struct Arguments<'a> {
    written: &'a [Expr],
    spread: Vec<Value>,
}

impl<'a> Evaluator<'a> {
    pub(super) fn call(&mut self, call: &'a Call, span: Span) -> Value {
        let Some(scope) = self.scope else { return self.fail(span, Fault::NoFunctions) };
        let before = self.problems.len();
        let arguments = match self.arguments(call) {
            Ok(arguments) => arguments,
            Err(unknown) => return unknown,
        };
        match call.name.strip_prefix("core::").unwrap_or(&call.name) {
            "try" => return self.first_success(arguments, span),
            "can" => return self.succeeds(arguments, span),
            _ => {}
        }
        let mut values: Vec<_> = arguments.written.iter().map(|expr| self.value(expr)).collect();
        values.extend(arguments.spread);
        if self.problems.len() > before || !self.admits_arguments(&values, span) {
            return pending(Type::Dynamic, values.iter().map(origins_in));
        }
        let origins = values.iter().filter(|value| value.has_marks()).map(origins_in).collect();
        self.exert(values.iter().map(Value::extent).sum());
        let result = scope.call(&call.name, values).inspect(|it| self.exert(it.extent()));
        result.unwrap_or_else(|failure| {
            let blamed =
                failure.argument.and_then(|at| call.arguments.get(at).or(call.arguments.last()));
            self.fail(blamed.map_or(span, Expr::span), Fault::Call(failure)).with_marks(&origins)
        })
    }

    /// Fails with the call's result if the number of arguments cannot be told.
    fn arguments(&mut self, call: &'a Call) -> Result<Arguments<'a>, Value> {
        let Some((last, written)) = call.arguments.split_last().filter(|_| call.expands_last)
        else {
            return Ok(Arguments { written: &call.arguments, spread: Vec::new() });
        };
        let list = self.value(last);
        if let Some(items) = list.as_items() {
            let spread = items.iter().map(|item| item.clone().with_marks(list.marks())).collect();
            return Ok(Arguments { written, spread });
        }
        match list.as_unknown().map(|unknown| &unknown.ty) {
            Some(Type::Dynamic | Type::List(_) | Type::Set(_) | Type::Tuple(_)) => {
                Err(pending(Type::Dynamic, [origins_in(&list), self.mentioned(written)]))
            }
            _ => Err(self.fail(last.span(), Fault::NotExpandable(list))),
        }
    }

    /// `try`.
    fn first_success(&mut self, arguments: Arguments<'a>, span: Span) -> Value {
        let mut failures = Vec::new();
        for (position, expr) in arguments.written.iter().enumerate() {
            let (value, problems) = self.attempt(|this| this.value(expr));
            if problems.is_empty() {
                return self.unless_unknown(
                    value,
                    &arguments.written[position + 1..],
                    &arguments.spread,
                );
            }
            failures.extend(problems);
        }
        match arguments.spread.first() {
            Some(value) => self.unless_unknown(value.clone(), &[], &[]),
            None => self.fail(span, Fault::NothingSucceeded(failures)),
        }
    }

    /// An argument that holds an unknown may yet fail, and leave the result to a later one.
    fn unless_unknown(&mut self, value: Value, later: &'a [Expr], spread: &[Value]) -> Value {
        if value.is_wholly_known() {
            return value;
        }
        // Modules wrap most outputs in `try`, and rules must still see which attribute that is.
        let may_fall_back = !later.iter().all(Expr::is_null) && may_yet_fail(&value);
        let visible = value.as_unknown().filter(|_| !value.marks().is_secret() && !may_fall_back);
        let shape = visible.map_or(Shape::Opaque, |unknown| unknown.shape.clone());
        let origins = spread.iter().chain([&value]).map(origins_in).chain([self.mentioned(later)]);
        Value::from(Unknown { shape, ..Unknown::new(Type::Dynamic) }).with_marks(&origins.collect())
    }

    /// `can`.
    fn succeeds(&mut self, arguments: Arguments<'a>, span: Span) -> Value {
        let (value, problems) = match (arguments.written, arguments.spread.as_slice()) {
            ([expr], []) => self.attempt(|this| this.value(expr)),
            ([], [value]) => (value.clone(), Vec::new()),
            _ => return self.fail(span, Fault::CanArity),
        };
        let answer = match problems.is_empty() && !value.is_wholly_known() {
            true => Value::unknown(Type::Bool),
            false => problems.is_empty().into(),
        };
        answer.with_marks(&origins_in(&value))
    }
}

/// Whether the value holds more of an instance than whole attributes: an element that may turn out
/// to be missing, or the result of a computation that may turn out to fail.
fn may_yet_fail(value: &Value) -> bool {
    let is_from_instance = !value.marks().origins.is_empty();
    match value.as_unknown().map(|unknown| &unknown.shape) {
        None => !value.is_wholly_known() && value.children().any(may_yet_fail),
        Some(Shape::Attribute(_, path)) => is_from_instance && path.0.len() > 1,
        Some(Shape::Opaque) => is_from_instance,
        Some(Shape::Template(parts)) => parts.iter().any(may_yet_fail),
        Some(Shape::Encoded(_, structure)) => may_yet_fail(structure),
    }
}
