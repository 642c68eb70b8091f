use trueup_model::Mode;
use trueup_report::DriftReport;

use crate::args::flags::{
    DRIFT, INPUT, JSON, LOCK, LOCK_TIMEOUT, PARALLELISM, RULES, STATE, TARGETING, TIMINGS,
    VARIABLES,
};
use crate::commands::{Command, CommandContext, Exit, Outcome};
use crate::request::plan_from_flags;

pub(super) const COMMAND: Command = Command {
    name: "drift",
    summary: "Report what has changed outside of trueup.",
    details: "Nothing is changed, not even the state. The exit code is 2 if there is drift.",
    operands: &[],
    flags: &[
        &[JSON, RULES, DRIFT, INPUT, PARALLELISM, TIMINGS, LOCK, LOCK_TIMEOUT, STATE],
        TARGETING,
        VARIABLES,
    ],
    unsupported: &[],
    run: |context| Box::pin(run(context)),
};

async fn run(context: &CommandContext) -> Outcome {
    let (plan, problems) = plan_from_flags(context, Some(Mode::Normal)).await?;
    context.check(problems)?;
    // Discard the warnings. Those about drift would repeat the report, and the rest concern only a
    // plan.
    context.take_warnings();
    let report = DriftReport::new(&plan);
    match context.args.is_on(&JSON) {
        true => context.ui.line(&report.json()),
        false => context.ui.line(&report.text(context.ui.color())),
    }
    Ok(if report.has_drift() { Exit::Attention } else { Exit::Success })
}
