//! `providers schema -json`.

use trueup_diagnostic::Diagnostic;
use trueup_model::{
    Attribute, Block, Catalog, FunctionSchema, NestedBlock, Nesting, Parameter, ResourceMode,
};

use crate::Schemas;
use crate::json::{self, JsonObject, array, object, string};

pub fn schemas_json(schemas: &Schemas) -> Result<String, Diagnostic> {
    let providers = schemas.iter().map(|(source, it)| Ok((source.to_string(), provider(&**it)?)));
    let providers = providers.collect::<Result<JsonObject, Diagnostic>>()?;
    Ok(json::document(object().text("format_version", "1.0").filled("provider_schemas", providers)))
}

fn provider(catalog: &dyn Catalog) -> Result<JsonObject, Diagnostic> {
    let functions = catalog.functions();
    let functions = functions.iter().map(|(name, it)| (name, function(it)));
    Ok(object()
        .raw("provider", versioned(0, &catalog.provider()))
        .filled("resource_schemas", resources(catalog, ResourceMode::Managed)?)
        .filled("data_source_schemas", resources(catalog, ResourceMode::Data)?)
        .filled("ephemeral_resource_schemas", resources(catalog, ResourceMode::Ephemeral)?)
        .filled("functions", functions.collect::<JsonObject>())
        .filled("action_schemas", resources(catalog, ResourceMode::Action)?))
}

fn resources(catalog: &dyn Catalog, mode: ResourceMode) -> Result<JsonObject, Diagnostic> {
    let mut all = object();
    for name in catalog.resource_names(mode) {
        let schema = catalog.resource(mode, &name)?;
        let schema = schema.map(|it| match mode {
            ResourceMode::Action => object().raw("block", block(&it.block)),
            _ => versioned(it.version, &it.block),
        });
        all = all.maybe(&name, schema);
    }
    Ok(all)
}

fn versioned(version: u64, schema: &Block) -> JsonObject {
    object().raw("version", version).raw("block", block(schema))
}

fn block(block: &Block) -> JsonObject {
    let blocks: JsonObject =
        block.blocks.iter().map(|(name, it)| (name, nested_block(it))).collect();
    let members = object().filled("attributes", attributes(block)).filled("block_types", blocks);
    described(members, &block.description, block.markdown).flag("deprecated", block.deprecated)
}

fn nested_block(nested: &NestedBlock) -> JsonObject {
    object()
        .text("nesting_mode", nesting_name(nested.nesting))
        .raw("block", block(&nested.block))
        .maybe("min_items", Some(nested.min_items).filter(|it| *it > 0))
        .maybe("max_items", Some(nested.max_items).filter(|it| *it > 0))
}

fn attributes(block: &Block) -> JsonObject {
    block.attributes.iter().map(|(name, it)| (name, attribute(it))).collect()
}

fn attribute(attribute: &Attribute) -> JsonObject {
    let typed = match &attribute.nested {
        None => object().raw("type", attribute.ty.to_json()),
        Some(nested) => {
            let inside = object().filled("attributes", attributes(&nested.block));
            object().raw("nested_type", inside.text("nesting_mode", nesting_name(nested.nesting)))
        }
    };
    described(typed, &attribute.description, attribute.markdown)
        .flag("deprecated", attribute.deprecated)
        .flag("required", attribute.required)
        .flag("optional", attribute.optional)
        .flag("computed", attribute.computed)
        .flag("sensitive", attribute.sensitive)
        .flag("write_only", attribute.write_only)
}

fn described(members: JsonObject, description: &str, markdown: bool) -> JsonObject {
    let kind = if markdown { "markdown" } else { "plain" };
    members.filled("description", string(description)).text("description_kind", kind)
}

fn nesting_name(nesting: Nesting) -> &'static str {
    match nesting {
        Nesting::Single => "single",
        Nesting::Group => "group",
        Nesting::List => "list",
        Nesting::Set => "set",
        Nesting::Map => "map",
    }
}

fn function(function: &FunctionSchema) -> JsonObject {
    object()
        .text("description", &function.description)
        .text("summary", &function.summary)
        .raw("return_type", function.returns.to_json())
        .filled("parameters", array(function.parameters.iter().map(parameter)))
        .maybe("variadic_parameter", function.variadic.as_ref().map(parameter))
}

fn parameter(parameter: &Parameter) -> JsonObject {
    object()
        .text("name", &parameter.name)
        .text("description", &parameter.description)
        .raw("type", parameter.ty.to_json())
        .flag("is_nullable", parameter.allows_null)
}
