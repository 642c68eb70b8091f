use std::path::Path;

use trueup_model::Mode;
use trueup_report::{Notation, graph_text};
use trueup_workflow::SavedPlan;

use crate::args::flags::{INPUT, LOCK, LOCK_TIMEOUT, MODES, PLANNING, STATE, TARGETING, VARIABLES};
use crate::commands::{Command, CommandContext, Exit, Flag, Outcome, Takes};
use crate::request::plan_from_flags;

pub(super) const COMMAND: Command = Command {
    name: "graph",
    summary: "Draw the order of a plan's steps.",
    details: "It plans first, unless -plan names a saved plan. Nothing is changed.",
    operands: &[],
    flags: &[
        &[FORMAT, PLAN, TYPE, INPUT, LOCK, LOCK_TIMEOUT, STATE],
        MODES,
        PLANNING,
        TARGETING,
        VARIABLES,
    ],
    unsupported: &["draw-cycles", "module-depth"],
    run: |context| Box::pin(run(context)),
};

const FORMAT: Flag = Flag::new("format", Takes::Choice(&["dot", "mermaid"]), "The default is dot.");
const PLAN: Flag = Flag::new("plan", Takes::Path, "Draw this saved plan.");
const TYPE: Flag = Flag::new(
    "type",
    Takes::Choice(&["plan", "apply", "plan-destroy", "plan-refresh-only"]),
    "The last two are the same as -destroy and -refresh-only.",
);

async fn run(context: &CommandContext) -> Outcome {
    let plan = match context.args.value(&PLAN) {
        Some(path) => SavedPlan::read(context, Path::new(path))?.plan,
        None => {
            let mode = match context.args.value(&TYPE) {
                Some("plan-destroy") => Some(Mode::Destroy),
                Some("plan-refresh-only") => Some(Mode::RefreshOnly),
                _ => None,
            };
            let (plan, problems) = plan_from_flags(context, mode).await?;
            context.check(problems).map(|()| plan)?
        }
    };
    // Discard the warnings, so that the graph is the only output.
    context.take_warnings();
    let is_mermaid = context.args.value(&FORMAT) == Some("mermaid");
    context.ui.raw(graph_text(&plan, if is_mermaid { Notation::Mermaid } else { Notation::Dot }));
    Ok(Exit::Success)
}
