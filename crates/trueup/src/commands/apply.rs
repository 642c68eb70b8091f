use std::path::Path;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::Mode;
use trueup_report::apply_summary;
use trueup_store::Access;

use crate::args::Command;
use crate::args::flags::{
    AUTO_APPROVE, MODES, PLANNING, REPAIR, REPLACE, RUNNING, TARGETING, UNSUPPORTED_WHILE_APPLYING,
    VARIABLES, WARNINGS, WRITING,
};
use crate::context::{Context, Exit, Outcome};
use crate::saved_plan::SavedPlan;
use crate::workflow::{Request, Workflow};

pub(super) const COMMAND: Command = Command {
    name: "apply",
    summary: "Create, update and destroy objects to match the configuration.",
    details: "It shows a plan and asks for approval. A saved plan is applied without asking.",
    operands: &["[PLAN]"],
    flags: &[&[AUTO_APPROVE], MODES, PLANNING, TARGETING, VARIABLES, RUNNING, WRITING, WARNINGS],
    unsupported: UNSUPPORTED_WHILE_APPLYING,
    run: |context| Box::pin(run(context)),
};

async fn run(context: &Context) -> Outcome {
    let request = Request::from_flags(context, None)?;
    match context.args.operands.first() {
        Some(path) => apply_saved(context, Path::new(path), &request).await,
        None => plan_and_apply(context, &request).await,
    }
}

pub(super) async fn plan_and_apply(context: &Context, request: &Request) -> Outcome {
    let mut workflow = Workflow::open(context, request, Access::Apply).await?;
    if workflow.converge(request).await? {
        return conclude(context, &workflow, request.mode);
    }
    let name = if request.mode == Mode::Destroy { "Destroy" } else { "Apply" };
    context.ui.line(&format!("{name} cancelled."));
    Ok(Exit::Failure)
}

async fn apply_saved(context: &Context, path: &Path, request: &Request) -> Outcome {
    let mut saved = SavedPlan::read(path)?;
    if request.mode != Mode::Normal && request.mode != saved.plan.mode {
        let flag = if request.mode == Mode::Destroy { "-destroy" } else { "-refresh-only" };
        let detail = format!("{} was not planned with {flag}.", path.display());
        return Err(Diagnostic::error("Saved plan has another mode", detail)
            .hint(format!("Leave out {flag}, or make a new plan."))
            .into());
    }
    warn_of_idle_flags(context)?;
    let mut workflow = Workflow::resume(context, &mut saved).await?;
    workflow.apply(&saved.plan).await?;
    let work_left = crate::rounds::work_left(&saved.plan);
    context.ui.check(Diagnostics::from_iter(work_left.clone()))?;
    // Scripts expect "Apply complete!" from a saved plan, even one that destroys.
    let exit = conclude(context, &workflow, Mode::Normal)?;
    Ok(if work_left.is_some() { Exit::Attention } else { exit })
}

/// Wrappers pass the same flags to `plan` and `apply`, so these are no error.
fn warn_of_idle_flags(context: &Context) -> Result<(), Diagnostics> {
    let planning = PLANNING.iter().chain(TARGETING).chain([&REPLACE, &REPAIR]);
    let idle = planning.filter(|flag| context.args.value(flag).is_some());
    let names: Vec<_> = idle.map(|flag| format!("-{}", flag.name)).collect();
    if !names.is_empty() {
        let detail =
            format!("A saved plan is applied as it is, so {} has no effect.", names.join(", "));
        context.ui.check(Diagnostic::warning("Planning options with a saved plan", detail))?;
    }
    Ok(())
}

fn conclude(context: &Context, workflow: &Workflow<'_>, mode: Mode) -> Outcome {
    workflow.finish()?;
    context.ui.show_warnings();
    context.ui.paragraph(&apply_summary(&workflow.tally(), mode, context.ui.color()));
    if mode != Mode::Destroy {
        workflow.show_outputs();
    }
    Ok(Exit::Success)
}
