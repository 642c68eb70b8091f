//! Evaluates the variables of one run as Terraform does.

use trueup_config::{GivenValue, Module, RootValues, TestFile, TestRun};
use trueup_diagnostic::{Diagnostic, Diagnostics, did_you_mean};
use trueup_hcl::Expr;
use trueup_value::{Marks, Str};

use super::{FileValues, Variables, conceal};
use crate::SuiteContext;

/// The run's `variables` block takes precedence over the file's variables, and both take precedence
/// over flags, files and the environment. Assertions see the module's variables as the module does.
pub(crate) fn evaluate(
    file: &TestFile,
    run: &TestRun,
    suite: &SuiteContext,
    of_file: &FileValues,
    problems: &mut Diagnostics,
) -> Variables {
    let (module, sources) = (&suite.tree(run).root().module, suite.sources);
    let (mut visible, mut given) = (of_file.scope.variables.clone(), RootValues::default());
    for (name, expr) in &run.variables {
        problems.extend(unused_warning(name, expr, run, module));
        visible.extend(problems.keep(expr.evaluate(&of_file.scope)).map(|it| (name.clone(), it)));
    }
    for (name, variable) in &module.variables {
        let written = run.variables.get(name).or(file.variables.get(name)).map(Expr::span);
        let span = written.or(file.declared.get(name).map(|it| it.span));
        if span.is_none() {
            problems.keep(of_file.offered.give(variable, &mut given, sources));
        } else if let Some(value) = visible.get(name).cloned() {
            if value.deep_marks().ephemeral && !variable.ephemeral {
                let detail = format!("The value for var.{name} is ephemeral.");
                let problem = Diagnostic::error("Ephemeral value not allowed", detail).at(span);
                problems.push(problem.hint("Set ephemeral = true in the module's variable block."));
            }
            given.given.insert(name.clone(), GivenValue { value, span, origin: file.path.clone() });
        }
        let value = given.given.get(name).map(|it| it.value.clone());
        value.iter().filter(|_| variable.is_secret()).for_each(|it| conceal(it, sources));
        // The plan reports a value that is missing or does not fit.
        visible.extend(variable.prepare(value).ok().map(|it| (name.clone(), it)));
    }
    for variable in file.declared.values().filter(|it| it.sensitive) {
        if let Some(value) = visible.get_mut(&variable.name) {
            *value = value.clone().with_marks(&Marks::sensitive());
        }
    }
    Variables { given, visible, scope: of_file.scope.clone() }
}

/// Warns about a variable of the run that neither the module nor an assertion reads.
fn unused_warning(name: &Str, expr: &Expr, run: &TestRun, module: &Module) -> Option<Diagnostic> {
    let exprs = run.assertions.iter().flat_map(|it| [&it.condition, &it.error_message]);
    let mut read = exprs.flat_map(Expr::variables);
    let is_used = module.variables.contains_key(name)
        || read.any(|it| it.root.as_str() == "var" && it.attribute(0) == Some(name));
    (!is_used).then(|| {
        let detail = format!("The module that this run tests has no variable named {name:?}.");
        // The value may be a secret that was meant for a variable with a similar name.
        Diagnostic::warning("Value for undeclared variable", detail)
            .at(expr.span())
            .hint("Remove it.")
            .maybe_hint(did_you_mean(name, module.variables.keys()))
            .hiding_source()
    })
}
