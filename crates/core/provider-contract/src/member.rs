//! Ways to look inside a value that never fail, since a provider's answer may have any shape.

use trueup_model::{Block, Nesting};
use trueup_value::{Step, Str, Type, Value};

/// The value one step inside. It is unknown if `value` is unknown, and null if there is nothing
/// there.
pub(crate) fn inside(value: &Value, step: &Step) -> Value {
    value.step(step).unwrap_or_else(|| {
        let ty = value.ty().step(step).cloned().unwrap_or(Type::Dynamic);
        if value.is_known() { Value::null(ty) } else { Value::unknown(ty) }
    })
}

pub(crate) fn member(object: &Value, name: &Str) -> Value {
    inside(object, &Step::Attribute(name.clone()))
}

/// The number of elements that a collection lists, even if some of them may merge. It is zero for
/// null.
pub(crate) fn count(value: &Value) -> usize {
    value.as_items().map(<[_]>::len).or(value.as_entries().map(|it| it.len())).unwrap_or(0)
}

/// The schema of the objects under `name`, which may be a block type or a nested attribute.
pub(crate) fn nested<'a>(block: &'a Block, name: &str) -> Option<(Nesting, &'a Block)> {
    match block.attributes.get(name) {
        Some(attribute) => attribute.nested.as_ref().map(|it| (it.nesting, &it.block)),
        None => block.blocks.get(name).map(|it| (it.nesting, &it.block)),
    }
}

pub(crate) fn is_single(nesting: Nesting) -> bool {
    matches!(nesting, Nesting::Single | Nesting::Group)
}

/// The objects that `value` holds when it is nested this way.
pub(crate) fn objects(nesting: Nesting, value: &Value) -> Vec<&Value> {
    if is_single(nesting) { vec![value] } else { value.children().collect() }
}
