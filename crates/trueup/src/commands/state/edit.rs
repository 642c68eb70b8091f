//! The commands that move or remove objects in the state. No remote object is touched.

use trueup_diagnostic::Diagnostic;
use trueup_model::ProviderSource;
use trueup_workflow::state_edits::{ProviderReplacement, forget_instances, move_objects};

use crate::args::flags::{AUTO_APPROVE, BACKUP, IGNORE_REMOTE_VERSION, LOCKING, STATE, VARIABLES};
use crate::commands::{Command, CommandContext, Exit, Flag, Outcome, Takes};
use crate::options::backup;
use crate::request::addresses;

pub(crate) const MOVE: Command = Command {
    name: "state mv",
    summary: "Give a module, a resource or an instance another address in the state.",
    details: "Rename it in the configuration too. A `moved` block does both through a plan.",
    operands: &["SOURCE", "DESTINATION"],
    flags: &[
        &[DRY_RUN, STATE, INTO, KEPT_BACKUP, BACKUP_OUT, IGNORE_REMOTE_VERSION],
        LOCKING,
        VARIABLES,
    ],
    unsupported: &[],
    run: |context| Box::pin(move_state(context)),
};

pub(crate) const REMOVE: Command = Command {
    name: "state rm",
    summary: "Forget instances, without destroying their objects.",
    details: "Each ADDRESS is a module, a resource or an instance.",
    operands: &["ADDRESS..."],
    flags: &[&[DRY_RUN, STATE, KEPT_BACKUP, IGNORE_REMOTE_VERSION], LOCKING, VARIABLES],
    unsupported: &[],
    run: |context| Box::pin(remove(context)),
};

pub(crate) const REPLACE_PROVIDER: Command = Command {
    name: "state replace-provider",
    summary: "Change the provider of resources in the state.",
    details: "FROM and TO are sources, such as hashicorp/aws.",
    operands: &["FROM", "TO"],
    flags: &[&[AUTO_APPROVE, STATE, KEPT_BACKUP, IGNORE_REMOTE_VERSION], LOCKING, VARIABLES],
    unsupported: &[],
    run: |context| Box::pin(replace_provider(context)),
};

const DRY_RUN: Flag = Flag::switch("dry-run", "Only say what would be done.");
const INTO: Flag = Flag::new("state-out", Takes::Path, "Move into this other state file.");
const KEPT_BACKUP: Flag = Flag { help: "Copy the old state here.", ..BACKUP };
const BACKUP_OUT: Flag = Flag::new("backup-out", Takes::Path, "Copy the old -state-out here.");

async fn move_state(context: &CommandContext) -> Outcome {
    let (args, is_dry) = (&context.args, context.args.is_on(&DRY_RUN));
    let ends = addresses(&args.operands)?;
    let into = context.options.state_out.as_deref().map(|path| (path, backup(args, &BACKUP_OUT)));
    let found = move_objects(context, (&ends[0], &ends[1]), into, is_dry).await?;
    let verb = if is_dry { "Would move" } else { "Move" };
    for (from, to) in &found.units {
        context.ui.raw(format!("{verb} {from:?} to {to:?}\n"));
    }
    if !is_dry {
        context.ui.line(&format!("Successfully moved {} object(s).", found.units.len()));
    }
    Ok(Exit::Success)
}

async fn remove(context: &CommandContext) -> Outcome {
    let (ui, is_dry) = (&context.ui, context.args.is_on(&DRY_RUN));
    let chosen = forget_instances(context, &addresses(&context.args.operands)?, is_dry).await?;
    let verb = if is_dry { "Would remove" } else { "Removed" };
    let list: String = chosen.iter().map(|address| format!("{verb} {address}\n")).collect();
    if is_dry {
        ui.raw(if chosen.is_empty() { "Would have removed nothing.\n" } else { &list });
        return Ok(Exit::Success);
    }
    ui.raw(&list);
    ui.line(&format!("Successfully removed {} resource instance(s).", chosen.len()));
    Ok(Exit::Success)
}

async fn replace_provider(context: &CommandContext) -> Outcome {
    let CommandContext { args, ui, .. } = context;
    let (from, to) = (source("from", &args.operands[0])?, source("to", &args.operands[1])?);
    let replacement = ProviderReplacement::prepare(context, &from, &to).await?;
    let resources = Vec::from_iter(replacement.resources.iter().cloned());
    if resources.is_empty() {
        ui.line("No matching resources found.");
        return Ok(Exit::Success);
    }
    let (count, list) = (resources.len(), resources.join("\n  "));
    ui.raw(format!(
        "trueup will perform the following actions:\n\n  \
         ~ Updating provider:\n    - {from}\n    + {to}\n\n\
         Changing {count} resources:\n\n  {list}\n"
    ));
    let title = "\nDo you want to make these changes?";
    let about = "Only 'yes' will be accepted to continue.";
    let hint = "Where nobody can answer, pass -auto-approve.";
    if !args.is_on(&AUTO_APPROVE) && !context.confirm(title, about, hint).await? {
        ui.line("Cancelled replacing providers.");
        return Ok(Exit::Success);
    }
    replacement.commit().await?;
    ui.paragraph(&format!("Successfully replaced provider for {count} resources."));
    Ok(Exit::Success)
}

fn source(role: &str, text: &str) -> Result<ProviderSource, Diagnostic> {
    text.parse().map_err(|error| {
        Diagnostic::error(format!("Invalid {role:?} provider"), format!("{error}."))
            .hint("Run `trueup providers` to see the sources that the state uses.")
    })
}
