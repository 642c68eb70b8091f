//! Listing, making, choosing and deleting workspaces.

use trueup_diagnostic::{Diagnostic, Diagnostics, did_you_mean};
use trueup_store::Access;

use crate::args::flags::{LOCKING, VARIABLES};
use crate::args::{Command, Flag, Takes};
use crate::backend::{Backend, DEFAULT_WORKSPACE, Workspaces, valid_workspace};
use crate::context::{Context, Exit, Outcome};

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

async fn list(context: &Context) -> Outcome {
    let (names, selected) = (Workspaces::find(context)?.names()?, context.workspace()?);
    let row = |name: &String| format!("{} {name}\n", if name == selected { '*' } else { ' ' });
    context.ui.raw(&(names.iter().map(row).collect::<String>() + "\n"));
    if context.overriding_workspace().is_some() {
        context.ui.paragraph(
            "The active workspace is being overridden using the TF_WORKSPACE environment\nvariable.",
        );
    }
    Ok(Exit::Success)
}

async fn show(context: &Context) -> Outcome {
    Workspaces::refuse_stacks(context)?;
    context.ui.line(context.workspace()?);
    Ok(Exit::Success)
}

async fn new(context: &Context) -> Outcome {
    let name = valid_workspace(&context.args.operands[0])?;
    if context.overriding_workspace().is_some_and(|it| it != name) {
        return Err(overridden());
    }
    let workspaces = Workspaces::find(context)?;
    if workspaces.names()?.iter().any(|it| it == name) {
        let detail = format!("Workspace {name:?} already exists.");
        let problem = Diagnostic::error("Cannot create the workspace", detail);
        return Err(problem.hint("Use it with `trueup workspace select`.").into());
    }
    create(context, &workspaces, name).await
}

async fn create(context: &Context, workspaces: &Workspaces, name: &str) -> Outcome {
    let copy = context.args.value(&COPY).filter(|it| !it.is_empty());
    let copy = copy.map(|path| Backend::of_file(path).incoming(context, path)).transpose()?;
    let is_empty = copy.is_none();
    workspaces.create(context, name, copy).await?;
    context.select_workspace(name)?;
    context.ui.line(&context.ui.green(&format!("Created and switched to workspace {name:?}!")));
    if is_empty {
        context.ui.paragraph("Its state is empty, so a plan here sees no existing objects.");
    }
    Ok(Exit::Success)
}

async fn select(context: &Context) -> Outcome {
    let name = valid_workspace(&context.args.operands[0])?;
    if context.overriding_workspace().is_some() {
        return Err(overridden());
    }
    let workspaces = Workspaces::find(context)?;
    match absence(&workspaces, name)? {
        Some(_) if context.args.is_on(&OR_CREATE) => {
            return create(context, &workspaces, name).await;
        }
        Some(problem) => return Err(problem.into()),
        None if context.workspace().is_ok_and(|it| it == name) => {}
        None => {
            context.select_workspace(name)?;
            context.ui.line(&context.ui.green(&format!("Switched to workspace {name:?}.")));
        }
    }
    Ok(Exit::Success)
}

async fn delete(context: &Context) -> Outcome {
    let name = valid_workspace(&context.args.operands[0])?;
    let workspaces = Workspaces::find(context)?;
    context.ui.check(Diagnostics::from_iter(absence(&workspaces, name)?))?;
    let refusal = |detail: String| Diagnostic::error("Cannot delete the workspace", detail);
    if name == DEFAULT_WORKSPACE {
        return Err(refusal("The default workspace always exists.".into()).into());
    }
    if name == context.workspace()? {
        let problem = refusal(format!("Workspace {name:?} is your active workspace."));
        return Err(problem.hint("Select another first.").into());
    }
    let (held, current) = workspaces.backend(name)?.hold(context, Access::Apply).await?;
    let managed = current.state.addresses().into_iter().filter(|it| it.is_managed());
    let list: String = managed.map(|address| format!("\n  - {address}")).collect();
    if !list.is_empty() {
        let detail = format!("Workspace {name:?} tracks these, which may still exist:{list}");
        context.ui.check(match context.args.is_on(&FORCE) {
            true => Diagnostic::warning("Workspace was not empty", detail),
            false => Diagnostic::error("Workspace is not empty", detail)
                .hint("Destroy them first, or pass -force to lose track of them."),
        })?;
    }
    workspaces.delete(name, &held)?;
    context.ui.line(&context.ui.green(&format!("Deleted workspace {name:?}!")));
    context.ui.show_warnings();
    Ok(Exit::Success)
}

fn absence(workspaces: &Workspaces, name: &str) -> Result<Option<Diagnostic>, Diagnostic> {
    let names = workspaces.names()?;
    Ok(names.iter().all(|it| it != name).then(|| {
        Diagnostic::error("No such workspace", format!("Workspace {name:?} doesn't exist."))
            .hint("Create it with `trueup workspace new`, or select it with -or-create.")
            .maybe_hint(did_you_mean(name, &names))
    }))
}

fn overridden() -> Diagnostics {
    let detail = "TF_WORKSPACE selects the workspace, so this would have no effect.";
    Diagnostic::error("Workspace is overridden", detail).hint("Change it, or unset it.").into()
}
