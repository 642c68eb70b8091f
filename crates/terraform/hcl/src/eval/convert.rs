//! The function `convert`, whose second argument is a type and not a value.

use trueup_diagnostic::Span;
use trueup_value::{Marks, Type, Value};

use super::error::Cause;
use super::{Evaluator, marked_unknown, origins_in};
use crate::Call;

impl<'a> Evaluator<'a> {
    pub(super) fn call_convert(&mut self, call: &'a Call, span: Span) -> Value {
        let ([argument, ty], false) = (call.arguments.as_slice(), call.expands_last) else {
            return self.fail(span, Cause::ConvertArity);
        };
        let before = self.problems.len();
        let value = self.value(argument);
        if self.problems.len() > before {
            return marked_unknown(Type::Dynamic, [origins_in(&value)]);
        }
        self.count_steps(value.extent());
        let failed = match ty.full_type_constraint().map(|it| it.convert(&value)) {
            // As in Terraform, a secret anywhere in the value makes the whole result secret.
            Ok(Ok(converted)) => {
                let secrets = Marks { origins: Default::default(), ..value.deep_marks() };
                return converted.without_secret_marks().with_marks(&secrets);
            }
            Ok(Err(reason)) => self.fail(argument.span(), Cause::NotConvertible(reason)),
            Err(problems) => self.fail(ty.span(), Cause::Syntax(problems)),
        };
        failed.with_marks(&origins_in(&value))
    }
}
