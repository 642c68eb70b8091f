//! Prepares the requests that upgrade a stored object, and its identity, to the current schema.

use std::cmp::Ordering;

use serde_json::Value as Json;
use trueup_diagnostic::Diagnostic;
use trueup_model::provider::{Stored, StoredAttributes, StoredIdentity};
use trueup_value::{Type, Value, json};

use crate::codec::Codec;
use crate::wire;

/// An identity that already fits the current schema is decoded without calling the provider.
pub(crate) enum IdentityUpgrade {
    Done(Option<Value>),
    NeedsCall(wire::UpgradeRequest),
}

pub(crate) fn object(codec: &Codec, stored: &Stored) -> Result<wire::UpgradeRequest, Diagnostic> {
    let (version, current) = (stored.schema_version, codec.schema.version);
    let raw = match (&stored.attributes, version.cmp(&current)) {
        (_, Ordering::Greater) => return Err(too_new(codec, "schema", version, current)),
        // Providers sometimes remove an attribute without raising the schema version, and then
        // reject stored objects that still have it.
        (StoredAttributes::Json(json), Ordering::Equal) => {
            let pruned = pruned(json.text(), codec.schema.block.ty());
            raw_json(pruned.as_deref().unwrap_or(json.text()))
        }
        (attributes, _) => raw(attributes),
    };
    Ok(request(codec, version, raw))
}

pub(crate) fn identity(
    codec: &Codec,
    stored: Option<&StoredIdentity>,
) -> Result<IdentityUpgrade, Diagnostic> {
    let Some((stored, schema)) = stored.zip(codec.schema.identity.as_ref()) else {
        return Ok(IdentityUpgrade::Done(None));
    };
    let (version, text, ty) = (stored.schema_version, stored.attributes.text(), schema.block.ty());
    if version > schema.version {
        return Err(too_new(codec, "identity", version, schema.version));
    }
    if version == schema.version
        && let Ok(value) = json::decode(pruned(text, ty).as_deref().unwrap_or(text), ty)
    {
        return Ok(IdentityUpgrade::Done(Some(value).filter(|value| !value.is_null())));
    }
    Ok(IdentityUpgrade::NeedsCall(request(codec, version, raw_json(text))))
}

pub(crate) fn raw(attributes: &StoredAttributes) -> wire::RawState {
    match attributes {
        StoredAttributes::Json(json) => raw_json(json.text()),
        StoredAttributes::Flat(flat) => wire::RawState { json: Vec::new(), flatmap: flat.clone() },
    }
}

pub(crate) fn raw_json(text: &str) -> wire::RawState {
    wire::RawState { json: text.into(), ..Default::default() }
}

fn request(codec: &Codec, version: u64, raw: wire::RawState) -> wire::UpgradeRequest {
    wire::UpgradeRequest {
        type_name: codec.type_name.into(),
        version: version as i64,
        raw: Some(raw),
    }
}

fn too_new(codec: &Codec, what: &str, stored: u64, current: u64) -> Diagnostic {
    let detail = format!(
        "The state holds this {} at {what} version {stored}, but the installed provider {} knows \
         only version {current}.",
        codec.type_name,
        codec.source.short()
    );
    Diagnostic::error("Resource instance managed by newer provider version", detail)
        .hint("Allow the newer provider in required_providers, and run `trueup init -upgrade`.")
}

/// Returns the JSON without the attributes that `ty` lacks, or `None` if there are none to remove.
fn pruned(text: &str, ty: &Type) -> Option<String> {
    let mut json = json::parse(text).ok()?;
    prune(&mut json, ty).then(|| json.to_string())
}

/// Returns whether anything was removed.
fn prune(json: &mut Json, ty: &Type) -> bool {
    let mut changed = false;
    match (json, ty) {
        (Json::Object(entries), Type::Object(_)) => entries.retain(|name, value| {
            let known = ty.attribute(name);
            changed |= known.is_none_or(|ty| prune(value, ty));
            known.is_some()
        }),
        (Json::Object(entries), Type::Map(element)) => {
            entries.values_mut().for_each(|value| changed |= prune(value, element));
        }
        (Json::Array(items), Type::List(element) | Type::Set(element)) => {
            items.iter_mut().for_each(|item| changed |= prune(item, element));
        }
        (Json::Array(items), Type::Tuple(types)) => {
            items.iter_mut().zip(&**types).for_each(|(item, ty)| changed |= prune(item, ty));
        }
        _ => {}
    }
    changed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dropped_attributes_go_at_any_depth_and_the_rest_is_exact() {
        let rule = Type::object([("port", Type::Number)]);
        let ty = Type::object([
            ("any", Type::Dynamic),
            ("named", Type::map(rule.clone())),
            ("rules", Type::set(rule)),
        ]);
        let kept = r#"{"any":{"type":"bool","value":true},"named":{"a":{"port":0.10000000000000000001}},"rules":[{"port":1},{"port":2}]}"#;
        assert_eq!(pruned(kept, &ty), None);
        let stored = kept.replace(r#"{"port""#, r#"{"old":[1],"port""#);
        assert_eq!(pruned(&stored, &ty).as_deref(), Some(kept));
    }
}
