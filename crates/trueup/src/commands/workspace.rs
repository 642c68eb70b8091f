//! The commands that list, create, select and delete workspaces.
use trueup_workflow::workspaces::{self, Selection};

use crate::args::flags::{LOCKING, VARIABLES};
use crate::commands::{Command, CommandContext, Exit, Flag, Outcome, Takes};
use crate::request::read_state_file;

pub(super) const LIST: Command = Command {
    name: "workspace list",
    summary: "List the workspaces.",
    details: "Each has a state of its own. A star marks the selected one.",
    operands: &[],
    flags: &[VARIABLES],
    unsupported: &[],
    run: |context| Box::pin(list(context)),
};

pub(super) const SHOW: Command = Command {
    name: "workspace show",
    summary: "Show the name of the selected workspace.",
    details: "TF_WORKSPACE overrides the selection.",
    run: |context| Box::pin(show(context)),
    ..LIST
};

pub(super) const NEW: Command = Command {
    name: "workspace new",
    summary: "Create a workspace, and select it.",
    details: "Its state is empty, unless -state is given.",
    operands: &["NAME"],
    flags: &[&[COPY], LOCKING, VARIABLES],
    unsupported: &[],
    run: |context| Box::pin(new(context)),
};

pub(super) const SELECT: Command = Command {
    name: "workspace select",
    summary: "Select a workspace.",
    details: "Later commands in this directory use its state.",
    flags: &[&[OR_CREATE], VARIABLES],
    run: |context| Box::pin(select(context)),
    ..NEW
};

pub(super) const DELETE: Command = Command {
    name: "workspace delete",
    summary: "Delete a workspace and its state.",
    details: "No object is destroyed.",
    flags: &[&[FORCE], LOCKING, VARIABLES],
    run: |context| Box::pin(delete(context)),
    ..NEW
};

const COPY: Flag = Flag::new("state", Takes::Path, "Start from a copy of this state file.");
const OR_CREATE: Flag = Flag::switch("or-create", "Create it if it does not exist.");
const FORCE: Flag = Flag::switch("force", "Delete it even if its state holds objects.");

async fn list(context: &CommandContext) -> Outcome {
    let (names, selected) = (workspaces::list(context)?, context.workspace()?);
    let row = |name: &String| format!("{} {name}\n", if name == selected { '*' } else { ' ' });
    context.ui.raw(names.iter().map(row).collect::<String>() + "\n");
    if context.overriding_workspace().is_some() {
        context.ui.paragraph(
            "The active workspace is being overridden using the TF_WORKSPACE environment\nvariable.",
        );
    }
    Ok(Exit::Success)
}

async fn show(context: &CommandContext) -> Outcome {
    context.ui.line(workspaces::selected(context)?);
    Ok(Exit::Success)
}

async fn new(context: &CommandContext) -> Outcome {
    let name = &context.args.operands[0];
    let copy_of = context.args.value(&COPY).filter(|it| !it.is_empty());
    workspaces::create(context, name, copy_of.map(read_state_file).transpose()?).await?;
    show_created(context, name, copy_of.is_none())
}

fn show_created(CommandContext { ui, .. }: &CommandContext, name: &str, is_empty: bool) -> Outcome {
    ui.line(&ui.green(&format!("Created and switched to workspace {name:?}!")));
    if is_empty {
        ui.paragraph("Its state is empty, so a plan here sees no existing objects.");
    }
    Ok(Exit::Success)
}

async fn select(context: &CommandContext) -> Outcome {
    let (name, ui) = (&context.args.operands[0], &context.ui);
    match workspaces::select(context, name, context.args.is_on(&OR_CREATE)).await? {
        Selection::Created => return show_created(context, name, true),
        Selection::Switched => ui.line(&ui.green(&format!("Switched to workspace {name:?}."))),
        Selection::Unchanged => {}
    }
    Ok(Exit::Success)
}

async fn delete(context: &CommandContext) -> Outcome {
    let name = &context.args.operands[0];
    workspaces::delete(context, name, context.args.is_on(&FORCE)).await?;
    context.ui.line(&context.ui.green(&format!("Deleted workspace {name:?}!")));
    context.show_warnings();
    Ok(Exit::Success)
}
