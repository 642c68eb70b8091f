use std::path::Path;

use trueup_diagnostic::{Diagnostic, Diagnostics, did_you_mean};
use trueup_model::Target;
use trueup_model::plan::Plan;
use trueup_report::Why;
use trueup_workflow::SavedPlan;

use crate::args::flags::{
    INPUT, JSON, LOCK, LOCK_TIMEOUT, MODES, PARALLELISM, PLANNING, STATE, TARGETING, VARIABLES,
};
use crate::commands::{Command, CommandContext, Exit, Flag, Outcome, Takes};
use crate::request::{address, plan_from_flags};

pub(super) const COMMAND: Command = Command {
    name: "why",
    summary: "Explain why the plan changes a resource.",
    details: "ADDRESS is an instance, a resource or a module. It plans first, unless -plan names a saved plan.",
    operands: &["ADDRESS"],
    flags: &[
        &[PLAN, JSON, INPUT, PARALLELISM, LOCK, LOCK_TIMEOUT, STATE],
        MODES,
        PLANNING,
        TARGETING,
        VARIABLES,
    ],
    unsupported: &[],
    run: |context| Box::pin(run(context)),
};

const PLAN: Flag = Flag::new("plan", Takes::Path, "Explain this saved plan.");

async fn run(context: &CommandContext) -> Outcome {
    let target: Target = address(&context.args.operands[0])?;
    let (plan, problems) = match context.args.value(&PLAN) {
        Some(path) => saved(context, path)?,
        None => plan_from_flags(context, None).await?,
    };
    // A failed plan is explained as far as it got, since a `prevent_destroy` error is a common
    // reason to ask why.
    match Why::new(&plan, &target) {
        Some(why) if context.args.is_on(&JSON) => context.ui.line(&why.json()),
        Some(why) => context.ui.line(&why.text(context.ui.color())),
        None if problems.has_errors() => {}
        None => return Err(not_in_plan(&plan, &target).into()),
    }
    context.check(problems)?;
    context.take_warnings();
    Ok(Exit::Success)
}

fn saved(context: &CommandContext, path: &str) -> Result<(Plan, Diagnostics), Diagnostics> {
    // Variables are allowed if encryption is configured, since one may hold the plan's passphrase.
    let variables = if context.encryption()?.is_empty() { VARIABLES } else { &[] };
    let mut planning = [MODES, PLANNING, TARGETING, variables].into_iter().flatten();
    if let Some(flag) = planning.find(|flag| context.args.value(flag).is_some()) {
        return Err(flag.invalid("-plan explains a saved plan as it is").into());
    }
    let plan = SavedPlan::read(context, Path::new(path))?.plan;
    let failure = Diagnostic::error("The saved plan is incomplete", "Planning had failed.");
    let problems =
        Diagnostics::from_iter(plan.errored.then(|| failure.hint("Plan again to see the error.")));
    Ok((plan, problems))
}

fn not_in_plan(plan: &Plan, target: &Target) -> Diagnostic {
    let known: Vec<String> =
        plan.changes.iter().map(|it| it.address.instance.to_string()).collect();
    Diagnostic::error("No such resource", format!("The plan has nothing at {target}."))
        .maybe_hint(did_you_mean(&target.to_string(), known))
        .hint("`trueup state list` lists the instances that exist.")
}
