use trueup_test_files::Status;
use trueup_test_runner::{Suite, VerboseFormat};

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
        &[FILTER, TEST_DIRECTORY, VERBOSE, STREAM, VAR, VAR_FILE, RULES, PARALLELISM, CALL_TIMEOUT],
        WARNINGS,
    ],
    unsupported: &["consolidate-errors", "junit-xml", "cloud-run"],
    run: |context| Box::pin(run(context)),
};

const FILTER: Flag = Flag::new("filter", Takes::Path, "Run only this test file. May be repeated.");
const VERBOSE: Flag = Flag::switch("verbose", "Show the plan or the state of each run.");

async fn run(context: &CommandContext) -> Outcome {
    let CommandContext { args, ui, .. } = context;
    let format =
        if ui.is_streaming() { VerboseFormat::Json } else { VerboseFormat::Text(ui.color()) };
    let (printer, filters) = (TestPrinter(ui), Vec::from_iter(args.values(&FILTER)));
    let suite = Suite::load(context, &printer, args.is_on(&VERBOSE).then_some(format)).await?;
    Ok(if suite.run(&filters).await == Status::Pass { Exit::Success } else { Exit::Failure })
}
