//! The `terraform_remote_state` data source, which reads another configuration's outputs.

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
    /// Checks the backend's type and arguments, some of which may be unknown. This must not contact
    /// the backend.
    fn check(&self, location: &StateLocation) -> Result<(), Diagnostic>;

    /// Reads the root module's outputs. It is an error if there is no state at `location`.
    async fn outputs(&self, location: &StateLocation) -> Result<BTreeMap<Str, Output>, Diagnostic>;
}

/// Where one workspace's state is kept. It does not implement `Debug`, because it may hold secrets.
pub struct StateLocation {
    pub backend: Str,
    /// The arguments that a `backend` block of this type would have.
    pub config: BTreeMap<Str, Value>,
    pub workspace: Str,
    /// The data source that reads the state. The `encryption` block may give it its own key.
    pub reader: Option<InstanceAddress>,
}

pub(crate) fn validate(
    config: &Value,
    states: &dyn StateReader,
) -> Result<(), AttributeDiagnostic> {
    for (name, summary) in [("config", INVALID_BACKEND), ("defaults", "Invalid default values")] {
        if !matches!(field(config, name).ty(), Type::Dynamic | Type::Object(_) | Type::Map(_)) {
            let problem = Diagnostic::error(summary, format!("{name:?} must be an object."));
            return Err(at_attribute(
                name,
                problem.hint(format!("Write {name} = {{ NAME = VALUE }}.")),
            ));
        }
    }
    if !field(config, "backend").is_known() {
        return Ok(());
    }
    let location = location_of(config);
    let without_arguments = StateLocation { config: BTreeMap::new(), ..location_of(config) };
    states.check(&without_arguments).map_err(|problem| at_attribute("backend", problem))?;
    states.check(&location).map_err(|problem| at_attribute("config", problem))
}

pub(crate) async fn read(
    config: &Value,
    reader: Option<&InstanceAddress>,
    states: &dyn StateReader,
) -> Result<Value, AttributeDiagnostic> {
    validate(config, states)?;
    let location = StateLocation { reader: reader.cloned(), ..location_of(config) };
    let stored = states.outputs(&location).await.map_err(|it| at_attribute("config", it))?;

    let config = config.unmarked_deep();
    let defaults = Some(field(&config, "defaults")).filter(|defaults| !defaults.is_null());
    let mut outputs = defaults.as_ref().and_then(Value::as_entries).cloned().unwrap_or_default();
    // As in OpenTofu, outputs lose their sensitive marks when they are read this way.
    outputs.extend(stored.into_iter().map(|(name, output)| (name, output.value.unmarked_deep())));
    let given = ["backend", "config", "workspace"].map(|name| (name, field(&config, name)));
    let defaults = defaults.unwrap_or(Value::null(Type::Dynamic));
    let found = [("defaults", defaults), ("outputs", Value::object(outputs))];
    Ok(Value::object(given.into_iter().chain(found)))
}

/// Unknown arguments are treated as unset, so that the known ones can still be validated.
fn location_of(config: &Value) -> StateLocation {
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

/// Attaches a diagnostic to an attribute. Its source line is hidden, as `config` may hold a
/// password.
fn at_attribute(attribute: &str, diagnostic: Diagnostic) -> AttributeDiagnostic {
    AttributeDiagnostic { diagnostic: diagnostic.hiding_source(), path: Path::attribute(attribute) }
}
