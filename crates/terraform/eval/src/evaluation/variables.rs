//! Evaluates input variables: from the user's values in the root module, and from the arguments of
//! the module call elsewhere.

use std::cell::RefCell;
use std::collections::HashMap;

use trueup_config::Variable;
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_hcl::{Expr, Scope};
use trueup_model::InstanceKey;
use trueup_value::{Str, Type, Value};

use super::Evaluation;
use super::conditions::ConditionKind;
use super::node_instance::{Certainty, NodeInstance};
use super::phase::Phase;

/// Remembers the last input and result of each variable's type conversion. Without it, passing a
/// list of N elements to N instances of a module would take quadratic time.
#[derive(Default)]
pub(crate) struct VariableConversions(RefCell<HashMap<*const Variable, (Value, Value)>>);

impl VariableConversions {
    /// Gives the same result as [`Variable::prepare`]. Variables are identified by their addresses
    /// in memory, which are stable because the configuration outlives the evaluation.
    pub(crate) fn convert(
        &self,
        variable: &Variable,
        given: Option<Value>,
    ) -> Result<Value, String> {
        let input = given.as_ref().or(variable.default.as_ref());
        let Some(input) = input.filter(|it| it.children().next().is_some()).cloned() else {
            return variable.prepare(given);
        };
        let (mut last, key) = (self.0.borrow_mut(), std::ptr::from_ref(variable));
        if let Some((_, converted)) = last.get(&key).filter(|(it, _)| it.is_copy_of(&input)) {
            return Ok(converted.clone());
        }
        variable.prepare(given).inspect(|it| _ = last.insert(key, (input, it.clone())))
    }
}

/// Computes a variable's value and checks its validations.
pub(super) fn evaluate(
    evaluation: &Evaluation,
    node: &NodeInstance,
    name: &Str,
    certainty: Certainty,
) -> Result<Value, Diagnostics> {
    let scope = evaluation.scope(&node.module).with_certainty(certainty);
    let variable = &scope.module().variables[name];
    let call = evaluation.graph.config.call(node.module.id);
    let argument = call.and_then(|call| call.arguments.get(name)).map(|it| &it.expr);
    let span = argument.map(Expr::span);
    let value = match evaluation.caller_scope(&node.module) {
        Some(caller) => {
            let given = evaluate_argument(variable, argument, &caller.with_certainty(certainty))?;
            let converted = evaluation.conversions.convert(variable, given);
            converted.map_err(|reason| unsuitable(variable, "", &reason).at(span))?
        }
        None => root_value(evaluation, variable)?,
    };
    scope.with_own_value(node.id, || value.clone()).check(
        (node, &InstanceKey::None),
        ConditionKind::Validation(span),
        &variable.validations,
    )?;
    // Validation evaluates every block once, even a block that this value would give no instance.
    // Such a block need not work with this value, so the rest of the module sees an unknown.
    Ok(match evaluation.phase {
        Phase::Validate => variable.prepare(Some(Value::unknown(Type::Dynamic))).unwrap_or(value),
        _ => value,
    })
}

fn root_value(evaluation: &Evaluation, variable: &Variable) -> Result<Value, Diagnostic> {
    let name = &variable.name;
    let given = evaluation.context.values.given.get(name);
    let is_missing = given.is_none() && variable.default.is_none();
    let value = match evaluation.phase {
        Phase::Validate => Some(Value::unknown(Type::Dynamic)),
        Phase::FixedValues(_) if is_missing => Some(Value::unknown(Type::Dynamic)),
        _ => given.map(|given| given.value.clone()),
    };
    let problem = |reason: String| match given {
        Some(given) => unsuitable(variable, &format!(" from {}", given.origin), &reason),
        None => {
            let detail = format!("The variable {name:?} is not set, and has no default.");
            Diagnostic::error("No value for required variable", detail)
                .hint("Set it with -var or -var-file.")
        }
    };
    variable.prepare(value).map_err(|reason| problem(reason).at(variable.span))
}

/// Evaluates the argument that a module call passes to a variable, if it passes one.
fn evaluate_argument(
    variable: &Variable,
    argument: Option<&Expr>,
    caller: &dyn Scope,
) -> Result<Option<Value>, Diagnostics> {
    let Some(expr) = argument else { return Ok(None) };
    let value = expr.evaluate(caller)?;
    let problem = if !variable.ephemeral && value.deep_marks().ephemeral {
        let detail = format!("The value for var.{} is ephemeral.", variable.name);
        Diagnostic::error("Variable does not allow ephemeral value", detail)
            .hint("Set ephemeral = true in the variable's block.")
    } else if value.is_null() && !variable.nullable && variable.default.is_none() {
        let detail = format!("var.{} has no default, and must not be null.", variable.name);
        Diagnostic::error("Required variable not set", detail).hint("Give it a value.")
    } else {
        return Ok(Some(value));
    };
    Err(problem.at(expr.span()).into())
}

fn unsuitable(variable: &Variable, from: &str, reason: &str) -> Diagnostic {
    let detail = format!("The value{from} is not suitable for var.{}: {reason}.", variable.name);
    let hint = format!("Give a value of the type {}.", variable.ty());
    Diagnostic::error("Invalid value for input variable", detail).hint(hint)
}
