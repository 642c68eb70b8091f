//! Arithmetic, comparison and logic.

use trueup_diagnostic::Span;
use trueup_value::{Number, Type, Value};

use super::problem::{Fault, Problem, Role};
use super::{Evaluator, origins_in, pending};
use crate::Expr;
use crate::expr::{BinaryOperator as Operator, UnaryOperator};

/// An evaluated operand, with the problems that a short circuit may yet drop.
struct Operand {
    value: Value,
    span: Span,
    problems: Vec<Problem>,
}

impl<'a> Evaluator<'a> {
    pub(super) fn unary(&mut self, operator: UnaryOperator, operand: &'a Expr) -> Value {
        let role = if operator == UnaryOperator::Not { Role::Logic } else { Role::Arithmetic };
        let given = self.value(operand);
        let Some(value) = self.require(&given, role, operand.span()) else {
            return Value::unknown(role.ty());
        };
        match (value.as_bool(), value.as_number()) {
            (Some(flag), _) => Value::from(!flag).with_marks(value.marks()),
            (_, Some(number)) => Value::from(number.negated()).with_marks(value.marks()),
            _ => Value::unknown_not_null(role.ty()).with_marks(&origins_in(&value)),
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
                _ => self.strict(*operator, &mut left, right),
            };
            left.span = span;
        }
        self.problems.append(&mut left.problems);
        left.value
    }

    fn operand(&mut self, expr: &'a Expr) -> Operand {
        let (value, problems) = self.attempt(|this| this.value(expr));
        Operand { value, span: expr.span(), problems }
    }

    /// An operator that needs both operands. All problems end up in `left`.
    fn strict(&mut self, operator: Operator, left: &mut Operand, mut right: Operand) -> Value {
        left.problems.append(&mut right.problems);
        let (result, problems) = self.attempt(|this| match operator {
            Operator::Equal => Some(left.value.equals(&right.value)),
            Operator::NotEqual => Some(negated(left.value.equals(&right.value))),
            _ => this.numeric(operator, left, &right),
        });
        let operand_failed = !left.problems.is_empty();
        left.problems.extend(problems);
        result
            .filter(|_| left.problems.is_empty())
            .unwrap_or_else(|| stand_in(operator, [&left.value, &right.value], operand_failed))
    }

    fn numeric(&mut self, operator: Operator, left: &Operand, right: &Operand) -> Option<Value> {
        let [a, b] =
            [left, right].map(|side| self.require(&side.value, Role::Arithmetic, side.span));
        let (a, b) = (a?, b?);
        let result = match (arithmetic(operator), a.as_number().zip(b.as_number())) {
            (None, _) => truth(compare(operator, &a, &b)),
            (Some(_), None) => Value::unknown_not_null(Type::Number),
            (Some(apply), Some((a, b))) => match apply(a, b) {
                Some(number) => number.into(),
                None => self.fail(left.span.to(right.span), Fault::UndefinedArithmetic),
            },
        };
        Some(result.with_marks(a.marks()).with_marks(b.marks()))
    }

    /// `||` if `decisive` is true, else `&&`. Either side can decide the result, and the problems
    /// of the other side are then dropped. Null counts as false, except in `false || null`.
    fn logic(&mut self, decisive: bool, left: &mut Operand, mut right: Operand) -> Value {
        let (Ok(a), Ok(b)) = (left.value.convert(&Type::Bool), right.value.convert(&Type::Bool))
        else {
            return self.refuse_logic(left, right);
        };
        let decides = |side: &Value| side.is_known() && side.as_bool().unwrap_or(false) == decisive;
        let answer = if decides(&a) {
            Some(decisive)
        } else if decides(&b) {
            left.problems = right.problems;
            Some(decisive)
        } else if a.is_known() && b.is_known() && (a.is_null() || b.is_null()) {
            return self.refuse_logic(left, right);
        } else {
            // An unknown left side may turn out to guard the right one.
            if a.is_known() || !left.problems.is_empty() {
                left.problems.append(&mut right.problems);
            }
            (a.is_known() && b.is_known()).then_some(!decisive)
        };
        truth(answer).with_marks(a.marks()).with_marks(b.marks())
    }

    fn refuse_logic(&mut self, left: &mut Operand, mut right: Operand) -> Value {
        let (_, problems) = self.attempt(|this| {
            [&*left, &right].map(|side| this.require(&side.value, Role::Logic, side.span))
        });
        left.problems.append(&mut right.problems);
        left.problems.extend(problems);
        Value::unknown(Type::Bool)
    }
}

/// The result of a failed operation. OpenTofu keeps it sensitive only if the fault lies inside an
/// operand of the right type.
fn stand_in(operator: Operator, sides: [&Value; 2], operand_failed: bool) -> Value {
    let takes_any = matches!(operator, Operator::Equal | Operator::NotEqual);
    let fits = takes_any || sides.iter().all(|side| side.convert(&Type::Number).is_ok());
    let kept = sides.iter().filter(|_| operand_failed && fits).map(|side| side.marks().clone());
    let ty = if arithmetic(operator).is_some() { Type::Number } else { Type::Bool };
    pending(ty, sides.map(origins_in).into_iter().chain(kept))
}

fn truth(answer: Option<bool>) -> Value {
    answer.map_or_else(|| Value::unknown_not_null(Type::Bool), Value::from)
}

fn negated(answer: Value) -> Value {
    truth(answer.as_bool().map(|flag| !flag)).with_marks(answer.marks())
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

/// Unknown numbers compare only where their ranges do not touch.
fn is_less(a: &Value, b: &Value) -> Option<bool> {
    if let (Some(a), Some(b)) = (a.as_number(), b.as_number()) {
        return Some(a < b);
    }
    let lies_below = |low: &Value, high: &Value| {
        number_range(low).1.zip(number_range(high).0).is_some_and(|(top, bottom)| top < bottom)
    };
    if lies_below(a, b) { Some(true) } else { lies_below(b, a).then_some(false) }
}

/// The least and the greatest that a number may be.
pub(super) fn number_range(value: &Value) -> (Option<&Number>, Option<&Number>) {
    match value.as_unknown().map(|unknown| &unknown.refinements) {
        Some(limits) => {
            (limits.min.as_ref().map(|b| &b.limit), limits.max.as_ref().map(|b| &b.limit))
        }
        None => (value.as_number(), value.as_number()),
    }
}
