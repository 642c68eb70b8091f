use trueup_diagnostic::Diagnostic;
use trueup_report::schemas_json;

use crate::args::Command;
use crate::args::flags::{JSON, VARIABLES};
use crate::backend::Backend;
use crate::context::{Context, Exit, Outcome};
use crate::installed::{HeadStart, Installed, with_state};
use crate::project::{Project, Values};

pub(super) const COMMAND: Command = Command {
    name: "providers schema",
    summary: "Show the schemas of the providers in use.",
    details: "It needs -json.",
    operands: &[],
    flags: &[&[JSON], VARIABLES],
    unsupported: &[],
    run: |context| Box::pin(run(context)),
};

async fn run(context: &Context) -> Outcome {
    if !context.args.is_on(&JSON) {
        let problem = Diagnostic::error("JSON output required", "Schemas have no other form.");
        return Err(problem.hint("Add -json.").into());
    }
    let project = Project::load(context, Values::Static).await?;
    let state = Backend::locate(context, || Ok(project.backend()))?.read(context)?.state;
    let requirements = with_state(project.requirements(), &state);
    let installed = Installed::find(context, &requirements, HeadStart::default())?;
    context.ui.line(&schemas_json(&installed.schemas(requirements.keys()).await?)?);
    Ok(Exit::Success)
}
