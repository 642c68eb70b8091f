use crate::command_line::{Command, manual};
use crate::context::{CommandContext, Exit, Outcome};

pub(super) const COMMAND: Command = Command {
    name: "man",
    summary: "Print the man page.",
    details: "To read it, run: trueup man | man -l -",
    operands: &[],
    flags: &[],
    unsupported: &[],
    run: |context| Box::pin(run(context)),
};

async fn run(context: &CommandContext) -> Outcome {
    context.ui.write(manual::page(super::ALL));
    Ok(Exit::Success)
}
