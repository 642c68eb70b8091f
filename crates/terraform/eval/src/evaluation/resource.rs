//! Evaluates a resource block: the configuration, provider and conditions of each instance, and the
//! value that other expressions see for the block.

use std::collections::HashSet;

use trueup_config::{ProviderKey, ResolvedProvider, ResourceBlock};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_hcl::{Expr, Scope};
use trueup_model::{
    CheckStatus, Halted, Inputs, InstanceAddress, InstanceKey, InstanceStatus, ProviderAddress,
    ResourceMode,
};
use trueup_provider_contract::{mark_sensitive, planned_data, without_write_only};
use trueup_value::{Marks, Type, Value};

use super::Evaluation;
use super::conditions::ConditionKind;
use super::expansion::Expansion;
use super::node_instance::{Certainty, Evaluated, NodeInstance};
use super::phase::Phase;
use super::scope::ModuleScope;
use crate::bound_body::BoundBody;
use crate::config_graph::{BoundResource, ResourceNode};

/// A resource, data or ephemeral block in one instance of its module.
pub(crate) struct ModuleResource<'a> {
    pub evaluation: &'a Evaluation,
    pub node: NodeInstance,
    pub info: &'a ResourceNode,
    pub block: &'a ResourceBlock,
    pub bound: &'a BoundResource,
}

/// Builds the value of a resource block from the results that the phase has for its instances.
pub(super) fn block_value(evaluation: &Evaluation, node: &NodeInstance) -> Evaluated<Value> {
    let ephemeral = evaluation.graph.resource_mode(node.id) == Some(ResourceMode::Ephemeral);
    let marks = Marks { ephemeral, ..Marks::default() };
    let unknown = Value::unknown(Type::Dynamic).with_marks(&marks);
    match evaluation.phase {
        Phase::Validate => return Ok((unknown, Certainty::Final)),
        // A plan stores the value of each block that it covers, so this block is not covered.
        Phase::Plan(_) => return Ok((unknown, Certainty::Partial)),
        Phase::Apply(..) | Phase::FixedValues(_) => {}
    }
    let of_dependencies = evaluation.modules.dependency_certainty(node)?;
    let expansion = evaluation.expansion(node)?;
    if matches!(expansion, Expansion::Unknown) {
        return Ok((unknown, of_dependencies.max(Certainty::Partial)));
    }
    let resource = ModuleResource::new(evaluation, node)?;
    resource.assemble_results(&expansion, |key| {
        let (value, certainty) = resource.instance_result(key);
        (value.with_marks(&marks), certainty)
    })
}

/// In the apply of a refresh, or of a run with `-target` or `-exclude`, builds the value of a resource
/// block from the instances that exist. Nothing in the block is evaluated, since the run may not
/// cover it.
pub(super) fn value_of_existing(
    evaluation: &Evaluation,
    node: &NodeInstance,
) -> Option<Evaluated<Value>> {
    let existing = evaluation.existing.as_ref()?;
    let resource = ModuleResource::new(evaluation, node).ok();
    let resource = resource.filter(|it| it.block.address.mode != ResourceMode::Ephemeral)?;
    let keys = existing.keys(&node.module.address, &resource.block.address);
    let expansion = Expansion::of_existing(&resource.block.repetition, keys.iter());
    let keys: HashSet<&InstanceKey> = keys.iter().collect();
    Some(resource.assemble_results(&expansion, |key| match keys.contains(key) {
        true => resource.instance_result(key),
        false if keys.is_empty() => (Value::unknown(Type::Dynamic), Ok(Certainty::Final)),
        false => (resource.unknown(), Ok(Certainty::Final)),
    }))
}

impl<'a> ModuleResource<'a> {
    /// Fails if the node is not a resource, or if its schema is missing, which has been reported.
    pub(super) fn new(evaluation: &'a Evaluation, node: &NodeInstance) -> Result<Self, Halted> {
        let (info, block) = evaluation.graph.resource(node.id).ok_or(Halted)?;
        let bound = info.bound.as_ref().ok_or(Halted)?;
        Ok(Self { evaluation, node: node.clone(), info, block, bound })
    }

    pub(crate) fn address(&self, key: &InstanceKey) -> InstanceAddress {
        let (module, resource) = (self.node.module.address.clone(), self.block.address.clone());
        InstanceAddress { module, resource, key: key.clone() }
    }

    /// An unknown value of the type of one instance.
    pub(crate) fn unknown(&self) -> Value {
        Value::unknown(self.bound.schema.block.ty().clone())
    }

    /// The value of an instance that no provider has seen: its computed attributes are unknown.
    pub(crate) fn value_from_config(&self, config: &Value) -> Value {
        let value = planned_data(&self.bound.schema.block, &config.unmarked_deep());
        self.with_sensitive_marks(&value, config)
    }

    /// Marks the parts of `value` that are sensitive in the schema or in the configuration.
    pub(crate) fn with_sensitive_marks(&self, value: &Value, config: &Value) -> Value {
        let marked = value.with_sensitive_paths(&config.sensitive_paths());
        mark_sensitive(&self.bound.schema.block, &marked)
    }

    /// Like [`Expansion::assemble`], except that a disabled resource is a null of the right type.
    pub(crate) fn assemble(
        &self,
        expansion: &Expansion,
        value_of: impl FnMut(&InstanceKey) -> Value,
    ) -> Value {
        match expansion {
            Expansion::Disabled => Value::null(self.bound.schema.block.ty().clone()),
            _ => expansion.assemble(value_of),
        }
    }

    /// Like [`Self::assemble`], and also combines the certainties of the instances.
    fn assemble_results(
        &self,
        expansion: &Expansion,
        result_of: impl Fn(&InstanceKey) -> (Value, Result<Certainty, Halted>),
    ) -> Evaluated<Value> {
        let mut certainty = Ok(Certainty::Final);
        let value = self.assemble(expansion, |key| {
            let (value, own) = result_of(key);
            certainty = certainty.and_then(|all: Certainty| Ok(all.max(own?)));
            value
        });
        Ok((value, certainty?))
    }

    /// The value that the phase has for one instance so far, which is unknown if it has none.
    fn instance_result(&self, key: &InstanceKey) -> (Value, Result<Certainty, Halted>) {
        let (evaluation, address) = (self.evaluation, self.address(key));
        let status = match &evaluation.phase {
            Phase::Apply(_, results) | Phase::FixedValues(results) => results.get(&address),
            Phase::Validate | Phase::Plan(_) => None,
        };
        match status {
            Some(InstanceStatus::Done(value)) => (value, Ok(Certainty::Final)),
            Some(InstanceStatus::Pending(value)) => (value, Ok(Certainty::Provisional)),
            Some(InstanceStatus::Failed) => (self.unknown(), Err(Halted)),
            None => (self.unknown(), Ok(Certainty::Partial)),
        }
    }

    /// The scope of one instance's arguments and preconditions.
    pub(crate) fn scope(&self, key: &InstanceKey) -> ModuleScope<'a> {
        let iteration = self.evaluation.iteration(&self.node, key);
        self.evaluation.scope(&self.node.module).with_iteration(iteration)
    }

    /// The scope of one instance's postconditions and provisioners. There the instance has `value`,
    /// both as `self` and under the block's own name.
    pub(crate) fn self_scope<'s>(
        &'s self,
        key: &'s InstanceKey,
        value: &'s Value,
    ) -> ModuleScope<'s> {
        let instance = move |it: &InstanceKey| {
            if it == key { value.clone() } else { self.instance_result(it).0 }
        };
        let block = move || match self.node.expansion() {
            Some(expansion) => expansion.assemble(instance),
            None => Value::unknown(Type::Dynamic),
        };
        let scope: ModuleScope<'s> = self.scope(key);
        scope.with_self(value).with_own_value(self.node.id, block)
    }

    pub(crate) fn check_preconditions(
        &self,
        key: &InstanceKey,
        scope: &ModuleScope,
    ) -> Result<CheckStatus, Diagnostics> {
        scope.check((&self.node, key), ConditionKind::Precondition, &self.block.preconditions)
    }

    pub(crate) fn check_postconditions(
        &self,
        key: &InstanceKey,
        value: &Value,
    ) -> Result<CheckStatus, Diagnostics> {
        match &self.block.postconditions[..] {
            [] => Ok(CheckStatus::Pass),
            all => self.self_scope(key, value).check(
                (&self.node, key),
                ConditionKind::Postcondition,
                all,
            ),
        }
    }

    /// Evaluates an instance's configuration. A part that fails is unknown in the result.
    pub(crate) fn inputs(&self, scope: &ModuleScope, problems: &mut Diagnostics) -> Inputs {
        let BoundResource { schema, body, .. } = self.bound;
        let config = body.evaluate(scope, problems);
        if self.block.address.mode != ResourceMode::Ephemeral && config.deep_marks().ephemeral {
            refuse_ephemeral(body, &without_write_only(&schema.block, &config), problems);
        }
        Inputs { config, meta: self.provider_meta(problems) }
    }

    /// Like [`Self::inputs`], but fails if there is any error.
    pub(crate) fn valid_inputs(&self, scope: &ModuleScope) -> Result<Inputs, Diagnostics> {
        let mut problems = Diagnostics::new();
        let inputs = self.inputs(scope, &mut problems);
        if problems.has_errors() { Err(problems) } else { Ok(inputs) }
    }

    pub(crate) fn provider_meta(&self, problems: &mut Diagnostics) -> Option<Value> {
        let body = self.bound.meta.as_ref()?;
        let meta = body.evaluate(&self.evaluation.scope(&self.node.module), problems);
        refuse_ephemeral(body, &meta, problems);
        Some(meta)
    }

    /// Finds the provider instance for the resource instance that `scope` belongs to.
    pub(crate) fn provider(&self, scope: &ModuleScope) -> Result<ProviderAddress, Diagnostics> {
        provider_instance(self.evaluation, &self.node, &self.info.provider, scope)
    }
}

/// Finds the provider instance for the instance of `node` that `scope` belongs to. If the provider
/// block has `for_each`, the key is written in the node's own block or in a module call.
pub(super) fn provider_instance(
    evaluation: &Evaluation,
    node: &NodeInstance,
    provider: &ResolvedProvider,
    scope: &ModuleScope,
) -> Result<ProviderAddress, Diagnostics> {
    let key = match &provider.key {
        None => InstanceKey::None,
        Some(ProviderKey::OfResource(expr)) => provider_key(evaluation, expr, scope)?,
        Some(ProviderKey::OfCall { callee, expr }) => {
            let caller = node.module.enclosing(*callee).and_then(|it| evaluation.caller_scope(it));
            provider_key(evaluation, expr, caller.as_ref().map_or(scope as &dyn Scope, |it| it))?
        }
    };
    Ok(ProviderAddress { key, ..provider.address.clone() })
}

fn provider_key(
    evaluation: &Evaluation,
    expr: &Expr,
    scope: &dyn Scope,
) -> Result<InstanceKey, Diagnostics> {
    let key = expr.evaluate(scope)?.convert(&Type::String).ok();
    let key = key.filter(|key| !key.marks().is_secret() && !key.is_null());
    match key.as_ref().map(Value::as_str) {
        Some(Some(name)) => Ok(InstanceKey::Name(name.into())),
        Some(None) if evaluation.phase.is_validate() => Ok(InstanceKey::None),
        _ => {
            let detail =
                "The key must be a string that is known, and is neither null nor sensitive.";
            let problem = Diagnostic::error("Invalid provider instance key", detail);
            Err(problem.at(expr.span()).hint("Derive it from variables or each.key.").into())
        }
    }
}

/// Reports each ephemeral part of a value that would be written to the plan or the state.
pub(super) fn refuse_ephemeral(body: &BoundBody, stored: &Value, problems: &mut Diagnostics) {
    problems.extend(stored.marked_paths(&|marks| marks.ephemeral).iter().map(|path| {
        let detail = format!("The value of {path} would be stored, so it cannot be ephemeral.");
        Diagnostic::error("Ephemeral value used in non-ephemeral context", detail)
            .at(body.locate(path))
            .hint("Pass it to a write-only attribute instead.")
    }));
}
