//! The values of the root module's variables, from flags, files, the environment and prompts.

use std::path::Path;

use trueup_config::{Module, RawValues, RootValues, VariableArgument, VariableSources};
use trueup_diagnostic::{Diagnostic, Diagnostics};

use super::Context;
use crate::{Question, Result};

impl Context {
    pub(crate) fn variable_values(&self, root: &Module) -> (RootValues, Diagnostics) {
        let mut problems = Diagnostics::new();
        let environment = environment(root, &mut problems);
        let from = self.variable_sources(&environment);
        (RootValues::gather(root, &from, &self.sources, &mut problems), problems)
    }

    /// The values that flags, files and the environment offer to every run of every test file.
    pub fn test_variable_values(&self) -> Result<RawValues> {
        let test_dir = Path::new(self.options.tests.as_ref().map_or("", |it| &it.directory));
        let environment: Vec<_> = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect();
        let from = self.variable_sources(&environment);
        self.checked(|found| Some(RawValues::gather(&from, test_dir, &self.sources, found)))
    }

    fn variable_sources<'a>(&'a self, environment: &'a [(String, String)]) -> VariableSources<'a> {
        VariableSources { dir: Path::new("."), environment, arguments: &self.options.variables }
    }

    /// Whether a value with this origin was passed with `-var` or `-var-file`, as opposed to
    /// coming from the environment or from a file that is loaded automatically.
    pub(crate) fn is_variable_flag(&self, origin: &str) -> bool {
        origin == "-var" || self.options.variables.contains(&VariableArgument::File(origin.into()))
    }

    /// Asks for the value of each required variable that has none, until the input ends.
    pub(crate) async fn ask_for_variables(
        &self,
        root: &Module,
        values: &mut RootValues,
    ) -> Result<()> {
        for variable in values.missing(root) {
            let question = Question {
                title: &format!("var.{}", variable.name),
                description: variable.description.as_deref().unwrap_or_default(),
                is_secret: variable.is_secret(),
            };
            let Some(answer) = self.ui.ask(question).await? else { break };
            values.answer(variable, &answer, &self.sources)?;
        }
        Ok(())
    }
}

/// Whether the problem is a malformed `-var` or an unreadable `-var-file`. These are reported even
/// by commands that use no variable values.
pub(crate) fn is_flag_error(problem: &Diagnostic) -> bool {
    matches!(&*problem.summary, "Invalid -var option" | "Failed to read variables file")
}

fn environment(root: &Module, problems: &mut Diagnostics) -> Vec<(String, String)> {
    let names = root.variables.keys().map(|name| format!("TF_VAR_{name}"));
    let entries = names.filter_map(|name| {
        let value = std::env::var_os(&name)?.into_string().map_err(|_| {
            Diagnostic::error("Invalid value for input variable", format!("{name} is not UTF-8."))
                .hint("Encode binary data as text, with base64 for example.")
        });
        Some((name, problems.keep(value)?))
    });
    entries.collect()
}
