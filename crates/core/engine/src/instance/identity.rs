//! Telling whether two reads found the same remote object.

use trueup_model::ResourceSchema;
use trueup_value::Value;

/// Compares the id and the other strings that only the provider sets, such as an ARN. These tell
/// an object from one of the same name in another account or region. Two absent objects are equal.
pub(crate) fn is_same_object(schema: &ResourceSchema, a: &Value, b: &Value) -> bool {
    if a.is_null() || b.is_null() {
        return a.is_null() && b.is_null();
    }
    let mut attributes = schema.block.attributes.iter();
    attributes.all(|(name, attribute)| {
        let identifies = &**name == "id" || attribute.computed && !attribute.optional;
        let (a, b) = (a.get(name), b.get(name));
        let texts = a.as_ref().and_then(Value::as_str).zip(b.as_ref().and_then(Value::as_str));
        !identifies || texts.is_none_or(|(a, b)| a == b || a.is_empty())
    })
}
