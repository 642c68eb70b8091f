use std::path::Path;

use trueup_model::Mode;
use trueup_store::Access;
use trueup_workflow::Workflow;

use crate::args::flags::{
    MODES, PLANNING, RUNNING, STREAM, TARGETING, UNSUPPORTED_WHILE_APPLYING, VARIABLES, WARNINGS,
};
use crate::commands::{Command, CommandContext, Exit, Flag, Outcome, Takes};
use crate::request::request;

pub(super) const COMMAND: Command = Command {
    name: "plan",
    summary: "Show the changes that the configuration calls for.",
    details: "Nothing is changed, not even the state.",
    operands: &[],
    flags: &[
        &[OUT, DETAILED_EXITCODE, GENERATE, STREAM],
        MODES,
        PLANNING,
        TARGETING,
        VARIABLES,
        RUNNING,
        WARNINGS,
    ],
    unsupported: UNSUPPORTED_WHILE_APPLYING,
    run: |context| Box::pin(run(context)),
};

const OUT: Flag = Flag::new("out", Takes::Path, "Save the plan for `apply`. It can hold secrets.");
const GENERATE: Flag = Flag::new(
    "generate-config-out",
    Takes::Path,
    "Write a block here for each import that has none.",
);
const DETAILED_EXITCODE: Flag =
    Flag::switch("detailed-exitcode", "Exit with 2 if there are changes.");

async fn run(context: &CommandContext) -> Outcome {
    let out = context.args.value(&OUT).filter(|path| !path.is_empty());
    let request = request(context, None)?;
    let mut workflow = Workflow::open(context, &request, Access::Plan).await?;
    out.map(|path| workflow.refuse_to_overwrite_state(Path::new(path))).transpose()?;
    let generated = context.args.value(&GENERATE).filter(|path| !path.is_empty());
    if let Some(path) = generated.filter(|_| request.mode == Mode::Normal) {
        workflow.generate_config(Path::new(path)).await?;
    }
    let (plan, problems) = workflow.plan_and_finish(&request).await;
    let has_changes = plan.has_changes();
    let mut problems = workflow.show(&plan, problems).await.err().unwrap_or_default();
    // A failed plan is saved too, marked as failed, so that an older plan at the same path is not
    // applied by mistake.
    if let Some(path) = out {
        problems.keep(workflow.save_plan(plan, Path::new(path)));
    }
    context.check(problems)?;
    if has_changes && !context.in_automation() && !context.ui.is_streaming() {
        context.ui.paragraph(&"─".repeat(77));
        context.ui.paragraph(&next_step(out));
    }
    let is_flagged = has_changes && context.args.is_on(&DETAILED_EXITCODE);
    Ok(if is_flagged { Exit::Attention } else { Exit::Success })
}

fn next_step(out: Option<&str>) -> String {
    match out {
        Some(path) => format!(
            "Saved the plan to: {path}\n\n\
             To perform exactly these actions, run the following command to apply:\n    \
             trueup apply {}",
            shell_quoted(path)
        ),
        None => "Note: You didn't use the -out option to save this plan, so trueup can't\n\
                 guarantee to take exactly these actions if you run \"trueup apply\" now."
            .into(),
    }
}

fn shell_quoted(text: &str) -> String {
    match text.contains(['"', '$', '`', '\\', '!']) {
        true => format!("'{}'", text.replace('\'', r"'\''")),
        false => format!("\"{text}\""),
    }
}
