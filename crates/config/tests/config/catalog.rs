//! A catalog made from what `tofu providers schema -json` prints.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value as Json;
use trueup_diagnostic::Diagnostic;
use trueup_model::{
    Attribute, Block, Catalog, FunctionSchema, NestedBlock, Nesting, ProviderSource, ResourceMode,
    ResourceSchema,
};
use trueup_value::{Str, Type};

pub(crate) fn schemas(printed: &Json) -> BTreeMap<ProviderSource, Rc<dyn Catalog>> {
    let catalog = |json: &Json| Rc::new(Printed(json.clone())) as Rc<dyn Catalog>;
    let all = members(&printed["provider_schemas"]);
    all.map(|(source, json)| (source.parse().unwrap(), catalog(json))).collect()
}

struct Printed(Json);

impl Printed {
    fn of_mode(&self, mode: ResourceMode) -> &Json {
        &self.0[match mode {
            ResourceMode::Managed => "resource_schemas",
            ResourceMode::Data => "data_source_schemas",
            ResourceMode::Ephemeral => "ephemeral_resource_schemas",
        }]
    }
}

impl Catalog for Printed {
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
        Ok(self.of_mode(mode).get(name).map(|json| {
            let version = json["version"].as_u64().unwrap();
            Arc::new(ResourceSchema { version, block: block(&json["block"]), identity: None })
        }))
    }

    fn resource_names(&self, mode: ResourceMode) -> Vec<Str> {
        members(self.of_mode(mode)).map(|(name, _)| name).collect()
    }

    fn functions(&self) -> Arc<BTreeMap<Str, FunctionSchema>> {
        Arc::default()
    }
}

fn members(object: &Json) -> impl Iterator<Item = (Str, &Json)> {
    object.as_object().into_iter().flatten().map(|(name, json)| (name.as_str().into(), json))
}

fn block(json: &Json) -> Block {
    let attributes = members(&json["attributes"]).map(|(name, attribute)| {
        let ty = attribute.get("type").map(|ty| Type::from_parsed_json(ty).unwrap());
        (name, Attribute::of(ty.unwrap_or(Type::Dynamic)))
    });
    let blocks = members(&json["block_types"]).map(|(name, nested)| {
        let nesting = match nested["nesting_mode"].as_str() {
            Some("single") => Nesting::Single,
            Some("map") => Nesting::Map,
            _ => Nesting::List,
        };
        (name, NestedBlock { nesting, block: block(&nested["block"]), min_items: 0, max_items: 0 })
    });
    Block::new(attributes.collect(), blocks.collect())
}
