//! A backend's type and arguments, checked against what that type takes.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};
use trueup_config::BackendArgument;
use trueup_diagnostic::{Diagnostic, Diagnostics, did_you_mean};
use trueup_value::{Fields, Str, Type, Value, json};

use super::DEFAULT_PATH;
use crate::system::is_same_path;

pub(super) const LOCAL: &str = "local";
const DEFAULT_DIR: &str = "terraform.tfstate.d";
/// All of OpenTofu's backend types, so that a missing feature can be told from a misspelling.
const OPENTOFU_TYPES: &str = "azurerm consul cos gcs http kubernetes local oss pg remote s3";

/// In the form of OpenTofu's record. They may hold secrets, so they do not print.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Settings {
    #[serde(rename = "type")]
    pub(super) kind: String,
    #[serde(default)]
    pub(super) config: Map<String, Json>,
}

impl Default for Settings {
    /// Those of a project that names no backend.
    fn default() -> Self {
        Self { kind: LOCAL.into(), config: Map::new() }
    }
}

impl Settings {
    pub(super) fn is_local(&self) -> bool {
        self.kind == LOCAL
    }

    /// Of the local backend: the default workspace's file.
    pub(super) fn path(&self) -> &Path {
        self.text("path").unwrap_or(DEFAULT_PATH).as_ref()
    }

    /// Of the local backend: the folder that has a folder for each other workspace.
    pub(super) fn workspace_dir(&self) -> &Path {
        self.text("workspace_dir").unwrap_or(DEFAULT_DIR).as_ref()
    }

    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.config.get(name)?.as_str().filter(|it| !it.is_empty())
    }

    /// The names of the arguments that differ. Each release of each engine records other nulls.
    pub(super) fn differences(&self, other: &Self) -> Vec<String> {
        if self.is_local() {
            let path = !is_same_path(self.path(), other.path());
            let dir = !is_same_path(self.workspace_dir(), other.workspace_dir());
            let names = [path.then_some("path"), dir.then_some("workspace_dir")];
            return names.into_iter().flatten().map(Into::into).collect();
        }
        let (ours, theirs) = (without_nulls(&self.config), without_nulls(&other.config));
        let added = theirs.keys().filter(|name| !ours.contains_key(*name));
        let changed = ours.keys().filter(|name| ours.get(*name) != theirs.get(*name));
        changed.chain(added).cloned().collect()
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.kind == other.kind && self.differences(other).is_empty()
    }
}

fn without_nulls(entries: &Map<String, Json>) -> Map<String, Json> {
    let kept = entries.iter().filter_map(|(name, value)| match value {
        Json::Null => None,
        Json::Object(inner) => Some((name.clone(), without_nulls(inner).into())),
        _ => Some((name.clone(), value.clone())),
    });
    kept.collect()
}

/// Settings while they are put together. Every argument has a value, if only null.
#[derive(Clone)]
pub(super) struct Draft {
    pub(super) kind: String,
    types: BTreeMap<Str, Type>,
    values: BTreeMap<Str, Value>,
}

impl Draft {
    /// Refuses a type of backend that trueup lacks.
    pub(super) fn new(kind: &str) -> Result<Self, Diagnostic> {
        let types: BTreeMap<Str, Type> = match trueup_backends::schema(kind) {
            Some(schema) => schema.into_iter().map(|it| (it.name.into(), it.ty)).collect(),
            None if kind == LOCAL => {
                ["path", "workspace_dir"].map(|name| (name.into(), Type::String)).into()
            }
            None => return Err(refusal(kind)),
        };
        let values =
            types.iter().map(|(name, ty)| (name.clone(), Value::null(ty.without_optional())));
        Ok(Self { kind: kind.into(), values: values.collect(), types })
    }

    pub(super) fn type_of(&self, name: &str) -> Result<&Type, Diagnostic> {
        self.types.get(name).ok_or_else(|| {
            let detail = format!("The {} backend has no argument named {name:?}.", self.kind);
            Diagnostic::error("Unsupported argument", detail)
                .hint("Remove it.")
                .maybe_hint(did_you_mean(name, self.types.keys()))
        })
    }

    pub(super) fn is_set(&self, name: &str) -> bool {
        self.values.get(name).is_some_and(|value| !value.is_null())
    }

    pub(super) fn set(&mut self, name: &str, value: &Value) -> Result<(), Diagnostic> {
        let invalid = |why: String| {
            let detail = format!("The {} backend's {name:?} {why}.", self.kind);
            Diagnostic::error("Invalid backend configuration", detail)
        };
        let ty = self.type_of(name)?;
        // A conversion would drop these without a word.
        if let Type::Object(known) = ty {
            let mut given = value.as_entries().into_iter().flat_map(Fields::keys);
            if let Some(stray) = given.find(|it| !known.attributes.contains_key(*it)) {
                return Err(invalid(format!("has no attribute named {stray:?}"))
                    .hint("Remove it.")
                    .maybe_hint(did_you_mean(stray, known.attributes.keys())));
            }
        }
        let converted = value.convert(ty).map_err(|error| {
            invalid(format!("has the wrong type: {error}")).hint("Correct the value.")
        })?;
        if self.kind == LOCAL && converted.as_str() == Some("") {
            return Err(invalid("must not be empty".into()).hint("Give a path, or leave it out."));
        }
        self.values.insert(name.into(), converted);
        Ok(())
    }

    /// No line is quoted in an error, since any may hold a password.
    pub(super) fn set_all(&mut self, arguments: &[BackendArgument]) -> Result<(), Diagnostics> {
        let problems = arguments.iter().filter_map(|BackendArgument { name, value, span }| {
            Some(self.set(name, value).err()?.at(*span).hiding_source())
        });
        let problems: Diagnostics = problems.collect();
        if problems.is_empty() { Ok(()) } else { Err(problems) }
    }

    /// OpenTofu's checksum of a backend block, by which it notices a change.
    pub(super) fn hash(&self) -> u64 {
        self.hash_of(self.values.clone())
    }

    /// The same for the engine that made `recorded`. The checksum covers the arguments that are
    /// not set too. Each engine has others, and its record lists them.
    pub(super) fn hash_beside(&self, recorded: &Settings) -> u64 {
        let mut values = with_nulls_of(&self.values, &recorded.config);
        for (name, value) in &mut values {
            if let (Some(Type::Object(_)), Some(own), Some(Json::Object(theirs))) =
                (self.types.get(name), value.as_entries(), recorded.config.get(&**name))
            {
                *value = Value::object(with_nulls_of(own, theirs));
            }
        }
        self.hash_of(values)
    }

    fn hash_of(&self, values: BTreeMap<Str, Value>) -> u64 {
        let whole = Value::tuple([Value::string(&*self.kind), Value::object(values)]);
        crc32fast::hash(whole.hashed_form().as_bytes()).into()
    }

    pub(super) fn settings(&self) -> Result<Settings, Diagnostic> {
        let invalid = |why: String| {
            let detail = format!("The {} backend's settings cannot be recorded: {why}.", self.kind);
            Diagnostic::error("Invalid backend configuration", detail)
        };
        let text = json::encode_plain(&Value::object(self.values.clone()))
            .map_err(|error| invalid(error.to_string()))?;
        let config = serde_json::from_str(&text).map_err(|error| invalid(error.to_string()))?;
        Ok(Settings { kind: self.kind.clone(), config })
    }
}

/// The values that are set, and a null for each other name in `recorded`.
fn with_nulls_of<'a>(
    values: impl IntoIterator<Item = (&'a Str, &'a Value)>,
    recorded: &Map<String, Json>,
) -> BTreeMap<Str, Value> {
    let mut all: BTreeMap<Str, Value> =
        recorded.keys().map(|name| (name.as_str().into(), Value::null(Type::String))).collect();
    let set = values.into_iter().filter(|(_, value)| !value.is_null());
    all.extend(set.map(|(name, value)| (name.clone(), value.clone())));
    all
}

pub(super) fn refusal(kind: &str) -> Diagnostic {
    let supported: Vec<_> = [LOCAL].into_iter().chain(trueup_backends::names()).collect();
    let list = format!("trueup has these backends: {}.", supported.join(", "));
    let hint = format!("{list} `tofu init -migrate-state` moves a state to one of them.");
    match kind {
        "cloud" => Diagnostic::unsupported("the cloud block").hint(hint),
        _ if OPENTOFU_TYPES.split(' ').any(|it| it == kind) => {
            Diagnostic::unsupported(format!("the {kind:?} backend")).hint(hint)
        }
        _ => {
            let detail = format!("There is no backend type named {kind:?}.");
            Diagnostic::error("Unsupported backend type", detail)
                .hint(list)
                .maybe_hint(did_you_mean(kind, supported))
        }
    }
}
