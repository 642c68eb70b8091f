//! Gives the same identity to the unknown results of equal function calls, just as if the call were
//! written once in a local value.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use trueup_functions::varies_by_call;
use trueup_value::{Data, Shape, Unknown, Value};

use super::identities::{Identities, is_derived_prefix};

/// The shape of each result so far, by a hash of the function's name and arguments.
#[derive(Default)]
pub(super) struct CallIdentities(RefCell<HashMap<u64, Shape>>);

impl CallIdentities {
    pub(super) fn identify(
        &self,
        identities: &Identities,
        function: &str,
        arguments: &[Value],
        result: Value,
    ) -> Value {
        let function = function.trim_start_matches("core::");
        let Some(unknown) = result.as_unknown().filter(|it| matches!(it.shape, Shape::Opaque))
        else {
            return result;
        };
        let (mut call, marks) = (DefaultHasher::new(), result.marks());
        (function, marks.is_secret(), marks.origins.to_set()).hash(&mut call);
        if varies_by_call(function) || !arguments.iter().all(|it| hash_identity(it, &mut call)) {
            return result;
        }
        let fresh = || {
            identities.identify(&result).as_unknown().map_or(Shape::Opaque, |it| it.shape.clone())
        };
        let shape = self.0.borrow_mut().entry(call.finish()).or_insert_with(fresh).clone();
        Value::from(Unknown { shape, ..Unknown::clone(unknown) }).with_marks(marks)
    }
}

/// Hashes a value by its known parts and the identities of its unknown parts. Returns false if an
/// unknown part has no identity.
fn hash_identity(value: &Value, into: &mut DefaultHasher) -> bool {
    std::mem::discriminant(value.data()).hash(into);
    match value.data() {
        Data::String(text) => text.hash(into),
        Data::Bool(flag) => flag.hash(into),
        Data::Number(number) => number.to_string().hash(into),
        Data::Unknown(unknown) => match &unknown.shape {
            Shape::Opaque => return false,
            Shape::Attribute(origin, path) => (origin, path.to_string()).hash(into),
            Shape::Encoded(encoding, inner) => {
                std::mem::discriminant(encoding).hash(into);
                return hash_identity(inner, into);
            }
            Shape::Template(parts) => {
                parts.len().hash(into);
                let follows_prefix = |at: usize| at > 0 && is_derived_prefix(&parts[at - 1]);
                return (0..parts.len())
                    .all(|at| follows_prefix(at) || hash_identity(&parts[at], into));
            }
        },
        _ => {
            value.known_length().hash(into);
            value.as_entries().into_iter().flat_map(|it| it.keys()).for_each(|it| it.hash(into));
            return value.children().all(|it| hash_identity(it, into));
        }
    }
    true
}
