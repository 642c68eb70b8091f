//! The language's `==` operator, whose result is unknown if it depends on an unknown operand.

use crate::{Data, Type, Unknown, Value};

impl Value {
    /// Returns a bool, which may be unknown, that carries all the marks of both operands.
    pub fn equals(&self, other: &Value) -> Value {
        let answer =
            self.known_equal(other).map_or(Value::unknown_not_null(Type::Bool), Value::from);
        answer.with_marks(&self.deep_marks().union(&other.deep_marks()))
    }

    /// The answer of [`Value::equals`], if it is known.
    pub fn known_equal(&self, other: &Value) -> Option<bool> {
        match (self.data(), other.data()) {
            (Data::Unknown(_), Data::Unknown(_)) => None,
            (Data::Unknown(unknown), _) => (!unknown.may_be(other)).then_some(false),
            (_, Data::Unknown(unknown)) => (!unknown.may_be(self)).then_some(false),
            (Data::Null(_), _) | (_, Data::Null(_)) => Some(self.is_null() && other.is_null()),
            _ if !self.has_known_type() || !other.has_known_type() => {
                (!self.conforms(&other.ty()) && !other.conforms(&self.ty())).then_some(false)
            }
            _ if self.ty() != other.ty() => Some(false),
            _ if self.is_wholly_known() && other.is_wholly_known() => Some(self == other),
            (Data::List(a) | Data::Tuple(a), Data::List(b) | Data::Tuple(b)) => {
                if a.len() != b.len() {
                    return Some(false);
                }
                let mut answers = a.iter().zip(b.iter()).map(|(a, b)| a.known_equal(b));
                answers.find(|answer| *answer != Some(true)).unwrap_or(Some(true))
            }
            (Data::Map(a) | Data::Object(a), Data::Map(b) | Data::Object(b)) => {
                let differs = |(a, b): (&Value, &Value)| a.known_equal(b) == Some(false);
                (!a.keys().eq(b.keys()) || a.values().zip(b.values()).any(differs)).then_some(false)
            }
            _ => None,
        }
    }

    /// The number of elements, if it is known. The length of a set that contains unknowns is not
    /// known, because they may turn out to be duplicates.
    pub fn known_length(&self) -> Option<usize> {
        match self.data() {
            Data::Set(items) if items.len() > 1 && !self.is_wholly_known() => None,
            Data::List(items) | Data::Set(items) | Data::Tuple(items) => Some(items.len()),
            Data::Map(entries) | Data::Object(entries) => Some(entries.len()),
            _ => None,
        }
    }

    fn has_known_type(&self) -> bool {
        match self.as_unknown() {
            Some(unknown) => !unknown.ty.has_dynamic(),
            None => self.is_wholly_known() || self.children().all(Value::has_known_type),
        }
    }
}

impl Unknown {
    /// Whether this unknown could turn out to equal the known `value`.
    pub fn may_be(&self, value: &Value) -> bool {
        let refinements = &self.refinements;
        match value.data() {
            Data::Null(_) => !refinements.not_null,
            _ if !value.conforms(&self.ty) && value.has_known_type() => false,
            Data::String(text) => {
                refinements.prefix.as_ref().is_none_or(|p| text.starts_with(&**p))
            }
            Data::Number(n) => {
                refinements
                    .min
                    .as_ref()
                    .is_none_or(|b| *n > b.limit || b.inclusive && *n == b.limit)
                    && refinements
                        .max
                        .as_ref()
                        .is_none_or(|b| *n < b.limit || b.inclusive && *n == b.limit)
            }
            _ => value.known_length().is_none_or(|length| {
                length >= refinements.min_length
                    && refinements.max_length.is_none_or(|max| length <= max)
            }),
        }
    }

    /// Converts to a value that is as known as the refinements allow. For example, an unknown list
    /// of exactly two elements becomes a known list of two unknowns.
    pub fn into_simplest_value(self) -> Value {
        /// The length comes from a provider, so this limits how much memory it can make us
        /// allocate.
        const MAX_EXPANDED_LENGTH: usize = 1 << 16;
        let refinements = &self.refinements;
        let length = refinements.max_length.filter(|max| *max == refinements.min_length);
        let unknowns = |element: &Type, count| vec![Value::unknown(element.clone()); count];
        match (&self.ty, length, &refinements.min) {
            _ if !refinements.not_null => self.into(),
            (Type::Number, _, Some(min)) if min.inclusive && refinements.min == refinements.max => {
                min.limit.clone().into()
            }
            (Type::List(element), Some(count @ ..=MAX_EXPANDED_LENGTH), _) => {
                Value::list(Type::clone(element), unknowns(element, count))
            }
            (Type::Set(element), Some(count @ ..=1), _) => {
                Value::set(Type::clone(element), unknowns(element, count))
            }
            (Type::Map(element), Some(0), _) => Value::map::<&str>(Type::clone(element), []),
            _ => self.into(),
        }
    }
}
