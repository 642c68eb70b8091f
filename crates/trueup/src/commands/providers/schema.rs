use trueup_diagnostic::Diagnostic;
use trueup_report::schemas_json;
use trueup_workflow::{Project, Values, load_schemas, with_state};

use crate::args::Command;
use crate::args::flags::{JSON, VARIABLES};
use crate::context::{Context, Exit, Outcome};

pub(crate) const COMMAND: Command = Command {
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
    let requirements = with_state(project.requirements(), &project.read_state(context)?);
    context.ui.line(&schemas_json(&load_schemas(context, &requirements).await?)?);
    Ok(Exit::Success)
}
