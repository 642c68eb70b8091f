//! What every call has in common: checking and converting the arguments, returning an unknown if
//! an argument is unknown, and passing marks on to the result.

use trueup_diagnostic::Diagnostic;
use trueup_hcl::Failure;
use trueup_value::{Marks, Type, Value};

use crate::call::{Call, CallResult, Error, TemplateNesting, invalid};
use crate::signature::{MarkFlow, Parameter};
use crate::{Context, Function, Phase};

impl Function {
    pub fn call(&self, arguments: Vec<Value>, context: &Context) -> Result<Value, Failure> {
        self.call_nested(arguments, context, &TemplateNesting::default())
    }

    pub(crate) fn call_nested(
        &self,
        arguments: Vec<Value>,
        context: &Context,
        nesting: &TemplateNesting,
    ) -> Result<Value, Failure> {
        self.check_count(arguments.len())?;
        let call = Call { arguments, secrets: Vec::new(), context, nesting };
        self.run(call).map_err(|error| self.failure(error))
    }

    fn check_count(&self, given: usize) -> Result<(), Failure> {
        let (name, wanted) = (self.name, self.parameters.len());
        if let Some(missing) = self.parameters.get(given) {
            let detail = format!("The call of {name:?} has no value for {:?}.", missing.name);
            return Err(Diagnostic::error("Not enough function arguments", detail).into());
        }
        if given > wanted && self.rest.is_none() {
            let detail = format!("The call of {name:?} gives {given}, and it takes {wanted}.");
            let problem = Diagnostic::error("Too many function arguments", detail);
            return Err(Failure::from(problem).in_argument(wanted));
        }
        Ok(())
    }

    fn run(&self, mut call: Call) -> CallResult {
        let parameters = || self.parameters.iter().chain(self.rest.iter().cycle());
        let (mut unknown_result_marks, mut known_result_marks) = (Vec::new(), Vec::new());
        for (position, (argument, parameter)) in
            call.arguments.iter_mut().zip(parameters()).enumerate()
        {
            *argument =
                argument.convert(&parameter.ty).or_else(|error| invalid(position, error))?;
            if argument.is_null() && !parameter.takes_null {
                return invalid(position, "argument must not be null");
            }
            call.secrets.push(argument.deep_marks().is_secret());
            let marks = take_marks(argument, parameter);
            // When the result is unknown, OpenTofu drops the sensitivity of such a collection, so
            // only its origins are kept.
            let keep = Marks::from_origins(marks.origins.clone());
            unknown_result_marks.push(if parameter.flow == MarkFlow::Elements {
                keep
            } else {
                marks.clone()
            });
            known_result_marks.push(marks);
        }
        let blocking = || {
            let unknown = call.iter().zip(parameters()).filter(|(v, p)| p.makes_result_unknown(v));
            unknown.map(|(argument, _)| argument.ty())
        };
        let (result, marks) = if blocking().any(|ty| ty == Type::Dynamic) {
            (call.unknown(Type::Dynamic), unknown_result_marks)
        } else if blocking().next().is_some() || self.is_impure && call.context.phase == Phase::Plan
        {
            (call.unknown((self.result_type)(&call)?), unknown_result_marks)
        } else {
            ((self.body)(&call)?, known_result_marks)
        };
        Ok(self.refined(result).with_marks(&marks.into_iter().collect()))
    }

    fn refined(&self, result: Value) -> Value {
        match result.as_unknown() {
            Some(unknown) if !self.may_be_null && unknown.ty != Type::Dynamic => {
                let mut unknown = unknown.clone();
                unknown.refinements.not_null = true;
                unknown.into_simplest_value().with_marks(result.marks())
            }
            _ => result,
        }
    }

    fn failure(&self, error: Error) -> Failure {
        let function = self.name;
        match error {
            Error::Argument(position, reason) => {
                let name = self.parameter(position).map_or("", |parameter| parameter.name);
                let problem = move || {
                    let detail =
                        format!("Invalid value for {name:?} parameter of {function}: {reason}.");
                    Diagnostic::error("Invalid function argument", detail)
                };
                Failure::lazy(problem).in_argument(position)
            }
            Error::Call(reason) => Failure::lazy(move || {
                let detail = format!("Call to function {function:?} failed: {reason}.");
                Diagnostic::error("Error in function call", detail)
            }),
            Error::Other(failure) => failure,
        }
    }
}

/// Removes from `argument` the marks that belong on the result, and returns them.
fn take_marks(argument: &mut Value, parameter: &Parameter) -> Marks {
    let (own, deep) = (argument.marks().clone(), argument.deep_marks());
    match parameter.flow {
        MarkFlow::Manual => Marks::default(),
        MarkFlow::Elements if argument.is_null() => Marks::from_origins(own.origins),
        MarkFlow::Elements => {
            *argument = argument.unmarked();
            own
        }
        MarkFlow::Whole | MarkFlow::Origins => {
            *argument = argument.without_secret_marks();
            if parameter.flow == MarkFlow::Whole {
                deep
            } else {
                Marks { origins: own.origins, ..deep }
            }
        }
    }
}
