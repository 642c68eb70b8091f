//! The inputs of a resource's instances, and the value of its block.

use std::rc::Rc;

use trueup_config::{ProviderKey, ResourceBlock};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_hcl::Expr;
use trueup_model::{
    CheckStatus, Halted, Inputs, InstanceAddress, InstanceKey, InstanceStatus, ProviderAddress,
    ResourceMode,
};
use trueup_provider_contract::without_write_only;
use trueup_value::{Marks, Type, Value};

use super::place::Held;
use super::{Certainty, Evaluation, Expansion, ModuleScope, Place, Rule, Spot, Stage};
use crate::form::Form;
use crate::outline::{Bound, ResourceNode};

/// A resource block in one instance of its module.
pub(crate) struct Subject<'a> {
    evaluation: &'a Evaluation,
    pub spot: Spot,
    pub node: &'a ResourceNode,
    pub block: &'a ResourceBlock,
    pub bound: &'a Bound,
}

impl Evaluation {
    /// Halts if the block's schema is missing, which has been reported.
    pub(crate) fn subject(&self, spot: &Spot) -> Result<Subject<'_>, Halted> {
        let (node, block) = self.outline.resource(spot.node).ok_or(Halted)?;
        let bound = node.bound.as_ref().ok_or(Halted)?;
        Ok(Subject { evaluation: self, spot: spot.clone(), node, block, bound })
    }

    /// From the results so far. A plan holds the blocks that it covers by itself.
    pub(super) fn block_value(&self, spot: &Spot) -> Held<Value> {
        let mode = self.outline.resource(spot.node).ok_or(Halted)?.1.address.mode;
        let marks = Marks { ephemeral: mode == ResourceMode::Ephemeral, ..Marks::default() };
        let anything = Value::unknown(Type::Dynamic).with_marks(&marks);
        match self.stage {
            Stage::Validate => return Ok((anything, Certainty::Final)),
            Stage::Plan(_) => return Ok((anything, Certainty::Partial)),
            Stage::Apply(..) | Stage::Console(_) => {}
        }
        let (standing, expansion) = (self.standing(spot)?, self.expansion(spot)?);
        if matches!(expansion, Expansion::Unknown) {
            return Ok((anything, standing.max(Certainty::Partial)));
        }
        let subject = self.subject(spot)?;
        let mut certainty = Ok(Certainty::Final);
        let value = subject.assemble(&expansion, |key| {
            let (value, own) = subject.result(key);
            certainty = certainty.and_then(|all: Certainty| Ok(all.max(own?)));
            value.with_marks(&marks)
        });
        Ok((value, certainty?))
    }

    /// What a node's name means in its own conditions and provisioners, where `key` has `value`.
    pub(super) fn block_around(&self, spot: &Spot, key: &InstanceKey, value: &Value) -> Value {
        match (self.subject(spot), self.expansion_so_far(spot)) {
            (Ok(subject), Some(expansion)) => expansion.assemble(|other| {
                if other == key { value.clone() } else { subject.result(other).0 }
            }),
            (Ok(_), None) => Value::unknown(Type::Dynamic),
            (Err(Halted), _) => value.clone(),
        }
    }

    pub(crate) fn expansion_so_far(&self, spot: &Spot) -> Option<Expansion> {
        Some(spot.slot().expansion.clone()?.ok()?.0)
    }
}

impl<'a> Subject<'a> {
    pub(crate) fn address(&self, key: &InstanceKey) -> InstanceAddress {
        let (module, resource) = (self.spot.place.address.clone(), self.block.address.clone());
        InstanceAddress { module, resource, key: key.clone() }
    }

    pub(crate) fn unknown(&self) -> Value {
        Value::unknown(self.bound.schema.block.ty().clone())
    }

    /// The value of the block, from that of each instance.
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

    fn result(&self, key: &InstanceKey) -> (Value, Result<Certainty, Halted>) {
        let (evaluation, address) = (self.evaluation, self.address(key));
        let progress = match &evaluation.stage {
            _ if evaluation.rejected.borrow().contains(&address) => Some(InstanceStatus::Failed),
            Stage::Apply(_, results) | Stage::Console(results) => results.get(&address),
            Stage::Validate | Stage::Plan(_) => None,
        };
        match progress {
            Some(InstanceStatus::Done(value)) => (value, Ok(Certainty::Final)),
            Some(InstanceStatus::Pending(value)) => (value, Ok(Certainty::Provisional)),
            Some(InstanceStatus::Failed) => (self.unknown(), Err(Halted)),
            None => (self.unknown(), Ok(Certainty::Partial)),
        }
    }

    pub(crate) fn scope(&self, key: &InstanceKey) -> ModuleScope<'a> {
        let iteration = self.evaluation.iteration(&self.spot, key);
        self.evaluation.scope(&self.spot.place).with_iteration(iteration)
    }

    /// The scope of postconditions and provisioners, in which the instance is `self`.
    pub(crate) fn scope_with_self(&self, key: &InstanceKey, value: &Value) -> ModuleScope<'a> {
        self.scope(key).with_self(value).with_own(self.spot.node, key, value)
    }

    pub(crate) fn check_before(
        &self,
        key: &InstanceKey,
        scope: &ModuleScope,
    ) -> Result<CheckStatus, Diagnostics> {
        self.evaluation.enforce(
            &self.spot,
            key,
            Rule::Precondition,
            &self.block.preconditions,
            scope,
        )
    }

    pub(crate) fn check_after(
        &self,
        key: &InstanceKey,
        value: &Value,
    ) -> Result<CheckStatus, Diagnostics> {
        let conditions = &self.block.postconditions;
        if conditions.is_empty() {
            return Ok(CheckStatus::Pass);
        }
        let scope = self.scope_with_self(key, value);
        self.evaluation.enforce(&self.spot, key, Rule::Postcondition, conditions, &scope)
    }

    /// What could not be evaluated is unknown.
    pub(crate) fn inputs(&self, scope: &ModuleScope, problems: &mut Diagnostics) -> Inputs {
        let Bound { schema, form, .. } = self.bound;
        let config = form.evaluate(scope, problems);
        if self.block.address.mode != ResourceMode::Ephemeral && config.deep_marks().ephemeral {
            refuse_ephemeral(form, &without_write_only(&schema.block, &config), problems);
        }
        Inputs { config, meta: self.meta(problems) }
    }

    pub(crate) fn valid_inputs(&self, scope: &ModuleScope) -> Result<Inputs, Diagnostics> {
        let mut problems = Diagnostics::new();
        let inputs = self.inputs(scope, &mut problems);
        if problems.has_errors() { Err(problems) } else { Ok(inputs) }
    }

    pub(crate) fn meta(&self, problems: &mut Diagnostics) -> Option<Value> {
        let form = self.bound.meta.as_ref()?;
        let meta = form.evaluate(&self.evaluation.scope(&self.spot.place), problems);
        refuse_ephemeral(form, &meta, problems);
        Some(meta)
    }

    /// The instance of the provider configuration that serves the instance which `scope` is for.
    pub(crate) fn provider(&self, scope: &ModuleScope) -> Result<ProviderAddress, Diagnostics> {
        let key = match &self.node.provider.key {
            None => InstanceKey::None,
            Some(ProviderKey::OfResource(expr)) => self.provider_key(expr, scope)?,
            Some(ProviderKey::OfCall { callee, expr }) => {
                let called = self.spot.place.enclosing(*callee);
                let caller = |place: &Rc<Place>| {
                    Some(self.evaluation.caller_scope(place, place.parent.as_ref()?))
                };
                self.provider_key(expr, called.and_then(caller).as_ref().unwrap_or(scope))?
            }
        };
        Ok(ProviderAddress { key, ..self.node.provider.address.clone() })
    }

    fn provider_key(&self, expr: &Expr, scope: &ModuleScope) -> Result<InstanceKey, Diagnostics> {
        let key = expr.evaluate(scope)?.convert(&Type::String).ok();
        let key = key.filter(|key| !key.marks().is_secret() && !key.is_null());
        match key.as_ref().map(Value::as_str) {
            Some(Some(name)) => Ok(InstanceKey::Name(name.into())),
            Some(None) if matches!(self.evaluation.stage, Stage::Validate) => Ok(InstanceKey::None),
            _ => {
                let detail =
                    "The key must be a string that is known, and is neither null nor sensitive.";
                let problem = Diagnostic::error("Invalid provider instance key", detail);
                Err(problem.at(expr.span()).hint("Derive it from variables or each.key.").into())
            }
        }
    }
}

fn refuse_ephemeral(form: &Form, stored: &Value, problems: &mut Diagnostics) {
    problems.extend(stored.marked_paths(&|marks| marks.ephemeral).iter().map(|path| {
        let detail = format!("The value of {path} would be stored, so it cannot be ephemeral.");
        Diagnostic::error("Ephemeral value used in non-ephemeral context", detail)
            .at(form.locate(path))
            .hint("Pass it to a write-only attribute instead.")
    }));
}
