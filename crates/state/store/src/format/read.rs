//! Decodes a state file, and explains why one cannot be read.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::error::Category;
use trueup_diagnostic::Diagnostic;
use trueup_model::provider::{Json, Stored, StoredAttributes, StoredIdentity};
use trueup_model::state::{Edit, Object, State};
use trueup_model::{
    BlockAddress, CheckKind, CheckObject, CheckResult, CheckStatus, InstanceAddress, InstanceKey,
    ModuleAddress, ModulePath, ObjectAddress, Output, ProviderAddress, Resource, ResourceMode,
};
use trueup_value::{Path, Step, json, normalize};

use super::{Document, EXTENSION_VERSION, VERSION, compact, wire};
use crate::Result;

/// Why a file is refused. No message quotes an attribute or an output, since those may be secret.
enum DecodeError {
    Corrupt(String),
    Unsupported { detail: String, hint: &'static str },
}

pub(crate) const CORRUPT: &str = "Corrupt state file";
const USE_ITS_WRITER: &str = "Use the program that wrote it, or a newer trueup.";
const CONFIGURE_ENCRYPTION: &str = "Give its key in an encryption block, or in TF_ENCRYPTION.";
const UPGRADE: &str = "Run an apply with Terraform 0.13 to upgrade it, then use trueup.";

/// An empty file is an empty state with no lineage.
pub(crate) fn decode(bytes: &[u8], path: &std::path::Path) -> Result<Document> {
    if bytes.is_empty() {
        return Ok(Document::default());
    }
    let path = path.display();
    parse(bytes).and_then(document).map_err(|error| match error {
        DecodeError::Corrupt(detail) => {
            Diagnostic::error(CORRUPT, format!("Cannot read {path}: {detail}.")).hint(format!(
                "Repair it, or restore it from {path}.backup. It has not been changed."
            ))
        }
        DecodeError::Unsupported { detail, hint } => {
            Diagnostic::error("Unsupported state file", format!("Cannot read {path}: {detail}."))
                .hint(format!("{hint} It has not been changed."))
        }
    })
}

fn parse(bytes: &[u8]) -> Result<wire::File, DecodeError> {
    if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
        return Err(unsupported("it is encoded as UTF-16".into(), "Convert it to UTF-8."));
    }
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    if !bytes.trim_ascii_start().starts_with(b"{") {
        return Err(DecodeError::Corrupt("line 1: it does not hold a JSON object".into()));
    }
    check_kind(serde_json::from_slice(bytes).map_err(malformed)?)?;
    serde_json::from_slice(bytes).map_err(malformed)
}

fn unsupported(detail: String, hint: &'static str) -> DecodeError {
    DecodeError::Unsupported { detail, hint }
}

fn check_kind(kind: wire::Kind) -> Result<(), DecodeError> {
    if kind.encrypted_data.is_some() {
        let detail = "it is encrypted, and no encryption is configured for it".into();
        return Err(unsupported(detail, CONFIGURE_ENCRYPTION));
    }
    let version = kind.version.ok_or(DecodeError::Corrupt("it has no \"version\" field".into()))?;
    if version != VERSION {
        let writer = kind.terraform_version.map(|it| format!(" (written by release {it})"));
        let writer = writer.unwrap_or_default();
        let detail = format!("its format is version {version}{writer}, and trueup reads {VERSION}");
        return Err(unsupported(detail, if version < VERSION { UPGRADE } else { USE_ITS_WRITER }));
    }
    match kind.trueup.map(|extension| extension.version) {
        None | Some(EXTENSION_VERSION) => Ok(()),
        Some(other) => Err(unsupported(
            format!("its \"trueup\" key is version {other}, and this is {EXTENSION_VERSION}"),
            USE_ITS_WRITER,
        )),
    }
}

fn malformed(error: serde_json::Error) -> DecodeError {
    let place = format!("line {}, column {}", error.line(), error.column());
    let text = error.to_string();
    let text = text.rsplit_once(" at line ").map_or(&*text, |(text, _)| text);
    let expected = text.rsplit_once(", expected ");
    if let Some(field) = text.strip_prefix("unknown field `").and_then(|it| it.split('`').next()) {
        let detail =
            format!("{place}: trueup does not know the field {field:?}, and would lose it");
        return unsupported(detail, USE_ITS_WRITER);
    }
    DecodeError::Corrupt(match (error.classify(), expected) {
        (Category::Eof, _) => format!("{place}: the file ends too early"),
        // The first half of such a message quotes the value that was found, so it is left out.
        (Category::Data, Some((_, expected))) => format!("{place}: expected {expected}"),
        _ => format!("{place}: {text}"),
    })
}

fn document(file: wire::File) -> Result<Document, DecodeError> {
    let (mut state, mut deprecations) = (State::default(), BTreeMap::new());
    for (name, output) in file.outputs {
        let value = json::decode(output.value.0.get(), &output.ty).map_err(|error| {
            DecodeError::Corrupt(format!(
                "output {name:?} does not fit its type: {}",
                error.message
            ))
        })?;
        deprecations.extend(output.deprecated.map(|notice| (name.clone(), notice)));
        state.outputs.insert(name, Output { value, sensitive: output.sensitive });
    }
    for resource in file.resources {
        add_resource(resource, &mut state)?;
    }
    state.checks = file.check_results.into_iter().flatten().filter_map(check).collect();
    for (address, baseline) in file.trueup.iter().flat_map(|it| &it.baselines) {
        if let Some(object) = state.instances.get_mut(address).and_then(|it| it.current.as_mut()) {
            Arc::make_mut(object).baseline = Some(baseline.clone());
        }
    }
    for (address, unmet) in file.trueup.iter().flat_map(|it| &it.unmet) {
        if let Some(object) = state.instances.get_mut(address).and_then(|it| it.current.as_mut()) {
            Arc::make_mut(object).unmet = unmet.clone();
        }
    }
    let (in_flight, memos) = file.trueup.map(|it| (it.in_flight, it.memos)).unwrap_or_default();
    memos.into_iter().for_each(|memo| attach(memo, &mut state));
    state.apply(in_flight.into_iter().map(|call| Edit::Begin {
        address: ObjectAddress { instance: call.address, deposed: call.deposed },
        action: call.action,
        recovery_hint: call.recovery_hint,
    }));
    Ok(Document { lineage: file.lineage, serial: file.serial, state, deprecations })
}

fn attach(wire::Memo { address, deposed, memo }: wire::Memo, state: &mut State) {
    let object = state.instances.get_mut(&address).and_then(|instance| match &deposed {
        Some(key) => instance.deposed.get_mut(key),
        None => instance.current.as_mut(),
    });
    if let Some(object) = object {
        Arc::make_mut(object).memo = Json::new(compact(memo.text())).ok();
    }
}

fn add_resource(found: wire::Resource, state: &mut State) -> Result<(), DecodeError> {
    let mode = match found.mode {
        wire::Mode::Data => ResourceMode::Data,
        wire::Mode::Managed => ResourceMode::Managed,
        // An ephemeral resource ended with the run that wrote it, so it is dropped.
        wire::Mode::Ephemeral => return Ok(()),
    };
    let module = match &*found.module {
        "" => ModuleAddress::default(),
        text => text.parse().map_err(|error| DecodeError::Corrupt(format!("{error}")))?,
    };
    let resource = Resource { mode, type_name: found.type_name, name: found.name };
    let whole = InstanceAddress { module, resource, key: InstanceKey::None };
    whole
        .to_string()
        .parse::<InstanceAddress>()
        .map_err(|it| DecodeError::Corrupt(it.to_string()))?;
    let shared = found.provider.map(|text| provider(&text, &whole)).transpose()?;
    for found in found.instances {
        let address = object_address(&found, &whole)?;
        let own = found.provider.as_ref().map(|text| provider(text, &whole)).transpose()?;
        let provider = own.or_else(|| shared.clone());
        let provider =
            provider.ok_or_else(|| DecodeError::Corrupt(format!("{address} has no provider")))?;
        if state.object(&address).is_some() {
            return Err(DecodeError::Corrupt(format!("{address} is listed twice")));
        }
        let object = Arc::new(object(found, &whole.module)?);
        state.apply([Edit::Put { address, provider, object }]);
    }
    Ok(())
}

fn provider(text: &str, resource: &InstanceAddress) -> Result<ProviderAddress, DecodeError> {
    text.parse().map_err(|error| {
        if text.contains("/-/") || text.contains("provider.") && !text.contains('[') {
            unsupported(format!("{resource} names its provider in the old way, as {text}"), UPGRADE)
        } else {
            DecodeError::Corrupt(format!("in {resource}, {error}"))
        }
    })
}

fn object_address(
    found: &wire::Object,
    whole: &InstanceAddress,
) -> Result<ObjectAddress, DecodeError> {
    let key = match &found.index_key {
        serde_json::Value::Null => InstanceKey::None,
        serde_json::Value::String(name) => InstanceKey::Name(normalize(&**name)),
        other => InstanceKey::Index(position(other).ok_or_else(|| {
            DecodeError::Corrupt(format!(
                "an index_key of {whole} is neither a string nor an index"
            ))
        })?),
    };
    let deposed = (!found.deposed.is_empty()).then(|| found.deposed.as_str().into());
    Ok(ObjectAddress { instance: InstanceAddress { key, ..whole.clone() }, deposed })
}

fn position(json: &serde_json::Value) -> Option<usize> {
    json.as_u64()?.try_into().ok()
}

fn object(found: wire::Object, module: &ModuleAddress) -> Result<Object, DecodeError> {
    let compacted = |text: &str| {
        let too_deep = |error| DecodeError::Corrupt(format!("an object is not usable: {error}"));
        json::ensure_storable(text).map_err(too_deep)?;
        Json::new(compact(text)).map_err(malformed)
    };
    let attributes = match (found.attributes, found.attributes_flat) {
        (None, Some(flat)) => StoredAttributes::Flat(flat),
        (json, _) => StoredAttributes::Json(compacted(json.as_ref().map_or("{}", Json::text))?),
    };
    let identity =
        found.identity.map(|json| compacted(json.text())).transpose()?.map(|attributes| {
            StoredIdentity {
                schema_version: found.identity_schema_version.unwrap_or(0),
                attributes,
            }
        });
    let dependencies = if found.dependencies.is_empty() {
        found.depends_on.iter().filter_map(|text| legacy_dependency(text, module)).collect()
    } else {
        found.dependencies.into()
    };
    Ok(Object {
        stored: Stored {
            schema_version: found.schema_version,
            attributes,
            private: found.private,
            identity,
        },
        sensitive: found.sensitive_attributes.into_iter().map(sensitive_path).collect(),
        tainted: found.status == wire::Status::Tainted,
        dependencies,
        create_before_destroy: found.create_before_destroy,
        skip_destroy: found.skip_destroy,
        memo: None,
        baseline: None,
        unmet: Default::default(),
    })
}

/// Converts an entry of Terraform 0.12's `depends_on`. Returns `None` for a whole module, which
/// `dependencies` cannot name.
fn legacy_dependency(text: &str, module: &ModuleAddress) -> Option<BlockAddress> {
    let relative: BlockAddress = text.parse().ok()?;
    let names = module.path().0.iter().chain(&*relative.module.0).cloned().collect();
    Some(BlockAddress::new(ModulePath(names), relative.resource.clone()))
}

/// A path into a set is cut off at the set, which makes the whole set sensitive.
fn sensitive_path(steps: Vec<wire::Step>) -> Path {
    let steps = steps.into_iter().map_while(|step| match step {
        wire::Step::GetAttr(name) => Some(Step::Attribute(name)),
        wire::Step::Index(key) => match key.value.as_str() {
            Some(name) => Some(Step::Key(normalize(name))),
            None => position(&key.value).map(Step::Index),
        },
    });
    Path(steps.collect())
}

fn check(found: wire::Check) -> Option<CheckResult> {
    let kind = match &*found.object_kind {
        "resource" => CheckKind::Resource,
        "output" => CheckKind::Output,
        "check" => CheckKind::Check,
        "var" => CheckKind::Variable,
        _ => return None,
    };
    // Null stands both for no instances and for instances that are not known yet. The status tells
    // which.
    let objects = found.objects.or_else(|| (found.status != CheckStatus::Unknown).then(Vec::new));
    let objects = objects.map(|objects| {
        let convert = |it: wire::CheckObject| CheckObject {
            address: it.object_addr,
            status: it.status,
            failures: it.failure_messages,
        };
        objects.into_iter().map(convert).collect()
    });
    Some(CheckResult { kind, address: found.config_addr, status: found.status, objects })
}
