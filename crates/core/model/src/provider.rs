//! The calls that the engine makes to a provider, independent of the wire protocol.
//!
//! A provider ignores the marks on the values that it is given, and returns values without marks.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::SystemTime;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use trueup_diagnostic::{Diagnostic, Diagnostics, Span};
use trueup_value::{Path, Type, Value, json};

pub use crate::json::Json;
use crate::{Catalog, Import, InstanceAddress, ProviderAddress, ProviderSource, ResourceMode};

/// The installed providers.
#[async_trait(?Send)]
pub trait Providers {
    /// Returns a provider's schemas. If they are cached, this starts no process.
    async fn catalog(&self, source: &ProviderSource) -> Result<Rc<dyn Catalog>, Diagnostic>;

    /// Returns the provider for a configuration. The same one serves that configuration for the
    /// whole command.
    async fn open(&self, address: &ProviderAddress) -> Result<Rc<dyn Provider>, Diagnostic>;

    /// Returns `source` with the registry host under which it is installed. The engine uses this
    /// for a provider that the state does not name yet.
    fn spelling(&self, source: &ProviderSource) -> ProviderSource;
}

#[async_trait(?Send)]
pub trait Provider {
    fn catalog(&self) -> Rc<dyn Catalog>;

    /// Returns another provider to use for this one instance, as a test's `override_resource` does.
    fn serving(&self, _instance: &InstanceAddress) -> Option<Rc<dyn Provider>> {
        None
    }

    async fn validate_settings(&self, settings: &Value) -> Answer<()>;

    /// Configures the provider. If it already has these settings nothing happens, and if it has
    /// others it is restarted.
    async fn configure(&self, settings: &Value) -> Answer<()>;

    async fn validate(&self, mode: ResourceMode, type_name: &str, config: &Value) -> Answer<()>;

    /// Brings a stored object, and its identity, to the current schema.
    async fn upgrade(&self, type_name: &str, stored: &Stored) -> Answer<ProviderObject>;

    /// Converts a stored object of another resource type to `type_name`, for a `moved` block.
    async fn move_from(&self, type_name: &str, source: MoveSource<'_>) -> Answer<ProviderObject>;

    /// Refreshes an object. The result's value is null if the object no longer exists.
    async fn read(
        &self,
        type_name: &str,
        prior: &ProviderObject,
        meta: Option<&Value>,
    ) -> Answer<ProviderObject>;

    async fn import(&self, type_name: &str, import: &Import) -> Answer<Vec<Imported>>;

    /// Plans a change. A null `proposed` plans a delete, which an implementation may answer without
    /// calling the plugin.
    async fn plan(&self, request: PlanRequest<'_>) -> Answer<PlanReply>;

    /// Creates, updates or deletes an object. A reply can come together with errors. If there is no
    /// reply at all, the outcome is not known.
    async fn apply(&self, request: ApplyRequest<'_>) -> Answer<ApplyReply>;

    async fn read_data(
        &self,
        type_name: &str,
        config: &Value,
        meta: Option<&Value>,
    ) -> Answer<Value>;

    /// Like `read_data`, for a provider that needs to know which instance is being read. The engine
    /// calls this one.
    async fn read_data_for(
        &self,
        instance: &crate::InstanceAddress,
        config: &Value,
        meta: Option<&Value>,
    ) -> Answer<Value> {
        self.read_data(&instance.resource.type_name, config, meta).await
    }

    async fn open_ephemeral(&self, type_name: &str, config: &Value) -> Answer<(Value, Lease)>;

    async fn renew_ephemeral(&self, type_name: &str, lease: &Lease) -> Answer<Lease>;

    async fn close_ephemeral(&self, type_name: &str, lease: &Lease) -> Answer<()>;

    /// Asks whether an action could be invoked with these arguments, some of which may be unknown.
    async fn plan_action(&self, type_name: &str, _config: &Value) -> Answer<()> {
        Answer::failed(no_action(type_name))
    }

    /// Runs an action to its end. `progress` gets each message that the action sends meanwhile,
    /// without the secrets in it.
    async fn invoke(
        &self,
        type_name: &str,
        _config: &Value,
        _progress: &dyn Fn(String),
    ) -> Answer<()> {
        Answer::failed(no_action(type_name))
    }

    /// Calls a provider-defined function. This blocks, because expressions are evaluated
    /// synchronously. The arguments must already fit the function's parameters.
    fn call_function(&self, name: &str, arguments: &[Value]) -> Result<Value, FunctionError>;

    /// Asks the calls in flight to end early.
    async fn stop(&self);
}

fn no_action(type_name: &str) -> Diagnostic {
    Diagnostic::error("Invalid action type", format!("The provider has no action {type_name:?}."))
        .hint("Check the name against the documentation of the installed provider version.")
}

/// The result of a provider call. If there is no `reply`, at least one of the diagnostics is an
/// error.
#[derive(Debug)]
pub struct Answer<T> {
    pub reply: Option<T>,
    pub diagnostics: Vec<AttributeDiagnostic>,
}

#[derive(Clone, Debug)]
pub struct AttributeDiagnostic {
    pub diagnostic: Diagnostic,
    /// The attribute that the diagnostic is about, or the empty path for the object as a whole.
    pub path: Path,
}

impl<T> Answer<T> {
    pub fn ok(reply: T) -> Self {
        Self { reply: Some(reply), diagnostics: Vec::new() }
    }

    pub fn failed(diagnostic: Diagnostic) -> Self {
        Self {
            reply: None,
            diagnostics: vec![AttributeDiagnostic { diagnostic, path: Path::root() }],
        }
    }

    /// Separates the reply from the diagnostics, and gives each diagnostic its source location. A
    /// provider may quote the values that it was `given`, so their secrets are removed from its
    /// messages.
    pub fn split(
        self,
        given: &[&Value],
        locate: impl Fn(&Path) -> Option<Span>,
    ) -> (Option<T>, Diagnostics) {
        let mut secrets = Vec::new();
        if !self.diagnostics.is_empty() {
            let texts = given.iter().flat_map(|value| value.secret_texts(&value.ty()));
            for text in texts.filter(|text| text.len() >= MIN_SECRET_LENGTH) {
                secrets.extend([text.to_owned(), text.escape_debug().to_string()]);
            }
            secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        }
        let located =
            self.diagnostics.into_iter().map(|AttributeDiagnostic { mut diagnostic, path }| {
                for secret in &secrets {
                    diagnostic.summary = diagnostic.summary.replace(secret, "(sensitive value)");
                    diagnostic.detail = diagnostic.detail.replace(secret, "(sensitive value)");
                }
                diagnostic.at(locate(&path))
            });
        (self.reply, located.collect())
    }
}

/// A shorter secret occurs in any message by chance, and hiding it there would reveal what it is.
const MIN_SECRET_LENGTH: usize = 4;

/// An object as its provider describes it: the decoded value, with the private data and identity
/// that go with it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProviderObject {
    pub value: Value,
    pub private: Private,
    pub identity: Option<Value>,
}

impl From<Value> for ProviderObject {
    fn from(value: Value) -> Self {
        Self { value, private: Private::default(), identity: None }
    }
}

/// A provider's private data about an object. It may hold secrets, so `Debug` does not show it.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Private(pub Vec<u8>);

impl From<Private> for String {
    fn from(private: Private) -> String {
        base64::Engine::encode(&base64::prelude::BASE64_STANDARD, private.0)
    }
}

impl TryFrom<String> for Private {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        base64::Engine::decode(&base64::prelude::BASE64_STANDARD, text).map(Private)
    }
}

impl std::fmt::Debug for Private {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "({} private bytes)", self.0.len())
    }
}

/// An object as the state holds it. It may have an older schema, so in general only its provider
/// can decode it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stored {
    pub schema_version: u64,
    pub attributes: StoredAttributes,
    pub private: Private,
    pub identity: Option<StoredIdentity>,
}

impl Stored {
    /// The attributes as JSON text. Returns `None` for the flat form.
    pub fn json(&self) -> Option<&str> {
        if let StoredAttributes::Json(it) = &self.attributes { Some(it.text()) } else { None }
    }

    /// Decodes the attributes without the provider's help. Returns `None` if they do not fit `ty`.
    pub fn decode(&self, ty: &Type) -> Option<Value> {
        json::decode(self.json()?, ty).ok()
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StoredAttributes {
    Json(Json),
    /// The flat map of strings that Terraform 0.11 wrote.
    Flat(BTreeMap<String, String>),
}

impl std::fmt::Debug for StoredAttributes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("(stored attributes)")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredIdentity {
    pub schema_version: u64,
    pub attributes: Json,
}

pub struct MoveSource<'a> {
    pub provider: &'a ProviderSource,
    pub type_name: &'a str,
    pub stored: &'a Stored,
}

#[derive(Debug)]
pub struct Imported {
    pub type_name: String,
    pub object: ProviderObject,
}

pub struct PlanRequest<'a> {
    pub type_name: &'a str,
    pub prior: &'a ProviderObject,
    pub proposed: &'a Value,
    pub config: &'a Value,
    pub meta: Option<&'a Value>,
}

#[derive(Debug)]
pub struct PlanReply {
    pub planned: ProviderObject,
    pub requires_replace: Vec<Path>,
    /// The provider is built on the legacy SDK, which cannot keep to the plan exactly, so some
    /// checks are skipped.
    pub legacy: bool,
}

pub struct ApplyRequest<'a> {
    pub type_name: &'a str,
    pub prior: &'a Value,
    pub planned: &'a ProviderObject,
    pub config: &'a Value,
    pub meta: Option<&'a Value>,
}

#[derive(Debug)]
pub struct ApplyReply {
    pub object: ProviderObject,
    pub legacy: bool,
}

/// What is needed to renew or close an open ephemeral resource.
#[derive(Clone, Debug, Default)]
pub struct Lease {
    pub private: Private,
    pub renew_at: Option<SystemTime>,
}

#[derive(Debug)]
pub struct FunctionError {
    pub message: String,
    pub argument: Option<usize>,
}

#[cfg(test)]
mod tests {
    use trueup_value::Marks;

    use super::*;

    #[test]
    fn a_secret_that_a_provider_quotes_is_hidden() {
        let config = Value::object([("name", "db".into()), ("token", "hun\"ter2".into())]);
        let config = Value::tuple([config.with_marks(&Marks::sensitive())]);
        let answer = Answer::<()>::failed(Diagnostic::error("Bad db", r#"got "hun\"ter2""#));
        let (_, diagnostics) = answer.split(&[&config], |_| None);
        assert_eq!(diagnostics[0].to_string(), r#"Bad db: got "(sensitive value)""#);
    }
}
