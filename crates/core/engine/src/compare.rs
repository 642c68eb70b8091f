//! Comparisons of an object's values before and after a read or a plan.

use trueup_model::ResourceSchema;
use trueup_value::{Data, Path, Value};

/// Whether two values are known to be equal, whatever their marks.
pub(crate) fn same(a: &Value, b: &Value) -> bool {
    a.is_wholly_known() && a == b && (a.is_null() || same_type(a, b))
}

/// Compares the types of two equal values. It avoids asking an object or a tuple for its type,
/// because the value would then build that type and keep it in memory.
fn same_type(a: &Value, b: &Value) -> bool {
    match (a.data(), b.data()) {
        (Data::Object(_), Data::Object(_)) | (Data::Tuple(_), Data::Tuple(_)) => {
            a.children().zip(b.children()).all(|(a, b)| same_type(a, b))
        }
        _ => a.ty() == b.ty(),
    }
}

pub(crate) fn same_sensitivity(a: &Value, b: &Value) -> bool {
    let paths = |value: &Value| std::collections::BTreeSet::from_iter(value.sensitive_paths());
    paths(a) == paths(b)
}

/// Whether the value at `path` changes, or may change because it is unknown.
pub(crate) fn differs(before: &Value, after: &Value, path: &Path) -> bool {
    match (reach(before, path), reach(after, path)) {
        (None, None) => false,
        (Some(old), Some(new)) => !same(&old, &new),
        (Some(only), None) | (None, Some(only)) => !only.is_null(),
    }
}

/// The value at `path`. If the path enters an unknown value, that unknown is the result.
pub(crate) fn reach(value: &Value, path: &Path) -> Option<Value> {
    path.0.iter().try_fold(value.clone(), |value, step| {
        if value.is_known() { value.step(step) } else { Some(value) }
    })
}

/// Whether two reads found the same remote object. It compares the id and the other strings that
/// only the provider sets, such as an ARN, because these tell an object from one of the same name
/// in another account or region. Two absent objects count as the same.
pub(crate) fn is_same_object(schema: &ResourceSchema, a: &Value, b: &Value) -> bool {
    if a.is_null() || b.is_null() {
        return a.is_null() && b.is_null();
    }
    schema.block.attributes.iter().all(|(name, attribute)| {
        let identifies = &**name == "id" || attribute.computed && !attribute.optional;
        let (a, b) = (a.get(name), b.get(name));
        let texts = a.as_ref().and_then(Value::as_str).zip(b.as_ref().and_then(Value::as_str));
        !identifies || texts.is_none_or(|(a, b)| a == b || a.is_empty())
    })
}
