//! Normalises the answers of providers on the legacy SDK, which cannot tell null from empty.

use trueup_model::{Block, NestedBlock, Nesting};
use trueup_value::Value;

/// Makes null collections of blocks empty, and replaces an unknown block with one whose attributes
/// are unknown.
pub fn normalize_legacy(block: &Block, value: &Value) -> Value {
    if block.blocks.is_empty() {
        return value.clone();
    }
    value.map_children(|step, child| match step.name().and_then(|name| block.blocks.get(name)) {
        // The legacy SDK has no dynamic types and no maps of blocks, so those are left alone.
        Some(nested) if nested.nesting != Nesting::Map && !nested.block.ty().has_dynamic() => {
            normalize_blocks(nested, child)
        }
        _ => child.clone(),
    })
}

fn normalize_blocks(nested: &NestedBlock, value: &Value) -> Value {
    match nested.nesting {
        _ if !value.is_known() => placeholder(nested),
        _ if value.is_null() => nested.empty_value(),
        Nesting::Single | Nesting::Group => normalize_legacy(&nested.block, value),
        _ if nested.block.blocks.is_empty() => value.clone(),
        _ => value.map_children(|_, element| normalize_legacy(&nested.block, element)),
    }
}

/// One block in which every attribute is unknown.
fn placeholder(nested: &NestedBlock) -> Value {
    let block = &nested.block;
    let attributes =
        block.attributes.iter().map(|(name, it)| (name, Value::unknown(it.ty.clone())));
    let blocks = block.blocks.iter().map(|(name, it)| (name, placeholder(it)));
    let object = Value::object(attributes.chain(blocks).map(|(name, it)| (name.clone(), it)));
    match nested.nesting {
        Nesting::Single | Nesting::Group => object,
        Nesting::List => Value::list(object.ty(), [object]),
        Nesting::Set => Value::set(object.ty(), [object]),
        Nesting::Map => nested.empty_value(),
    }
}
