//! The names that a test file's own expressions can use.

use std::collections::BTreeMap;

use trueup_config::TestDialect;
use trueup_diagnostic::{Diagnostic, did_you_mean};
use trueup_functions::{Context, Phase};
use trueup_hcl::{Failure, Scope, Traversal, traverse};
use trueup_value::{Str, Value};

use crate::SuiteContext;

/// Resolves `var`, `run` and functions in every part of a test file except its assertions.
#[derive(Clone)]
pub(crate) struct FileScope {
    pub(super) dialect: TestDialect,
    pub(super) variables: BTreeMap<Str, Value>,
    pub(super) runs: BTreeMap<Str, Value>,
    functions: Context,
}

impl FileScope {
    pub(super) fn empty(dialect: TestDialect, suite: &SuiteContext) -> Self {
        let functions = Context::new(suite.working_dir, suite.sources.clone(), Phase::Apply);
        Self { dialect, variables: BTreeMap::new(), runs: BTreeMap::new(), functions }
    }

    pub(crate) fn dialect(&self) -> TestDialect {
        self.dialect
    }

    pub(crate) fn has_runs(&self) -> bool {
        !self.runs.is_empty()
    }

    /// The scope for the values of mocks and overrides, which has functions and no names.
    pub(crate) fn only_functions(&self) -> impl Scope {
        OnlyFunctions(self)
    }

    fn missing(&self, root: &str, name: &str) -> Diagnostic {
        let (summary, hint) = match (self.dialect, root) {
            (TestDialect::OpenTofu, "var") => (
                "Unsupported attribute",
                "In OpenTofu, var holds the module's defaults and the values from flags, files and the environment, but not those of a variables block.",
            ),
            (TestDialect::OpenTofu, _) => (
                "Unsupported attribute",
                "In OpenTofu, run holds, for each module, only the last run that has applied it.",
            ),
            (TestDialect::Terraform, "var") => (
                "Reference to unavailable variable",
                "Set it in the file's variables block, in a variable block, or with -var.",
            ),
            (TestDialect::Terraform, _) => {
                ("Reference to unknown run block", "Name a run that is above this one in the file.")
            }
        };
        Diagnostic::error(summary, format!("{root}.{name} has no value.")).hint(hint)
    }
}

impl Scope for FileScope {
    fn resolve(&self, reference: &Traversal) -> Result<(Value, usize), Failure> {
        let root = reference.root.as_str();
        let known = match root {
            "var" => &self.variables,
            "run" => &self.runs,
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
            let problem = self.missing(root, name).maybe_hint(did_you_mean(name, known.keys()));
            // Terraform checks references before it evaluates, so `try` cannot catch this there.
            match self.dialect {
                TestDialect::OpenTofu => Failure::from(problem),
                TestDialect::Terraform => Failure::from(problem).fatal(),
            }
        })?;
        let read = || traverse(value.clone(), &reference.steps[1..]);
        if root == "run" && read().is_ok_and(|it| !it.is_wholly_known()) {
            let detail = format!("{reference} is not known, because that run did not apply it.");
            let problem = Diagnostic::error("Reference to unknown value", detail);
            let hint = format!("Set command = apply in the run {name:?}.");
            return Err(Failure::from(problem.hint(hint)).fatal());
        }
        Ok((value.clone(), 1))
    }

    fn call(&self, name: &str, arguments: Vec<Value>) -> Result<Value, Failure> {
        trueup_functions::call(name, arguments, &self.functions)
    }
}

struct OnlyFunctions<'a>(&'a FileScope);

impl Scope for OnlyFunctions<'_> {
    fn resolve(&self, reference: &Traversal) -> Result<(Value, usize), Failure> {
        let detail = format!("A mock or an override cannot read {reference}.");
        let problem = Diagnostic::error("Variables not allowed", detail);
        Err(problem.hint("Use only constants and functions here.").into())
    }

    fn call(&self, name: &str, arguments: Vec<Value>) -> Result<Value, Failure> {
        self.0.call(name, arguments)
    }
}
