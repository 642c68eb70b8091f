//! Evaluates `output` blocks, and gathers them into the value of a module call or of a whole run.

use std::rc::Rc;

use trueup_config::{ModuleId, Output as OutputBlock, Repetition};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::{InstanceKey, Mode, Output, ProgramOutcome};
use trueup_value::{Marks, Str, Type, Value};

use super::Evaluation;
use super::conditions::ConditionKind;
use super::expansion::Expansion;
use super::node_instance::{Certainty, ModuleInstance, NodeInstance};
use super::phase::Phase;
use super::scope::ModuleScope;
use crate::config_graph::NodeKind;
use crate::selection::Selection;

/// Checks an output's preconditions and computes its value.
pub(super) fn evaluate(
    node: &NodeInstance,
    name: &Str,
    scope: &ModuleScope,
) -> Result<Value, Diagnostics> {
    let (output, object) = (&scope.module().outputs[name], (node, &InstanceKey::None));
    scope.check(object, ConditionKind::OutputPrecondition, &output.preconditions)?;
    let value = converted(output, output.value.evaluate(scope)?)?;
    let (marks, is_root) = (value.deep_marks(), node.module.parent.is_none());
    let (sensitive, ephemeral) = (output.sensitive, output.ephemeral);
    if marks.ephemeral && !ephemeral {
        let detail =
            format!("The value of the output {name:?} is ephemeral, so it cannot be stored.");
        let hint = "Wrap it in ephemeralasnull(), or in a child module set ephemeral = true.";
        let problem = Diagnostic::error("Output does not allow ephemeral value", detail);
        return Err(problem.at(output.value.span()).hint(hint).into());
    }
    if is_root && marks.sensitive && !sensitive {
        let detail = format!("The output {name:?} would show a value that is marked as sensitive.");
        let problem = Diagnostic::error("Output refers to sensitive values", detail);
        return Err(problem.at(output.span).hint("Add sensitive = true to the output.").into());
    }
    if is_root && let Some(reason) = Output::obstacle(&value) {
        let detail = format!("A state file cannot hold the output {name:?}: {reason}.");
        let problem = Diagnostic::error("Output cannot be stored", detail);
        return Err(problem.at(output.value.span()).hint("Change its value.").into());
    }
    Ok(value.with_marks(&Marks { sensitive, ephemeral, ..Marks::default() }))
}

/// Converts an output's value to its `type`, if it has one.
fn converted(output: &OutputBlock, value: Value) -> Result<Value, Diagnostic> {
    let Some(constraint) = &output.constraint else { return Ok(value) };
    // Mark the value before converting it, so that an error does not name the keys of a secret.
    let marks =
        Marks { sensitive: output.sensitive, ephemeral: output.ephemeral, ..Marks::default() };
    constraint.convert(&value.with_marks(&marks)).map_err(|reason| {
        let detail =
            format!("The value does not fit the type of the output {:?}: {reason}.", output.name);
        Diagnostic::error("Invalid output value", detail)
            .at(output.value.span())
            .hint(format!("Give a value of the type {}.", constraint.ty))
    })
}

/// If a test overrides the module instance of `node`, returns what stands in for the node's value.
/// Nothing but the outputs has a value there.
pub(super) fn overridden_value(evaluation: &Evaluation, node: &NodeInstance) -> Option<Value> {
    let fixed = evaluation.context.options.overridden_outputs(&node.module.address)?;
    match &evaluation.graph.nodes[node.id].kind {
        NodeKind::Output(name) => {
            let output = &evaluation.graph.config[node.module.id].module.outputs[name];
            let (sensitive, ephemeral) = (output.sensitive, output.ephemeral);
            let value = fixed.get(name).cloned().unwrap_or_else(|| Value::null(Type::Dynamic));
            Some(value.with_marks(&Marks { sensitive, ephemeral, ..Marks::default() }))
        }
        NodeKind::Variable(_) | NodeKind::Local(_) | NodeKind::Check(_) => {
            Some(Value::unknown(Type::Dynamic))
        }
        _ => None,
    }
}

/// Builds the value of `module.NAME` in `parent`, with all of its outputs or with `only` one.
pub(super) fn module_call_value(
    evaluation: &Evaluation,
    parent: &Rc<ModuleInstance>,
    module: ModuleId,
    only: Option<&Str>,
) -> Value {
    let unknown = || Value::unknown(Type::Dynamic);
    let Some(call) = evaluation.modules.call(parent, module) else { return unknown() };
    let all = &evaluation.graph.module(module).outputs;
    let outputs: Vec<_> = match only {
        Some(name) => all.get_key_value(name).into_iter().collect(),
        None => all.iter().collect(),
    };
    let declared = &evaluation.graph.config[module].module.outputs;
    let one = Type::object(outputs.iter().map(|(name, _)| {
        let constraint = declared[*name].constraint.as_ref();
        (Str::clone(name), constraint.map_or(Type::Dynamic, |it| it.ty.without_optional()))
    }));
    if evaluation.phase.is_validate() {
        return Value::unknown(match evaluation.graph.repetition(call.id) {
            Repetition::Count(_) => Type::list(one),
            Repetition::ForEach(_) => Type::map(one),
            Repetition::Single | Repetition::Enabled(_) => one,
        });
    }
    let children = evaluation.modules.children(parent, module);
    let object_of = |child: &Rc<ModuleInstance>| {
        let value = |id| evaluation.value(&child.node(id));
        Value::object(outputs.iter().map(|(name, id)| (Str::clone(name), value(**id))))
    };
    let expansion = evaluation.expansion(&call).unwrap_or(Expansion::Unknown);
    let value = expansion.assemble(|key| children.get(key).map_or_else(unknown, object_of));
    // As in Terraform, the instances form a list or a map if every output has a full type.
    let collection = match expansion {
        _ if only.is_some() || outputs.is_empty() || one.has_dynamic() => return value,
        Expansion::Count(_) => Type::list(one),
        Expansion::Each(_) => Type::map(one),
        _ => return value,
    };
    value.convert(&collection).unwrap_or(value)
}

/// Collects the root module's outputs and the results of conditions at the end of a plan or apply.
pub(crate) fn program_outcome(evaluation: &Evaluation, selection: &Selection) -> ProgramOutcome {
    let (checks, is_partial) = (evaluation.conditions.results(), selection.is_partial());
    let mut outcome = ProgramOutcome { checks, is_partial, ..ProgramOutcome::default() };
    let is_destroy = evaluation.phase.mode() == Some(Mode::Destroy);
    for (name, output) in &evaluation.graph.config.root().module.outputs {
        let id = evaluation.graph.module(ModuleId::ROOT).outputs[name];
        let node = evaluation.modules.root().node(id);
        // As in OpenTofu, a refresh stores nulls for what does not exist yet, as its plan has shown.
        let is_refresh = matches!(evaluation.phase, Phase::Apply(Mode::RefreshOnly, _));
        match storable_value(&node).or_else(|| node.value().filter(|_| is_refresh)) {
            // Only a test can run a root module that has such an output.
            _ if output.ephemeral => {}
            _ if !selection.covers(id) => outcome.untouched_outputs.push(name.clone()),
            _ if is_destroy && evaluation.phase.is_apply() => {}
            None if is_destroy => {}
            Some(value) => {
                outcome.outputs.insert(name.clone(), Output { value, sensitive: output.sensitive });
            }
            None => outcome.untouched_outputs.push(name.clone()),
        }
    }
    outcome
}

/// Returns an output's value unless it is provisional, or has unknown parts that may be due to
/// instances that this run leaves out.
fn storable_value(output: &NodeInstance) -> Option<Value> {
    match output.certainty().ok()? {
        Certainty::Final => output.value(),
        Certainty::Partial => output.value().filter(Value::is_wholly_known),
        Certainty::Provisional => None,
    }
}
