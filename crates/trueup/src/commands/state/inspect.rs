use serde::Deserialize;
use trueup_diagnostic::{Diagnostic, Diagnostics, did_you_mean};
use trueup_model::provider::StoredAttributes;
use trueup_model::state::{Instance, State};
use trueup_model::{InstanceAddress, InstanceKey, Target};
use trueup_report::{instance_text, outermost_first};
use trueup_workflow::{Backend, load_schemas};

use crate::args::flags::{STATE, VARIABLES};
use crate::commands::{Command, CommandContext, Exit, Flag, Outcome, Takes};
use crate::request::{address, addresses};

pub(crate) const LIST: Command = Command {
    name: "state list",
    summary: "List the instances in the state.",
    details: "Each ADDRESS is a module, a resource or an instance to list.",
    operands: &["[ADDRESS...]"],
    flags: &[&[ID, STATE], VARIABLES],
    unsupported: &[],
    run: |context| Box::pin(list(context)),
};

pub(crate) const SHOW: Command = Command {
    name: "state show",
    summary: "Show one instance in the state.",
    details: "Sensitive values are hidden.",
    operands: &["ADDRESS"],
    flags: &[&[STATE], VARIABLES],
    unsupported: &["show-sensitive"],
    run: |context| Box::pin(show(context)),
};

const ID: Flag = Flag::new("id", Takes::Text("ID"), "List only instances with this id.");

async fn list(context: &CommandContext) -> Outcome {
    let filters: Vec<Target> = addresses(&context.args.operands)?;
    let current = Backend::find_existing(context)?.read(context)?;
    let state = &current.state;
    let unmatched = filters.iter().filter(|it| !state.instances.keys().any(|at| it.contains(at)));
    context.check(unmatched.map(|filter| unknown(filter, state)).collect::<Diagnostics>())?;
    let id = context.args.value(&ID).filter(|id| !id.is_empty());
    let listed = state.instances.iter().filter(|(address, instance)| {
        (filters.is_empty() || filters.iter().any(|filter| filter.contains(address)))
            && id.is_none_or(|id| id_of(instance).as_deref() == Some(id))
    });
    let listed = outermost_first(listed.map(|(address, _)| address), |it| it);
    context.ui.raw(listed.iter().map(|address| format!("{address}\n")).collect::<String>());
    Ok(Exit::Success)
}

fn id_of(instance: &Instance) -> Option<String> {
    #[derive(Deserialize)]
    struct Identified {
        id: String,
    }
    match &instance.current.as_ref()?.stored.attributes {
        StoredAttributes::Json(json) => {
            Some(serde_json::from_str::<Identified>(json.text()).ok()?.id)
        }
        StoredAttributes::Flat(attributes) => attributes.get("id").cloned(),
    }
}

fn unknown(filter: &Target, state: &State) -> Diagnostic {
    let summary = match filter.resource {
        None => "Unknown module",
        Some((_, InstanceKey::None)) => "Unknown resource",
        Some(_) => "Unknown resource instance",
    };
    let known = state.instances.keys().map(ToString::to_string);
    Diagnostic::error(summary, format!("The state holds nothing at {filter}."))
        .hint("A new resource is recorded in the state only once it has been applied.")
        .maybe_hint(did_you_mean(&filter.to_string(), known))
}

async fn show(context: &CommandContext) -> Outcome {
    let address: InstanceAddress = address(&context.args.operands[0])?;
    let mut state = Backend::find_existing(context)?.read(context)?.state;
    // Drop the other instances, so that only this one's provider has to be installed.
    state.instances.retain(|it, _| *it == address);
    let schemas = load_schemas(context, Default::default(), &state).await?;
    context.ui.line(&instance_text(&state, &address, &schemas, context.ui.color())?);
    Ok(Exit::Success)
}
