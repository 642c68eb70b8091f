use std::path::Path;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::Mode;
use trueup_report::timings::Phase;
use trueup_report::{Message, Verification, apply_summary};
use trueup_store::Access;

use crate::args::flags::{
    AUTO_APPROVE, DRIFT, MODES, PLANNING, REPAIR, REPLACE, RUNNING, STREAM, TARGETING,
    UNSUPPORTED_WHILE_APPLYING, VARIABLES, WARNINGS, WRITING,
};
use crate::args::{Arguments, Command, Flag};
use crate::context::{Context, Exit, Outcome};
use crate::rounds::ALLOW_LATER_DESTROY;
use crate::saved_plan::SavedPlan;
use crate::workflow::{Request, Workflow};

pub(super) const COMMAND: Command = Command {
    name: "apply",
    summary: "Create, update and destroy objects to match the configuration.",
    details: "It shows a plan and asks for approval. A saved plan is applied without asking.",
    operands: &["[PLAN]"],
    flags: &[
        &[AUTO_APPROVE, ALLOW_LATER_DESTROY, VERIFY, STREAM],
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

const VERIFY: Flag =
    Flag::switch("verify", "Plan again afterwards, and exit with 2 if a change has not settled.");

async fn run(context: &Context) -> Outcome {
    let request = Request::from_flags(context, None)?;
    let is_verified = context.args.is_on(&VERIFY);
    Arguments::exclusive(is_verified && request.mode == Mode::Destroy, "-verify", "-destroy")?;
    let only_refreshes = request.mode == Mode::RefreshOnly;
    Arguments::exclusive(is_verified && only_refreshes, "-verify", "-refresh-only")?;
    match context.args.operands.first() {
        Some(path) => apply_saved(context, Path::new(path), &request).await,
        None => plan_and_apply(context, &request).await,
    }
}

pub(super) async fn plan_and_apply(context: &Context, request: &Request) -> Outcome {
    if context.ui.is_streaming() && !context.args.is_on(&AUTO_APPROVE) {
        let detail = "trueup cannot ask for approval when -json is set.";
        let problem = Diagnostic::error("Plan file or auto-approve required", detail);
        return Err(problem.hint("Apply a saved plan, or pass -auto-approve.").into());
    }
    let mut workflow = Workflow::open(context, request, Access::Apply).await?;
    if workflow.converge(request).await? {
        return conclude(context, &workflow, request, request.mode).await;
    }
    let name = if request.mode == Mode::Destroy { "Destroy" } else { "Apply" };
    context.ui.line(&format!("{name} cancelled."));
    Ok(Exit::Failure)
}

async fn apply_saved(context: &Context, path: &Path, request: &Request) -> Outcome {
    let reading = context.stopwatch.phase(Phase::Configuration);
    let mut saved = SavedPlan::read(context, path)?;
    drop(reading);
    if request.mode != Mode::Normal && request.mode != saved.plan.mode {
        let flag = if request.mode == Mode::Destroy { "-destroy" } else { "-refresh-only" };
        let detail = format!("{} was not planned with {flag}.", path.display());
        return Err(Diagnostic::error("Saved plan has another mode", detail)
            .hint(format!("Leave out {flag}, or make a new plan."))
            .into());
    }
    warn_of_idle_flags(context)?;
    let mut workflow = Workflow::resume(context, &mut saved).await?;
    if context.ui.is_streaming() {
        context.ui.emit(Message::saved_plan(&saved.plan));
    }
    let leftovers = workflow.apply(&saved.plan).await?;
    let work_left = crate::rounds::work_left(&saved.plan, &leftovers);
    context.ui.check(Diagnostics::from_iter(work_left.clone()))?;
    // Scripts expect "Apply complete!" from a saved plan, even one that destroys.
    let exit = conclude(context, &workflow, request, Mode::Normal).await?;
    Ok(if work_left.is_some() { Exit::Attention } else { exit })
}

/// Wrappers pass the same flags to `plan` and `apply`, so these are no error.
fn warn_of_idle_flags(context: &Context) -> Result<(), Diagnostics> {
    let planning = PLANNING.iter().chain(TARGETING).chain([&REPLACE, &REPAIR, &DRIFT]);
    let idle = planning.filter(|flag| context.args.value(flag).is_some());
    let names: Vec<_> = idle.map(|flag| format!("-{}", flag.name)).collect();
    if !names.is_empty() {
        let detail =
            format!("A saved plan is applied as it is, so {} has no effect.", names.join(", "));
        context.ui.check(Diagnostic::warning("Planning options with a saved plan", detail))?;
    }
    Ok(())
}

async fn conclude(
    context: &Context,
    workflow: &Workflow<'_>,
    request: &Request,
    mode: Mode,
) -> Outcome {
    if !context.args.is_on(&VERIFY) || workflow.written.is_empty() {
        workflow.finish()?;
        summarize(context, workflow, mode);
        return Ok(Exit::Success);
    }
    let again =
        Request { refresh: true, replace: Vec::new(), repair: Vec::new(), ..request.clone() };
    context.ui.paragraph("Planning again, to verify the changes...");
    let (plan, problems) = workflow.plan_silently(&again).await;
    workflow.finish()?;
    summarize(context, workflow, mode);
    if problems.has_errors() {
        let detail = "The changes were applied, but the plan that followed them failed.";
        return Err(problems
            .into_iter()
            .chain([Diagnostic::error("Verification failed", detail)])
            .collect());
    }
    let verification = Verification::new(&plan, &workflow.written);
    context.ui.paragraph(&verification.text(context.ui.color()));
    Ok(if verification.has_settled() { Exit::Success } else { Exit::Attention })
}

fn summarize(context: &Context, workflow: &Workflow<'_>, mode: Mode) {
    context.ui.show_warnings();
    // Scripts expect "Apply complete!" from `apply -destroy`. Its JSON stays as it was released.
    let is_apply = context.args.command.name == COMMAND.name && !context.ui.is_streaming();
    let mode = if is_apply { Mode::Normal } else { mode };
    match context.ui.is_streaming() {
        true => context.ui.emit([Message::applied(&workflow.tally(), mode)]),
        false => context.ui.paragraph(&apply_summary(&workflow.tally(), mode, context.ui.color())),
    }
    if mode != Mode::Destroy {
        workflow.show_outputs();
    }
}
