use trueup_report::validation_json;
use trueup_workflow::analysis::validate;

use crate::args::flags::{JSON, NO_TESTS, TEST_DIRECTORY, TIMINGS, VARIABLES, WARNINGS};
use crate::commands::{Command, CommandContext, Exit, Outcome};

pub(super) const COMMAND: Command = Command {
    name: "validate",
    summary: "Check the configuration against its providers' schemas.",
    details: "It needs `init`, but no state, variables or credentials.",
    operands: &[],
    flags: &[&[JSON, NO_TESTS, TEST_DIRECTORY, TIMINGS], VARIABLES, WARNINGS],
    unsupported: &["consolidate-errors"],
    run: |context| Box::pin(run(context)),
};

async fn run(context: &CommandContext) -> Outcome {
    let (ui, result) = (&context.ui, validate(context).await);
    let mut problems = context.take_warnings();
    let exit = if result.is_ok() { Exit::Success } else { Exit::Failure };
    problems.extend(result.err().unwrap_or_default());
    if context.args.is_on(&JSON) {
        ui.line(&validation_json(&problems, &ui.sources));
        return Ok(exit);
    }
    let caveat = match problems.is_empty() {
        true => "",
        false => ", but there were some validation warnings as shown above",
    };
    context.check(problems)?;
    context.show_warnings();
    ui.line(&format!("{} The configuration is valid{caveat}.", ui.green("Success!")));
    Ok(exit)
}
