use serde::Deserialize;
use trueup_diagnostic::{Diagnostic, Diagnostics, did_you_mean};
use trueup_model::provider::StoredAttributes;
use trueup_model::state::{Instance, State};
use trueup_model::{InstanceKey, Target};
use trueup_workflow::Backend;

use crate::args::flags::{STATE, VARIABLES};
use crate::args::{Command, Flag, Takes};
use crate::context::{Context, Exit, Outcome};
use crate::request::addresses;

pub(crate) const COMMAND: Command = Command {
    name: "state list",
    summary: "List the instances in the state.",
    details: "Each ADDRESS is a module, a resource or an instance to list.",
    operands: &["[ADDRESS...]"],
    flags: &[&[ID, STATE], VARIABLES],
    unsupported: &[],
    run: |context| Box::pin(run(context)),
};

const ID: Flag = Flag::new("id", Takes::Text("ID"), "List only instances with this id.");

async fn run(context: &Context) -> Outcome {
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
    let listed = trueup_report::outermost_first(listed.map(|(address, _)| address), |it| it);
    context.ui.raw(&listed.iter().map(|address| format!("{address}\n")).collect::<String>());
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
        .hint("What is new in the configuration reaches the state when it is applied.")
        .maybe_hint(did_you_mean(&filter.to_string(), known))
}
