//! Evaluates `import` blocks, for validation and for planning.

use std::rc::Rc;

use trueup_config::{Import as ImportBlock, ImportBy};
use trueup_diagnostic::{Diagnostic, Diagnostics, did_you_mean};
use trueup_hcl::Expr;
use trueup_model::{Block, Import, InstanceAddress, InstanceKey};
use trueup_value::{ObjectType, Type, Value};

use crate::bound_body::keys_and_values;
use crate::evaluation::{Evaluation, Iteration, ModuleInstance, ModuleScope, check_for_each};

const INVALID_IDENTITY: &str = "Invalid import identity argument";

/// An `import` block in one instance of the module that holds it.
pub(crate) struct ImportInModule<'a> {
    evaluation: &'a Evaluation,
    module: &'a Rc<ModuleInstance>,
    pub block: &'a ImportBlock,
}

impl<'a> ImportInModule<'a> {
    pub(crate) fn new(
        evaluation: &'a Evaluation,
        module: &'a Rc<ModuleInstance>,
        position: usize,
    ) -> Self {
        let block = &evaluation.graph.config[module.id].module.imports[position];
        Self { evaluation, module, block }
    }

    /// Evaluates the block's expressions only to find errors in them. Their values may be unknown.
    pub(crate) fn validate(&self) -> Result<(), Diagnostics> {
        let (block, mut scope) = (self.block, self.evaluation.scope(self.module));
        if let Some(expr) = &block.for_each {
            iterations(expr, &scope)?;
            let unknown = Value::unknown(Type::Dynamic);
            scope = scope.with_iteration(Iteration::Each(unknown.clone(), Some(unknown)));
        }
        let mut keys = block.module.iter().map(|(_, key)| key).chain([&block.key]).flatten();
        let is_known = |expr: &Expr| expr.evaluate(&scope).map(|it| it.is_known());
        keys.try_for_each(|expr| match is_known(expr)? {
            true => key(Some(expr), &scope).map(drop),
            false => Ok(()),
        })?;
        match &block.by {
            ImportBy::Id(expr) => match expr.evaluate(&scope)?.convert(&Type::String) {
                Ok(value) if !value.is_null() => Ok(()),
                _ => id(expr, &scope).map(drop),
            },
            ImportBy::Identity(expr) => self.identity(expr, &scope).map(drop),
        }
    }

    /// Returns the target address and the object of each import that the block asks for.
    pub(crate) fn evaluate(&self) -> Result<Vec<(InstanceAddress, Import)>, Diagnostics> {
        let (block, module_scope) = (self.block, || self.evaluation.scope(self.module));
        let all = match &block.for_each {
            None => vec![Iteration::None],
            Some(expr) => iterations(expr, &module_scope())?.ok_or_else(|| {
                let detail =
                    "The value depends on resource attributes that cannot be determined until apply.";
                let problem = Diagnostic::error("Invalid for_each argument", detail);
                problem.at(expr.span()).hint("Derive it from variables or data sources.")
            })?,
        };
        let one = |iteration| {
            let (scope, mut module) =
                (module_scope().with_iteration(iteration), self.module.address.clone());
            for (name, expr) in block.module.iter() {
                module = module.child(name.clone(), key(expr.as_ref(), &scope)?);
            }
            let (resource, key) = (block.resource.clone(), key(block.key.as_ref(), &scope)?);
            let import = match &block.by {
                ImportBy::Id(expr) => id(expr, &scope)?,
                ImportBy::Identity(expr) => known_identity(expr, &self.identity(expr, &scope)?)?,
            };
            Ok((InstanceAddress { module, resource, key }, import))
        };
        all.into_iter().map(one).collect()
    }

    /// Evaluates an identity, and converts it to the identity schema of the target's type.
    fn identity(&self, expr: &Expr, scope: &ModuleScope) -> Result<Value, Diagnostics> {
        let (value, graph) = (expr.evaluate(scope)?, &self.evaluation.graph);
        let target = graph.find(&self.block.target(&graph.config[self.module.id].path));
        // A missing resource block or schema is reported elsewhere.
        let Some(bound) = target.and_then(|id| graph.resource(id)?.0.bound.as_ref()) else {
            return Ok(value);
        };
        let type_name = &self.block.resource.type_name;
        let invalid = |detail: String| Diagnostic::error(INVALID_IDENTITY, detail).at(expr.span());
        let Some(schema) = bound.schema.identity.as_ref().map(|it| &it.block) else {
            let detail = format!("The installed provider gives {type_name} no identity.");
            return Err(invalid(detail).hint("Import it by id, or upgrade the provider.").into());
        };
        if value.deep_marks().is_secret() {
            let detail = "The plan shows the identity, so it cannot be sensitive or ephemeral.";
            let hint = "If it is no secret, wrap it in nonsensitive().";
            return Err(invalid(detail.into()).hint(hint).into());
        }
        let names = || schema.attributes.keys();
        let hint = format!(
            "The identity of {type_name} has these attributes: {}.",
            names().map(|it| &**it).collect::<Vec<_>>().join(", ")
        );
        // Terraform drops these in silence, although a misspelt `region` imports another object.
        let given = value.as_entries().into_iter().flatten().map(|(name, _)| name);
        let ignored = given.filter(|it| !schema.attributes.contains_key(*it)).map(|name| {
            let detail = format!("{name:?} is not part of the identity, so it has no effect.");
            let warning = Diagnostic::warning("Identity attribute ignored", detail);
            warning.at(expr.span()).hint(&hint).maybe_hint(did_you_mean(name, names()))
        });
        _ = self.evaluation.report(ignored.collect());
        let reason = match value.convert(&identity_constraint(schema)) {
            Ok(identity) => {
                let mut required = schema.attributes.iter().filter(|(_, it)| it.required);
                match required.find(|(name, _)| identity.get(name).is_some_and(|it| it.is_null())) {
                    Some((name, _)) => format!("attribute {name:?} must not be null"),
                    None => return Ok(identity),
                }
            }
            Err(error) => error.to_string(),
        };
        Err(invalid(format!("This is not an identity of {type_name}: {reason}.")).hint(hint).into())
    }
}

/// The type of an identity, in which what an import does not require may be left out.
fn identity_constraint(schema: &Block) -> Type {
    let all = || schema.attributes.iter();
    let attributes = all().map(|(name, it)| (name.clone(), it.ty.clone())).collect();
    let optional = all().filter(|(_, it)| !it.required).map(|(name, _)| name.clone()).collect();
    Type::Object(ObjectType { attributes, optional }.into())
}

fn known_identity(expr: &Expr, identity: &Value) -> Result<Import, Diagnostic> {
    let detail = if !identity.is_wholly_known() {
        "The identity depends on resource attributes that cannot be determined until apply."
    } else if identity.is_null() {
        "The identity cannot be null."
    } else {
        return Ok(Import::Identity(identity.unmarked_deep()));
    };
    let hint =
        "Give the identity of the existing object, as the provider's documentation describes it.";
    Err(Diagnostic::error(INVALID_IDENTITY, detail).at(expr.span()).hint(hint))
}

/// Evaluates `for_each`, and returns `None` if its keys are unknown. Unlike the `for_each` of a
/// resource, it also accepts lists, tuples and sets of any type.
fn iterations(expr: &Expr, scope: &ModuleScope) -> Result<Option<Vec<Iteration>>, Diagnostics> {
    let all = expr.evaluate(scope)?;
    let is_sequence = matches!(all.ty(), Type::Set(_) | Type::Tuple(_) | Type::List(_));
    let is_known = match is_sequence && !all.is_null() && !all.marks().is_secret() {
        true => all.known_length().is_some(),
        false => check_for_each(&all).map_err(|problem| problem.at(expr.span()))?,
    };
    let each = |(key, value)| Iteration::Each(key, Some(value));
    Ok(is_known.then(|| keys_and_values(&all).map(each).collect()))
}

fn key(expr: Option<&Expr>, scope: &ModuleScope) -> Result<InstanceKey, Diagnostics> {
    let Some(expr) = expr else { return Ok(InstanceKey::None) };
    let value = expr.evaluate(scope)?;
    let name = value.as_str().map(|name| InstanceKey::Name(name.into()));
    let key = name.or_else(|| value.as_number()?.to_usize().map(InstanceKey::Index));
    key.filter(|_| !value.marks().is_secret()).ok_or_else(|| {
        let detail =
            "A key must be a string or a whole number that is known, and is not sensitive.";
        let problem =
            Diagnostic::error("Import block 'to' address contains an invalid key", detail);
        problem.at(expr.span()).hint("Derive it from variables or each.key.").into()
    })
}

fn id(expr: &Expr, scope: &ModuleScope) -> Result<Import, Diagnostics> {
    let value = expr.evaluate(scope)?.convert(&Type::String).ok();
    let detail = match value.as_ref().map(|it| (it, it.as_str())) {
        Some((it, _)) if it.marks().is_secret() => {
            "The plan shows the id, so it cannot be sensitive or ephemeral."
        }
        Some((it, _)) if !it.is_known() => {
            "The id depends on resource attributes that cannot be determined until apply."
        }
        Some((_, Some(id))) if !id.is_empty() => return Ok(Import::Id(id.into())),
        _ => "The id must be a string that is not empty.",
    };
    let problem = Diagnostic::error("Invalid import id argument", detail).at(expr.span());
    Err(problem
        .hint("Give the id of the existing object, as the provider's documentation describes it.")
        .into())
}
