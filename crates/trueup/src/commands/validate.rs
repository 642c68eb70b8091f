use std::rc::Rc;

use trueup_diagnostic::Diagnostics;
use trueup_report::validation_json;

use crate::args::flags::{JSON, VARIABLES, WARNINGS};
use crate::args::{Command, Flag};
use crate::context::{Context, Exit, Outcome};
use crate::installed::{HeadStart, Installed};
use crate::project::{Project, Values};
use crate::ui::Progress;

pub(super) const COMMAND: Command = Command {
    name: "validate",
    summary: "Check the configuration against its providers' schemas.",
    details: "It needs `init`, but no state, variables or credentials.",
    operands: &[],
    flags: &[&[JSON, NO_TESTS], VARIABLES, WARNINGS],
    unsupported: &["test-directory", "consolidate-errors"],
    run: |context| Box::pin(run(context)),
};

const NO_TESTS: Flag = Flag::switch("no-tests", "Skip test files, which trueup never reads.");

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
    let silent = Rc::new(Progress::new(context.ui.clone(), context.log.clone(), true));
    let program = project.terraform(context, installed.providers.clone(), silent)?;
    context.ui.check(program.validate().await)
}
