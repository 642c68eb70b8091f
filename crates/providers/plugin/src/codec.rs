//! Converts values and diagnostics to and from their wire forms.

use std::sync::Arc;
use std::time::SystemTime;

use trueup_diagnostic::{Diagnostic, Severity};
use trueup_model::provider::{Answer, AttributeDiagnostic, Lease, Private, ProviderObject};
use trueup_model::{ProviderSource, ResourceSchema};
use trueup_value::{Path, Step, Type, Value, ValueError, json, msgpack};

use crate::secrets::Secrets;
use crate::wire::deferred::Reason;
use crate::wire::path_step::Selector;
use crate::{fault, wire};

/// Encodes and decodes the values of one resource type, by its schema.
pub(crate) struct Codec<'a> {
    pub(crate) source: &'a ProviderSource,
    pub(crate) type_name: &'a str,
    pub(crate) schema: Arc<ResourceSchema>,
    pub(crate) secrets: &'a Secrets,
}

impl Codec<'_> {
    pub(crate) fn encode(&self, value: &Value) -> Result<Option<wire::DynamicValue>, Diagnostic> {
        self.secrets.remember(value, self.schema.block.ty());
        encode(value, self.schema.block.ty(), self.type_name).map(Some)
    }

    /// Encodes a configuration. Its sensitive attributes are marked first, so that their values are
    /// redacted from the provider's log.
    pub(crate) fn encode_config(
        &self,
        config: &Value,
    ) -> Result<Option<wire::DynamicValue>, Diagnostic> {
        self.encode(&trueup_provider_contract::mark_sensitive(&self.schema.block, config))
    }

    pub(crate) fn encode_identity(
        &self,
        identity: Option<&Value>,
    ) -> Result<Option<wire::Identity>, Diagnostic> {
        // Some providers return only nulls from a create. Given those back, they would refuse the
        // real identity as a change.
        let is_set = |identity: &&Value| identity.children().any(|it| !it.is_null());
        let present = identity.filter(is_set).zip(self.schema.identity.as_ref());
        let Some((identity, schema)) = present else { return Ok(None) };
        let data = encode(identity, schema.block.ty(), "a resource's identity")?;
        Ok(Some(wire::Identity { data: Some(data) }))
    }

    pub(crate) fn decode(&self, value: Option<wire::DynamicValue>) -> Result<Value, Diagnostic> {
        decode(value, self.schema.block.ty())
            .map_err(|error| self.schema_mismatch("a value", &error))
    }

    pub(crate) fn decode_identity(
        &self,
        identity: Option<wire::Identity>,
    ) -> Result<Option<Value>, Diagnostic> {
        let present = identity.zip(self.schema.identity.as_ref());
        let Some((identity, schema)) = present else { return Ok(None) };
        let value = decode(identity.data, schema.block.ty());
        Ok(Some(value.map_err(|error| self.schema_mismatch("an identity", &error))?)
            .filter(|v| !v.is_null()))
    }

    pub(crate) fn decode_object(
        &self,
        value: Option<wire::DynamicValue>,
        private: Vec<u8>,
        identity: Option<wire::Identity>,
    ) -> Result<ProviderObject, Diagnostic> {
        let (value, identity) = (self.decode(value)?, self.decode_identity(identity)?);
        Ok(ProviderObject { value, private: Private(private), identity })
    }

    /// Fails if the provider has deferred its answer. trueup never allows that, and the rest of
    /// such a response is only a placeholder.
    pub(crate) fn reject_deferred(
        &self,
        deferred: Option<wire::Deferred>,
    ) -> Result<(), Diagnostic> {
        let reason = match deferred.map(|deferred| deferred.reason()) {
            None => return Ok(()),
            Some(Reason::ResourceConfigUnknown) => {
                "part of the resource's configuration is not known yet"
            }
            Some(Reason::ProviderConfigUnknown) => {
                "part of the provider's configuration is not known yet"
            }
            Some(Reason::AbsentPrerequisite) => "something that it needs does not exist yet",
            Some(Reason::Unknown) => "of a reason that it did not give",
        };
        let predicate = format!(
            "deferred its answer for {} because {reason}. trueup does not support deferred changes.",
            self.type_name
        );
        Err(fault::blame(self.source, "Provider deferred a change", predicate)
            .hint("First apply the resources that it depends on, using -target or -exclude."))
    }

    fn schema_mismatch(&self, what: &str, error: &ValueError) -> Diagnostic {
        let error = self.secrets.hide(&error.to_string()).into_owned();
        let what = format!("{what} for {} that does not fit its schema: {error}", self.type_name);
        fault::invalid_answer(self.source, what)
    }
}

pub(crate) fn encode(
    value: &Value,
    ty: &Type,
    what: &str,
) -> Result<wire::DynamicValue, Diagnostic> {
    let msgpack = msgpack::encode(value, ty).map_err(|error| {
        let detail = format!("The value for {what} does not fit the provider's schema: {error}.");
        Diagnostic::error("Invalid value for a provider", detail)
    })?;
    Ok(wire::DynamicValue { msgpack, json: Vec::new() })
}

/// Decodes a value in either encoding. A value that the provider left out is null.
pub(crate) fn decode(value: Option<wire::DynamicValue>, ty: &Type) -> Result<Value, ValueError> {
    let value = value.unwrap_or_default();
    if !value.msgpack.is_empty() {
        msgpack::decode(&value.msgpack, ty)
    } else if !value.json.is_empty() {
        json::decode(&String::from_utf8_lossy(&value.json), ty)
    } else {
        Ok(Value::null(ty.without_optional()))
    }
}

pub(crate) fn lease(private: Vec<u8>, renew_at: Option<prost_types::Timestamp>) -> Lease {
    let renew_at = renew_at.and_then(|time| SystemTime::try_from(time).ok());
    Lease { private: Private(private), renew_at }
}

/// Converts a path up to its first step that has no selector, such as a step into a set.
pub(crate) fn path(path: wire::AttributePath) -> Path {
    let steps = path.steps.into_iter().map_while(|step| match step.selector? {
        Selector::Attribute(name) => Some(Step::Attribute(name.into())),
        Selector::Key(key) => Some(Step::Key(key.into())),
        Selector::Index(index) => index.try_into().ok().map(Step::Index),
    });
    Path(steps.collect())
}

pub(crate) fn diagnostics(problems: Vec<wire::Diagnostic>) -> Vec<AttributeDiagnostic> {
    let convert = |problem: wire::Diagnostic| {
        let severity = if problem.is_error() { Severity::Error } else { Severity::Warning };
        let diagnostic = Diagnostic::new(severity, problem.summary, problem.detail);
        AttributeDiagnostic { diagnostic, path: problem.path.map(path).unwrap_or_default() }
    };
    problems.into_iter().map(convert).collect()
}

/// Builds an answer from a response's diagnostics. `reply` is called only if none is an error.
pub(crate) fn answer<T>(
    problems: Vec<wire::Diagnostic>,
    reply: impl FnOnce() -> Result<T, Diagnostic>,
) -> Answer<T> {
    let has_errors = problems.iter().any(wire::Diagnostic::is_error);
    let mut diagnostics = diagnostics(problems);
    let reply = if has_errors { None } else { ok_or_report(&mut diagnostics, reply()) };
    Answer { reply, diagnostics }
}

/// Returns the value of `result`, or adds its error to `diagnostics`.
pub(crate) fn ok_or_report<T>(
    diagnostics: &mut Vec<AttributeDiagnostic>,
    result: Result<T, Diagnostic>,
) -> Option<T> {
    let at_root = |diagnostic| AttributeDiagnostic { diagnostic, path: Path::root() };
    result.map_err(|diagnostic| diagnostics.push(at_root(diagnostic))).ok()
}
