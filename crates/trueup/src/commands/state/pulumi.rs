//! Moving a stack from Pulumi to trueup, and back.
use trueup_workflow::state_edits::{export_pulumi, import_pulumi};

use crate::args::Command;
use crate::args::flags::{LOCK, LOCK_TIMEOUT, STACK, STATE, WARNINGS};
use crate::context::{Context, Exit, Outcome};

pub(crate) const IMPORT: Command = Command {
    name: "state import-pulumi",
    summary: "Take over the resources of a Pulumi stack.",
    details: "FILE is a stack export or a checkpoint. Nothing in the cloud is changed.",
    operands: &["FILE"],
    flags: &[&[STACK, STATE, LOCK, LOCK_TIMEOUT], WARNINGS],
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

async fn import(context: &Context) -> Outcome {
    let (stack, count) = import_pulumi(context, context.args.operands[0].as_ref()).await?;
    context.show_warnings();
    let done = format!("Imported {count} resources into the stack {stack}.");
    context.ui.paragraph(&context.ui.green(&done));
    context.ui.paragraph("Run `trueup plan` to check that nothing would change.");
    Ok(Exit::Success)
}

async fn export(context: &Context) -> Outcome {
    context.ui.raw(&export_pulumi(context)?);
    Ok(Exit::Success)
}
