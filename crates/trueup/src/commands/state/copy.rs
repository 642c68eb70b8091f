//! The whole state, as a file.
use trueup_workflow::Backend;

use crate::args::flags::{LOCKING, REMOTE_ONLY, VARIABLES};
use crate::args::{Command, Flag};
use crate::context::{Context, Exit, Outcome};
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
    flags: &[&[FORCE], LOCKING, VARIABLES],
    unsupported: REMOTE_ONLY,
    run: |context| Box::pin(push(context)),
};

const FORCE: Flag = Flag::switch("force", "Accept another lineage, or an older serial.");

async fn pull(context: &Context) -> Outcome {
    context.ui.raw(&String::from_utf8_lossy(&Backend::find(context)?.pull(context)?));
    Ok(Exit::Success)
}

async fn push(context: &Context) -> Outcome {
    let (backend, path) = (Backend::find(context)?, &context.args.operands[0]);
    backend.push(context, &read_state_file(path)?, context.args.is_on(&FORCE)).await?;
    Ok(Exit::Success)
}
