//! Calls to built-in functions and to the functions that providers define.

use std::rc::Rc;

use trueup_config::ModuleId;
use trueup_diagnostic::{Diagnostic, did_you_mean};
use trueup_hcl::{Failure, Memo};
use trueup_model::{FunctionSchema, Parameter};
use trueup_value::{Marks, Value};

use super::node_instance::Certainty;
use super::phase::Phase;
use crate::config_graph::ProviderFunction;
use crate::context::CommandContext;

pub(super) struct Functions {
    context: Rc<CommandContext>,
    builtin: trueup_functions::Context,
    /// Provisional values are computed again later, but `uuid()` and `timestamp()` must give one
    /// result per run. So provisional values use a plan's functions, where those are unknown.
    provisional: trueup_functions::Context,
    memo: Memo,
}

impl Functions {
    pub(super) fn new(context: &Rc<CommandContext>, phase: &Phase) -> Self {
        use trueup_functions::{Context, Phase::Apply, Phase::Plan, is_pure};
        let options = &context.options;
        let mut provisional = Context::new(&options.working_dir, options.sources.clone(), Plan);
        if !phase.is_validate() {
            provisional.plan_timestamp = options.plan_timestamp.clone();
        }
        let mut builtin = provisional.clone();
        if matches!(phase, Phase::Apply(..) | Phase::FixedValues(_)) {
            builtin.phase = Apply;
        }
        Self { context: context.clone(), builtin, provisional, memo: Memo::new(is_pure) }
    }

    /// The cache that lets the instances of a block share the results of pure subexpressions.
    pub(super) fn memo(&self) -> &Memo {
        &self.memo
    }

    /// Calls the function that `name` refers to in `module`.
    pub(super) fn call(
        &self,
        module: ModuleId,
        name: &str,
        arguments: Vec<Value>,
        certainty: Certainty,
    ) -> Result<Value, Failure> {
        let function = ProviderFunction::parse(&self.context.config, module, name);
        match (function.map_err(|problem| Failure::from(problem).fatal())?, certainty) {
            (Some(function), _) => self.call_provider(&function, arguments),
            (_, Certainty::Provisional) => {
                trueup_functions::call(name, arguments, &self.provisional)
            }
            _ => trueup_functions::call(name, arguments, &self.builtin),
        }
    }

    fn call_provider(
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
        let provider = self.context.providers.running(&function.provider).ok_or_else(missing)??;
        let functions = provider.catalog().functions();
        let schema = functions.get(name).ok_or_else(|| {
            Failure::from(missing().maybe_hint(did_you_mean(name, functions.keys()))).fatal()
        })?;
        check_argument_count(name, schema, arguments.len())?;
        let parameters = || schema.parameters.iter().chain(schema.variadic.iter().cycle());
        let marks: Marks = arguments.iter().map(Value::deep_marks).collect();
        let arguments = (arguments.iter().zip(parameters()).enumerate())
            .map(|(at, (value, it))| {
                convert_argument(value, it).map_err(|failure| failure.in_argument(at))
            })
            .collect::<Result<Vec<_>, _>>()?;
        if arguments
            .iter()
            .zip(parameters())
            .any(|(value, it)| !it.allows_unknown && !value.is_wholly_known())
        {
            return Ok(Value::unknown(schema.returns.clone()).with_marks(&marks));
        }
        let result = provider.call_function(name, &arguments).map_err(|error| {
            // The provider's message may quote a secret argument.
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

fn check_argument_count(
    name: &str,
    schema: &FunctionSchema,
    given: usize,
) -> Result<(), Diagnostic> {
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

fn convert_argument(value: &Value, parameter: &Parameter) -> Result<Value, Failure> {
    if value.is_null() && !parameter.allows_null {
        return Err(bad_argument(parameter, "argument must not be null"));
    }
    value.convert(&parameter.ty).map_err(|error| bad_argument(parameter, &error.to_string()))
}

fn bad_argument(parameter: &Parameter, reason: &str) -> Failure {
    let detail = format!("Invalid value for {:?} parameter: {reason}.", parameter.name);
    Diagnostic::error("Invalid function argument", detail).into()
}
