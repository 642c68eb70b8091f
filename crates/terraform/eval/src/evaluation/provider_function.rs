//! Calls to the functions that providers define.

use trueup_diagnostic::{Diagnostic, did_you_mean};
use trueup_hcl::Failure;
use trueup_model::{FunctionSchema, Parameter};
use trueup_value::{Marks, Value};

use super::Evaluation;
use crate::outline::ProviderFunction;

impl Evaluation {
    pub(super) fn call_provider(
        &self,
        function: &ProviderFunction,
        arguments: Vec<Value>,
    ) -> Result<Value, Failure> {
        let (name, source) = (function.name, function.provider.source.short());
        let missing = || {
            let detail = format!("The provider {source} has no function named {name:?}.");
            Diagnostic::error("Function not found in provider", detail)
                .hint("Check the name against the documentation of the installed provider version.")
        };
        let provider =
            self.shared.registry.opened.get(&function.provider).ok_or_else(missing)??;
        let functions = provider.catalog().functions();
        let schema = functions.get(name).ok_or_else(|| {
            Failure::from(missing().maybe_hint(did_you_mean(name, functions.keys()))).fatal()
        })?;
        check_count(name, schema, arguments.len())?;
        let parameters = || schema.parameters.iter().chain(schema.variadic.iter().cycle());
        let marks: Marks = arguments.iter().map(Value::deep_marks).collect();
        let arguments = (arguments.iter().zip(parameters()).enumerate())
            .map(|(at, (value, it))| fitted(value, it).map_err(|failure| failure.in_argument(at)))
            .collect::<Result<Vec<_>, _>>()?;
        if arguments
            .iter()
            .zip(parameters())
            .any(|(value, it)| !it.allows_unknown && !value.is_wholly_known())
        {
            return Ok(Value::unknown(schema.returns.clone()).with_marks(&marks));
        }
        let result = provider.call_function(name, &arguments).map_err(|error| {
            // A provider may quote its arguments.
            let message =
                if marks.is_secret() { "(sensitive value)".into() } else { error.message };
            match error.argument.and_then(|at| Some((at, parameters().nth(at)?))) {
                Some((at, parameter)) => bad_argument(parameter, &message).in_argument(at),
                None => {
                    let detail = format!("Call to function {name:?} failed: {message}.");
                    Diagnostic::error("Error in function call", detail).into()
                }
            }
        });
        Ok(result?.with_marks(&marks))
    }
}

fn check_count(name: &str, schema: &FunctionSchema, given: usize) -> Result<(), Diagnostic> {
    let wanted = schema.parameters.len();
    let summary = match given {
        _ if given < wanted => "Not enough function arguments",
        _ if given > wanted && schema.variadic.is_none() => "Too many function arguments",
        _ => return Ok(()),
    };
    let names: Vec<&str> = schema.parameters.iter().map(|it| it.name.as_str()).collect();
    let detail = format!("Function {name:?} expects {wanted} argument(s).");
    Err(Diagnostic::error(summary, detail).hint(format!("Write {name}({}).", names.join(", "))))
}

fn fitted(value: &Value, parameter: &Parameter) -> Result<Value, Failure> {
    if value.is_null() && !parameter.allows_null {
        return Err(bad_argument(parameter, "argument must not be null"));
    }
    value.convert(&parameter.ty).map_err(|error| bad_argument(parameter, &error.to_string()))
}

fn bad_argument(parameter: &Parameter, reason: &str) -> Failure {
    let detail = format!("Invalid value for {:?} parameter: {reason}.", parameter.name);
    Diagnostic::error("Invalid function argument", detail).into()
}
