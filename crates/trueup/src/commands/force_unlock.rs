use trueup_diagnostic::Diagnostic;
use trueup_workflow::Backend;

use crate::args::flags::VARIABLES;
use crate::commands::{Command, CommandContext, Exit, Flag, Outcome};

pub(super) const COMMAND: Command = Command {
    name: "force-unlock",
    summary: "Release a lock that its holder has left behind.",
    details: "The error about a held lock gives its id. A local state's lock ends with its process.",
    operands: &["LOCK_ID"],
    flags: &[&[FORCE], VARIABLES],
    unsupported: &[],
    run: |context| Box::pin(run(context)),
};

const FORCE: Flag = Flag::switch("force", "Do not ask for confirmation.");

async fn run(context: &CommandContext) -> Outcome {
    let backend = Backend::find(context)?;
    if backend.is_remote() && !context.args.is_on(&FORCE) && !is_approved(context).await? {
        context.ui.line("force-unlock cancelled.");
        return Ok(Exit::Failure);
    }
    backend.force_unlock(context, &context.args.operands[0])?;
    context.ui.line(&context.ui.green("The state has been successfully unlocked!"));
    Ok(Exit::Success)
}

async fn is_approved(context: &CommandContext) -> Result<bool, Diagnostic> {
    let description = "If the lock's holder is still running, two runs may then change the same \
                       objects.\nOnly 'yes' will be accepted to confirm.";
    let hint = "Where nobody can answer, pass -force.";
    if !context.options.may_ask {
        let detail = "Input is switched off, so the lock was left as it is.";
        return Err(Diagnostic::error("No approval", detail).hint(hint));
    }
    context.confirm("Do you really want to force-unlock?", description, hint).await
}
