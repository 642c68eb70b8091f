use trueup_diagnostic::Diagnostic;
use trueup_model::InstanceAddress;
use trueup_model::state::{Edit, Object};
use trueup_store::Access;

use crate::args::flags::{LOCKING, REMOTE_ONLY, STATE, VARIABLES, WRITING};
use crate::args::{Command, Flag};
use crate::backend::Backend;
use crate::context::{Context, Exit, Outcome};
use crate::project::addresses;

pub(super) const TAINT: Command = Command {
    name: "taint",
    summary: "Mark an instance as damaged, so that the next plan replaces it.",
    details: "`apply -replace=ADDRESS` does the same, and shows a plan first.",
    operands: &["ADDRESS"],
    flags: &[&[ALLOW_MISSING, STATE], WRITING, LOCKING, VARIABLES],
    unsupported: REMOTE_ONLY,
    run: |context| Box::pin(mark(context, true)),
};

pub(super) const UNTAINT: Command = Command {
    name: "untaint",
    summary: "Take that mark off an instance.",
    details: "A create that fails halfway leaves the mark too.",
    run: |context| Box::pin(mark(context, false)),
    ..TAINT
};

const ALLOW_MISSING: Flag = Flag::switch("allow-missing", "Only warn if it is not in the state.");

async fn mark(context: &Context, tainted: bool) -> Outcome {
    let address: InstanceAddress = addresses([&*context.args.operands[0]])?.remove(0);
    if tainted && !address.is_managed() {
        let detail = format!("{address} is not a managed resource, so it cannot be tainted.");
        return Err(Diagnostic::error("Invalid address", detail).into());
    }
    let backend = Backend::find(context)?;
    if !backend.exists(context)? {
        return missing(context, &address);
    }
    let (held, current) = backend.hold(context, Access::Apply).await?;
    let instance = current.state.instances.get(&address);
    let Some((provider, old)) = instance.and_then(|it| Some((&it.provider, it.current.as_ref()?)))
    else {
        return missing(context, &address);
    };
    if !tainted && !old.tainted {
        let detail = format!("{address} is not tainted, so it cannot be untainted.");
        return Err(Diagnostic::error("Resource instance is not tainted", detail).into());
    }
    let (provider, object) = (provider.clone(), Object { tainted, ..Object::clone(old) }.into());
    held.commit(vec![Edit::Put { address: address.current(), provider, object }]).await?;
    let result = if tainted { "marked as tainted" } else { "successfully untainted" };
    context.ui.raw(&format!("Resource instance {address} has been {result}.\n"));
    Ok(Exit::Success)
}

fn missing(context: &Context, address: &InstanceAddress) -> Outcome {
    let (summary, detail) =
        ("No such resource instance", format!("The state has no current object at {address}."));
    context.ui.check(match context.args.is_on(&ALLOW_MISSING) {
        true => Diagnostic::warning(summary, detail),
        false => Diagnostic::error(summary, detail)
            .hint("Run `trueup state list` to see what the state holds."),
    })?;
    context.ui.show_warnings();
    Ok(Exit::Success)
}
