//! Encodes a state byte for byte as OpenTofu does.

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::IgnoredAny;
use trueup_diagnostic::Diagnostic;
use trueup_model::provider::{Json, StoredAttributes};
use trueup_model::state::{Instance, Object, State};
use trueup_model::{
    CheckKind, CheckResult, InstanceAddress, InstanceKey, Output, ProviderAddress, ResourceMode,
};
use trueup_value::{Path, Step, json};

use super::{Document, EXTENSION_VERSION, LANGUAGE_LEVEL, VERSION, compact, wire};
use crate::Result;

/// Encodes everything but the header as a JSON object. Equal content always gives equal text.
pub(crate) fn encode_content(document: &Document) -> Result<String> {
    let state = &document.state;
    let mut outputs = BTreeMap::new();
    for (name, found) in &state.outputs {
        let output = output(found, document.deprecations.get(name).cloned())
            .map_err(|reason| unstorable(name, &reason))?;
        outputs.insert(name, output);
    }
    let mut text = format!(r#"{{"outputs":{},"resources":["#, encoded(&outputs)?);
    // Resources are encoded one at a time, since a second copy of a large state would set the run's
    // peak memory.
    for (position, instances) in by_resource(&Vec::from_iter(&state.instances)).enumerate() {
        text.extend([if position == 0 { "" } else { "," }, &encoded(&resource(instances))?]);
    }
    text.extend([r#"],"check_results":"#, &encoded(&checks(&state.checks))?]);
    if let Some(extension) = extension(state) {
        text.extend([r#","trueup":"#, &encoded(&extension)?]);
    }
    Ok(text + "}")
}

fn encoded(part: &impl Serialize) -> Result<String> {
    Ok(compact(&serde_json::to_string(part).map_err(|error| unwritable(error.to_string()))?))
}

/// Builds the whole file from the result of [`encode_content`].
pub(crate) fn with_header(lineage: &str, serial: u64, content: &str) -> Vec<u8> {
    let mut text = format!(
        r#"{{"version":{VERSION},"terraform_version":"{LANGUAGE_LEVEL}","serial":{serial},"lineage":"#
    );
    json::write_string(lineage, &mut text);
    text.extend([",", &content[1..], "\n"]);
    text.into_bytes()
}

fn unwritable(reason: String) -> Diagnostic {
    Diagnostic::error("Failed to save state", format!("Cannot encode the state: {reason}."))
}

/// Checks that an output can be written, and then read again.
pub(crate) fn ensure_storable(name: &str, found: &Output) -> Result<()> {
    Output::obstacle(&found.value).map_or(Ok(()), |reason| Err(unstorable(name, &reason)))
}

fn unstorable(name: &str, reason: &str) -> Diagnostic {
    let detail = format!("A state file cannot hold the output {name:?}: {reason}.");
    Diagnostic::error("Failed to save state", detail).hint("Change its value, and apply again.")
}

/// Fails for a value that JSON cannot hold, such as infinity.
fn output(output: &Output, deprecated: Option<String>) -> Result<wire::Output, String> {
    let value = output.value.unknown_as_null();
    let text = json::encode(&value, &value.ty()).map_err(|error| error.message)?;
    let json = Json::new(text).map_err(|error| error.to_string())?;
    Ok(wire::Output { value: json, ty: value.ty(), sensitive: output.sensitive, deprecated })
}

type Instances<'a> = [(&'a InstanceAddress, &'a Instance)];

fn by_resource<'a>(instances: &'a Instances<'a>) -> impl Iterator<Item = &'a Instances<'a>> {
    let groups =
        instances.chunk_by(|(a, _), (b, _)| a.module == b.module && a.resource == b.resource);
    let mut groups: Vec<_> = groups.collect();
    // OpenTofu orders modules by their text, so `[10]` comes before `[2]`.
    groups.sort_by_cached_key(|group| group[0].0.module.to_string());
    groups.into_iter()
}

/// The format allows a resource only one provider configuration. Its instances may differ only in
/// the provider's instance key.
fn resource(instances: &Instances<'_>) -> wire::Resource {
    let (address, first) = instances[0];
    let mut providers = instances.iter().map(|(_, instance)| &instance.provider);
    let keyed = providers.find(|provider| provider.key != InstanceKey::None);
    let objects = instances.iter().flat_map(|(address, instance)| {
        let key = &instance.provider.key;
        let provider =
            keyed.map(|it| ProviderAddress { key: key.clone(), ..it.clone() }.to_string());
        instance.objects().map(move |(deposed, found)| wire::Object {
            index_key: match &address.key {
                InstanceKey::None => serde_json::Value::Null,
                InstanceKey::Index(index) => (*index).into(),
                InstanceKey::Name(name) => (**name).into(),
            },
            deposed: deposed.map(|key| key.to_string()).unwrap_or_default(),
            provider: provider.clone(),
            ..object(found)
        })
    });
    wire::Resource {
        module: address.module.to_string(),
        mode: match address.resource.mode {
            ResourceMode::Data => wire::Mode::Data,
            ResourceMode::Ephemeral => wire::Mode::Ephemeral,
            // An action never has an object, so no state holds one.
            ResourceMode::Managed | ResourceMode::Action => wire::Mode::Managed,
        },
        type_name: address.resource.type_name.clone(),
        name: address.resource.name.clone(),
        _each: IgnoredAny,
        provider: keyed.is_none().then(|| first.provider.to_string()),
        instances: objects.collect(),
    }
}

fn object(object: &Object) -> wire::Object {
    let stored = &object.stored;
    let (attributes, attributes_flat) = match &stored.attributes {
        StoredAttributes::Json(json) => (Some(json.clone()), None),
        StoredAttributes::Flat(flat) => (None, Some(flat.clone())),
    };
    wire::Object {
        status: if object.tainted { wire::Status::Tainted } else { wire::Status::Ready },
        schema_version: stored.schema_version,
        attributes,
        attributes_flat,
        sensitive_attributes: object.sensitive.iter().map(sensitive_path).collect(),
        identity_schema_version: stored.identity.as_ref().map(|it| it.schema_version),
        identity: stored.identity.as_ref().map(|it| it.attributes.clone()),
        private: stored.private.clone(),
        dependencies: object.dependencies.to_vec(),
        create_before_destroy: object.create_before_destroy,
        skip_destroy: object.skip_destroy,
        ..wire::Object::default()
    }
}

fn sensitive_path(path: &Path) -> Vec<wire::Step> {
    let index = |value, ty: &str| wire::Step::Index(wire::TypedKey { value, ty: ty.into() });
    let steps = path.0.iter().map(|step| match step {
        Step::Attribute(name) => wire::Step::GetAttr(name.clone()),
        Step::Key(key) => index((**key).into(), "string"),
        Step::Index(position) => index((*position).into(), "number"),
    });
    steps.collect()
}

/// Checks are sorted. OpenTofu writes them in any order, and a different order must not count as a
/// change.
fn checks(results: &[CheckResult]) -> Option<Vec<wire::Check>> {
    let mut checks: Vec<_> = results.iter().map(check).collect();
    checks.sort_by(|a, b| a.config_addr.cmp(&b.config_addr));
    (!checks.is_empty()).then_some(checks)
}

fn check(result: &CheckResult) -> wire::Check {
    let objects = result.objects.iter().flatten().map(|object| wire::CheckObject {
        object_addr: object.address.clone(),
        status: object.status,
        failure_messages: object.failures.clone(),
    });
    let mut objects: Vec<_> = objects.collect();
    objects.sort_by(|a, b| a.object_addr.cmp(&b.object_addr));
    let kind = match result.kind {
        CheckKind::Resource => "resource",
        CheckKind::Output => "output",
        CheckKind::Check => "check",
        CheckKind::Variable => "var",
    };
    wire::Check {
        object_kind: kind.into(),
        config_addr: result.address.clone(),
        status: result.status,
        objects: (!objects.is_empty()).then_some(objects),
    }
}

fn extension(state: &State) -> Option<wire::Extension> {
    let calls = state.calls().map(|(address, call)| wire::Call {
        address: address.instance,
        deposed: address.deposed,
        action: call.action,
        recovery_hint: call.recovery_hint.clone(),
    });
    let in_flight: Vec<_> = calls.collect();
    let memos = state.objects().filter_map(|(address, _, object)| {
        let memo = object.memo.clone()?;
        Some(wire::Memo { address: address.instance, deposed: address.deposed, memo })
    });
    let memos: Vec<_> = memos.collect();
    // Digests are never written for an encrypted object, since they could reveal its secrets. A
    // state from an earlier release may still have them.
    let in_clear = || {
        let current =
            state.instances.iter().filter_map(|(at, it)| Some((at, it.current.as_ref()?)));
        current.filter(|(_, object)| !object.is_sealed())
    };
    let baselines: BTreeMap<_, _> =
        in_clear().filter_map(|(at, it)| Some((at.clone(), it.baseline.clone()?))).collect();
    let unmet = in_clear().filter(|(_, object)| !object.unmet.is_empty());
    let unmet: BTreeMap<_, _> = unmet.map(|(at, it)| (at.clone(), it.unmet.clone())).collect();
    let is_needed =
        !in_flight.is_empty() || !unmet.is_empty() || !memos.is_empty() || !baselines.is_empty();
    is_needed.then_some(wire::Extension {
        version: EXTENSION_VERSION,
        in_flight,
        memos,
        baselines,
        unmet,
    })
}
