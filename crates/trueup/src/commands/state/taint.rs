use trueup_diagnostic::Diagnostic;
use trueup_model::InstanceAddress;
use trueup_workflow::state_edits::set_tainted;

use crate::args::flags::{IGNORE_REMOTE_VERSION, LOCKING, STATE, VARIABLES, WRITING};
use crate::commands::{Command, CommandContext, Exit, Flag, Outcome};
use crate::request::address;

pub(crate) const TAINT: Command = Command {
    name: "taint",
    summary: "Mark an instance as damaged, so that the next plan replaces it.",
    details: "`apply -replace=ADDRESS` does the same, and shows a plan first.",
    operands: &["ADDRESS"],
    flags: &[&[ALLOW_MISSING, STATE, IGNORE_REMOTE_VERSION], WRITING, LOCKING, VARIABLES],
    unsupported: &[],
    run: |context| Box::pin(mark(context, true)),
};

pub(crate) const UNTAINT: Command = Command {
    name: "untaint",
    summary: "Remove the tainted mark from an instance.",
    details: "An instance is tainted by `taint`, or by a create that fails halfway.",
    run: |context| Box::pin(mark(context, false)),
    ..TAINT
};

const ALLOW_MISSING: Flag = Flag::switch("allow-missing", "Only warn if it is not in the state.");

async fn mark(context: &CommandContext, tainted: bool) -> Outcome {
    let address: InstanceAddress = address(&context.args.operands[0])?;
    if !set_tainted(context, &address, tainted).await? {
        return missing(context, &address);
    }
    let result = if tainted { "marked as tainted" } else { "successfully untainted" };
    context.ui.raw(format!("Resource instance {address} has been {result}.\n"));
    Ok(Exit::Success)
}

fn missing(context: &CommandContext, address: &InstanceAddress) -> Outcome {
    let (summary, detail) =
        ("No such resource instance", format!("The state has no current object at {address}."));
    context.check(match context.args.is_on(&ALLOW_MISSING) {
        true => Diagnostic::warning(summary, detail),
        false => Diagnostic::error(summary, detail)
            .hint("Run `trueup state list` to see what the state holds."),
    })?;
    context.show_warnings();
    Ok(Exit::Success)
}
