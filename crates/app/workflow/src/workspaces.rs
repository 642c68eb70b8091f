//! Listing, creating, selecting and deleting the workspaces of a Terraform configuration.

use std::path::Path;

use trueup_diagnostic::{Diagnostic, Diagnostics, did_you_mean};
use trueup_store::Access;

use crate::Result;
use crate::backend::Workspaces;
use crate::context::{Context, DEFAULT_WORKSPACE, valid_workspace};

/// What selecting a workspace did.
pub enum Selection {
    Unchanged,
    Switched,
    Created,
}

pub fn list(context: &Context) -> Result<Vec<String>> {
    Ok(find(context)?.names(context)?)
}

pub fn selected(context: &Context) -> Result<&str, Diagnostic> {
    refuse_stacks(context).and_then(|()| context.workspace())
}

/// Creates a workspace and selects it. `copy_of` is the name and content of its initial state file.
pub async fn create(
    context: &Context,
    name: &str,
    copy_of: Option<(&Path, Vec<u8>)>,
) -> Result<()> {
    valid_workspace(name)?;
    if context.overriding_workspace().is_some_and(|it| it != name) {
        return Err(overridden());
    }
    let workspaces = find(context)?;
    if missing_workspace(&workspaces, name)?.is_none() {
        let detail = format!("Workspace {name:?} already exists.");
        let problem = Diagnostic::error("Cannot create the workspace", detail);
        return Err(problem.hint("Use it with `trueup workspace select`.").into());
    }
    workspaces.create(context, name, copy_of).await?;
    Ok(context.select_workspace(name)?)
}

pub async fn select(context: &Context, name: &str, or_create: bool) -> Result<Selection> {
    valid_workspace(name)?;
    if context.overriding_workspace().is_some() {
        return Err(overridden());
    }
    let workspaces = find(context)?;
    let selection = match missing_workspace(&workspaces, name)? {
        Some(_) if or_create => {
            workspaces.create(context, name, None).await.map(|()| Selection::Created)?
        }
        Some(problem) => return Err(problem.into()),
        None if context.workspace().is_ok_and(|it| it == name) => return Ok(Selection::Unchanged),
        None => Selection::Switched,
    };
    Ok(context.select_workspace(name).map(|()| selection)?)
}

/// Without `force`, a workspace whose state has managed resources is not deleted.
pub async fn delete(context: &Context, name: &str, force: bool) -> Result<()> {
    valid_workspace(name)?;
    let workspaces = find(context)?;
    context.check(Diagnostics::from_iter(missing_workspace(&workspaces, name)?))?;
    let refusal = |detail: String| Diagnostic::error("Cannot delete the workspace", detail);
    if name == DEFAULT_WORKSPACE {
        return Err(refusal("The default workspace always exists.".into()).into());
    }
    if name == context.workspace()? {
        let problem = refusal(format!("Workspace {name:?} is your active workspace."));
        return Err(problem.hint("Select another first.").into());
    }
    let (locked, current) = workspaces.backend(name)?.lock(context, Access::Apply).await?;
    let managed = current.state.addresses().into_iter().filter(|it| it.is_managed());
    let list: String = managed.map(|address| format!("\n  - {address}")).collect();
    if !list.is_empty() {
        let detail =
            format!("Workspace {name:?} tracks these resources, which may still exist:{list}");
        context.check(match force {
            true => Diagnostic::warning("Workspace was not empty", detail),
            false => Diagnostic::error("Workspace is not empty", detail)
                .hint("Destroy them first, or pass -force to lose track of them."),
        })?;
    }
    Ok(workspaces.delete(name, &locked)?)
}

fn find(context: &Context) -> Result<Workspaces> {
    refuse_stacks(context)?;
    Workspaces::find(context, None)
}

fn refuse_stacks(context: &Context) -> Result<(), Diagnostic> {
    context.stack()?.map_or(Ok(()), |_| {
        Err(Diagnostic::unsupported("workspaces for a Pulumi program")
            .hint("A Pulumi program has stacks instead. Choose one with -stack or PULUMI_STACK."))
    })
}

fn missing_workspace(
    workspaces: &Workspaces,
    name: &str,
) -> Result<Option<Diagnostic>, Diagnostic> {
    let listing = workspaces.listing(name)?;
    let names = listing.names;
    let state =
        if listing.is_complete { "doesn't exist" } else { "doesn't exist, or may not be read" };
    Ok(names.iter().all(|it| it != name).then(|| {
        Diagnostic::error("No such workspace", format!("Workspace {name:?} {state}."))
            .hint("Create it with `trueup workspace new`, or select it with -or-create.")
            .maybe_hint(did_you_mean(name, &names))
    }))
}

fn overridden() -> Diagnostics {
    let detail = "TF_WORKSPACE selects the workspace, so this would have no effect.";
    Diagnostic::error("Workspace is overridden", detail).hint("Change it, or unset it.").into()
}
