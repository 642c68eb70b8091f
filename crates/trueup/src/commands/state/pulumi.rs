//! Moving a stack from Pulumi to trueup, and back.

use std::path::Path;
use std::rc::Rc;

use trueup_diagnostic::Diagnostic;
use trueup_model::state::Edit;
use trueup_pulumi_host::{Checkpoint, Stack, import_list};
use trueup_store::Access;

use crate::args::Command;
use crate::args::flags::{LOCK, LOCK_TIMEOUT, STACK, STATE, WARNINGS};
use crate::backend::Backend;
use crate::context::{Context, Exit, Outcome};
use crate::installed::{HeadStart, Installed};
use crate::project::{Scope, stack};

pub(super) const IMPORT: Command = Command {
    name: "state import-pulumi",
    summary: "Take over the resources of a Pulumi stack.",
    details: "FILE is a stack export or a checkpoint. Nothing in the cloud is changed.",
    operands: &["FILE"],
    flags: &[&[STACK, STATE, LOCK, LOCK_TIMEOUT], WARNINGS],
    unsupported: &[],
    run: |context| Box::pin(import(context)),
};

pub(super) const EXPORT: Command = Command {
    name: "state export-pulumi",
    summary: "List a stack's resources for `pulumi import --file`.",
    details: "Nothing is changed.",
    operands: &[],
    flags: &[&[STACK, STATE]],
    unsupported: &[],
    run: |context| Box::pin(export(context)),
};

async fn import(context: &Context) -> Outcome {
    let stack = required_stack(context)?;
    let checkpoint = Checkpoint::read(Path::new(&context.args.operands[0]))?;
    let backend = Backend::find(context)?;
    let (held, current) = backend.hold(context, Access::Apply).await?;
    if !current.state.instances.is_empty() {
        let detail = format!("The state of the stack {} already has resources.", stack.name);
        let problem = Diagnostic::error("State is not empty", detail);
        return Err(problem.hint("To start again, move the state's folder away first.").into());
    }
    let requirements = checkpoint.providers().into_iter().map(|it| (it, Default::default()));
    let installed = Installed::find(context, &requirements.collect(), HeadStart::default())?;
    let options = stack::options(context, Scope::default(), Rc::new(|_| {}));
    let (edits, problems) =
        checkpoint.edits(stack.clone(), installed.providers.clone(), options).await;
    context.ui.check(problems)?;
    let count = edits.iter().filter(|edit| matches!(edit, Edit::Put { .. })).count();
    held.journal().append(edits).await?;
    held.release()?;
    context.ui.show_warnings();
    let done = format!("Imported {count} resources into the stack {}.", stack.name);
    context.ui.paragraph(&context.ui.green(&done));
    context.ui.paragraph("Run `trueup plan` to check that nothing would change.");
    Ok(Exit::Success)
}

async fn export(context: &Context) -> Outcome {
    required_stack(context)?;
    let current = Backend::find(context)?.read(context)?;
    context.ui.raw(&import_list(&current.state)?);
    Ok(Exit::Success)
}

fn required_stack(context: &Context) -> Result<&Stack, Diagnostic> {
    context.stack()?.ok_or_else(|| {
        Diagnostic::error("No Pulumi project", "This directory has no Pulumi.yaml.")
            .hint("Run the command in the program's directory.")
    })
}
