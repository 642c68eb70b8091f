//! Builds provider schemas from the output of `tofu providers schema -json`.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value as Json;
use trueup_diagnostic::Diagnostic;
use trueup_model::{
    Attribute, Block, Catalog, FunctionSchema, NestedBlock, NestedType, Nesting, ProviderSource,
    ResourceMode, ResourceSchema,
};
use trueup_value::{Str, Type};

/// `json` is the object under `provider_schemas`.
pub fn schemas(json: &Json) -> BTreeMap<ProviderSource, Rc<dyn Catalog>> {
    let catalog = |it: &Json| Rc::new(PrintedCatalog(it.clone())) as Rc<dyn Catalog>;
    members(json).map(|(source, it)| (source.parse().unwrap(), catalog(it))).collect()
}

struct PrintedCatalog(Json);

impl PrintedCatalog {
    fn of_mode(&self, mode: ResourceMode) -> &Json {
        &self.0[match mode {
            ResourceMode::Managed => "resource_schemas",
            ResourceMode::Data => "data_source_schemas",
            ResourceMode::Ephemeral => "ephemeral_resource_schemas",
            ResourceMode::Action => "action_schemas",
        }]
    }
}

impl Catalog for PrintedCatalog {
    fn provider(&self) -> Arc<Block> {
        Arc::new(block(&self.0["provider"]["block"]))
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
            Arc::new(ResourceSchema { version, block: block(&it["block"]), ..Default::default() })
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
        None => json.get("type").map_or(Type::Dynamic, |it| Type::from_parsed_json(it).unwrap()),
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

pub fn members(json: &Json) -> impl Iterator<Item = (Str, &Json)> {
    json.as_object().into_iter().flatten().map(|(name, it)| (name.as_str().into(), it))
}
