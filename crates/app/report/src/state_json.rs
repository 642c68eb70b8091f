//! `show -json` for a state, and the tree of modules that a plan's JSON shares with it.

use std::collections::{BTreeMap, BTreeSet};

use trueup_diagnostic::Diagnostic;
use trueup_model::state::State;
use trueup_model::{InstanceAddress, ModuleAddress, ProviderAddress};

use crate::checks_json::checks_json;
use crate::json::{self, JsonObject, LANGUAGE_LEVEL, array, key_json, mode_name, object, string};
use crate::schemas::{Schemas, schema_of, stored_value};

pub fn state_json(state: &State, schemas: &Schemas) -> Result<String, Diagnostic> {
    if is_empty(state) {
        return Ok(object().text("format_version", "1.0").to_string());
    }
    Ok(json::document(state_members(state, schemas)?.filled("checks", checks_json(&state.checks))))
}

pub(crate) fn is_empty(state: &State) -> bool {
    state.instances.is_empty() && state.outputs.is_empty()
}

pub(crate) fn state_members(state: &State, schemas: &Schemas) -> Result<JsonObject, Diagnostic> {
    let mut outputs = object();
    for (name, output) in &state.outputs {
        let members = object()
            .raw("sensitive", output.sensitive)
            .raw("value", json::known(&output.value, &format_args!("output {name:?}"))?)
            .raw("type", output.value.ty().to_json());
        outputs = outputs.raw(name, members);
    }
    let mut modules = ModuleTree::default();
    for (address, provider, stored) in state.objects() {
        let instance = &address.instance;
        let schema = schema_of(schemas, provider, instance)?;
        let value = stored_value(stored, &schema, instance)?;
        let members = with_address(object().text("address", instance), instance, provider)
            .raw("schema_version", stored.stored.schema_version)
            .raw("values", json::known(&value, instance)?)
            .raw("sensitive_values", json::sensitive_mask(&value))
            .filled("depends_on", array(stored.dependencies.iter().map(string)))
            .flag("tainted", stored.tainted)
            .maybe("deposed_key", address.deposed.as_ref().map(string));
        modules.add(instance, members);
    }
    Ok(object()
        .text("format_version", "1.0")
        .text("terraform_version", LANGUAGE_LEVEL)
        .raw("values", modules.with_outputs(outputs)))
}

/// Adds the members for the parts of an instance's address, and for its provider.
pub(crate) fn with_address(
    to: JsonObject,
    address: &InstanceAddress,
    provider: &ProviderAddress,
) -> JsonObject {
    to.text("mode", mode_name(address.resource.mode))
        .text("type", &address.resource.type_name)
        .text("name", &address.resource.name)
        .maybe("index", key_json(&address.key))
        .text("provider_name", &provider.source)
}

#[derive(Default)]
pub(crate) struct ModuleTree(BTreeMap<ModuleAddress, Module>);

#[derive(Default)]
struct Module {
    resources: Vec<JsonObject>,
    children: BTreeSet<ModuleAddress>,
}

impl ModuleTree {
    pub(crate) fn add(&mut self, address: &InstanceAddress, resource: JsonObject) {
        let mut module = address.module.clone();
        self.0.entry(module.clone()).or_default().resources.push(resource);
        while let Some(parent) = module.parent()
            && self.0.entry(parent.clone()).or_default().children.insert(module)
        {
            module = parent;
        }
    }

    pub(crate) fn with_outputs(mut self, outputs: JsonObject) -> JsonObject {
        object().filled("outputs", outputs).raw("root_module", self.take(&ModuleAddress::default()))
    }

    fn take(&mut self, address: &ModuleAddress) -> JsonObject {
        let Module { resources, children } = self.0.remove(address).unwrap_or_default();
        let mut children = Vec::from_iter(children);
        children.sort_by_cached_key(ModuleAddress::to_string);
        object()
            .filled("resources", array(resources))
            .filled("address", string(address))
            .filled("child_modules", array(children.iter().map(|child| self.take(child))))
    }
}
