use trueup_diagnostic::Diagnostic;
use trueup_model::{Import, InstanceAddress, Mode};
use trueup_store::Access;
use trueup_workflow::{RunRequest, Scope, Workflow};

use crate::args::flags::{IGNORE_REMOTE_VERSION, RULES, RUNNING, VARIABLES, WARNINGS, WRITING};
use crate::commands::{Command, CommandContext, Exit, Outcome};
use crate::request::address;

pub(super) const COMMAND: Command = Command {
    name: "import",
    summary: "Record an existing object in the state.",
    details: "The address needs a resource block, which may be empty. The object is not changed.",
    operands: &["ADDRESS", "ID"],
    flags: &[&[RULES, IGNORE_REMOTE_VERSION], VARIABLES, RUNNING, WRITING, WARNINGS],
    unsupported: &["config", "consolidate-errors"],
    run: |context| Box::pin(run(context)),
};

async fn run(context: &CommandContext) -> Outcome {
    let (ui, operands) = (&context.ui, &context.args.operands);
    let address: InstanceAddress = address(&operands[0])?;
    if !address.is_managed() {
        let detail = format!("{address} is not a managed resource, so it cannot be imported.");
        return Err(Diagnostic::error("Invalid address", detail).into());
    }
    let import = Some((address, Import::Id(operands[1].clone())));
    let scope = Scope { import, ..Scope::default() };
    let request = RunRequest { mode: Mode::RefreshOnly, scope, ..RunRequest::default() };
    Workflow::open(context, &request, Access::Apply)
        .await?
        .apply_without_approval(&request)
        .await?;
    ui.paragraph(&ui.green("Import successful!"));
    ui.paragraph("The object is now in the state. Run `trueup plan` to compare it with its block.");
    Ok(Exit::Success)
}
