//! Evaluates `import` blocks, for validation and for planning.

use trueup_config::Import as ImportBlock;
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_hcl::Expr;
use trueup_model::{Import, InstanceAddress, InstanceKey, ModuleAddress};
use trueup_value::{Type, Value};

use crate::bound_body::keys_and_values;
use crate::evaluation::{Evaluation, Iteration, ModuleScope, check_for_each};

/// Evaluates a block's expressions only to find errors in them. Their values may be unknown.
pub(crate) fn validate(evaluation: &Evaluation, block: &ImportBlock) -> Result<(), Diagnostics> {
    let mut scope = evaluation.scope(evaluation.modules.root());
    if let Some(expr) = &block.for_each {
        iterations(expr, &scope)?;
        let unknown = Value::unknown(Type::Dynamic);
        scope = scope.with_iteration(Iteration::Each(unknown.clone(), Some(unknown)));
    }
    let keys = block.module.iter().map(|(_, key)| key).chain([&block.key]).flatten();
    keys.chain([&block.id]).try_for_each(|expr| expr.evaluate(&scope).map(drop))
}

/// Returns the target address and the object of each import that a block asks for.
pub(crate) fn evaluate(
    evaluation: &Evaluation,
    block: &ImportBlock,
) -> Result<Vec<(InstanceAddress, Import)>, Diagnostics> {
    let root_scope = || evaluation.scope(evaluation.modules.root());
    let all = match &block.for_each {
        None => vec![Iteration::None],
        Some(expr) => iterations(expr, &root_scope())?.ok_or_else(|| {
            let detail =
                "The value depends on resource attributes that cannot be determined until apply.";
            let problem = Diagnostic::error("Invalid for_each argument", detail);
            problem.at(expr.span()).hint("Derive it from variables or data sources.")
        })?,
    };
    let one = |iteration| {
        let (scope, mut module) =
            (root_scope().with_iteration(iteration), ModuleAddress::default());
        for (name, expr) in block.module.iter() {
            module = module.child(name.clone(), key(expr.as_ref(), &scope)?);
        }
        let (resource, key) = (block.resource.clone(), key(block.key.as_ref(), &scope)?);
        Ok((InstanceAddress { module, resource, key }, id(&block.id, &scope)?))
    };
    all.into_iter().map(one).collect()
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
