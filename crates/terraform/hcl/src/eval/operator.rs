//! Arithmetic, comparison and logic.

use trueup_diagnostic::Span;
use trueup_value::{Number, Type, Value};

use super::error::{Cause, EvalError, Usage};
use super::{Evaluator, marked_unknown, origins_in};
use crate::Expr;
use crate::expr::{BinaryOperator as Operator, UnaryOperator};

/// An evaluated operand with its problems, which are dropped if the other operand short-circuits.
struct Operand {
    value: Value,
    span: Span,
    problems: Vec<EvalError>,
}

impl<'a> Evaluator<'a> {
    pub(super) fn unary(&mut self, operator: UnaryOperator, operand: &'a Expr) -> Value {
        let usage = if operator == UnaryOperator::Not { Usage::Logic } else { Usage::Arithmetic };
        let given = self.value(operand);
        let Some(value) = self.require(&given, usage, operand.span()) else {
            return Value::unknown(usage.ty());
        };
        match (value.as_bool(), value.as_number()) {
            (Some(flag), _) => Value::from(!flag).with_marks(value.marks()),
            (_, Some(number)) => Value::from(number.negated()).with_marks(value.marks()),
            _ => Value::unknown_not_null(usage.ty()).with_marks(&origins_in(&value)),
        }
    }

    pub(super) fn binary(&mut self, first: &'a Expr, rest: &'a [(Operator, Expr)]) -> Value {
        let mut left = self.operand(first);
        for (operator, right) in rest {
            let right = self.operand(right);
            let span = left.span.to(right.span);
            left.value = match operator {
                Operator::And | Operator::Or => {
                    self.logic(*operator == Operator::Or, &mut left, right)
                }
                _ => self.eager(*operator, &mut left, right),
            };
            left.span = span;
        }
        self.problems.append(&mut left.problems);
        left.value
    }

    fn operand(&mut self, expr: &'a Expr) -> Operand {
        let (value, problems) = self.catching(|this| this.value(expr));
        Operand { value, span: expr.span(), problems }
    }

    /// Applies an operator that does not short-circuit. All problems are collected in `left`.
    fn eager(&mut self, operator: Operator, left: &mut Operand, mut right: Operand) -> Value {
        left.problems.append(&mut right.problems);
        let (result, problems) = self.catching(|this| match operator {
            Operator::Equal => Some(left.value.equals(&right.value)),
            Operator::NotEqual => Some(negated(left.value.equals(&right.value))),
            _ => this.numeric(operator, left, &right),
        });
        let operand_failed = !left.problems.is_empty();
        left.problems.extend(problems);
        result
            .filter(|_| left.problems.is_empty())
            .unwrap_or_else(|| placeholder(operator, [&left.value, &right.value], operand_failed))
    }

    fn numeric(&mut self, operator: Operator, left: &Operand, right: &Operand) -> Option<Value> {
        let [a, b] =
            [left, right].map(|side| self.require(&side.value, Usage::Arithmetic, side.span));
        let (a, b) = (a?, b?);
        let result = match (arithmetic(operator), a.as_number().zip(b.as_number())) {
            (None, _) => bool_or_unknown(compare(operator, &a, &b)),
            (Some(_), None) => Value::unknown_not_null(Type::Number),
            (Some(apply), Some((a, b))) => match apply(a, b) {
                Some(number) => number.into(),
                None => self.fail(left.span.to(right.span), Cause::UndefinedArithmetic),
            },
        };
        Some(result.with_marks(a.marks()).with_marks(b.marks()))
    }

    /// Applies `||` if `decisive` is true, and `&&` otherwise. Either operand can decide the
    /// result, and the problems of the other operand are then dropped. Null counts as false, except
    /// that `false || null` is an error.
    fn logic(&mut self, decisive: bool, left: &mut Operand, mut right: Operand) -> Value {
        let (Ok(a), Ok(b)) = (left.value.convert(&Type::Bool), right.value.convert(&Type::Bool))
        else {
            return self.invalid_logic_operands(left, right);
        };
        let decides = |side: &Value| side.is_known() && side.as_bool().unwrap_or(false) == decisive;
        let answer = if decides(&a) {
            Some(decisive)
        } else if decides(&b) {
            left.problems = right.problems;
            Some(decisive)
        } else if a.is_known() && b.is_known() && (a.is_null() || b.is_null()) {
            return self.invalid_logic_operands(left, right);
        } else {
            // Drop the right operand's problems if the left one is unknown, because it may turn out
            // to short-circuit.
            if a.is_known() || !left.problems.is_empty() {
                left.problems.append(&mut right.problems);
            }
            (a.is_known() && b.is_known()).then_some(!decisive)
        };
        bool_or_unknown(answer).with_marks(a.marks()).with_marks(b.marks())
    }

    fn invalid_logic_operands(&mut self, left: &mut Operand, mut right: Operand) -> Value {
        let (_, problems) = self.catching(|this| {
            [&*left, &right].map(|side| this.require(&side.value, Usage::Logic, side.span))
        });
        left.problems.append(&mut right.problems);
        left.problems.extend(problems);
        Value::unknown(Type::Bool)
    }
}

/// The placeholder for a failed operation. As in OpenTofu, it stays sensitive only if the error is
/// inside an operand of the right type.
fn placeholder(operator: Operator, sides: [&Value; 2], operand_failed: bool) -> Value {
    let takes_any = matches!(operator, Operator::Equal | Operator::NotEqual);
    let fits = takes_any || sides.iter().all(|side| side.convert(&Type::Number).is_ok());
    let kept = sides.iter().filter(|_| operand_failed && fits).map(|side| side.marks().clone());
    let ty = if arithmetic(operator).is_some() { Type::Number } else { Type::Bool };
    marked_unknown(ty, sides.map(origins_in).into_iter().chain(kept))
}

fn bool_or_unknown(answer: Option<bool>) -> Value {
    answer.map_or_else(|| Value::unknown_not_null(Type::Bool), Value::from)
}

fn negated(answer: Value) -> Value {
    bool_or_unknown(answer.as_bool().map(|flag| !flag)).with_marks(answer.marks())
}

type Arithmetic = fn(&Number, &Number) -> Option<Number>;

fn arithmetic(operator: Operator) -> Option<Arithmetic> {
    match operator {
        Operator::Add => Some(Number::checked_add),
        Operator::Subtract => Some(Number::checked_sub),
        Operator::Multiply => Some(Number::checked_mul),
        Operator::Divide => Some(Number::checked_div),
        Operator::Modulo => Some(Number::checked_rem),
        _ => None,
    }
}

fn compare(operator: Operator, a: &Value, b: &Value) -> Option<bool> {
    let or_equal = |strictly: Option<bool>| match (strictly, a.known_equal(b)) {
        (Some(true), _) | (_, Some(true)) => Some(true),
        (Some(false), Some(false)) => Some(false),
        _ => None,
    };
    match operator {
        Operator::Less => is_less(a, b),
        Operator::Greater => is_less(b, a),
        Operator::LessOrEqual => or_equal(is_less(a, b)),
        _ => or_equal(is_less(b, a)),
    }
}

/// Whether `a < b`. With an unknown operand, the answer is known only if the two ranges do not
/// overlap.
fn is_less(a: &Value, b: &Value) -> Option<bool> {
    if let (Some(a), Some(b)) = (a.as_number(), b.as_number()) {
        return Some(a < b);
    }
    let is_below = |low: &Value, high: &Value| {
        number_range(low).1.zip(number_range(high).0).is_some_and(|(top, bottom)| top < bottom)
    };
    if is_below(a, b) { Some(true) } else { is_below(b, a).then_some(false) }
}

/// The lower and upper bounds of a number that may be unknown.
pub(super) fn number_range(value: &Value) -> (Option<&Number>, Option<&Number>) {
    match value.as_unknown().map(|unknown| &unknown.refinements) {
        Some(limits) => {
            (limits.min.as_ref().map(|b| &b.limit), limits.max.as_ref().map(|b| &b.limit))
        }
        None => (value.as_number(), value.as_number()),
    }
}
