//! Function calls, and the two functions that catch errors.

use trueup_diagnostic::Span;
use trueup_value::{Shape, Type, Unknown, Value};

use super::error::Cause;
use super::{Evaluator, marked_unknown, origins_in};
use crate::{Call, Expr};

/// The functions that the evaluator implements itself, because they catch errors in their
/// arguments. They never reach [`crate::Scope::call`].
pub const LAZY_FUNCTIONS: [&str; 2] = ["can", "try"];

/// The arguments of a call: the expressions that are still to be evaluated, followed by the values
/// that `...` expanded.
struct Arguments<'a> {
    written: &'a [Expr],
    spread: Vec<Value>,
}

impl<'a> Evaluator<'a> {
    pub(super) fn call(&mut self, call: &'a Call, span: Span) -> Value {
        let Some(scope) = self.scope else { return self.fail(span, Cause::NoFunctions) };
        if call.is_conversion() {
            return self.call_convert(call, span);
        }
        let before = self.problems.len();
        let arguments = match self.arguments(call) {
            Ok(arguments) => arguments,
            Err(unknown) => return unknown,
        };
        match call.name.strip_prefix("core::").unwrap_or(&call.name) {
            "try" => return self.call_try(arguments, span),
            "can" => return self.call_can(arguments, span),
            _ => {}
        }
        let mut values: Vec<_> = arguments.written.iter().map(|expr| self.value(expr)).collect();
        values.extend(arguments.spread);
        if self.problems.len() > before || !self.check_argument_sizes(&values, span) {
            return marked_unknown(Type::Dynamic, values.iter().map(origins_in));
        }
        let origins = values.iter().filter(|value| value.has_marks()).map(origins_in).collect();
        self.count_steps(values.iter().map(Value::extent).sum());
        let result = scope.call(&call.name, values).inspect(|it| self.count_steps(it.extent()));
        result.unwrap_or_else(|failure| {
            let argument =
                failure.argument.and_then(|at| call.arguments.get(at).or(call.arguments.last()));
            self.fail(argument.map_or(span, Expr::span), Cause::Call(failure)).with_marks(&origins)
        })
    }

    /// Expands a final `...` argument. If the number of arguments cannot be determined, the error
    /// holds the unknown value to use as the call's result.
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
                Err(marked_unknown(Type::Dynamic, [origins_in(&list), self.origins_of(written)]))
            }
            _ => Err(self.fail(last.span(), Cause::NotExpandable(list))),
        }
    }

    /// Implements `try`.
    fn call_try(&mut self, arguments: Arguments<'a>, span: Span) -> Value {
        let mut failures = Vec::new();
        for (position, expr) in arguments.written.iter().enumerate() {
            let (value, problems) = self.catching(|this| this.value(expr));
            if problems.is_empty() {
                let later = &arguments.written[position + 1..];
                return self.try_result(value, later, &arguments.spread);
            }
            failures.extend(problems);
        }
        match arguments.spread.first() {
            Some(value) => self.try_result(value.clone(), &[], &[]),
            None => self.fail(span, Cause::NothingSucceeded(failures)),
        }
    }

    /// The result of `try` for an argument that evaluated to `value`. If the value contains
    /// unknowns, the result is unknown, because the argument may still fail at apply and one of the
    /// `later` arguments be used.
    fn try_result(&mut self, value: Value, later: &'a [Expr], spread: &[Value]) -> Value {
        if value.is_wholly_known() {
            return value;
        }
        // Keep the shape where possible. Modules wrap most outputs in `try`, and the rules still
        // need to see which attribute an output comes from.
        let may_fall_back = !later.iter().all(Expr::is_null) && may_fail_at_apply(&value);
        let visible = value.as_unknown().filter(|_| !value.marks().is_secret() && !may_fall_back);
        let shape = visible.map_or(Shape::Opaque, |unknown| unknown.shape.clone());
        let origins = spread.iter().chain([&value]).map(origins_in).chain([self.origins_of(later)]);
        Value::from(Unknown { shape, ..Unknown::new(Type::Dynamic) }).with_marks(&origins.collect())
    }

    /// Implements `can`.
    fn call_can(&mut self, arguments: Arguments<'a>, span: Span) -> Value {
        let (value, problems) = match (arguments.written, arguments.spread.as_slice()) {
            ([expr], []) => self.catching(|this| this.value(expr)),
            ([], [value]) => (value.clone(), Vec::new()),
            _ => return self.fail(span, Cause::CanArity),
        };
        let answer = match problems.is_empty() && !value.is_wholly_known() {
            true => Value::unknown(Type::Bool),
            false => problems.is_empty().into(),
        };
        answer.with_marks(&origins_in(&value))
    }
}

/// Whether evaluating the value could fail once its instances are known. A whole attribute of an
/// instance cannot fail, but a nested element may turn out to be missing, and a computation may
/// raise an error.
fn may_fail_at_apply(value: &Value) -> bool {
    let is_from_instance = !value.marks().origins.is_empty();
    match value.as_unknown().map(|unknown| &unknown.shape) {
        None => !value.is_wholly_known() && value.children().any(may_fail_at_apply),
        Some(Shape::Attribute(_, path)) => is_from_instance && path.0.len() > 1,
        Some(Shape::Opaque) => is_from_instance,
        Some(Shape::Template(parts)) => parts.iter().any(may_fail_at_apply),
        Some(Shape::Encoded(_, structure)) => may_fail_at_apply(structure),
    }
}
