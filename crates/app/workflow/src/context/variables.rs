//! The values of the root module's variables, from flags, files, the environment and prompts.

use std::path::Path;

use trueup_config::{Module, RootValues, VariableArgument, VariableSources};
use trueup_diagnostic::{Diagnostic, Diagnostics};

use crate::args::flags::{VAR, VAR_FILE};
use crate::context::Context;
use crate::ui::Question;

pub(super) fn gather(context: &Context, root: &Module) -> (RootValues, Diagnostics) {
    let mut problems = Diagnostics::new();
    let arguments = arguments(context);
    let environment = environment(root, &mut problems);
    let from =
        VariableSources { dir: Path::new("."), environment: &environment, arguments: &arguments };
    (RootValues::gather(root, &from, &context.ui.sources, &mut problems), problems)
}

/// Whether a value's origin is a flag, and not something that merely lies around.
pub(super) fn is_flag(context: &Context, origin: &str) -> bool {
    origin == "-var" || context.args.values(&VAR_FILE).any(|path| path == origin)
}

/// Whether the problem is with a flag itself, and so counts even if no value is used.
pub(super) fn is_misuse(problem: &Diagnostic) -> bool {
    matches!(&*problem.summary, "Invalid -var option" | "Failed to read variables file")
}

/// Asks for each missing value, until the input ends.
pub(super) async fn ask(
    context: &Context,
    root: &Module,
    values: &mut RootValues,
) -> Result<(), Diagnostics> {
    for variable in values.missing(root) {
        let question = Question {
            title: &format!("var.{}", variable.name),
            description: variable.description.as_deref().unwrap_or_default(),
            is_secret: variable.is_secret(),
        };
        let Some(answer) = context.ui.ask(question, &context.signals).await? else { break };
        values.answer(variable, &answer, &context.ui.sources)?;
    }
    Ok(())
}

pub(super) fn arguments(context: &Context) -> Vec<VariableArgument> {
    let argument = |(name, value): (&str, &str)| match name {
        _ if name == VAR.name => Some(VariableArgument::Assignment(value.into())),
        _ if name == VAR_FILE.name => Some(VariableArgument::File(value.into())),
        _ => None,
    };
    context.args.given().filter_map(argument).collect()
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
