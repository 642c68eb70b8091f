use trueup_config::{Config, TestFile};
use trueup_diagnostic::{Diagnostic, did_you_mean};
use trueup_test_files::Status;

use crate::args::flags::{
    CALL_TIMEOUT, PARALLELISM, RULES, STREAM, TEST_DIRECTORY, VAR, VAR_FILE, WARNINGS,
};
use crate::args::{Command, Flag, Takes};
use crate::context::{Context, Exit, Outcome};
use crate::installed::{HeadStart, Installed};
use crate::project::{Project, Values};
use crate::testing::Suite;

pub(super) const COMMAND: Command = Command {
    name: "test",
    summary: "Run the module's test files.",
    details: "A run that applies creates real objects, unless their provider is mocked. They are \
              destroyed when its file ends. The backend and its state are never touched.",
    operands: &[],
    flags: &[
        &[FILTER, TEST_DIRECTORY, VERBOSE, STREAM, VAR, VAR_FILE, RULES, PARALLELISM, CALL_TIMEOUT],
        WARNINGS,
    ],
    unsupported: &["consolidate-errors", "junit-xml", "cloud-run"],
    run: |context| Box::pin(run(context)),
};

const FILTER: Flag = Flag::new("filter", Takes::Path, "Run only this test file. May be repeated.");
const VERBOSE: Flag = Flag::switch("verbose", "Show the plan or the state of each run.");

async fn run(context: &Context) -> Outcome {
    let head_start = HeadStart::begin(context);
    let mut project = Project::load(context, Values::Static).await?;
    let root = project.configuration(context)?.config.clone();
    if context.args.value(&RULES) != Some("off") {
        project.read_rules()?;
    }
    let files = chosen(context, &root);
    let installed = Installed::find(context, &project.requirements(), head_start)?;
    let suite = Suite::new(context, &project, installed, context.args.is_on(&VERBOSE))?;
    Ok(if suite.run(&files).await == Status::Pass { Exit::Success } else { Exit::Failure })
}

fn chosen<'a>(context: &Context, root: &'a Config) -> Vec<&'a TestFile> {
    let wanted: Vec<_> =
        context.args.values(&FILTER).map(|it| it.trim_start_matches("./")).collect();
    let paths = || root.tests.iter().map(|file| &*file.path);
    for name in wanted.iter().filter(|name| !paths().any(|path| path == **name)) {
        let warning = Diagnostic::warning("Unknown test file", format!("No test file is {name}."))
            .hint("Give its path from the root module, such as tests/main.tftest.hcl.")
            .maybe_hint(did_you_mean(name, paths()));
        _ = context.ui.check(warning);
    }
    root.tests.iter().filter(|file| wanted.is_empty() || wanted.contains(&&*file.path)).collect()
}
