//! Finds the schema of an object, and decodes a stored object with it.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value as Json;
use trueup_diagnostic::Diagnostic;
use trueup_model::provider::StoredAttributes;
use trueup_model::state::Object;
use trueup_model::{Catalog, InstanceAddress, ProviderAddress, ProviderSource, ResourceSchema};
use trueup_value::{Type, Value};

/// The schemas of every provider that a plan or state names.
pub type Schemas = BTreeMap<ProviderSource, Rc<dyn Catalog>>;

pub(crate) fn schema_of(
    schemas: &Schemas,
    provider: &ProviderAddress,
    address: &InstanceAddress,
) -> Result<Arc<ResourceSchema>, Diagnostic> {
    let (source, resource) = (&provider.source, &address.resource);
    let found = schemas.get(source).map(|it| it.resource(resource.mode, &resource.type_name));
    found.transpose()?.flatten().ok_or_else(|| {
        let detail = format!("No installed {source} has the type {:?}.", resource.type_name);
        Diagnostic::error("Missing resource schema", detail)
            .about(address)
            .hint("Run `trueup init` to install the provider version that made this object.")
    })
}

/// Decodes an object's attributes, and marks those that the state or the schema says are sensitive.
pub(crate) fn stored_value(
    object: &Object,
    schema: &ResourceSchema,
    address: &InstanceAddress,
) -> Result<Value, Diagnostic> {
    let unreadable = |why: String| {
        let detail = format!("The stored object does not fit its provider's schema: {why}.");
        Diagnostic::error("Stored object needs an upgrade", detail)
            .about(address)
            .hint("Run \"trueup apply -refresh-only\", so that the provider upgrades it.")
    };
    let StoredAttributes::Json(text) = &object.stored.attributes else {
        return Err(unreadable("it is in the flat form of Terraform 0.11".into()));
    };
    let mut json = trueup_value::json::parse(text.text()).map_err(|it| unreadable(it.message))?;
    if object.stored.schema_version == schema.version {
        drop_removed(&mut json, schema.block.ty());
    }
    let value = trueup_value::json::decode_parsed(&json, schema.block.ty())
        .map_err(|error| unreadable(error.to_string()))?;
    Ok(trueup_provider_contract::mark_sensitive(&schema.block, &value)
        .with_sensitive_paths(&object.sensitive))
}

/// Removes attributes that are not in `ty`. A provider may remove an attribute without raising its
/// schema version.
fn drop_removed(json: &mut Json, ty: &Type) {
    match (json, ty.element()) {
        (Json::Array(items), Some(ty)) => items.iter_mut().for_each(|it| drop_removed(it, ty)),
        (Json::Object(map), Some(ty)) => map.values_mut().for_each(|it| drop_removed(it, ty)),
        (Json::Object(attributes), None) if matches!(ty, Type::Object(_)) => {
            attributes
                .retain(|name, it| ty.attribute(name).map(|ty| drop_removed(it, ty)).is_some());
        }
        _ => {}
    }
}
