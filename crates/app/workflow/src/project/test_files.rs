//! What a project's test files add to loading it.

use std::path::Path;

use trueup_config::{OfferedValues, TestSearch, VariableSources};
use trueup_diagnostic::Diagnostics;

use super::variables;
use crate::args::flags::{NO_TESTS, TEST_DIRECTORY};
use crate::context::Context;

/// `None` if the command has no use for test files.
pub(super) fn search(context: &Context) -> Option<TestSearch> {
    let args = &context.args;
    let takes_directory = args.command.flags().any(|flag| flag.name == TEST_DIRECTORY.name);
    (takes_directory && !args.is_on(&NO_TESTS)).then(|| TestSearch {
        directory: directory(context).into(),
        skips_broken: matches!(args.command.name, "init" | "get"),
    })
}

/// The values that flags, files and the environment offer to every run.
pub(crate) fn offered_values(context: &Context) -> Result<OfferedValues, Diagnostics> {
    let environment = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let (environment, arguments): (Vec<_>, _) =
        (environment.collect(), variables::arguments(context));
    let from =
        VariableSources { dir: Path::new("."), environment: &environment, arguments: &arguments };
    let (tests, sources) = (Path::new(directory(context)), &context.ui.sources);
    context.ui.checked(|problems| Some(OfferedValues::gather(&from, tests, sources, problems)))
}

fn directory(context: &Context) -> &str {
    context.args.value(&TEST_DIRECTORY).unwrap_or(TestSearch::DEFAULT_DIRECTORY)
}
