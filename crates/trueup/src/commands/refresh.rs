use trueup_diagnostic::Diagnostic;
use trueup_model::Mode;
use trueup_store::Access;

use crate::args::Command;
use crate::args::flags::{
    RULES, RUNNING, STREAM, TARGETING, UNSUPPORTED_WHILE_APPLYING, VARIABLES, WARNINGS, WRITING,
};
use crate::context::{Context, Exit, Outcome};
use crate::workflow::{Request, Workflow};

pub(super) const COMMAND: Command = Command {
    name: "refresh",
    summary: "Bring the state up to date with the real objects.",
    details: "It does not ask. To see the differences first, run `apply -refresh-only`.",
    operands: &[],
    flags: &[&[RULES, STREAM], TARGETING, VARIABLES, RUNNING, WRITING, WARNINGS],
    unsupported: UNSUPPORTED_WHILE_APPLYING,
    run: |context| Box::pin(run(context)),
};

async fn run(context: &Context) -> Outcome {
    let request = Request::from_flags(context, Some(Mode::RefreshOnly))?;
    let mut workflow = Workflow::open(context, &request, Access::Apply).await?;
    if workflow.state().instances.is_empty() {
        let detail = "The state holds no objects, so there is nothing to refresh.";
        context.ui.check(Diagnostic::warning("Empty or non-existent state", detail))?;
    }
    workflow.apply_unasked(&request).await?;
    workflow.show_outputs();
    Ok(Exit::Success)
}
