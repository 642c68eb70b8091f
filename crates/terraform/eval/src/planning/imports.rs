//! `import` blocks, and the `import` command.

use std::cell::RefCell;
use std::collections::BTreeMap;

use trueup_config as config;
use trueup_diagnostic::{Diagnostic, Diagnostics, Span};
use trueup_hcl::Expr;
use trueup_model::{Halted, Import, InstanceAddress, InstanceKey, Mode, ModuleAddress};
use trueup_value::{Step, Type, Value};

use super::Planning;
use crate::evaluation::{Evaluation, Iteration, ModuleScope, Subject, check_for_each};

/// The imports that no instance has taken yet, and where each is written.
pub(super) type Imports = RefCell<BTreeMap<InstanceAddress, (Import, Option<Span>)>>;

impl Planning {
    pub(super) fn register_import(&self, position: usize) -> Result<(), Halted> {
        if self.mode != Mode::Normal && !self.evaluation.shared.options.only_fetches {
            return Ok(());
        }
        let evaluation = &self.evaluation;
        let block = &evaluation.outline.config.root().module.imports[position];
        for (address, import) in resolve(evaluation, block).map_err(|it| evaluation.halt(it))? {
            if self
                .imports
                .borrow_mut()
                .insert(address.clone(), (import, Some(block.to_span)))
                .is_some()
            {
                let summary = format!("Duplicate import configuration for \"{address}\"");
                let problem = Diagnostic::error(summary, "An instance can adopt only one object.");
                return Err(
                    evaluation.halt(problem.at(block.span).hint("Remove one of the imports."))
                );
            }
        }
        Ok(())
    }

    pub(super) fn admit_import_command(&self) -> Result<(), Halted> {
        let Some((address, import)) = &self.evaluation.shared.options.import else { return Ok(()) };
        let recorded = self.recorded.get(&address.block()).and_then(|it| it.get(&address.module));
        let problem = if !address.is_managed() {
            Diagnostic::error(
                "Invalid import address",
                format!("{address} is not a managed resource."),
            )
            .hint("Data sources are read, not imported.")
        } else if recorded.is_some_and(|keys| keys.contains(&address.key)) {
            Diagnostic::error(
                "Resource already managed",
                format!("The state already has an object at {address}."),
            )
            .hint("To import another there, first remove that one from the state.")
        } else {
            self.imports.borrow_mut().insert(address.clone(), (import.clone(), None));
            return Ok(());
        };
        self.failed.set(true);
        Err(self.evaluation.halt(problem))
    }

    /// The command trusts the key that it is given, where the block's keys are not known.
    pub(super) fn key_of_import_command(&self, subject: &Subject) -> Option<InstanceKey> {
        let (address, _) = self.evaluation.shared.options.import.as_ref()?;
        (subject.address(&address.key) == *address).then(|| address.key.clone())
    }

    pub(super) fn take_import(&self, address: &InstanceAddress) -> Option<Import> {
        self.imports.borrow_mut().remove(address).map(|(import, _)| import)
    }

    pub(super) fn refuse_unused_imports(&self) {
        for (address, (_, span)) in
            self.imports.take().into_iter().filter(|it| self.selection.names(&it.0))
        {
            if self.evaluation.outline.find(&address.block()).is_some_and(|id| self.is_waiting(id))
            {
                continue;
            }
            let detail = format!("The configuration does not declare {address}.");
            let problem =
                Diagnostic::error("Configuration for import target does not exist", detail);
            self.evaluation.halt(
                problem
                    .at(span)
                    .hint("Check the address and its keys, or write the resource block."),
            );
        }
    }
}

/// Evaluates an `import` block's expressions for their errors alone.
pub(crate) fn check_import(evaluation: &Evaluation, position: usize) -> Result<(), Diagnostics> {
    let block = &evaluation.outline.config.root().module.imports[position];
    let mut scope = evaluation.scope(&evaluation.root);
    if let Some(expr) = &block.for_each {
        iterations(expr, &scope)?;
        scope = scope.with_iteration(Iteration::Each(
            Value::unknown(Type::Dynamic),
            Some(Value::unknown(Type::Dynamic)),
        ));
    }
    let keys = block.module.iter().map(|(_, key)| key).chain([&block.key]).flatten();
    keys.chain([&block.id]).try_for_each(|expr| expr.evaluate(&scope).map(drop))
}

fn resolve(
    evaluation: &Evaluation,
    block: &config::Import,
) -> Result<Vec<(InstanceAddress, Import)>, Diagnostics> {
    let scope = evaluation.scope(&evaluation.root);
    let all = match &block.for_each {
        None => vec![Iteration::None],
        Some(expr) => iterations(expr, &scope)?.ok_or_else(|| {
            let detail =
                "The value depends on resource attributes that cannot be determined until apply.";
            let problem = Diagnostic::error("Invalid for_each argument", detail);
            problem.at(expr.span()).hint("Derive it from variables or data sources.")
        })?,
    };
    let one = |iteration| {
        let scope = scope.clone().with_iteration(iteration);
        let mut module = ModuleAddress::default();
        for (name, expr) in block.module.iter() {
            module = module.child(name.clone(), key(expr.as_ref(), &scope)?);
        }
        let key = key(block.key.as_ref(), &scope)?;
        Ok((
            InstanceAddress { module, resource: block.resource.clone(), key },
            id(&block.id, &scope)?,
        ))
    };
    all.into_iter().map(one).collect()
}

/// `None` if they are not known. Here, unlike elsewhere, any collection will do.
fn iterations(expr: &Expr, scope: &ModuleScope) -> Result<Option<Vec<Iteration>>, Diagnostics> {
    let all = expr.evaluate(scope)?;
    let is_set = matches!(all.ty(), Type::Set(_));
    let is_sequence = is_set || matches!(all.ty(), Type::Tuple(_) | Type::List(_));
    let is_known = match is_sequence && !all.is_null() && !all.marks().is_secret() {
        true => all.known_length().is_some(),
        false => check_for_each(&all).map_err(|problem| problem.at(expr.span()))?,
    };
    let each = |(step, value): (Step, &Value)| {
        let key = match step {
            _ if is_set => value.clone(),
            Step::Index(at) => Value::from(at as i64),
            Step::Attribute(name) | Step::Key(name) => Value::string(name),
        };
        Iteration::Each(key, Some(value.clone()))
    };
    Ok(is_known.then(|| all.steps().map(each).collect()))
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
