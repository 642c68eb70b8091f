//! A constant-time test that two values are interchangeable, for use by caches.

use std::sync::Arc;

use crate::{Data, Value};

impl Value {
    /// Whether one value is a clone of the other, including marks and numeric precision.
    /// Collections are compared by pointer, so two equal collections that were built separately do
    /// not count.
    pub fn is_copy_of(&self, other: &Value) -> bool {
        let same_data = match (self.data(), other.data()) {
            (Data::Null(a), Data::Null(b)) => a == b,
            (Data::Unknown(a), Data::Unknown(b)) => Arc::ptr_eq(a, b),
            (Data::Bool(a), Data::Bool(b)) => a == b,
            (Data::Number(a), Data::Number(b)) => a.is_copy_of(b),
            (Data::String(a), Data::String(b)) => Arc::ptr_eq(a, b) || a == b,
            (Data::List(a), Data::List(b))
            | (Data::Set(a), Data::Set(b))
            | (Data::Tuple(a), Data::Tuple(b)) => Arc::ptr_eq(a, b),
            (Data::Map(a), Data::Map(b)) | (Data::Object(a), Data::Object(b)) => Arc::ptr_eq(a, b),
            _ => false,
        };
        let (own, theirs) = (self.marks(), other.marks());
        same_data
            && (own.sensitive, own.ephemeral) == (theirs.sensitive, theirs.ephemeral)
            && own.origins.is_copy_of(&theirs.origins)
    }
}

#[cfg(test)]
mod tests {
    use crate::{Marks, Number, Origin, Type, Value};

    #[test]
    fn equal_values_that_behave_differently_are_not_copies() {
        let list = Value::tuple(["a".into()]);
        let alike = [
            list.clone(),
            list.clone().with_marks(&Marks::sensitive()),
            list.clone().with_marks(&Marks::ephemeral()),
            list.clone().with_marks(&Marks::from_origin(Origin(1))),
            list.with_marks(&Marks::from_origin(Origin(2))),
            Value::tuple([Value::from("a").with_marks(&Marks::sensitive())]),
            Value::null(Type::String),
            Value::null(Type::Number),
            Value::unknown(Type::String),
            Value::unknown_not_null(Type::String),
            Number::from_count(3).into(),
            Value::from(3),
            Value::from(0),
            Number::parse("-0").unwrap().into(),
        ];
        for (at, value) in alike.iter().enumerate() {
            let copies = alike.iter().enumerate().filter(|(_, it)| value.clone().is_copy_of(it));
            assert_eq!(copies.map(|(at, _)| at).collect::<Vec<_>>(), [at], "{value:?}");
        }
    }
}
