//! Evaluates the variables of one run as OpenTofu does.

use std::collections::BTreeMap;

use trueup_config::{GivenValue, Module, RootValues, TestDialect, TestFile, TestRun};
use trueup_diagnostic::Diagnostics;
use trueup_model::state::State;
use trueup_value::{Marks, Str, Type, Value};

use super::{FileScope, Variables, conceal};
use crate::SuiteContext;

/// The run's `variables` block takes precedence over the file's, and both take precedence over
/// flags, files and the environment. Assertions see values that are not converted to the declared
/// types.
pub(crate) fn evaluate(
    file: &TestFile,
    run: &TestRun,
    suite: &SuiteContext,
    earlier: &[(&str, &State)],
    problems: &mut Diagnostics,
) -> Variables {
    let module = &suite.tree(run).root().module;
    let (mut scope, sources) = (scope(module, suite, earlier), suite.sources);
    let (mut visible, mut given) = (scope.variables.clone(), RootValues::default());
    let written: BTreeMap<_, _> = file.variables.iter().chain(&run.variables).collect();
    for (&name, expr) in &written {
        let value = match (expr.evaluate(&scope), module.variables.contains_key(name)) {
            (Ok(value), false) => value,
            // The module does not declare this variable. It may be meant for a later run, and
            // refer to outputs that do not exist yet.
            (Err(_), false) => Value::unknown(Type::Dynamic),
            (result, true) => {
                let Some(value) = problems.keep(result) else { continue };
                let (span, origin) = (Some(expr.span()), file.path.clone());
                let entry = GivenValue { value: value.clone(), span, origin };
                given.given.insert(name.clone(), entry);
                value
            }
        };
        visible.insert(name.clone(), with_defaults(module, name, value));
    }
    for (name, variable) in &module.variables {
        if !written.contains_key(name) {
            problems.keep(suite.offered.give(variable, &mut given, sources));
        }
        let (sensitive, ephemeral) = (variable.sensitive, variable.ephemeral);
        let marks = Marks { sensitive, ephemeral, ..Marks::default() };
        if let Some(value) = visible.get_mut(name) {
            *value = value.clone().with_marks(&marks);
        }
        if let Some(it) = given.given.get(name).filter(|it| !it.value.is_null()) {
            scope.variables.insert(name.clone(), it.value.clone());
        }
    }
    let declared_secret = |name: &Str| module.variables.get(name).is_some_and(|it| it.is_secret());
    let secrets = scope.variables.iter().filter(|(name, _)| declared_secret(name));
    secrets.for_each(|(_, value)| conceal(value, sources));
    Variables { given, visible, scope }
}

fn scope(module: &Module, suite: &SuiteContext, earlier: &[(&str, &State)]) -> FileScope {
    let defaults = module.variables.iter();
    let defaults = defaults.filter_map(|(name, it)| Some((name.clone(), it.default.clone()?)));
    let offered = suite.offered.as_written();
    let offered = offered.map(|(name, it)| (name.clone(), with_defaults(module, &name, it)));
    let runs = earlier.iter().map(|(name, state)| {
        let outputs = state.outputs.iter().map(|(name, output)| {
            // OpenTofu drops the sensitive mark here, and keeping it would fail modules that
            // pass there. So the value is unmarked, and its text is concealed instead.
            if output.sensitive {
                conceal(&output.value, suite.sources);
            }
            (name.clone(), output.value.unmarked_deep())
        });
        (Str::from(*name), Value::object(outputs))
    });
    let mut scope = FileScope::empty(TestDialect::OpenTofu, suite);
    scope.variables.extend(defaults.chain(offered));
    scope.runs.extend(runs);
    scope
}

/// Fills in the defaults of optional attributes, if the module declares the variable with a type.
fn with_defaults(module: &Module, name: &Str, value: Value) -> Value {
    match module.variables.get(name).and_then(|it| it.constraint.as_ref()) {
        Some(constraint) if !value.is_null() => constraint.apply_defaults(value),
        _ => value,
    }
}
