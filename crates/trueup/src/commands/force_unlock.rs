use crate::args::flags::VARIABLES;
use crate::args::{Command, Flag};
use crate::backend::Backend;
use crate::context::{Context, Exit, Outcome};

pub(super) const COMMAND: Command = Command {
    name: "force-unlock",
    summary: "Release a lock that its holder has left behind.",
    details: "A local state's lock ends with its process, so for one this always fails.",
    operands: &["LOCK_ID"],
    flags: &[&[FORCE], VARIABLES],
    unsupported: &[],
    run: |context| Box::pin(run(context)),
};

const FORCE: Flag = Flag::switch("force", "Do not ask for confirmation.");

async fn run(context: &Context) -> Outcome {
    Backend::find(context)?.force_unlock(&context.args.operands[0])?;
    Ok(Exit::Success)
}
