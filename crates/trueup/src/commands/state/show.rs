use trueup_model::InstanceAddress;
use trueup_provider_install::Requirements;
use trueup_report::instance_text;

use crate::args::Command;
use crate::args::flags::{STATE, VARIABLES};
use crate::backend::Backend;
use crate::context::{Context, Exit, Outcome};
use crate::installed::{HeadStart, Installed, with_state};
use crate::project::addresses;

pub(super) const COMMAND: Command = Command {
    name: "state show",
    summary: "Show one instance in the state.",
    details: "Sensitive values are hidden.",
    operands: &["ADDRESS"],
    flags: &[&[STATE], VARIABLES],
    unsupported: &["show-sensitive"],
    run: |context| Box::pin(run(context)),
};

async fn run(context: &Context) -> Outcome {
    let address: InstanceAddress = addresses([&*context.args.operands[0]])?.remove(0);
    let mut state = Backend::find(context)?.existing(context)?.read(context)?.state;
    // Only its own provider is needed.
    state.instances.retain(|it, _| *it == address);
    let requirements = with_state(Requirements::new(), &state);
    let installed = Installed::find(context, &requirements, HeadStart::default())?;
    let schemas = installed.schemas(requirements.keys()).await?;
    context.ui.line(&instance_text(&state, &address, &schemas, context.ui.color())?);
    Ok(Exit::Success)
}
