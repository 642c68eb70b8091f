//! The conditional operator, `condition ? a : b`.

use trueup_value::{Bound, Marks, Number, Refinements, Type, Unknown, Value};

use super::error::{Cause, Usage};
use super::operator::number_range;
use super::{Evaluator, is_never_null, is_untyped, length_range, origins_in};
use crate::Expr;

impl<'a> Evaluator<'a> {
    pub(super) fn conditional(&mut self, condition: &'a Expr, branches: [&'a Expr; 2]) -> Value {
        let test = self.value(condition);
        let (then, then_problems) = self.catching(|this| this.value(branches[0]));
        let (otherwise, otherwise_problems) = self.catching(|this| this.value(branches[1]));
        self.count_steps(then.extent().plus(otherwise.extent()));
        let Some(ty) = common_type(&then, &otherwise) else {
            let span = branches[0].span().to(branches[1].span());
            return self.fail(span, Cause::InconsistentBranches(then, otherwise));
        };
        let marks = test.marks().union(then.marks()).union(otherwise.marks());
        if !test.is_known() {
            let failed = [&then_problems, &otherwise_problems].map(|problems| !problems.is_empty());
            let failed = branches
                .into_iter()
                .zip(failed)
                .filter_map(|(expr, failed)| failed.then_some(expr));
            let all = [marks, origins_in(&then), origins_in(&otherwise), self.origins_of(failed)];
            return either(&then, &otherwise, ty).with_marks(&all.into_iter().collect::<Marks>());
        }
        let (chosen, problems, branch) =
            match self.require(&test, Usage::Condition, condition.span()) {
                Some(test) if test.as_bool() == Some(true) => (then, then_problems, branches[0]),
                Some(_) => (otherwise, otherwise_problems, branches[1]),
                None => return Value::unknown(ty),
            };
        self.problems.extend(problems);
        match chosen.convert(&ty) {
            Ok(result) => result.with_marks(&marks),
            Err(error) => self.fail(branch.span(), Cause::BranchConversion(error)),
        }
    }
}

/// The result type for two branches. An untyped `null` takes the type of the other branch. Any
/// other untyped branch makes the result untyped.
fn common_type(a: &Value, b: &Value) -> Option<Type> {
    let is_bare_null = |value: &Value| value.is_null() && !value.marks().is_secret();
    match (is_untyped(a), is_untyped(b)) {
        (true, _) if is_bare_null(a) => Some(b.ty()),
        (_, true) if is_bare_null(b) => Some(a.ty()),
        (true, _) | (_, true) => Some(Type::Dynamic),
        _ => Type::unify(&[a.ty(), b.ty()]),
    }
}

/// The result for an unknown condition: an unknown with the refinements that hold for both `a` and
/// `b`.
fn either(a: &Value, b: &Value, ty: Type) -> Value {
    if a.is_null() && b.is_null() {
        return Value::null(ty);
    }
    let not_null = is_never_null(a) && is_never_null(b) && ty != Type::Dynamic;
    let mut refinements = Refinements { not_null, ..Refinements::default() };
    if a.ty() == b.ty() && ty == Type::Number {
        let ((a_min, a_max), (b_min, b_max)) = (number_range(a), number_range(b));
        let bound = |limit: &Number| Bound { limit: limit.clone(), inclusive: true };
        refinements.min = a_min.zip(b_min).map(|(a, b)| bound(a.min(b)));
        refinements.max = a_max.zip(b_max).map(|(a, b)| bound(a.max(b)));
    } else if a.ty() == b.ty() && ty.element().is_some() {
        let ((a_min, a_max), (b_min, b_max)) = (length_range(a), length_range(b));
        refinements.min_length = a_min.min(b_min);
        refinements.max_length = a_max.zip(b_max).map(|(a, b)| a.max(b));
    }
    Unknown { refinements, ..Unknown::new(ty) }.into_simplest_value()
}
