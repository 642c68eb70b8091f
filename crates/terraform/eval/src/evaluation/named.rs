//! Variables, outputs and module calls.

use std::collections::BTreeMap;
use std::rc::Rc;

use trueup_config::{ModuleId, Repetition, Variable};
use trueup_diagnostic::{Diagnostic, Diagnostics, Span};
use trueup_model::{Halted, InstanceKey, Output};
use trueup_value::{Marks, Str, Type, Value};

use super::{Certainty, Evaluation, Expansion, ModuleScope, Place, Rule, Spot, Stage};

impl Evaluation {
    pub(super) fn variable(
        &self,
        spot: &Spot,
        name: &Str,
        scope: ModuleScope,
    ) -> Result<Value, Diagnostics> {
        let variable = &scope.module().variables[name];
        let (value, given_at) = match &spot.place.parent {
            Some(parent) => self.argument(&spot.place, parent, variable, scope.certainty)?,
            None => (self.root_value(variable)?, None),
        };
        let scope = scope.with_own(spot.node, &InstanceKey::None, &value);
        let rule = Rule::Validation(given_at);
        self.enforce(spot, &InstanceKey::None, rule, &variable.validations, &scope)?;
        // A block may be valid only for the values that give it an instance.
        match self.stage {
            Stage::Validate => {
                Ok(variable.prepare(Some(Value::unknown(Type::Dynamic))).unwrap_or(value))
            }
            _ => Ok(value),
        }
    }

    fn root_value(&self, variable: &Variable) -> Result<Value, Diagnostic> {
        let name = &variable.name;
        let given = self.shared.values.given.get(name);
        let value = match (&self.stage, given) {
            (Stage::Validate, _) => Some(Value::unknown(Type::Dynamic)),
            (Stage::Console(_), None) if variable.default.is_none() => {
                Some(Value::unknown(Type::Dynamic))
            }
            _ => given.map(|given| given.value.clone()),
        };
        variable.prepare(value).map_err(|reason| match given {
            Some(given) => {
                unsuitable(variable, &format!(" from {}", given.origin), &reason).at(variable.span)
            }
            None => {
                let detail = format!("The variable {name:?} is not set, and has no default.");
                Diagnostic::error("No value for required variable", detail)
                    .at(variable.span)
                    .hint("Set it with -var or -var-file.")
            }
        })
    }

    /// The value that a call gives to a variable, and where it does so.
    fn argument(
        &self,
        place: &Place,
        parent: &Rc<Place>,
        variable: &Variable,
        certainty: Certainty,
    ) -> Result<(Value, Option<Span>), Diagnostics> {
        let call = self.outline.config.call(place.module);
        let expr = call.and_then(|call| call.arguments.get(&variable.name)).map(|it| &it.expr);
        let span = expr.map(|expr| expr.span());
        let scope = self.caller_scope(place, parent).with_certainty(certainty);
        let given = expr.map(|expr| expr.evaluate(&scope)).transpose()?;
        if !variable.ephemeral && given.as_ref().is_some_and(|it| it.deep_marks().ephemeral) {
            let detail = format!("The value for var.{} is ephemeral.", variable.name);
            let problem = Diagnostic::error("Variable does not allow ephemeral value", detail);
            return Err(problem
                .at(span)
                .hint("Set ephemeral = true in the variable's block.")
                .into());
        }
        if given.as_ref().is_some_and(Value::is_null)
            && !variable.nullable
            && variable.default.is_none()
        {
            let detail = format!("var.{} has no default, and must not be null.", variable.name);
            let problem = Diagnostic::error("Required variable not set", detail);
            return Err(problem.at(span).hint("Give it a value.").into());
        }
        let value = self.arguments.prepare(variable, given);
        Ok((value.map_err(|reason| unsuitable(variable, "", &reason).at(span))?, span))
    }

    /// The scope of the call that made `place`, with that instance's `count` or `each`.
    pub(super) fn caller_scope(&self, place: &Place, parent: &Rc<Place>) -> ModuleScope<'_> {
        let iteration =
            self.call_of(parent, place.module).map(|call| self.iteration(&call, place.key()));
        self.scope(parent).with_iteration(iteration.unwrap_or_default())
    }

    pub(super) fn output(
        &self,
        spot: &Spot,
        name: &Str,
        scope: &ModuleScope,
    ) -> Result<Value, Diagnostics> {
        let output = &scope.module().outputs[name];
        let rule = Rule::OutputPrecondition;
        self.enforce(spot, &InstanceKey::None, rule, &output.preconditions, scope)?;
        let value = output.value.evaluate(scope)?;
        let marks = value.deep_marks();
        if marks.ephemeral && !output.ephemeral {
            let detail =
                format!("The value of the output {name:?} is ephemeral, so it cannot be stored.");
            let hint = "Wrap it in ephemeralasnull(), or in a child module set ephemeral = true.";
            let problem = Diagnostic::error("Output does not allow ephemeral value", detail);
            return Err(problem.at(output.value.span()).hint(hint).into());
        }
        if marks.sensitive && !output.sensitive && spot.place.parent.is_none() {
            let detail =
                format!("The output {name:?} would show a value that is marked as sensitive.");
            let problem = Diagnostic::error("Output refers to sensitive values", detail);
            return Err(problem.at(output.span).hint("Add sensitive = true to the output.").into());
        }
        if spot.place.parent.is_none()
            && let Some(reason) = Output::obstacle(&value)
        {
            let detail = format!("A state file cannot hold the output {name:?}: {reason}.");
            let problem = Diagnostic::error("Output cannot be stored", detail);
            return Err(problem.at(output.value.span()).hint("Change its value.").into());
        }
        let (sensitive, ephemeral) = (output.sensitive, output.ephemeral);
        Ok(value.with_marks(&Marks { sensitive, ephemeral, ..Marks::default() }))
    }

    /// Makes the instances of a call. Their keys cannot change, so that is done once.
    pub(super) fn expand(&self, spot: &Spot, module: ModuleId) -> Result<(), Halted> {
        let expansion = self.expansion(spot)?;
        let keys = match expansion {
            _ if self.children.borrow().contains_key(spot) => return Ok(()),
            _ if matches!(self.stage, Stage::Validate) => vec![InstanceKey::None],
            Expansion::Unknown => return Ok(()),
            _ => expansion.keys(),
        };
        let name = self.outline.config[module].path.0.last().cloned().unwrap_or_default();
        let children = keys.into_iter().map(|key| {
            let address = spot.place.address.child(name.clone(), key.clone());
            (key, Place::new(&self.outline, module, address, Some(spot.place.clone())))
        });
        let children: BTreeMap<_, _> = children.collect();
        self.places.borrow_mut()[module.0].extend(children.values().cloned());
        self.children.borrow_mut().insert(spot.clone(), Rc::new(children));
        Ok(())
    }

    /// `module.NAME`, with all its outputs or `only` one.
    pub(super) fn call_value(&self, spot: &Spot, module: ModuleId, only: Option<&Str>) -> Value {
        let anything = || Value::unknown(Type::Dynamic);
        let Some(call) = self.call_of(&spot.place, module) else { return anything() };
        let all = &self.outline.names(module).outputs;
        let outputs: Vec<_> = match only {
            Some(name) => all.get_key_value(name).into_iter().collect(),
            None => all.iter().collect(),
        };
        if matches!(self.stage, Stage::Validate) {
            let one =
                Type::object(outputs.iter().map(|(name, _)| (Str::clone(name), Type::Dynamic)));
            return Value::unknown(match self.repetition(&call) {
                Repetition::Count(_) => Type::list(one),
                Repetition::ForEach(_) => Type::map(one),
                Repetition::Single | Repetition::Enabled(_) => one,
            });
        }
        let children = self.children(&spot.place, module);
        let object_of = |place: &Rc<Place>| {
            let values = outputs
                .iter()
                .map(|(name, node)| (Str::clone(name), self.value(&place.spot(**node))));
            Value::object(values)
        };
        let expansion = self.expansion(&call).unwrap_or(Expansion::Unknown);
        expansion.assemble(|key| children.get(key).map_or_else(anything, object_of))
    }
}

fn unsuitable(variable: &Variable, from: &str, reason: &str) -> Diagnostic {
    let detail = format!("The value{from} is not suitable for var.{}: {reason}.", variable.name);
    let hint = format!("Give a value of the type {}.", variable.ty());
    Diagnostic::error("Invalid value for input variable", detail).hint(hint)
}
