use std::path::Path;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_report::{plan_html, plan_json, plan_markdown, state_json, state_text};
use trueup_workflow::{
    Backend, InstalledProviders, NeededValues, Prestarted, Project, SavedPlan, load_schemas,
    with_state_providers,
};

use crate::args::flags::{JSON, VARIABLES};
use crate::commands::{Arguments, Command, CommandContext, Exit, Flag, Outcome, Takes};

pub(super) const COMMAND: Command = Command {
    name: "show",
    summary: "Show the state or a saved plan.",
    details: "FILE is a saved plan or a state. JSON includes sensitive values.",
    operands: &["[FILE]"],
    flags: &[&[JSON, HTML, MARKDOWN, CURRENT, PLAN, CONFIG], VARIABLES],
    unsupported: &["module", "show-sensitive"],
    run: |context| Box::pin(run(context)),
};

const HTML: Flag = Flag::switch("html", "Show a saved plan as one self-contained page.");
const MARKDOWN: Flag = Flag::switch("markdown", "Show a saved plan as a pull-request comment.");
const CURRENT: Flag = Flag::switch("state", "Show the current state, which is the default.");
const PLAN: Flag = Flag::new("plan", Takes::Path, "Show this saved plan.");
const CONFIG: Flag = Flag::switch("config", "Show the configuration. It needs -json.");

async fn run(context: &CommandContext) -> Outcome {
    let args = &context.args;
    let (file, plan) = (args.operands.first().map(Path::new), args.value(&PLAN).map(Path::new));
    let chosen = [file.is_some(), plan.is_some(), args.is_on(&CURRENT), args.is_on(&CONFIG)];
    let several = chosen.iter().filter(|it| **it).count() > 1;
    Arguments::exclusive(several, "Each of FILE, -state, -plan and -config", "the others")?;
    let mut forms = [&HTML, &MARKDOWN, &JSON].into_iter().filter(|flag| args.is_on(flag));
    let for_review = forms.next().filter(|flag| flag.name != JSON.name);
    let several = forms.next().is_some();
    Arguments::exclusive(several, "Each of -json, -html and -markdown", "the others")?;
    match (file, plan) {
        (_, Some(path)) => saved_plan(context, path).await?,
        (Some(path), _) if SavedPlan::is_at(path)? => saved_plan(context, path).await?,
        _ if let Some(flag) = for_review => {
            let detail = format!("-{} shows a saved plan, and none is named.", flag.name);
            let hint =
                format!("Run `trueup plan -out=FILE`, then `trueup show -{} FILE`.", flag.name);
            return Err(Diagnostic::error("Saved plan required", detail).hint(hint).into());
        }
        (Some(path), _) => state(context, Backend::of_detached_file(path)).await?,
        _ if args.is_on(&CONFIG) => configuration(context).await?,
        _ => state(context, Backend::find(context)?).await?,
    }
    Ok(Exit::Success)
}

async fn state(context: &CommandContext, backend: Backend) -> Result<(), Diagnostics> {
    let current = backend.read(context)?;
    let schemas = load_schemas(context, Default::default(), &current.state).await?;
    context.ui.line(&match context.args.is_on(&JSON) {
        true => state_json(&current.state, &schemas)?,
        false if !current.snapshot_id.exists() => "No state.".into(),
        false => state_text(&current.state, &schemas, context.ui.color())?,
    });
    Ok(())
}

async fn saved_plan(context: &CommandContext, path: &Path) -> Result<(), Diagnostics> {
    let SavedPlan { plan, project, .. } = SavedPlan::read(context, path)?;
    let project = project.restore(context, NeededValues::Static).await?;
    // Discard the configuration's warnings, which were shown when the plan was made.
    context.take_warnings();
    let mut requirements = with_state_providers(project.requirements(), &plan.prior);
    for drift in &plan.drift {
        requirements.entry(drift.provider.source.clone()).or_default();
    }
    let installed = InstalledProviders::find(context, &requirements, Prestarted::default())?;
    let is_on = |flag| context.args.is_on(flag);
    if !is_on(&JSON) && !is_on(&HTML) && !is_on(&MARKDOWN) {
        return Ok(installed.show_plan(context, &plan).await?);
    }
    let schemas = installed.schemas(requirements.keys()).await?;
    context.ui.line(&match (is_on(&HTML), is_on(&MARKDOWN)) {
        (true, _) => plan_html(&plan, &schemas)?,
        (_, true) => plan_markdown(&plan, &schemas)?,
        _ => plan_json(&plan, &schemas, &project.describe(&schemas)?)?,
    });
    Ok(())
}

async fn configuration(context: &CommandContext) -> Result<(), Diagnostics> {
    if !context.args.is_on(&JSON) {
        let problem = Diagnostic::error("JSON output required", "-config prints only JSON.");
        return Err(problem.hint("Add -json.").into());
    }
    let project = Project::load(context, NeededValues::Static).await?;
    project.config(context)?;
    project.require_files()?;
    let schemas = load_schemas(context, project.requirements(), &Default::default()).await?;
    context.ui.line(&project.describe(&schemas)?.configuration.unwrap_or_default().to_string());
    Ok(())
}
