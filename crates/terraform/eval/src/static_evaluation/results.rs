//! One identity for all calls of a function with the same arguments, as if they were one local value.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use trueup_functions::varies_by_call;
use trueup_value::{Data, Shape, Unknown, Value};

use super::identities::{Identities, leads_mixture};

#[derive(Default)]
pub(super) struct Results(RefCell<HashMap<u64, Shape>>);

impl Results {
    pub(super) fn named(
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
        if varies_by_call(function) || !arguments.iter().all(|it| describe(it, &mut call)) {
            return result;
        }
        let fresh =
            || identities.named(&result).as_unknown().map_or(Shape::Opaque, |it| it.shape.clone());
        let shape = self.0.borrow_mut().entry(call.finish()).or_insert_with(fresh).clone();
        Value::from(Unknown { shape, ..Unknown::clone(unknown) }).with_marks(marks)
    }
}

/// False if a part of the value has no identity.
fn describe(value: &Value, into: &mut DefaultHasher) -> bool {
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
                return describe(inner, into);
            }
            Shape::Template(parts) => {
                parts.len().hash(into);
                let is_named = |at: usize| at > 0 && leads_mixture(&parts[at - 1]);
                return (0..parts.len()).all(|at| is_named(at) || describe(&parts[at], into));
            }
        },
        _ => {
            value.known_length().hash(into);
            value.as_entries().into_iter().flat_map(|it| it.keys()).for_each(|it| it.hash(into));
            return value.children().all(|it| describe(it, into));
        }
    }
    true
}
