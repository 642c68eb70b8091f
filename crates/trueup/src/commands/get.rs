use trueup_workflow::init::install_modules;

use crate::args::flags::{TEST_DIRECTORY, VARIABLES};
use crate::args::{Command, Flag};
use crate::context::{Context, Exit, Outcome};

pub(super) const COMMAND: Command = Command {
    name: "get",
    summary: "Install the modules that the configuration calls.",
    details: "`trueup init` does this too.",
    operands: &[],
    flags: &[&[UPDATE, TEST_DIRECTORY], VARIABLES],
    unsupported: &["json"],
    run: |context| Box::pin(run(context)),
};

const UPDATE: Flag =
    Flag::switch("update", "Fetch installed modules again, at the newest versions allowed.");

async fn run(context: &Context) -> Outcome {
    install_modules(context, context.args.is_on(&UPDATE)).await?;
    Ok(Exit::Success)
}
