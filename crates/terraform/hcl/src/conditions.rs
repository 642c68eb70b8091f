//! What can be said of a condition from how it is written.

use crate::Expr;
use crate::expr::{BinaryOperator, ExprKind, UnaryOperator};

/// That an expression is true, or that two are equal; or else the opposite.
pub struct Claim<'a> {
    pub operands: Vec<&'a Expr>,
    pub holds: bool,
}

impl Expr {
    /// The condition and the two branches.
    pub fn as_conditional(&self) -> Option<[&Expr; 3]> {
        match self.kind() {
            ExprKind::Conditional { condition, then, otherwise } => {
                Some([condition, then, otherwise])
            }
            ExprKind::Parentheses(inner) | ExprKind::Interpolation(inner) => inner.as_conditional(),
            _ => None,
        }
    }

    /// What must all be so for this condition to come out as `holds`.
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
