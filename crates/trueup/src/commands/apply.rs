use std::io::{IsTerminal, stdin, stdout};
use std::path::Path;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::Mode;
use trueup_report::timings::Phase;
use trueup_report::{Message, Verification, apply_summary};
use trueup_store::Access;
use trueup_workflow::{Approval, RunRequest, SavedPlan, Workflow};

use crate::args::flags::{
    AUTO_APPROVE, DRIFT, INVOKE, MODES, PLANNING, REPAIR, REPLACE, RUNNING, STREAM, TARGETING,
    UNSUPPORTED_WHILE_APPLYING, VARIABLES, WARNINGS, WRITING,
};
use crate::commands::{Arguments, Command, CommandContext, Exit, Flag, Outcome};
use crate::request::request;

pub(super) const APPLY: Command = Command {
    name: "apply",
    summary: "Create, update and destroy objects to match the configuration.",
    details: "It shows a plan and asks for approval. A saved plan is applied without asking.",
    operands: &["[PLAN]"],
    flags: &[
        &[AUTO_APPROVE, ALLOW_LATER_DESTROY, SUPPRESS_FORGET_ERRORS, VERIFY, STREAM],
        MODES,
        PLANNING,
        TARGETING,
        VARIABLES,
        RUNNING,
        WRITING,
        WARNINGS,
    ],
    unsupported: UNSUPPORTED_WHILE_APPLYING,
    run: |context| Box::pin(run(context)),
};

pub(super) const DESTROY: Command = Command {
    name: "destroy",
    summary: "Destroy every object in the state.",
    details: "This is `apply -destroy`. To save such a plan, run `plan -destroy -out=PATH`.",
    operands: &[],
    flags: &[
        &[AUTO_APPROVE, SUPPRESS_FORGET_ERRORS, STREAM],
        PLANNING,
        TARGETING,
        VARIABLES,
        RUNNING,
        WRITING,
        WARNINGS,
    ],
    unsupported: UNSUPPORTED_WHILE_APPLYING,
    run: |context| Box::pin(destroy(context)),
};

const ALLOW_LATER_DESTROY: Flag = Flag::switch(
    "allow-later-destroy",
    "With -auto-approve, let a follow-up plan destroy what the first did not show.",
);
const SUPPRESS_FORGET_ERRORS: Flag = Flag::switch(
    "suppress-forget-errors",
    "Succeed even if a destroy leaves objects that have destroy = false.",
);
const VERIFY: Flag = Flag::switch(
    "verify",
    "Plan again afterwards, and exit with 2 if an applied change is planned again.",
);

async fn run(context: &CommandContext) -> Outcome {
    let request = request(context, None)?;
    let is_verified = context.args.is_on(&VERIFY);
    Arguments::exclusive(is_verified && request.mode == Mode::Destroy, "-verify", "-destroy")?;
    let only_refreshes = request.mode == Mode::RefreshOnly;
    Arguments::exclusive(is_verified && only_refreshes, "-verify", mode_flag(&request))?;
    match context.args.operands.first() {
        Some(path) => apply_saved(context, Path::new(path), &request).await,
        None => plan_and_apply(context, &request).await,
    }
}

/// The flag that has chosen the request's mode, which must not be the normal one.
fn mode_flag(request: &RunRequest) -> &'static str {
    match request.mode {
        Mode::Destroy => "-destroy",
        _ if request.scope.invoke.is_some() => "-invoke",
        _ => "-refresh-only",
    }
}

async fn destroy(context: &CommandContext) -> Outcome {
    plan_and_apply(context, &request(context, Some(Mode::Destroy))?).await
}

async fn plan_and_apply(context: &CommandContext, request: &RunRequest) -> Outcome {
    if context.ui.is_streaming() && !context.args.is_on(&AUTO_APPROVE) {
        let detail = "trueup cannot ask for approval when -json is set.";
        let problem = Diagnostic::error("Plan file or auto-approve required", detail);
        return Err(problem.hint("Apply a saved plan, or pass -auto-approve.").into());
    }
    let is_terminal = stdin().is_terminal() && stdout().is_terminal();
    let approval = match context.args.is_on(&AUTO_APPROVE) {
        true => {
            Approval::Automatic { allows_later_destroy: context.args.is_on(&ALLOW_LATER_DESTROY) }
        }
        false => Approval::Ask { offers_repairs: is_terminal && context.options.may_ask },
    };
    let mut workflow = Workflow::open(context, request, Access::Apply).await?;
    if workflow.plan_and_apply(request, approval).await? {
        return conclude(context, &workflow, request, request.mode).await;
    }
    let name = if request.mode == Mode::Destroy { "Destroy" } else { "Apply" };
    context.ui.line(&format!("{name} cancelled."));
    Ok(Exit::Failure)
}

async fn apply_saved(context: &CommandContext, path: &Path, request: &RunRequest) -> Outcome {
    let reading = context.stopwatch.phase(Phase::Configuration);
    let mut saved = SavedPlan::read(context, path)?;
    drop(reading);
    if request.mode != Mode::Normal && request.mode != saved.plan.mode {
        let flag = mode_flag(request);
        let detail = format!("{} was not planned with {flag}.", path.display());
        return Err(Diagnostic::error("Saved plan has another mode", detail)
            .hint(format!("Leave out {flag}, or make a new plan."))
            .into());
    }
    warn_of_ignored_flags(context)?;
    let mut workflow = Workflow::resume(context, &mut saved).await?;
    if context.ui.is_streaming() {
        context.ui.emit(Message::saved_plan(&saved.plan));
    }
    let is_work_left = workflow.apply_saved(&saved.plan).await?;
    // Scripts expect "Apply complete!" from a saved plan, even one that destroys.
    let exit = conclude(context, &workflow, request, Mode::Normal).await?;
    Ok(if is_work_left { Exit::Attention } else { exit })
}

/// Planning flags have no effect on a saved plan. They only cause a warning, because wrapper tools
/// pass the same flags to `plan` and `apply`.
fn warn_of_ignored_flags(context: &CommandContext) -> Result<(), Diagnostics> {
    let planning = PLANNING.iter().chain(TARGETING).chain([&REPLACE, &INVOKE, &REPAIR, &DRIFT]);
    let ignored = planning.filter(|flag| context.args.value(flag).is_some());
    let names: Vec<_> = ignored.map(|flag| format!("-{}", flag.name)).collect();
    if !names.is_empty() {
        let detail =
            format!("A saved plan is applied as it is, so {} has no effect.", names.join(", "));
        context.check(Diagnostic::warning("Planning options with a saved plan", detail))?;
    }
    Ok(())
}

async fn conclude(
    context: &CommandContext,
    workflow: &Workflow<'_>,
    request: &RunRequest,
    mode: Mode,
) -> Outcome {
    let mut replanned = None;
    if context.args.is_on(&VERIFY) && !workflow.written.is_empty() {
        context.ui.paragraph("Planning again, to verify the changes...");
        context.progress.silence();
        replanned = Some(workflow.plan_to_verify(request).await);
    }
    workflow.finish()?;
    summarize(context, workflow, mode);
    if !context.args.is_on(&SUPPRESS_FORGET_ERRORS) {
        workflow.ensure_nothing_spared()?;
    }
    let Some(plan) = replanned.transpose()? else { return Ok(Exit::Success) };
    let verification = Verification::new(&plan, &workflow.written);
    context.ui.paragraph(&verification.text(context.ui.color()));
    Ok(if verification.has_settled() { Exit::Success } else { Exit::Attention })
}

fn summarize(context: &CommandContext, workflow: &Workflow<'_>, mode: Mode) {
    context.show_warnings();
    // Scripts expect the text "Apply complete!" even from `apply -destroy`. The JSON summary names
    // the real mode.
    let is_apply = context.args.command == APPLY.name && !context.ui.is_streaming();
    let mode = if is_apply { Mode::Normal } else { mode };
    let (ui, tally) = (&context.ui, context.progress.tally());
    match ui.is_streaming() {
        true => ui.emit([Message::applied(&tally, mode)]),
        false => ui.paragraph(&apply_summary(&tally, mode, ui.color())),
    }
    if mode != Mode::Destroy {
        ui.show_outputs(workflow.state());
    }
}
