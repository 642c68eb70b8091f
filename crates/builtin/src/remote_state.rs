//! `terraform_remote_state`: the outputs of another configuration.

use std::collections::BTreeMap;
use std::path::PathBuf;

use async_trait::async_trait;
use trueup_diagnostic::{Diagnostic, did_you_mean};
use trueup_model::Output;
use trueup_model::provider::Complaint;
use trueup_value::{Path, Str, Type, Value};

use crate::field;

pub(crate) const TYPE_NAME: &str = "terraform_remote_state";
const INVALID_BACKEND: &str = "Invalid backend configuration";
const STATE_FILE: &str = "terraform.tfstate";
const LOCAL_ARGUMENTS: [&str; 2] = ["path", "workspace_dir"];
const OTHER_BACKENDS: [&str; 10] =
    ["azurerm", "consul", "cos", "gcs", "http", "kubernetes", "oss", "pg", "remote", "s3"];

/// Reads other configurations' states, without locking them.
#[async_trait(?Send)]
pub trait StateReader {
    /// The root module's outputs, or `None` if there is no state at `location`.
    async fn outputs(
        &self,
        location: &StateLocation,
    ) -> Result<Option<BTreeMap<Str, Output>>, Diagnostic>;
}

/// Where one workspace's state is kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StateLocation {
    /// A file, relative to the working directory.
    Local(PathBuf),
}

pub(crate) fn validate(config: &Value) -> Result<(), Complaint> {
    for (name, summary) in [("config", INVALID_BACKEND), ("defaults", "Invalid default values")] {
        if !matches!(field(config, name).ty(), Type::Dynamic | Type::Object(_) | Type::Map(_)) {
            let problem = Diagnostic::error(summary, format!("{name:?} must be an object."));
            return Err(about(name, problem.hint(format!("Write {name} = {{ NAME = VALUE }}."))));
        }
    }
    if field(config, "backend").is_known() { locate(config).map(drop) } else { Ok(()) }
}

pub(crate) async fn read(config: &Value, states: &dyn StateReader) -> Result<Value, Complaint> {
    validate(config)?;
    let location = locate(config)?;
    let stored = states.outputs(&location).await.map_err(|problem| about("config", problem))?;
    let stored = stored.ok_or_else(|| not_found(&location))?;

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
fn locate(config: &Value) -> Result<StateLocation, Complaint> {
    let workspace = field(config, "workspace");
    let workspace = workspace.as_str().filter(|name| !["", "default"].contains(name));
    match field(config, "backend").as_str().unwrap_or_default() {
        "local" | "_local" => local_file(&field(config, "config"), workspace)
            .map(StateLocation::Local)
            .map_err(|problem| about("config", problem)),
        other => Err(about("backend", refuse_backend(other))),
    }
}

fn local_file(settings: &Value, workspace: Option<&str>) -> Result<PathBuf, Diagnostic> {
    let mut names = settings.as_entries().into_iter().flat_map(BTreeMap::keys);
    if let Some(name) = names.find(|name| !LOCAL_ARGUMENTS.contains(&&***name)) {
        let detail = format!("The local backend has no argument named {name:?}.");
        return Err(Diagnostic::error(INVALID_BACKEND, detail)
            .hint("Its arguments are path and workspace_dir.")
            .maybe_hint(did_you_mean(name, LOCAL_ARGUMENTS)));
    }
    let path = path_argument(settings, "path", STATE_FILE)?;
    let workspaces = path_argument(settings, "workspace_dir", "terraform.tfstate.d")?;
    Ok(workspace.map_or(path, |name| workspaces.join(name).join(STATE_FILE)))
}

fn path_argument(settings: &Value, name: &str, default: &str) -> Result<PathBuf, Diagnostic> {
    match field(settings, name).convert(&Type::String) {
        Ok(path) if path.as_str() != Some("") => Ok(path.as_str().unwrap_or(default).into()),
        _ => {
            let detail = format!("The local backend's {name:?} must be a string, and not empty.");
            Err(Diagnostic::error(INVALID_BACKEND, detail).hint("Give a path, or leave it out."))
        }
    }
}

fn refuse_backend(name: &str) -> Diagnostic {
    if OTHER_BACKENDS.contains(&name) {
        return Diagnostic::unsupported(format!("the {name:?} backend in {TYPE_NAME}"));
    }
    Diagnostic::error(INVALID_BACKEND, format!("There is no backend type named {name:?}."))
        .hint("Name the backend that the other configuration uses, such as \"local\".")
        .maybe_hint(did_you_mean(name, OTHER_BACKENDS.into_iter().chain(["local"])))
}

fn not_found(StateLocation::Local(path): &StateLocation) -> Complaint {
    let detail = format!("No stored state was found at {}.", path.display());
    let problem = Diagnostic::error("Unable to find remote state", detail);
    about("workspace", problem.hint("Check the path, or apply the other configuration first."))
}

fn about(attribute: &str, diagnostic: Diagnostic) -> Complaint {
    Complaint { diagnostic, path: Path::attribute(attribute) }
}
