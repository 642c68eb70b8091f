use trueup_diagnostic::Diagnostic;
use trueup_model::Mode;
use trueup_store::Access;
use trueup_workflow::Workflow;

use crate::args::flags::{
    RULES, RUNNING, STREAM, TARGETING, UNSUPPORTED_WHILE_APPLYING, VARIABLES, WARNINGS, WRITING,
};
use crate::commands::{Command, CommandContext, Exit, Outcome};
use crate::request::request;

pub(super) const COMMAND: Command = Command {
    name: "refresh",
    summary: "Bring the state up to date with the real objects.",
    details: "It does not ask. To see the differences first, run `apply -refresh-only`.",
    operands: &[],
    flags: &[&[RULES, STREAM], TARGETING, VARIABLES, RUNNING, WRITING, WARNINGS],
    unsupported: UNSUPPORTED_WHILE_APPLYING,
    run: |context| Box::pin(run(context)),
};

async fn run(context: &CommandContext) -> Outcome {
    let request = request(context, Some(Mode::RefreshOnly))?;
    let mut workflow = Workflow::open(context, &request, Access::Apply).await?;
    if workflow.state().instances.is_empty() {
        let detail = "The state holds no objects, so there is nothing to refresh.";
        context.check(Diagnostic::warning("Empty or non-existent state", detail))?;
    }
    workflow.apply_without_approval(&request).await?;
    context.ui.show_outputs(workflow.state());
    Ok(Exit::Success)
}
