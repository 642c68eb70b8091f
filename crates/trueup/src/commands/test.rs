use trueup_test_files::Status;
use trueup_test_runner::{Suite, VerboseFormat, junit_xml};
use trueup_workflow::{DEFAULT_PARALLELISM, cannot};

use crate::args::flags::{
    CALL_TIMEOUT, PARALLELISM, RULES, STREAM, TEST_DIRECTORY, VAR, VAR_FILE, WARNINGS,
};
use crate::commands::{Command, CommandContext, Exit, Flag, Outcome, Takes};
use crate::ui::TestPrinter;

pub(super) const COMMAND: Command = Command {
    name: "test",
    summary: "Run the module's test files.",
    details: "A run that applies creates real objects, unless their provider is mocked. They are \
              destroyed when its file ends. The backend and its state are never touched.",
    operands: &[],
    flags: &[
        &[FILTER, TEST_DIRECTORY, VERBOSE, STREAM, JUNIT_XML, VAR, VAR_FILE, RULES],
        &[PARALLELISM, RUN_PARALLELISM, CALL_TIMEOUT],
        WARNINGS,
    ],
    unsupported: &["consolidate-errors", "cloud-run"],
    run: |context| Box::pin(run(context)),
};

const FILTER: Flag = Flag::new("filter", Takes::Path, "Run only this test file. May be repeated.");
const VERBOSE: Flag = Flag::switch("verbose", "Show the plan or the state of each run.");
const JUNIT_XML: Flag =
    Flag::new("junit-xml", Takes::Path, "Also write the results to this file, as JUnit XML.");
const RUN_PARALLELISM: Flag = Flag::new(
    "run-parallelism",
    Takes::Text("N"),
    "Work on this many parallel runs at once. Default 10.",
);

async fn run(context: &CommandContext) -> Outcome {
    let CommandContext { args, ui, .. } = context;
    let format =
        if ui.is_streaming() { VerboseFormat::Json } else { VerboseFormat::Text(ui.color()) };
    let (printer, filters) = (TestPrinter(ui), Vec::from_iter(args.values(&FILTER)));
    let verbose = args.is_on(&VERBOSE).then_some(format);
    let limit = args.number(&RUN_PARALLELISM)?.filter(|it| *it > 0).unwrap_or(DEFAULT_PARALLELISM);
    let suite = Suite::load(context, &printer, verbose, limit).await?;
    let result = suite.run(&filters).await;
    if let Some(path) = args.value(&JUNIT_XML) {
        let written = junit_xml(&result, &ui.sources).and_then(|xml| std::fs::write(path, xml));
        written.map_err(cannot("write", path))?;
    }
    Ok(if result.status == Status::Pass { Exit::Success } else { Exit::Failure })
}
