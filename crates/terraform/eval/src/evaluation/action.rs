//! Evaluates an `action` block, and the parts of the `action_trigger` blocks that invoke it.

use trueup_config::{ActionBlock, ActionReference, ActionTrigger, Repetition};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_hcl::{DynamicStep, Failure, Key, Memo, Scope, Step, StepKind, Traversal};
use trueup_model::{Halted, InstanceAddress, InstanceKey, ProviderAddress};
use trueup_provider_contract::without_write_only;
use trueup_value::{Type, Value};

use super::Evaluation;
use super::node_instance::NodeInstance;
use super::resource::{provider_instance, refuse_ephemeral};
use super::scope::ModuleScope;
use crate::config_graph::{ActionNode, BoundResource, CALLER};

/// An `action` block in one instance of its module.
pub(crate) struct ModuleAction<'a> {
    evaluation: &'a Evaluation,
    pub node: NodeInstance,
    pub info: &'a ActionNode,
    pub block: &'a ActionBlock,
    pub bound: &'a BoundResource,
}

impl<'a> ModuleAction<'a> {
    /// Fails if the node is not an action, or if its schema is missing, which has been reported.
    pub(crate) fn new(evaluation: &'a Evaluation, node: &NodeInstance) -> Result<Self, Halted> {
        let (info, block) = evaluation.graph.action(node.id).ok_or(Halted)?;
        let bound = info.bound.as_ref().ok_or(Halted)?;
        Ok(Self { evaluation, node: node.clone(), info, block, bound })
    }

    pub(crate) fn address(&self, key: &InstanceKey) -> InstanceAddress {
        let (module, resource) = (self.node.module.address.clone(), self.block.address.clone());
        InstanceAddress { module, resource, key: key.clone() }
    }

    fn scope(&self, key: &InstanceKey) -> ModuleScope<'a> {
        let iteration = self.evaluation.iteration(&self.node, key);
        self.evaluation.scope(&self.node.module).with_iteration(iteration)
    }

    /// Evaluates the arguments of one instance. `caller` is the value of that name.
    pub(crate) fn arguments(
        &self,
        key: &InstanceKey,
        caller: &Value,
    ) -> Result<Value, Diagnostics> {
        let BoundResource { schema, body, schema_errors, .. } = self.bound;
        let mut problems = schema_errors.clone();
        let config = body.evaluate(&CallerScope { inner: self.scope(key), caller }, &mut problems);
        if config.deep_marks().ephemeral {
            refuse_ephemeral(body, &without_write_only(&schema.block, &config), &mut problems);
        }
        if problems.has_errors() { Err(problems) } else { Ok(config) }
    }

    pub(crate) fn provider(&self, key: &InstanceKey) -> Result<ProviderAddress, Diagnostics> {
        provider_instance(self.evaluation, &self.node, &self.info.provider, &self.scope(key))
    }

    /// The key of the instance that a trigger names, or `None` if that is not known. `scope` is that
    /// of the resource instance whose trigger it is.
    pub(crate) fn key_in(
        &self,
        reference: &ActionReference,
        scope: &ModuleScope,
    ) -> Result<Option<InstanceKey>, Diagnostics> {
        let written = match &reference.key {
            Some(DynamicStep::Index(expr)) => expr.evaluate(scope)?,
            Some(DynamicStep::Static(Step { kind: StepKind::Index(key), .. })) => match key {
                Key::Int(index) => Value::string(index.to_string()),
                Key::String(name) => Value::string(name.clone()),
            },
            _ => return Ok(Some(InstanceKey::None)),
        };
        if !written.is_known() {
            return Ok(None);
        }
        let is_counted = matches!(self.block.repetition, Repetition::Count(_));
        let key = match is_counted {
            true => (written.convert(&Type::Number).ok())
                .and_then(|it| it.as_number()?.to_usize().map(InstanceKey::Index)),
            false => (written.convert(&Type::String).ok())
                .and_then(|it| it.as_str().map(|name| InstanceKey::Name(name.into()))),
        };
        key.filter(|_| !written.marks().is_secret()).map(Some).ok_or_else(|| {
            let kind = if is_counted { "a whole number" } else { "a string" };
            let detail =
                format!("The key of {} must be {kind}, and not a secret.", reference.action);
            let problem = Diagnostic::error("Invalid index", detail).at(reference.span);
            problem.hint("Use count.index, each.key or a literal key.").into()
        })
    }
}

/// Whether a trigger's condition holds, or `None` if that is not known yet.
pub(crate) fn trigger_condition(
    trigger: &ActionTrigger,
    scope: &ModuleScope,
) -> Result<Option<bool>, Diagnostics> {
    let Some(expr) = &trigger.condition else { return Ok(Some(true)) };
    match expr.evaluate(scope)?.convert(&Type::Bool) {
        Ok(flag) if !flag.is_null() => Ok(flag.as_bool()),
        _ => {
            let detail = "The condition of an action_trigger block must be true or false.";
            let problem = Diagnostic::error("Incorrect value type", detail).at(expr.span());
            Err(problem.hint("Compare the value with another.").into())
        }
    }
}

/// Adds the name `caller` to the scope of an action.
struct CallerScope<'a> {
    inner: ModuleScope<'a>,
    caller: &'a Value,
}

impl Scope for CallerScope<'_> {
    fn resolve(&self, reference: &Traversal) -> Result<(Value, usize), Failure> {
        match reference.root.as_str() {
            CALLER => Ok((self.caller.clone(), 0)),
            _ => self.inner.resolve(reference),
        }
    }

    fn call(&self, name: &str, arguments: Vec<Value>) -> Result<Value, Failure> {
        self.inner.call(name, arguments)
    }

    fn memo(&self) -> Option<&Memo> {
        self.inner.memo()
    }
}
