use trueup_model::InstanceAddress;
use trueup_provider_install::Requirements;
use trueup_report::instance_text;
use trueup_workflow::{Backend, load_schemas, with_state};

use crate::args::Command;
use crate::args::flags::{STATE, VARIABLES};
use crate::context::{Context, Exit, Outcome};
use crate::request::address;

pub(crate) const COMMAND: Command = Command {
    name: "state show",
    summary: "Show one instance in the state.",
    details: "Sensitive values are hidden.",
    operands: &["ADDRESS"],
    flags: &[&[STATE], VARIABLES],
    unsupported: &["show-sensitive"],
    run: |context| Box::pin(run(context)),
};

async fn run(context: &Context) -> Outcome {
    let address: InstanceAddress = address(&context.args.operands[0])?;
    let mut state = Backend::find_existing(context)?.read(context)?.state;
    // Only its own provider is needed.
    state.instances.retain(|it, _| *it == address);
    let schemas = load_schemas(context, &with_state(Requirements::new(), &state)).await?;
    context.ui.line(&instance_text(&state, &address, &schemas, context.ui.color())?);
    Ok(Exit::Success)
}
