//! `terraform_remote_state`: the outputs of another configuration.

use std::collections::BTreeMap;

use async_trait::async_trait;
use trueup_diagnostic::Diagnostic;
use trueup_model::provider::AttributeDiagnostic;
use trueup_model::{InstanceAddress, Output};
use trueup_value::{Path, Str, Type, Value};

use crate::field;

pub(crate) const TYPE_NAME: &str = "terraform_remote_state";
const INVALID_BACKEND: &str = "Invalid backend configuration";

/// Reads other configurations' states, without locking them.
#[async_trait(?Send)]
pub trait StateReader {
    /// Checks the backend's type and arguments, which may be unknown, and reaches nothing.
    fn check(&self, location: &StateLocation) -> Result<(), Diagnostic>;

    /// The root module's outputs. It is an error if there is no state at `location`.
    async fn outputs(&self, location: &StateLocation) -> Result<BTreeMap<Str, Output>, Diagnostic>;
}

/// Where one workspace's state is kept. It may hold secrets, so it does not print.
pub struct StateLocation {
    pub backend: Str,
    /// The arguments of that backend.
    pub config: BTreeMap<Str, Value>,
    pub workspace: Str,
    /// The data source that reads it, which may have a key of its own.
    pub reader: Option<InstanceAddress>,
}

pub(crate) fn validate(
    config: &Value,
    states: &dyn StateReader,
) -> Result<(), AttributeDiagnostic> {
    for (name, summary) in [("config", INVALID_BACKEND), ("defaults", "Invalid default values")] {
        if !matches!(field(config, name).ty(), Type::Dynamic | Type::Object(_) | Type::Map(_)) {
            let problem = Diagnostic::error(summary, format!("{name:?} must be an object."));
            return Err(about(name, problem.hint(format!("Write {name} = {{ NAME = VALUE }}."))));
        }
    }
    if !field(config, "backend").is_known() {
        return Ok(());
    }
    let location = locate(config);
    let of_type = StateLocation { config: BTreeMap::new(), ..locate(config) };
    states.check(&of_type).map_err(|problem| about("backend", problem))?;
    states.check(&location).map_err(|problem| about("config", problem))
}

pub(crate) async fn read(
    config: &Value,
    reader: Option<&InstanceAddress>,
    states: &dyn StateReader,
) -> Result<Value, AttributeDiagnostic> {
    validate(config, states)?;
    let location = StateLocation { reader: reader.cloned(), ..locate(config) };
    let stored = states.outputs(&location).await.map_err(|it| about("config", it))?;

    let config = config.unmarked_deep();
    let defaults = Some(field(&config, "defaults")).filter(|defaults| !defaults.is_null());
    let mut outputs = defaults.as_ref().and_then(Value::as_entries).cloned().unwrap_or_default();
    // As in OpenTofu, an output is not sensitive to those who read it this way.
    outputs.extend(stored.into_iter().map(|(name, output)| (name, output.value.unmarked_deep())));
    let given = ["backend", "config", "workspace"].map(|name| (name, field(&config, name)));
    let defaults = defaults.unwrap_or(Value::null(Type::Dynamic));
    let found = [("defaults", defaults), ("outputs", Value::object(outputs))];
    Ok(Value::object(given.into_iter().chain(found)))
}

/// Arguments that are not known yet count as unset, which is enough to validate the rest.
fn locate(config: &Value) -> StateLocation {
    let config = config.unmarked_deep();
    let [backend, settings, workspace] =
        ["backend", "config", "workspace"].map(|name| field(&config, name));
    let backend = match backend.as_str().unwrap_or_default() {
        "_local" => "local",
        other => other,
    };
    StateLocation {
        reader: None,
        backend: backend.into(),
        config: settings.as_entries().cloned().into_iter().flatten().collect(),
        workspace: workspace.as_str().filter(|it| !it.is_empty()).unwrap_or("default").into(),
    }
}

/// The line is not shown, since `config` may hold a password.
fn about(attribute: &str, diagnostic: Diagnostic) -> AttributeDiagnostic {
    AttributeDiagnostic { diagnostic: diagnostic.hiding_source(), path: Path::attribute(attribute) }
}
