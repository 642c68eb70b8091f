//! The calls that the engine makes to a provider.
//!
//! A provider ignores the marks on the values that it is given, and returns unmarked ones.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::SystemTime;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use trueup_diagnostic::{Diagnostic, Diagnostics, Span};
use trueup_value::{Path, Value};

pub use crate::json::Json;
use crate::{Catalog, Import, InstanceAddress, ProviderAddress, ProviderSource, ResourceMode};

/// The installed providers.
#[async_trait(?Send)]
pub trait Providers {
    /// Starts no process if the schemas are cached.
    async fn catalog(&self, source: &ProviderSource) -> Result<Rc<dyn Catalog>, Diagnostic>;

    /// The one provider that serves this configuration for the whole command.
    async fn open(&self, address: &ProviderAddress) -> Result<Rc<dyn Provider>, Diagnostic>;

    /// `source` with its host spelt as it is installed, for a state that does not name it yet.
    fn spelling(&self, source: &ProviderSource) -> ProviderSource;
}

#[async_trait(?Send)]
pub trait Provider {
    fn catalog(&self) -> Rc<dyn Catalog>;

    /// Another provider that takes this one's place for a single instance, as in a test.
    fn serving(&self, _instance: &InstanceAddress) -> Option<Rc<dyn Provider>> {
        None
    }

    async fn validate_settings(&self, settings: &Value) -> Answer<()>;

    /// Does nothing if `settings` are those already in force; otherwise the provider starts afresh.
    async fn configure(&self, settings: &Value) -> Answer<()>;

    async fn validate(&self, mode: ResourceMode, type_name: &str, config: &Value) -> Answer<()>;

    /// Brings a stored object, and its identity, to the current schema.
    async fn upgrade(&self, type_name: &str, stored: &Stored) -> Answer<ProviderObject>;

    /// Turns a stored object of another type into one of `type_name`.
    async fn move_from(&self, type_name: &str, source: MoveSource<'_>) -> Answer<ProviderObject>;

    /// The object as it is now. Its value is null if it is gone.
    async fn read(
        &self,
        type_name: &str,
        prior: &ProviderObject,
        meta: Option<&Value>,
    ) -> Answer<ProviderObject>;

    async fn import(&self, type_name: &str, import: &Import) -> Answer<Vec<Imported>>;

    /// With a null `proposed` this plans a delete, which a provider need not be asked about.
    async fn plan(&self, request: PlanRequest<'_>) -> Answer<PlanReply>;

    /// A reply can come with errors. No reply at all means that the outcome is not known.
    async fn apply(&self, request: ApplyRequest<'_>) -> Answer<ApplyReply>;

    async fn read_data(
        &self,
        type_name: &str,
        config: &Value,
        meta: Option<&Value>,
    ) -> Answer<Value>;

    /// The same, for a provider to which it matters which instance reads.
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

    /// Blocks, since expressions are evaluated synchronously. The arguments fit the parameters.
    fn call_function(&self, name: &str, arguments: &[Value]) -> Result<Value, FunctionError>;

    /// Asks the calls in flight to end early.
    async fn stop(&self);
}

/// What a call gave. If there is no `reply`, some complaint is an error.
#[derive(Debug)]
pub struct Answer<T> {
    pub reply: Option<T>,
    pub diagnostics: Vec<AttributeDiagnostic>,
}

#[derive(Clone, Debug)]
pub struct AttributeDiagnostic {
    pub diagnostic: Diagnostic,
    /// The attribute that it concerns, which is the root for the object as a whole.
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

    /// Separates the reply from the complaints, each placed in the source. A provider may quote
    /// what it was given, so the secrets in `given` are taken out of its words.
    pub fn split(
        self,
        given: &[&Value],
        locate: impl Fn(&Path) -> Option<Span>,
    ) -> (Option<T>, Diagnostics) {
        let mut secrets = Vec::new();
        if !self.diagnostics.is_empty() {
            given.iter().for_each(|value| collect_secrets(value, false, &mut secrets));
            secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        }
        let placed =
            self.diagnostics.into_iter().map(|AttributeDiagnostic { mut diagnostic, path }| {
                for secret in &secrets {
                    diagnostic.summary = diagnostic.summary.replace(secret, "(sensitive value)");
                    diagnostic.detail = diagnostic.detail.replace(secret, "(sensitive value)");
                }
                diagnostic.at(locate(&path))
            });
        (self.reply, placed.collect())
    }
}

/// Shorter text occurs in any message by chance, and hiding it there would give it away.
const SHORTEST_SECRET: usize = 4;

fn collect_secrets(value: &Value, inside_secret: bool, found: &mut Vec<String>) {
    let secret = inside_secret || value.marks().is_secret();
    if let Some(text) = value.as_str().filter(|text| secret && text.len() >= SHORTEST_SECRET) {
        found.extend([text.to_owned(), text.escape_debug().to_string()]);
    }
    value.children().for_each(|child| collect_secrets(child, secret, found));
}

/// An object as its provider describes it.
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

/// Bytes that only the provider reads. They may hold secrets.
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

/// An object as the state holds it, which only its provider can decode.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stored {
    pub schema_version: u64,
    pub attributes: StoredAttributes,
    pub private: Private,
    pub identity: Option<StoredIdentity>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StoredAttributes {
    Json(Json),
    /// The form that Terraform 0.11 wrote.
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
    /// The provider is built on the old SDK, which cannot keep to the contract exactly.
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

/// What keeps an ephemeral resource open.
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
