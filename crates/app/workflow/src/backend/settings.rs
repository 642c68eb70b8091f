//! A backend's type and arguments, validated against the schema of that type.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};
use trueup_backends::Dialect;
use trueup_config::{BackendArgument, backend_file};
use trueup_diagnostic::{Diagnostic, Diagnostics, Sources, did_you_mean};
use trueup_value::{Fields, Str, Type, Value, json};

use super::DEFAULT_PATH;
use crate::system::{env_value, is_same_path};
use crate::{Context, Question, Result};

pub(super) const LOCAL: &str = "local";
const DEFAULT_DIR: &str = "terraform.tfstate.d";

/// A backend's settings, in the JSON form of OpenTofu's record. They may contain secrets, so this
/// type does not implement `Debug`.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Settings {
    #[serde(rename = "type")]
    pub(super) kind: String,
    #[serde(default)]
    pub(super) config: Map<String, Json>,
}

impl Default for Settings {
    /// The settings of a project that declares no backend.
    fn default() -> Self {
        Self { kind: LOCAL.into(), config: Map::new() }
    }
}

impl Settings {
    pub(super) fn is_local(&self) -> bool {
        self.kind == LOCAL
    }

    /// For the local backend, the state file of the default workspace.
    pub(super) fn path(&self) -> &Path {
        self.text("path").unwrap_or(DEFAULT_PATH).as_ref()
    }

    /// For the local backend, the folder that has a subfolder for every other workspace.
    pub(super) fn workspace_dir(&self) -> &Path {
        self.text("workspace_dir").unwrap_or(DEFAULT_DIR).as_ref()
    }

    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.config.get(name)?.as_str().filter(|it| !it.is_empty())
    }

    /// The names of the arguments that differ. Nulls are ignored, because each release of
    /// Terraform, OpenTofu and trueup records a different set of unset arguments.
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

    /// Leaves out the unset arguments, since an engine refuses a record that names one it lacks.
    pub(super) fn only_set(self) -> Self {
        Self { config: without_nulls(&self.config), ..self }
    }

    pub(super) fn is_equivalent(&self, other: &Self) -> bool {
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

/// Collects settings from the block, from `-backend-config` and from prompts. Every argument of the
/// backend type that OpenTofu knows has a value, which is null until it is set.
#[derive(Clone)]
pub(super) struct SettingsBuilder {
    pub(super) kind: String,
    types: BTreeMap<Str, Type>,
    values: BTreeMap<Str, Value>,
}

impl SettingsBuilder {
    /// Fails for a backend type that trueup does not support.
    pub(super) fn new(kind: &str) -> Result<Self, Diagnostic> {
        let types: BTreeMap<Str, Type> = match trueup_backends::schema(kind) {
            Some(schema) => schema.into_iter().map(|it| (it.name.into(), it.ty)).collect(),
            None if kind == LOCAL => {
                ["path", "workspace_dir"].map(|name| (name.into(), Type::String)).into()
            }
            None => return Err(unsupported_type(kind)),
        };
        let nulls =
            types.iter().map(|(name, ty)| (name.clone(), Value::null(ty.without_optional())));
        let mut values = BTreeMap::from_iter(nulls);
        for extension in trueup_backends::schema(kind).iter().flatten().filter(|it| it.is_extension)
        {
            values.remove(extension.name);
        }
        Ok(Self { kind: kind.into(), values, types })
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
        // Check for unknown attributes first, because the conversion would silently drop them.
        if let Type::Object(known) = ty {
            let mut given = value.as_entries().into_iter().flat_map(Fields::keys);
            if let Some(unknown) = given.find(|it| !known.attributes.contains_key(*it)) {
                return Err(invalid(format!("has no attribute named {unknown:?}"))
                    .hint("Remove it.")
                    .maybe_hint(did_you_mean(unknown, known.attributes.keys())));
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

    /// Errors do not quote the source, since any line of it may contain a password.
    pub(super) fn set_all(&mut self, arguments: &[BackendArgument]) -> Result<()> {
        let problems = arguments.iter().filter_map(|BackendArgument { name, value, span }| {
            Some(self.set(name, value).err()?.at(*span).hiding_source())
        });
        let problems: Diagnostics = problems.collect();
        if problems.is_empty() { Ok(()) } else { Err(problems) }
    }

    /// Adds the values of `-backend-config`. Each is `NAME=VALUE` or the path of a file. Later
    /// values win, and empty ones are ignored.
    pub(super) fn add(&mut self, overrides: &[&str], sources: &Sources) -> Result<()> {
        let mut problems = Diagnostics::new();
        for given in overrides.iter().filter(|it| !it.is_empty()) {
            problems.keep(match given.split_once('=') {
                Some((name, text)) => self.assign(name, text, sources).map_err(|mut problem| {
                    problem.detail += " It comes from -backend-config.";
                    Diagnostics::from(problem)
                }),
                None => backend_file(given.as_ref(), sources).and_then(|it| self.set_all(&it)),
            });
        }
        if problems.is_empty() { Ok(()) } else { Err(problems) }
    }

    /// Sets an argument from `NAME=VALUE`. The text is parsed as HCL only if the argument is a
    /// collection or an object.
    fn assign(&mut self, name: &str, text: &str, sources: &Sources) -> Result<(), Diagnostic> {
        if self.type_of(name)?.is_primitive() {
            return self.set(name, &Value::string(text));
        }
        let source = sources.add(format!("<value for {name}>"), text);
        // The parser's message is not shown, because it could quote an access token.
        let value = trueup_hcl::parse_expression(&source).and_then(|it| it.constant());
        let value = value.map_err(|_| {
            let detail = format!("The value for {name:?} is not a constant in HCL.");
            Diagnostic::error("Invalid backend configuration", detail)
                .hint("Write it as in a backend block, such as [\"a\"] or { a = \"b\" }.")
        })?;
        self.set(name, &value)
    }

    /// Asks for each required setting that is missing, until the input ends.
    pub(super) async fn complete(&mut self, context: &Context) -> Result<(), Diagnostic> {
        let mut missing = trueup_backends::schema(&self.kind).unwrap_or_default();
        missing.retain(|it| it.is_required && !self.is_set(it.name));
        missing.retain(|it| it.variable.and_then(env_value).is_none());
        missing.sort_by_key(|it| it.name);
        for wanted in missing.iter().filter(|_| context.options.may_ask) {
            let description = &format!("The {} backend needs this setting.", self.kind);
            let question =
                Question { title: wanted.name, description, is_secret: wanted.is_secret };
            let Some(answer) = context.ui.ask(question).await? else { break };
            self.set(wanted.name, &Value::string(answer.trim()))?;
        }
        Ok(())
    }

    /// The checksum by which an engine notices that a backend block has changed.
    pub(super) fn hash(&self, dialect: Dialect) -> u64 {
        self.hash_of(dialect.shape(&self.kind, self.values.clone()))
    }

    /// The checksum as the tool that wrote `recorded` would compute it. Unset arguments count
    /// towards the checksum, and each tool knows different ones, so they are taken from its record.
    pub(super) fn hash_as_recorded(&self, recorded: &Settings) -> u64 {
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

/// Returns the values that are set, plus a null for every other name in `recorded`.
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

pub(super) fn unsupported_type(kind: &str) -> Diagnostic {
    let supported: Vec<_> = [LOCAL].into_iter().chain(trueup_backends::names()).collect();
    let list = format!("trueup has these backends: {}.", supported.join(", "));
    let hint = format!("{list} `tofu init -migrate-state` moves a state to one of them.");
    match kind {
        "cloud" => Diagnostic::unsupported("the cloud block").hint(hint),
        "oci" => Diagnostic::unsupported_from("the \"oci\" backend", "Terraform 1.12")
            .hint(format!("{list} `terraform init -migrate-state` moves a state to one of them.")),
        _ if trueup_backends::UNSUPPORTED.contains(&kind) => {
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
