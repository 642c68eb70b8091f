//! Functions on lists, sets, tuples, maps and objects.

#![expect(clippy::mutable_key_type, reason = "a value's caches do not affect its hash")]

mod maps;
mod search;
mod sequences;
mod sets;

use trueup_value::{Type, Value};

use crate::Function;

pub(crate) fn functions() -> Vec<Function> {
    let families = [maps::functions, search::functions, sequences::functions, sets::functions];
    families.iter().flat_map(|family| family()).collect()
}

pub(crate) fn is_sequence(ty: &Type) -> bool {
    matches!(ty, Type::List(_) | Type::Set(_) | Type::Tuple(_))
}

fn is_ordered(ty: &Type) -> bool {
    matches!(ty, Type::List(_) | Type::Tuple(_))
}

/// Builds a list if `source` is a list, set or map type, and a tuple otherwise.
fn sequence_like(source: &Type, items: impl IntoIterator<Item = Value>) -> Value {
    match source.element() {
        Some(element) => Value::list(element.clone(), items),
        None => Value::tuple(items),
    }
}

/// The minimum and maximum length that a collection can turn out to have.
fn length_range(collection: &Value) -> (usize, Option<usize>) {
    match (collection.known_length(), collection.as_unknown()) {
        (Some(length), _) => (length, Some(length)),
        (_, None) => (1, Some(collection.children().count())),
        (_, Some(unknown)) if matches!(unknown.ty, Type::Tuple(_) | Type::Object(_)) => {
            let length = unknown.ty.parts().count();
            (length, Some(length))
        }
        (_, Some(unknown)) => (unknown.refinements.min_length, unknown.refinements.max_length),
    }
}
