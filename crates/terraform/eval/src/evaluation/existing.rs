//! The instances that exist in a refresh, or in a run with `-target` or `-exclude`.
//!
//! Such a run leaves some declared instances uncreated, and some undeclared ones in place. As in
//! OpenTofu, expressions then see the instances that exist, whatever `count` or `for_each` says, and
//! see those that the run does not touch as the state has them.

use std::collections::HashMap;

use trueup_model::provider::StoredAttributes;
use trueup_model::state::Instance;
use trueup_model::{
    ApplyResults, InstanceAddress, InstanceKey, InstanceStatus, ModuleAddress, Resource,
};
use trueup_provider_contract::mark_sensitive;
use trueup_value::{Value, json};

use crate::config_graph::ConfigGraph;

/// The keys of the instances that an apply starts with or creates.
pub(super) struct ExistingInstances(HashMap<(ModuleAddress, Resource), Vec<InstanceKey>>);

impl ExistingInstances {
    /// Also gives `results` the values of the untouched instances.
    pub(super) fn new(graph: &ConfigGraph, results: &ApplyResults) -> Self {
        let mut addresses = results.addresses();
        for (address, instance) in &results.untouched {
            addresses.push(address.clone());
            if let Some(value) = value_in_state(graph, address, instance) {
                results.set(address, InstanceStatus::Done(value));
            }
        }
        let mut blocks = HashMap::<_, Vec<_>>::new();
        for InstanceAddress { module, resource, key } in addresses {
            blocks.entry((module, resource)).or_default().push(key);
        }
        Self(blocks)
    }

    pub(super) fn keys(&self, module: &ModuleAddress, resource: &Resource) -> &[InstanceKey] {
        self.0.get(&(module.clone(), resource.clone())).map_or(&[], Vec::as_slice)
    }
}

/// Decodes an instance's current object. Returns `None` if the object no longer fits its schema,
/// because upgrading it would need a configured provider.
pub(crate) fn value_in_state(
    graph: &ConfigGraph,
    address: &InstanceAddress,
    instance: &Instance,
) -> Option<Value> {
    let schema = &graph.resource(graph.find(&address.block())?)?.0.bound.as_ref()?.schema;
    let object = instance.current.as_ref()?;
    let StoredAttributes::Json(attributes) = &object.stored.attributes else { return None };
    let value = json::decode(attributes.text(), schema.block.ty()).ok()?;
    Some(mark_sensitive(&schema.block, &value.with_sensitive_paths(&object.sensitive)))
}
