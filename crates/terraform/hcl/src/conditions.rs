//! Static analysis of conditions: what a condition's result implies about its operands.

use crate::Expr;
use crate::expr::{BinaryOperator, ExprKind, UnaryOperator};

/// A fact that follows from a condition. With one operand, it says that the operand is true. With
/// two, it says that they are equal. If `holds` is false, it says the opposite.
pub struct Claim<'a> {
    pub operands: Vec<&'a Expr>,
    pub holds: bool,
}

impl Expr {
    /// The condition, the true branch and the false branch, if this is a conditional expression.
    pub fn as_conditional(&self) -> Option<[&Expr; 3]> {
        match self.kind() {
            ExprKind::Conditional { condition, then, otherwise } => {
                Some([condition, then, otherwise])
            }
            ExprKind::Parentheses(inner) | ExprKind::Interpolation(inner) => inner.as_conditional(),
            _ => None,
        }
    }

    /// The facts that must all be true if this condition evaluates to `holds`.
    pub fn claims(&self, holds: bool) -> Vec<Claim<'_>> {
        let joiner = if holds { BinaryOperator::And } else { BinaryOperator::Or };
        match self.kind() {
            ExprKind::Parentheses(inner) | ExprKind::Interpolation(inner) => inner.claims(holds),
            ExprKind::Unary(UnaryOperator::Not, inner) => inner.claims(!holds),
            ExprKind::Binary(first, rest) => match &rest[..] {
                [(BinaryOperator::Equal, other)] => {
                    vec![Claim { operands: vec![first, other], holds }]
                }
                [(BinaryOperator::NotEqual, other)] => {
                    vec![Claim { operands: vec![first, other], holds: !holds }]
                }
                _ if rest.iter().all(|(operator, _)| *operator == joiner) => {
                    let operands = [first].into_iter().chain(rest.iter().map(|(_, it)| it));
                    operands.flat_map(|it| it.claims(holds)).collect()
                }
                _ => vec![Claim { operands: vec![self], holds }],
            },
            _ => vec![Claim { operands: vec![self], holds }],
        }
    }
}
