//! The values that last for a whole test file: its variables, and the outputs of its runs.

use std::collections::{BTreeMap, BTreeSet};

use trueup_config::{RawValues, RootValues, TestDialect, TestFile, Variable};
use trueup_diagnostic::{Diagnostic, Diagnostics, Sources};
use trueup_value::{Marks, Str, Value};

use super::{FileScope, conceal};
use crate::SuiteContext;

/// Only Terraform's dialect reads these values. OpenTofu's works them out again for each run.
pub struct FileValues {
    pub(super) scope: FileScope,
    /// The values from flags, files and the environment that this file gets.
    pub(super) offered: RawValues,
    /// The names that the file, or a module that it runs, declares as sensitive or ephemeral.
    secret_names: BTreeSet<Str>,
    sources: Sources,
}

impl FileValues {
    pub fn new(file: &TestFile, dialect: TestDialect, suite: &SuiteContext) -> Self {
        // Terraform keeps the test directory's variables files from the files in the root module.
        let offered = match dialect == TestDialect::Terraform && !file.path.contains('/') {
            true => suite.offered.without_test_directory(),
            false => suite.offered.clone(),
        };
        let modules = file.runs.iter().map(|run| &suite.tree(run).root().module);
        let declared = modules.flat_map(|it| it.variables.values()).chain(file.declared.values());
        let secret_names = declared.filter(|it| it.is_secret()).map(|it| it.name.clone()).collect();
        let (scope, sources) = (FileScope::empty(dialect, suite), suite.sources.clone());
        let mut values = Self { scope, offered, secret_names, sources };
        if dialect == TestDialect::Terraform {
            let secrets = values.offered.as_written().filter(|(name, _)| values.is_secret(name));
            secrets.for_each(|(_, value)| conceal(&value, suite.sources));
            let external = values.offered.as_parsed().filter(|(name, _)| !file.defines(name));
            Vec::from_iter(external).into_iter().for_each(|(name, it)| values.set(name, it));
        }
        values
    }

    pub fn dialect(&self) -> TestDialect {
        self.scope.dialect
    }

    /// The outputs of each run that has ended, as an object.
    pub fn runs(&self) -> &BTreeMap<Str, Value> {
        &self.scope.runs
    }

    pub fn record_run(&mut self, name: Str, outputs: BTreeMap<Str, Value>) {
        // The other marks say which instances a value came from, and mean nothing in another run.
        let outputs = outputs.into_iter().map(|(name, value)| {
            let Marks { sensitive, ephemeral, .. } = value.deep_marks();
            let marks = Marks { sensitive, ephemeral, ..Marks::default() };
            (name, value.unmarked_deep().with_marks(&marks))
        });
        self.scope.runs.insert(name, Value::object(outputs));
    }

    pub(crate) fn is_secret(&self, name: &str) -> bool {
        self.secret_names.contains(name)
    }

    /// Evaluates one of the file's variables. What it refers to must have its value already.
    pub(crate) fn evaluate(&mut self, file: &TestFile, name: &Str) -> Result<(), Diagnostics> {
        let value = match file.variables.get(name) {
            Some(expr) => expr.evaluate(&self.scope)?,
            None => self.declared_value(&file.declared[name])?,
        };
        self.set(name.clone(), value);
        Ok(())
    }

    fn declared_value(&self, variable: &Variable) -> Result<Value, Diagnostics> {
        let (name, mut values) = (&variable.name, RootValues::default());
        self.offered.give(variable, &mut values, &self.sources)?;
        let value =
            variable.prepare(values.given.remove(name).map(|it| it.value)).map_err(|why| {
                Diagnostic::error(
                    "Required variable not set",
                    format!("var.{name} is not set: {why}."),
                )
                .at(variable.span)
                .hint(format!("Set it with -var, -var-file or TF_VAR_{name}."))
            })?;
        // Terraform gives this value no sensitive mark, and a mark would fail modules that pass
        // there. Its text is concealed instead.
        let marks = Marks { ephemeral: variable.ephemeral, ..Marks::default() };
        Ok(value.unmarked_deep().with_marks(&marks))
    }

    fn set(&mut self, name: Str, value: Value) {
        if self.is_secret(&name) {
            conceal(&value, &self.sources);
        }
        self.scope.variables.insert(name, value);
    }
}
