//! Resolves the names and functions that an expression uses, in one instance of a module.

use std::rc::Rc;
use std::sync::Arc;

use trueup_config::{Condition, Module, Reference, Referent};
use trueup_diagnostic::{Diagnostic, Diagnostics, did_you_mean};
use trueup_hcl::{Failure, Memo, Scope, Traversal};
use trueup_model::{CheckStatus, InstanceKey, Mode};
use trueup_value::{Marks, Str, Type, Value};

use super::Evaluation;
use super::conditions::ConditionKind;
use super::expansion::Iteration;
use super::node_instance::{Certainty, ModuleInstance, NodeInstance};
use crate::config_graph::{NodeId, named_output};

pub(crate) struct ModuleScope<'a> {
    evaluation: &'a Evaluation,
    module: Rc<ModuleInstance>,
    /// The certainty of the values that expressions in this scope will read.
    certainty: Certainty,
    iteration: Iteration,
    /// A node's own conditions and provisioners may refer to it before its value is cached. The
    /// value is computed only if they do, since it covers every instance of a resource block.
    own_value: Option<(NodeId, Box<dyn Fn() -> Value + 'a>)>,
    /// The value of `self`.
    self_object: Option<Value>,
}

impl<'a> ModuleScope<'a> {
    pub(super) fn new(evaluation: &'a Evaluation, module: Rc<ModuleInstance>) -> Self {
        let (iteration, own_value, self_object) = Default::default();
        Self { evaluation, module, certainty: Certainty::Final, iteration, own_value, self_object }
    }

    pub(super) fn with_certainty(self, certainty: Certainty) -> Self {
        Self { certainty, ..self }
    }

    pub(crate) fn with_iteration(self, iteration: Iteration) -> Self {
        Self { iteration, ..self }
    }

    pub(super) fn with_own_value(self, id: NodeId, value: impl Fn() -> Value + 'a) -> Self {
        Self { own_value: Some((id, Box::new(value))), ..self }
    }

    pub(crate) fn with_self(self, value: &Value) -> Self {
        Self { self_object: Some(value.clone()), ..self }
    }

    /// The declarations of this scope's module.
    pub(super) fn module(&self) -> &'a Module {
        &self.evaluation.graph.config[self.module.id].module
    }

    /// Checks an object's conditions in this scope. Warnings are reported, and errors returned.
    pub(super) fn check(
        &self,
        object: (&NodeInstance, &InstanceKey),
        kind: ConditionKind,
        conditions: &[Condition],
    ) -> Result<CheckStatus, Diagnostics> {
        let is_destroy = self.evaluation.phase.mode() == Some(Mode::Destroy);
        if conditions.is_empty() || is_destroy && !matches!(kind, ConditionKind::Validation(_)) {
            return Ok(CheckStatus::Pass);
        }
        // The conditions are checked when the node is evaluated again, with final values.
        if self.certainty == Certainty::Provisional {
            return Ok(CheckStatus::Unknown);
        }
        let (status, problems) = self.evaluation.conditions.check(object, kind, conditions, self);
        if problems.has_errors() {
            return Err(problems);
        }
        _ = self.evaluation.report(problems);
        Ok(status)
    }

    /// Looks up a variable, local value, resource or module call.
    fn declared_value(&self, reference: &Reference) -> Result<Value, Failure> {
        let graph = &self.evaluation.graph;
        let Some(mut id) = graph.referent(self.module.id, &reference.referent) else {
            self.module().check_declared(reference).map_err(fatal)?;
            return Ok(Value::unknown(Type::Dynamic));
        };
        if let Some((child, name)) = named_output(graph, id, reference) {
            let export = graph.module(child).exports.get(name);
            id = *export.ok_or_else(|| no_output(graph.config[child].module.clone(), name))?;
        }
        Ok(match &self.own_value {
            Some((own, value)) if *own == id => value(),
            _ => self.evaluation.value(&self.module.node(id)),
        })
    }

    /// Looks up an instance that is named by a literal key, if an apply has finished it. The other
    /// instances of its resource may have failed, or may not be applied yet.
    fn finished_instance(&self, reference: &Reference) -> Option<Value> {
        let Evaluation { graph, modules, .. } = self.evaluation;
        let key = Some(&reference.key).filter(|key| **key != InstanceKey::None)?;
        let id = graph.referent(self.module.id, &reference.referent)?;
        modules.finished(&self.module.node(id), key)
    }

    /// Looks up `count`, `each` or `self`, which exist only inside certain blocks.
    fn contextual_value(&self, referent: &Referent) -> Option<Value> {
        match (referent, &self.iteration) {
            (Referent::CountIndex, Iteration::Count(index)) => Some(index.clone()),
            (Referent::EachKey, Iteration::Each(key, _)) => Some(key.clone()),
            (Referent::EachValue, Iteration::Each(_, value)) => value.clone(),
            (Referent::SelfObject, _) => self.self_object.clone(),
            _ => None,
        }
    }
}

impl Scope for ModuleScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Failure> {
        let reference = Reference::parse(traversal).map_err(fatal)?;
        if let Some(value) = self.finished_instance(&reference) {
            return Ok((value, reference.steps + 1));
        }
        let Evaluation { context, phase, .. } = self.evaluation;
        let value = match &reference.referent {
            Referent::Variable(_)
            | Referent::Local(_)
            | Referent::Resource(_)
            | Referent::ModuleCall(_) => self.declared_value(&reference)?,
            Referent::PathModule => Value::string(self.module().dir.clone()),
            Referent::PathRoot => Value::string(context.config.root().module.dir.clone()),
            Referent::PathCwd => {
                let dir = std::path::absolute(&context.options.original_dir).unwrap_or_default();
                Value::from(&*dir.to_string_lossy())
            }
            Referent::Workspace => Value::string(context.options.workspace.clone()),
            Referent::Applying => match phase.is_validate() {
                true => Value::unknown(Type::Bool),
                false => Value::from(phase.is_apply()),
            }
            .with_marks(&Marks::ephemeral()),
            it => self.contextual_value(it).ok_or_else(|| fatal(out_of_context(&reference)))?,
        };
        Ok((value, reference.steps))
    }

    fn call(&self, name: &str, arguments: Vec<Value>) -> Result<Value, Failure> {
        self.evaluation.functions.call(self.module.id, name, arguments, self.certainty)
    }

    fn memo(&self) -> Option<&Memo> {
        Some(self.evaluation.functions.memo())
    }
}

/// Makes a failure that `try` and `can` do not catch.
fn fatal(problem: Diagnostic) -> Failure {
    Failure::from(problem).fatal()
}

fn no_output(module: Arc<Module>, name: &Str) -> Failure {
    let name = name.clone();
    Failure::lazy(move || {
        let detail = format!("The module in {} has no output named {name:?}.", module.dir);
        Diagnostic::error("Unsupported attribute", detail)
            .hint("Declare the output in that module.")
            .maybe_hint(did_you_mean(&name, module.outputs.keys()))
    })
}

fn out_of_context(reference: &Reference) -> Diagnostic {
    let (summary, hint) = match reference.referent {
        Referent::CountIndex => (
            "Reference to \"count\" in non-counted context",
            "Use it only inside a block that sets count.",
        ),
        Referent::SelfObject => (
            "Invalid \"self\" reference",
            "Use it only in a resource's provisioners and postconditions.",
        ),
        _ => (
            "Reference to \"each\" in context without for_each",
            "Use it only inside a block that sets for_each.",
        ),
    };
    let detail = format!("{} cannot be used here.", reference.referent);
    Diagnostic::error(summary, detail).at(reference.span).hint(hint)
}
