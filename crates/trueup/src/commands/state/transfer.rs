//! The commands that copy a whole state in or out, as a state file or in Pulumi's formats.
use trueup_workflow::Backend;
use trueup_workflow::state_edits::{export_pulumi, import_pulumi};

use crate::args::flags::{IGNORE_REMOTE_VERSION, LOCKING, STACK, STATE, VARIABLES, WARNINGS};
use crate::commands::{Command, CommandContext, Exit, Flag, Outcome};
use crate::request::read_state_file;

pub(crate) const PULL: Command = Command {
    name: "state pull",
    summary: "Print the state file.",
    details: "It includes sensitive values, and the results of a run that was cut short.",
    operands: &[],
    flags: &[VARIABLES],
    unsupported: &[],
    run: |context| Box::pin(pull(context)),
};

pub(crate) const PUSH: Command = Command {
    name: "state push",
    summary: "Replace the state with a file.",
    details: "It must be a later version of the same state. With -, the standard input is read.",
    operands: &["FILE"],
    flags: &[&[FORCE, IGNORE_REMOTE_VERSION], LOCKING, VARIABLES],
    unsupported: &[],
    run: |context| Box::pin(push(context)),
};

pub(crate) const IMPORT: Command = Command {
    name: "state import-pulumi",
    summary: "Take over the resources of a Pulumi stack.",
    details: "FILE is a stack export or a checkpoint. Nothing in the cloud is changed.",
    operands: &["FILE"],
    flags: &[&[STACK, STATE], LOCKING, WARNINGS],
    unsupported: &[],
    run: |context| Box::pin(import(context)),
};

pub(crate) const EXPORT: Command = Command {
    name: "state export-pulumi",
    summary: "List a stack's resources for `pulumi import --file`.",
    details: "Nothing is changed.",
    operands: &[],
    flags: &[&[STACK, STATE]],
    unsupported: &[],
    run: |context| Box::pin(export(context)),
};

const FORCE: Flag = Flag::switch("force", "Accept another lineage, or an older serial.");

async fn pull(context: &CommandContext) -> Outcome {
    context.ui.raw(&*String::from_utf8_lossy(&Backend::find(context)?.pull(context)?));
    Ok(Exit::Success)
}

async fn push(context: &CommandContext) -> Outcome {
    let (backend, path) = (Backend::find(context)?, &context.args.operands[0]);
    backend.push(context, &read_state_file(path)?, context.args.is_on(&FORCE)).await?;
    Ok(Exit::Success)
}

async fn import(context: &CommandContext) -> Outcome {
    let (stack, count) = import_pulumi(context, context.args.operands[0].as_ref()).await?;
    context.show_warnings();
    let done = format!("Imported {count} resources into the stack {stack}.");
    context.ui.paragraph(&context.ui.green(&done));
    context.ui.paragraph("Run `trueup plan` to check that nothing would change.");
    Ok(Exit::Success)
}

async fn export(context: &CommandContext) -> Outcome {
    context.ui.raw(export_pulumi(context)?);
    Ok(Exit::Success)
}
