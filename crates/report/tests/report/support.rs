//! Builds schemas, values and changes from the JSON that OpenTofu prints.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value as Json;
use trueup_diagnostic::Diagnostic;
use trueup_model::{
    Action, Attribute, Block, Catalog, FunctionSchema, Import, NestedBlock, NestedType, Nesting,
    ObjectAddress, ProviderAddress, ResourceMode, ResourceSchema,
};
use trueup_plan::Change;
use trueup_report::Schemas;
use trueup_value::{Marks, Path, Step, Str, Type, Value, json};

pub(crate) fn items(json: &Json) -> impl Iterator<Item = &Json> {
    json.as_array().into_iter().flatten()
}

pub(crate) fn members(json: &Json) -> impl Iterator<Item = (Str, &Json)> {
    json.as_object().into_iter().flatten().map(|(name, it)| (name.as_str().into(), it))
}

pub(crate) fn parsed<T: std::str::FromStr>(json: &Json) -> Option<T> {
    json.as_str()?.parse().ok()
}

pub(crate) fn schemas(json: &Json) -> Schemas {
    let catalog = |it: &Json| Rc::new(Described(it.clone())) as Rc<dyn Catalog>;
    members(json).map(|(source, it)| (source.parse().unwrap(), catalog(it))).collect()
}

struct Described(Json);

impl Described {
    fn of_mode(&self, mode: ResourceMode) -> &Json {
        &self.0[match mode {
            ResourceMode::Managed => "resource_schemas",
            ResourceMode::Data => "data_source_schemas",
            ResourceMode::Ephemeral => "ephemeral_resource_schemas",
        }]
    }
}

impl Catalog for Described {
    fn provider(&self) -> Arc<Block> {
        Arc::default()
    }

    fn provider_meta(&self) -> Option<Arc<Block>> {
        None
    }

    fn resource(
        &self,
        mode: ResourceMode,
        name: &str,
    ) -> Result<Option<Arc<ResourceSchema>>, Diagnostic> {
        Ok(self.of_mode(mode).get(name).map(|it| {
            let version = it["version"].as_u64().unwrap_or(0);
            Arc::new(ResourceSchema { version, block: block(&it["block"]), identity: None })
        }))
    }

    fn resource_names(&self, mode: ResourceMode) -> Vec<Str> {
        members(self.of_mode(mode)).map(|(name, _)| name).collect()
    }

    fn functions(&self) -> Arc<BTreeMap<Str, FunctionSchema>> {
        Arc::default()
    }
}

fn block(json: &Json) -> Block {
    let nested = |it: &Json| NestedBlock {
        nesting: nesting(it),
        block: block(&it["block"]),
        min_items: it["min_items"].as_u64().unwrap_or(0) as usize,
        max_items: it["max_items"].as_u64().unwrap_or(0) as usize,
    };
    let mut block = Block::new(
        members(&json["attributes"]).map(|(name, it)| (name, attribute(it))).collect(),
        members(&json["block_types"]).map(|(name, it)| (name, nested(it))).collect(),
    );
    block.deprecated = json["deprecated"] == true;
    block
}

fn attribute(json: &Json) -> Attribute {
    let nested =
        json.get("nested_type").map(|it| NestedType { nesting: nesting(it), block: block(it) });
    let ty = match &nested {
        Some(nested) => nested.nesting.wrap(nested.block.ty().clone()),
        None => Type::from_parsed_json(&json["type"]).unwrap(),
    };
    let flags = ["required", "optional", "computed", "sensitive", "write_only", "deprecated"];
    let [required, optional, computed, sensitive, write_only, deprecated] =
        flags.map(|it| json[it] == true);
    Attribute {
        nested,
        required,
        optional,
        computed,
        sensitive,
        write_only,
        deprecated,
        ..Attribute::of(ty)
    }
}

fn nesting(json: &Json) -> Nesting {
    match json["nesting_mode"].as_str().unwrap() {
        "list" => Nesting::List,
        "set" => Nesting::Set,
        "map" => Nesting::Map,
        _ => Nesting::Single,
    }
}

/// The values before and after in a `change` member.
pub(crate) fn sides(change: &Json, ty: &Type) -> (Value, Value) {
    (
        value(&change["before"], &Json::Null, &change["before_sensitive"], ty),
        value(&change["after"], &change["after_unknown"], &change["after_sensitive"], ty),
    )
}

fn value(json: &Json, unknown: &Json, sensitive: &Json, ty: &Type) -> Value {
    let inside = |step: Step| {
        let [json, unknown, sensitive] = [json, unknown, sensitive].map(|it| match &step {
            Step::Index(at) => &it[at],
            Step::Key(key) | Step::Attribute(key) => &it[&**key],
        });
        value(json, unknown, sensitive, ty.step(&step).unwrap_or(&Type::Dynamic))
    };
    let elements = (0..items(json).count()).map(|at| inside(Step::Index(at)));
    let entries =
        members(json).chain(members(unknown)).map(|(key, _)| (key.clone(), inside(Step::Key(key))));
    let value = match (json, ty) {
        // The masks are the only trace of a dynamic unknown's type.
        _ if *unknown == true && sensitive.is_object() => Value::unknown(Type::map(Type::String)),
        _ if *unknown == true && sensitive.is_array() => Value::unknown(Type::list(Type::String)),
        _ if *unknown == true => Value::unknown(ty.clone()),
        (Json::Array(_), Type::Set(element)) => Value::set((**element).clone(), elements),
        (Json::Array(_), _) => Value::tuple(elements),
        (Json::Object(_), _) => Value::object(entries),
        _ => json::implied_parsed(json).unwrap(),
    };
    value.with_marks(&Marks { sensitive: *sensitive == true, ..Marks::default() })
}

pub(crate) fn path(json: &Json) -> Path {
    let step = |it: &Json| match it.as_str() {
        Some(name) => Step::Attribute(name.into()),
        None => Step::Index(it.as_u64().unwrap() as usize),
    };
    Path(items(json).map(step).collect())
}

pub(crate) fn action(change: &Json) -> Action {
    let names: Vec<_> = items(&change["actions"]).filter_map(Json::as_str).collect();
    serde_json::from_value(names.join("_then_").replace('-', "_").into()).unwrap()
}

/// An element of `resource_changes` or `resource_drift`.
pub(crate) fn change(json: &Json, schemas: &Schemas) -> Change {
    let details = &json["change"];
    let address = ObjectAddress {
        instance: parsed(&json["address"]).unwrap(),
        deposed: json["deposed"].as_str().map(Str::from),
    };
    let provider = ProviderAddress::default_for(parsed(&json["provider_name"]).unwrap());
    let resource = &address.instance.resource;
    let schema = schemas[&provider.source].resource(resource.mode, &resource.type_name);
    let (before, after) = sides(details, schema.unwrap().unwrap().block.ty());
    Change {
        address,
        moved_from: parsed(&json["previous_address"]),
        imported: parsed(&details["importing"]["id"]).map(Import::Id),
        provider,
        action: action(details),
        reason: serde_json::from_value(json["action_reason"].clone()).unwrap(),
        before: before.into(),
        after: after.into(),
        replace_paths: items(&details["replace_paths"]).map(path).collect(),
        dependencies: [].into(),
        lifecycle: Default::default(),
        meta: None,
        steering: Default::default(),
    }
}
