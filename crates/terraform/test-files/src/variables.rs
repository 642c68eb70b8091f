//! Evaluates the variables of one test run.

use std::collections::BTreeMap;

use trueup_config::{GivenValue, Module, RootValues, TestFile, TestRun};
use trueup_diagnostic::{Diagnostic, Diagnostics, Sources, did_you_mean};
use trueup_functions::{Context, Phase};
use trueup_hcl::{Failure, Scope, Traversal};
use trueup_value::{Marks, Str, Type, Value};

use crate::RunContext;

/// Shorter secrets are not concealed, because they would match unrelated text by chance.
const SHORTEST_SECRET: usize = 4;

pub(crate) struct Variables {
    /// The values of the module's input variables.
    pub given: RootValues,
    /// The values that assertions see, including variables that the module does not declare. As in
    /// OpenTofu, they are not converted to the declared types.
    pub visible: BTreeMap<Str, Value>,
    /// The scope for the test file's `provider` and `mock_provider` blocks.
    pub scope: FileScope,
}

/// Resolves `var`, `run` and functions in every part of a test file except its assertions.
pub(crate) struct FileScope {
    variables: BTreeMap<Str, Value>,
    runs: BTreeMap<Str, Value>,
    functions: Context,
}

impl Variables {
    /// The run's `variables` block takes precedence over the file's, and both take precedence over
    /// flags, files and the environment.
    pub(crate) fn evaluate(
        file: &TestFile,
        run: &TestRun,
        module: &Module,
        context: &RunContext,
    ) -> Result<Self, Diagnostics> {
        let mut scope = FileScope::new(module, context);
        let (mut given, mut problems) = (RootValues::default(), Diagnostics::new());
        let mut visible = scope.variables.clone();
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
                problems.keep(context.offered.give(variable, &mut given, context.sources));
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
        secrets.for_each(|(_, value)| conceal(value, context.sources));
        if problems.has_errors() { Err(problems) } else { Ok(Self { given, visible, scope }) }
    }
}

impl FileScope {
    pub(crate) fn has_runs(&self) -> bool {
        !self.runs.is_empty()
    }

    fn new(module: &Module, context: &RunContext) -> Self {
        let defaults = module.variables.iter();
        let defaults = defaults.filter_map(|(name, it)| Some((name.clone(), it.default.clone()?)));
        let offered = context.offered.as_written();
        let offered = offered.map(|(name, it)| (name.clone(), with_defaults(module, &name, it)));
        let runs = context.earlier.iter().map(|(name, state)| {
            let outputs = state.outputs.iter().map(|(name, output)| {
                // OpenTofu drops the sensitive mark here, and keeping it would fail modules that
                // pass there. So the value is unmarked, and its text is concealed instead.
                if output.sensitive {
                    conceal(&output.value, context.sources);
                }
                (name.clone(), output.value.unmarked_deep())
            });
            (Str::from(*name), Value::object(outputs))
        });
        Self {
            variables: defaults.chain(offered).collect(),
            runs: runs.collect(),
            functions: Context::new(context.working_dir, context.sources.clone(), Phase::Apply),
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

/// Fills in the defaults of optional attributes, if the module declares the variable with a type.
fn with_defaults(module: &Module, name: &Str, value: Value) -> Value {
    match module.variables.get(name).and_then(|it| it.constraint.as_ref()) {
        Some(constraint) if !value.is_null() => constraint.apply_defaults(value),
        _ => value,
    }
}

/// Keeps diagnostics from showing the text of a secret that has lost its sensitive mark.
fn conceal(secret: &Value, sources: &Sources) {
    if let Some(text) = secret.as_str().filter(|text| text.len() >= SHORTEST_SECRET) {
        sources.conceal_text(text);
    }
    secret.children().for_each(|child| conceal(child, sources));
}
