//! The values of one run's variables.

use std::collections::BTreeMap;

use trueup_config::{GivenValue, Module, RootValues, TestFile, TestRun};
use trueup_diagnostic::{Diagnostic, Diagnostics, Sources, did_you_mean};
use trueup_functions::{Context, Phase};
use trueup_hcl::{Failure, Scope, Traversal};
use trueup_value::{Marks, Str, Type, Value};

use crate::RunContext;

/// Shorter text occurs in any line by chance.
const SHORTEST_SECRET: usize = 4;

pub(crate) struct Variables {
    /// For the module.
    pub given: RootValues,
    /// For assertions, which also see the undeclared ones. As in OpenTofu, they are not converted.
    pub visible: BTreeMap<Str, Value>,
    /// For `provider` and `mock_provider` blocks.
    pub scope: FileScope,
}

/// What `var`, `run` and functions mean outside an assertion.
pub(crate) struct FileScope {
    variables: BTreeMap<Str, Value>,
    runs: BTreeMap<Str, Value>,
    functions: Context,
}

impl Variables {
    /// The run's own values win over the file's, and those over the ones from outside.
    pub(crate) fn evaluate(
        file: &TestFile,
        run: &TestRun,
        module: &Module,
        around: &RunContext,
    ) -> Result<Self, Diagnostics> {
        let mut scope = FileScope::new(module, around);
        let (mut given, mut problems) = (RootValues::default(), Diagnostics::new());
        let mut visible = scope.variables.clone();
        let written: BTreeMap<_, _> = file.variables.iter().chain(&run.variables).collect();
        for (&name, expr) in &written {
            let value = match (expr.evaluate(&scope), module.variables.contains_key(name)) {
                (Ok(value), false) => value,
                // It may be meant for a later run, and read outputs that do not exist yet.
                (Err(_), false) => Value::unknown(Type::Dynamic),
                (result, true) => {
                    let Some(value) = problems.keep(result) else { continue };
                    let (span, origin) = (Some(expr.span()), file.path.clone());
                    given
                        .given
                        .insert(name.clone(), GivenValue { value: value.clone(), span, origin });
                    value
                }
            };
            visible.insert(name.clone(), with_defaults(module, name, value));
        }
        for (name, variable) in &module.variables {
            if !written.contains_key(name) {
                problems.keep(around.offered.give(variable, &mut given, around.sources));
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
        let declared_secret =
            |name: &Str| module.variables.get(name).is_some_and(|it| it.is_secret());
        let secrets = scope.variables.iter().filter(|(name, _)| declared_secret(name));
        secrets.for_each(|(_, value)| conceal(value, around.sources));
        if problems.has_errors() { Err(problems) } else { Ok(Self { given, visible, scope }) }
    }
}

impl FileScope {
    pub(crate) fn has_runs(&self) -> bool {
        !self.runs.is_empty()
    }

    fn new(module: &Module, around: &RunContext) -> Self {
        let defaults = module.variables.iter();
        let defaults = defaults.filter_map(|(name, it)| Some((name.clone(), it.default.clone()?)));
        let offered = around.offered.as_written();
        let offered = offered.map(|(name, it)| (name.clone(), with_defaults(module, &name, it)));
        let runs = around.earlier.iter().map(|(name, state)| {
            let outputs = state.outputs.iter().map(|(name, output)| {
                // A mark would fail a module that passes in OpenTofu, which drops it.
                if output.sensitive {
                    conceal(&output.value, around.sources);
                }
                (name.clone(), output.value.unmarked_deep())
            });
            (Str::from(*name), Value::object(outputs))
        });
        Self {
            variables: defaults.chain(offered).collect(),
            runs: runs.collect(),
            functions: Context::new(around.working_dir, around.sources.clone(), Phase::Apply),
        }
    }
}

impl Scope for FileScope {
    fn resolve(&self, reference: &Traversal) -> Result<(Value, usize), Failure> {
        let (known, hint) = match reference.root.as_str() {
            "var" => (
                &self.variables,
                "Here var holds the module's defaults and the values from flags, files and the environment, but not those of a variables block.",
            ),
            "run" => (
                &self.runs,
                "Here run holds, for each module, only the last run that has applied it.",
            ),
            other => {
                let detail = format!("There is nothing named {other:?} here.");
                let problem = Diagnostic::error("Unknown variable", detail);
                return Err(problem.hint("Use var.NAME, run.NAME.OUTPUT and functions.").into());
            }
        };
        let Some(name) = reference.attribute(0) else {
            return Ok((Value::object(known.clone()), 0));
        };
        let value = known.get(name).ok_or_else(|| {
            let detail = format!("{}.{name} has no value.", reference.root.text);
            Diagnostic::error("Unsupported attribute", detail)
                .hint(hint)
                .maybe_hint(did_you_mean(name, known.keys()))
        })?;
        Ok((value.clone(), 1))
    }

    fn call(&self, name: &str, arguments: Vec<Value>) -> Result<Value, Failure> {
        trueup_functions::call(name, arguments, &self.functions)
    }
}

/// Fills in the optional attributes of a declared variable's type.
fn with_defaults(module: &Module, name: &Str, value: Value) -> Value {
    match module.variables.get(name).and_then(|it| it.constraint.as_ref()) {
        Some(constraint) if !value.is_null() => constraint.apply_defaults(value),
        _ => value,
    }
}

/// Keeps diagnostics from showing a secret that goes on without its mark.
fn conceal(secret: &Value, sources: &Sources) {
    if let Some(text) = secret.as_str().filter(|text| text.len() >= SHORTEST_SECRET) {
        sources.conceal_text(text);
    }
    secret.children().for_each(|child| conceal(child, sources));
}
