use std::collections::HashSet;
use std::rc::Rc;

use trueup_diagnostic::Diagnostics;
use trueup_eval::Terraform;
use trueup_report::timings::Phase;
use trueup_report::validation_json;

use crate::args::Command;
use crate::args::flags::{JSON, NO_TESTS, TEST_DIRECTORY, TIMINGS, VARIABLES, WARNINGS};
use crate::context::{Context, Exit, Outcome};
use crate::installed::{HeadStart, Installed};
use crate::project::{Project, Values};
use crate::ui::Progress;

pub(super) const COMMAND: Command = Command {
    name: "validate",
    summary: "Check the configuration against its providers' schemas.",
    details: "It needs `init`, but no state, variables or credentials.",
    operands: &[],
    flags: &[&[JSON, NO_TESTS, TEST_DIRECTORY, TIMINGS], VARIABLES, WARNINGS],
    unsupported: &["consolidate-errors"],
    run: |context| Box::pin(run(context)),
};

async fn run(context: &Context) -> Outcome {
    let (ui, verdict) = (&context.ui, validate(context).await);
    let mut problems = ui.take_warnings();
    let exit = if verdict.is_ok() { Exit::Success } else { Exit::Failure };
    problems.extend(verdict.err().unwrap_or_default());
    if context.args.is_on(&JSON) {
        ui.line(&validation_json(&problems, &ui.sources));
        return Ok(exit);
    }
    let caveat = match problems.is_empty() {
        true => "",
        false => ", but there were some validation warnings as shown above",
    };
    ui.check(problems)?;
    ui.show_warnings();
    ui.line(&format!("{} The configuration is valid{caveat}.", ui.green("Success!")));
    Ok(exit)
}

async fn validate(context: &Context) -> Result<(), Diagnostics> {
    let head_start = HeadStart::begin(context);
    let project = Project::load(context, Values::Static).await?;
    let installed = Installed::find(context, &project.requirements(), head_start)?;
    let _lap = context.stopwatch.phase(Phase::Validating);
    let silent = Rc::new(Progress::new(context.ui.clone(), context.log.clone(), true));
    let program = project.terraform(context, installed.providers.clone(), silent.clone())?;
    let mut problems = program.validate().await;
    let mut seen = HashSet::new();
    for file in &project.configuration(context)?.config.tests {
        problems.extend(file.flaws.clone());
        for run in &file.runs {
            problems.extend(run.flaws.clone());
            // A remote module is its author's to validate.
            let module =
                run.module.as_ref().filter(|it| it.is_local() && seen.insert(it.identity()));
            if let Some(tree) = module.and(run.tree()) {
                let (providers, options) = (installed.providers.clone(), project.options(context)?);
                let program = Terraform::new(
                    tree.clone(),
                    Default::default(),
                    providers,
                    silent.clone(),
                    options,
                );
                problems.extend(program.validate().await);
            }
        }
    }
    context.ui.check(problems.deduplicated())
}
