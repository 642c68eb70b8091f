//! Conversion of a value to a type, by the rules of the Terraform language.

use crate::{
    Data, Number, ObjectType, Refinements, Shape, Step, Str, Type, Unknown, Value, ValueError,
};

type Converted<T = Value> = Result<T, ValueError>;

impl Value {
    /// Whether the value already has the type `constraint`. A dynamic part of the constraint
    /// matches any type.
    pub fn conforms(&self, constraint: &Type) -> bool {
        *constraint == Type::Dynamic || self.ty().conforms(constraint)
    }

    /// Converts the value to the type `to`. Elements keep their marks, and unknowns keep the
    /// refinements that still apply.
    pub fn convert(&self, to: &Type) -> Converted {
        if *to == Type::Dynamic || self.ty() == *to {
            return Ok(self.clone());
        }
        match self.convert_unmarked(to) {
            Ok(converted) => Ok(converted.with_marks(self.marks())),
            Err(error) => Err(error.hidden_if(self.marks().is_secret())),
        }
    }

    /// Converts the value only if it does not conform to `to`, so that the parts that `to` leaves
    /// dynamic keep exactly the type that they have.
    pub(crate) fn conformed(&self, to: &Type) -> Converted {
        if self.conforms(to) { Ok(self.clone()) } else { self.convert(to) }
    }

    fn convert_unmarked(&self, to: &Type) -> Converted {
        match (self.data(), to) {
            (Data::Null(from), _) => Ok(Value::null(resulting_type(from, to)?)),
            (Data::Unknown(unknown), _) => convert_unknown(unknown, to),
            (Data::Bool(flag), Type::String) => Ok(Value::string(flag.to_string())),
            (Data::Number(number), Type::String) => Ok(Value::string(number.to_string())),
            (Data::String(text), Type::Number) => parse_number(text).map(Value::from),
            (Data::String(text), Type::Bool) => parse_bool(text).map(Value::from),
            (Data::Set(_), Type::List(_)) if self.known_length().is_none() => {
                Ok(Value::unknown(resulting_type(&self.ty(), to)?))
            }
            (Data::List(_) | Data::Set(_) | Data::Tuple(_), Type::List(wanted)) => {
                let (element, items) = self.convert_elements(to, wanted)?;
                Ok(Value::list(element, items))
            }
            (Data::List(_) | Data::Set(_) | Data::Tuple(_), Type::Set(wanted)) => {
                let (element, items) = self.convert_elements(to, wanted)?;
                Ok(Value::set(element, items))
            }
            (Data::Map(entries) | Data::Object(entries), Type::Map(wanted)) => {
                let (element, items) = self.convert_elements(to, wanted)?;
                Ok(Value::map(element, entries.keys().cloned().zip(items)))
            }
            (Data::Tuple(items), Type::Tuple(types)) if items.len() == types.len() => {
                let items = self.steps().zip(&**types).map(|(child, ty)| convert_child(child, ty));
                Ok(Value::tuple(items.collect::<Converted<Vec<_>>>()?))
            }
            (Data::Map(_) | Data::Object(_), Type::Object(object)) => self.convert_object(object),
            _ => Err(mismatch(&self.ty(), to)),
        }
    }

    fn convert_elements(&self, to: &Type, wanted: &Type) -> Converted<(Type, Vec<Value>)> {
        let from = self.ty();
        if self.children().next().is_none() {
            if !from.converts_to(to) {
                return Err(mismatch(&from, to));
            }
            let own = from.element().filter(|_| *wanted == Type::Dynamic);
            return Ok((own.unwrap_or(wanted).without_optional(), Vec::new()));
        }
        let wanted = match from.element() {
            Some(_) => wanted.clone(),
            None => from.element_for(wanted).ok_or_else(mixed_elements)?,
        };
        let items = self.steps().map(|child| convert_child(child, &wanted));
        let items = items.collect::<Converted<Vec<_>>>()?;
        let may_unify = match to {
            Type::List(_) => from.element().is_none(),
            Type::Map(_) => wanted.element().is_some() || matches!(wanted, Type::Object(_)),
            _ => false,
        };
        if !may_unify {
            return homogeneous(items, &wanted);
        }
        let types: Vec<Type> = items.iter().map(Value::ty).collect();
        let common = Type::unify(&types).ok_or_else(mixed_elements)?;
        let items = self.steps().zip(&items).map(|((at, _), v)| convert_child((at, v), &common));
        homogeneous(items.collect::<Converted<_>>()?, &common)
    }

    fn convert_object(&self, to: &ObjectType) -> Converted {
        let find = |name: &Str| self.as_entries().and_then(|entries| entries.get(name));
        let absent = |name: &&Str| find(name).is_none() && !to.optional.contains(*name);
        let missing: Vec<String> =
            to.attributes.keys().filter(absent).map(|name| format!("{name:?}")).collect();
        match &missing[..] {
            [] => {}
            [name] => return Err(ValueError::required(format_args!("attribute {name}"))),
            [names @ .., last] => {
                let names = names.join(", ");
                return Err(ValueError::new(format!("attributes {names} and {last} are required")));
            }
        }
        let attributes = to.attributes.iter().map(|(name, ty)| {
            let value = match find(name) {
                Some(value) => convert_child((Step::Attribute(name.clone()), value), ty)?,
                None => Value::null(ty.without_optional()),
            };
            Ok((name.clone(), value))
        });
        Ok(Value::object(attributes.collect::<Converted<Vec<_>>>()?))
    }
}

fn convert_child((step, child): (Step, &Value), to: &Type) -> Converted {
    child.convert(to).map_err(|error| error.inside(step))
}

/// Finds the type that all `items` share, and gives it to the nulls and unknowns among them that
/// have no type yet. If no item has a type, the result is `declared`.
pub(crate) fn homogeneous(mut items: Vec<Value>, declared: &Type) -> Converted<(Type, Vec<Value>)> {
    let Some(element) = items.iter().map(Value::ty).find(|ty| *ty != Type::Dynamic) else {
        return Ok((declared.without_optional(), items));
    };
    for item in &mut items {
        match item.ty() {
            Type::Dynamic => *item = item.convert(&element)?,
            ty if ty != element => return Err(mixed_elements()),
            _ => {}
        }
    }
    Ok((element, items))
}

fn mixed_elements() -> ValueError {
    ValueError::new("all elements must have the same type")
}

fn resulting_type(from: &Type, to: &Type) -> Converted<Type> {
    if !from.converts_to(to) {
        return Err(mismatch(from, to));
    }
    Ok(to.without_optional().filled_from(from))
}

fn convert_unknown(unknown: &Unknown, to: &Type) -> Converted {
    let ty = resulting_type(&unknown.ty, to)?;
    if ty == unknown.ty {
        return Ok(unknown.clone().into());
    }
    let old = &unknown.refinements;
    let mut refinements = Refinements { not_null: old.not_null, ..Refinements::default() };
    if ty.element().is_some() {
        (refinements.min_length, refinements.max_length) = match unknown.ty {
            Type::Tuple(_) | Type::Object(_) => {
                let length = unknown.ty.parts().count();
                (length, Some(length))
            }
            _ => (old.min_length, old.max_length),
        };
        if matches!(ty, Type::Set(_)) {
            refinements.min_length = refinements.min_length.min(1);
        }
    }
    let shape = match &unknown.shape {
        shape @ Shape::Attribute(..) => shape.clone(),
        _ => Shape::Opaque,
    };
    Ok(Unknown { ty, refinements, shape }.into_simplest_value())
}

pub(crate) fn parse_number(text: &str) -> Converted<Number> {
    match text {
        "Inf" | "+Inf" | "inf" | "+inf" => Ok(Number::infinity(false)),
        "-Inf" | "-inf" => Ok(Number::infinity(true)),
        _ => Number::parse(text)
            .or_else(|| parse_binary_exponent(text))
            .ok_or_else(|| ValueError::required("a number")),
    }
}

/// Parses Go's notation for a binary exponent: `3p4` is 3 × 2⁴.
fn parse_binary_exponent(text: &str) -> Option<Number> {
    let (digits, exponent) = text.split_once(['p', 'P']).filter(|_| !text.contains(['e', 'E']))?;
    let (number, exponent) = (Number::parse(digits)?, exponent.parse::<i16>().ok()?);
    let factor = Number::from_big(crate::IBig::ONE << usize::from(exponent.unsigned_abs()));
    if exponent < 0 { number.checked_div(&factor) } else { number.checked_mul(&factor) }
}

fn parse_bool(text: &str) -> Converted<bool> {
    match text {
        "true" | "1" => Ok(true),
        "false" | "0" => Ok(false),
        _ => Err(ValueError::new("a bool is required; as text, only \"true\" or \"false\"")),
    }
}

pub(crate) fn mismatch(from: &Type, to: &Type) -> ValueError {
    match (from, to) {
        (Type::Tuple(_), Type::Tuple(types)) if from.parts().count() != types.len() => {
            ValueError::required(format_args!("a tuple of length {}", types.len()))
        }
        (Type::Object(_), Type::Object(object)) => {
            let problem =
                object.attributes.iter().find_map(|(name, ty)| match from.attribute(name) {
                    Some(own) if own.converts_to(ty) => None,
                    Some(own) => Some(mismatch(own, ty).inside(Step::Attribute(name.clone()))),
                    None if object.optional.contains(name) => None,
                    None => Some(ValueError::required(format_args!("attribute {name:?}"))),
                });
            problem
                .unwrap_or_else(|| ValueError::new("the object has other attributes than expected"))
        }
        _ => ValueError::new(format!("{to} required, but have {from}")),
    }
}
