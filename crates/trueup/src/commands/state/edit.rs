//! Changing which objects the state holds, and under which names. No object itself is touched.

use std::collections::BTreeSet;
use std::path::Path;

use trueup_diagnostic::Diagnostic;
use trueup_model::state::{Edit, Move};
use trueup_model::{ProviderAddress, ProviderSource, Target};

use crate::args::flags::{AUTO_APPROVE, BACKUP, LOCKING, REMOTE_ONLY, STATE, VARIABLES};
use crate::args::{Command, Flag, Takes};
use crate::backend::Backend;
use crate::context::{Context, Exit, Outcome};
use crate::project::addresses;
use crate::ui::Question;

pub(super) const MOVE: Command = Command {
    name: "state mv",
    summary: "Give a module, a resource or an instance another address in the state.",
    details: "Rename it in the configuration too. A `moved` block does both through a plan.",
    operands: &["SOURCE", "DESTINATION"],
    flags: &[&[DRY_RUN, STATE, INTO, KEPT_BACKUP, BACKUP_OUT], LOCKING, VARIABLES],
    unsupported: REMOTE_ONLY,
    run: |context| Box::pin(relocate(context)),
};

pub(super) const REMOVE: Command = Command {
    name: "state rm",
    summary: "Forget instances, without destroying their objects.",
    details: "Each ADDRESS is a module, a resource or an instance.",
    operands: &["ADDRESS..."],
    flags: &[&[DRY_RUN, STATE, KEPT_BACKUP], LOCKING, VARIABLES],
    unsupported: REMOTE_ONLY,
    run: |context| Box::pin(remove(context)),
};

pub(super) const REPLACE_PROVIDER: Command = Command {
    name: "state replace-provider",
    summary: "Hand the resources of one provider to another.",
    details: "FROM and TO are sources, such as hashicorp/aws.",
    operands: &["FROM", "TO"],
    flags: &[&[AUTO_APPROVE, STATE, KEPT_BACKUP], LOCKING, VARIABLES],
    unsupported: REMOTE_ONLY,
    run: |context| Box::pin(replace_provider(context)),
};

const DRY_RUN: Flag = Flag::switch("dry-run", "Only say what would be done.");
const INTO: Flag = Flag::new("state-out", Takes::Path, "Move into this other state file.");
const KEPT_BACKUP: Flag = Flag { help: "Copy the old state here.", ..BACKUP };
const BACKUP_OUT: Flag = Flag::new("backup-out", Takes::Path, "Copy the old -state-out here.");

async fn relocate(context: &Context) -> Outcome {
    let args = &context.args;
    let ends: Vec<Target> = addresses(args.operands.iter().map(String::as_str))?;
    let backend = Backend::find_for_surgery(context)?;
    let (held, source) = backend.hold_for_surgery(context, &KEPT_BACKUP).await?;
    let (source, is_dry) = (source.state, args.is_on(&DRY_RUN));
    let elsewhere = args.value(&INTO).filter(|it| !it.is_empty() && !backend.is_at(Path::new(it)));
    let (other, destination) = match elsewhere.map(|path| backend.offshoot(path)) {
        None => (None, source.clone()),
        Some(other) if is_dry => (None, other.read(context)?.state),
        Some(other) => {
            let (other, current) = other.hold_for_surgery(context, &BACKUP_OUT).await?;
            (Some(other), current.state)
        }
    };
    let found = Move::new((&source, &ends[0]), (&destination, &ends[1]))?;
    if !is_dry {
        let (departure, mut destination) = (found.departure(&source), destination);
        if let Some(other) = other {
            // A crash between the two leaves the objects in both states, and never in neither.
            other.commit(found.arrival(&source, destination)).await?;
            held.commit(departure).await?;
        } else {
            destination.apply(departure.clone());
            held.commit([departure, found.arrival(&source, destination)].concat()).await?;
        }
    }
    let verb = if is_dry { "Would move" } else { "Move" };
    for (from, to) in &found.units {
        context.ui.raw(&format!("{verb} {from:?} to {to:?}\n"));
    }
    if !is_dry {
        context.ui.line(&format!("Successfully moved {} object(s).", found.units.len()));
    }
    Ok(Exit::Success)
}

async fn remove(context: &Context) -> Outcome {
    let (ui, is_dry) = (&context.ui, context.args.is_on(&DRY_RUN));
    let filters: Vec<Target> = addresses(context.args.operands.iter().map(String::as_str))?;
    let backend = Backend::find_for_surgery(context)?;
    let (held, current) = backend.hold_for_surgery(context, &KEPT_BACKUP).await?;
    let mut chosen = current.state.addresses();
    chosen.retain(|address| filters.iter().any(|filter| filter.contains(address)));
    let verb = if is_dry { "Would remove" } else { "Removed" };
    let list: String = chosen.iter().map(|address| format!("{verb} {address}\n")).collect();
    if is_dry {
        ui.raw(if chosen.is_empty() { "Would have removed nothing.\n" } else { &list });
        return Ok(Exit::Success);
    }
    if chosen.is_empty() {
        let problem = Diagnostic::error("Invalid target address", "No matching objects found.");
        return Err(problem.hint("Run `trueup state list` to see what the state holds.").into());
    }
    held.commit(chosen.iter().flat_map(|it| current.state.forgetting(it)).collect()).await?;
    ui.raw(&list);
    ui.line(&format!("Successfully removed {} resource instance(s).", chosen.len()));
    Ok(Exit::Success)
}

async fn replace_provider(context: &Context) -> Outcome {
    let Context { args, ui, .. } = context;
    let (from, to) = (source("from", &args.operands[0])?, source("to", &args.operands[1])?);
    let backend = Backend::find_for_surgery(context)?;
    let (held, current) = backend.hold_for_surgery(context, &KEPT_BACKUP).await?;
    let (mut edits, mut resources) = (Vec::new(), BTreeSet::new());
    for (address, old, object) in current.state.objects() {
        // Here the two public hosts differ, since going from one to the other is the usual need.
        if old.source == from && old.source.host == from.host {
            let resource = Some((address.instance.resource.clone(), Default::default()));
            resources
                .insert(Target { module: address.instance.module.clone(), resource }.to_string());
            let provider = ProviderAddress { source: to.clone(), ..old.clone() };
            edits.push(Edit::Put { address, provider, object: object.clone() });
        }
    }
    if edits.is_empty() {
        ui.line("No matching resources found.");
        return Ok(Exit::Success);
    }
    let (count, list) = (resources.len(), Vec::from_iter(resources).join("\n  "));
    ui.raw(&format!(
        "trueup will perform the following actions:\n\n  \
         ~ Updating provider:\n    - {from}\n    + {to}\n\n\
         Changing {count} resources:\n\n  {list}\n"
    ));
    if !args.is_on(&AUTO_APPROVE) && !is_approved(context).await? {
        ui.line("Cancelled replacing providers.");
        return Ok(Exit::Success);
    }
    held.commit(edits).await?;
    ui.paragraph(&format!("Successfully replaced provider for {count} resources."));
    Ok(Exit::Success)
}

async fn is_approved(context: &Context) -> Result<bool, Diagnostic> {
    let question = Question {
        title: "\nDo you want to make these changes?",
        description: "Only 'yes' will be accepted to continue.",
        is_secret: false,
    };
    let answer = context.ui.ask(question, &context.signals).await?.ok_or_else(|| {
        Diagnostic::error("No approval", "The input ended before an answer. Nothing was changed.")
            .hint("Where nobody can answer, pass -auto-approve.")
    })?;
    Ok(answer.trim() == "yes")
}

fn source(role: &str, text: &str) -> Result<ProviderSource, Diagnostic> {
    text.parse().map_err(|error| {
        Diagnostic::error(format!("Invalid {role:?} provider"), format!("{error}."))
            .hint("Run `trueup providers` to see the sources that the state uses.")
    })
}
