//! Functions on maps and objects.

use std::collections::BTreeMap;

use trueup_value::{Str, Type, Value};

use super::{is_ordered, length_range, sequence_like};
use crate::Function;
use crate::call::{Call, Outcome, failed, invalid, string_list};
use crate::signature::{Flow, any, list, string, typed};

pub(super) fn functions() -> Vec<Function> {
    let lists = || Type::map(Type::list(Type::String));
    let zipped = [list("keys", Type::String).moved(), any("values").moved()];
    vec![
        Function::new("keys", [any("inputMap").or_typed_unknown().moved()], Type::Dynamic, keys),
        Function::generic(
            "lookup",
            [any("inputMap").moved(), string("key").moved()],
            lookup_type,
            lookup,
        )
        .variadic(any("default").or_null().or_unknown().flow(Flow::Manual))
        .nullable(),
        Function::generic("merge", [], merge_type, merge).variadic(any("maps").or_null().moved()),
        Function::new("transpose", [typed("values", lists())], lists(), transpose),
        Function::generic("values", [any("mapping").moved()], values_type, values),
        Function::generic("zipmap", zipped, zipmap_type, zipmap),
    ]
}

fn not_a_map<T>(position: usize, ty: &Type) -> Outcome<T> {
    invalid(position, format_args!("a map or object is required, not {ty}"))
}

fn keys(call: &Call) -> Outcome {
    match call[0].ty() {
        Type::Object(object) => {
            Ok(Value::tuple(object.attributes.keys().cloned().map(Value::string)))
        }
        Type::Map(_) if call[0].is_known() => Ok(string_list(call.entries(0).keys().cloned())),
        Type::Map(_) => Ok(call.unknown(Type::list(Type::String))),
        other => not_a_map(0, &other),
    }
}

fn missing_key<T>(call: &Call) -> Outcome<T> {
    invalid(1, format_args!("there is no key {}, and no default", call.quote(call.text(1))))
}

/// The default of a lookup in a map must suit its elements, even where it is not needed.
fn lookup_default(call: &Call) -> Outcome<Option<Value>> {
    match (call[0].ty(), &call[2..]) {
        (_, [_, _, ..]) => invalid(3, "only one default can be given"),
        (Type::Map(element), [default]) => match default.convert(&element) {
            Ok(default) => Ok(Some(default)),
            Err(_) => invalid(2, "it must have the same type as the elements of the map"),
        },
        (Type::Map(_) | Type::Object(_), default) => Ok(default.first().cloned()),
        (other, _) => not_a_map(0, &other),
    }
}

fn lookup_type(call: &Call) -> Outcome<Type> {
    let default = lookup_default(call)?.map(|default| default.ty());
    match (call[0].ty(), call[1].as_str()) {
        (Type::Map(element), _) => Ok(Type::clone(&element)),
        (_, None) => Ok(Type::Dynamic),
        (ty, Some(key)) => {
            ty.attribute(key).cloned().or(default).map_or_else(|| missing_key(call), Ok)
        }
    }
}

fn lookup(call: &Call) -> Outcome {
    let default = lookup_default(call)?;
    call[0].get(call.text(1)).or(default).map_or_else(|| missing_key(call), Ok)
}

/// The type that all arguments have, if it is the same. One with no type ends the check.
fn merged_kind(call: &Call) -> Outcome<Option<Type>> {
    for (at, ty) in call.iter().map(Value::ty).enumerate() {
        match ty {
            Type::Map(_) | Type::Object(_) => {}
            Type::Dynamic => return Ok(Some(Type::Dynamic)),
            other => return not_a_map(at, &other),
        }
    }
    Ok(call
        .first()
        .map(Value::ty)
        .filter(|first| call[1..].iter().all(|other| other.ty() == *first)))
}

fn merge_type(call: &Call) -> Outcome<Type> {
    if let Some(ty) = merged_kind(call)? {
        return Ok(ty);
    }
    let mut attributes = BTreeMap::new();
    for argument in call.iter().filter(|argument| !argument.is_null()) {
        match (argument.ty(), argument.as_entries()) {
            (Type::Object(object), _) => attributes.extend(object.attributes.clone()),
            (_, Some(entries)) => {
                attributes.extend(entries.iter().map(|(k, v)| (k.clone(), v.ty())))
            }
            _ => return Ok(Type::Dynamic),
        }
    }
    Ok(Type::object(attributes))
}

fn merge(call: &Call) -> Outcome {
    let kind = merged_kind(call)?;
    let mut merged = Vec::new();
    for (at, argument) in call.iter().enumerate() {
        // After an untyped null, OpenTofu lets an empty list pass for an empty map.
        if argument.as_entries().is_none()
            && !argument.is_null()
            && argument.known_length() != Some(0)
        {
            return not_a_map(at, &argument.ty());
        }
        merged.extend(call.entries(at).iter().map(|(key, value)| (key.clone(), value.clone())));
    }
    Ok(match kind {
        Some(Type::Map(element)) => Value::map(Type::clone(&element), merged),
        _ => Value::object(merged),
    })
}

fn transpose(call: &Call) -> Outcome {
    if !call.is_wholly_known() {
        return Ok(call.unknown(call[0].ty()));
    }
    let mut holders = BTreeMap::<&str, Vec<Str>>::new();
    for (key, list) in call.entries(0) {
        if list.is_null() || list.children().any(Value::is_null) {
            return invalid(0, format_args!("there is a null under {}", call.quote(key)));
        }
        for text in list.children().filter_map(Value::as_str) {
            holders.entry(text).or_default().push(key.clone());
        }
    }
    let lists = holders.into_iter().map(|(text, keys)| (text, string_list(keys)));
    Ok(Value::map(Type::list(Type::String), lists))
}

fn values_type(call: &Call) -> Outcome<Type> {
    match call[0].ty() {
        Type::Map(element) => Ok(Type::List(element)),
        Type::Object(object) => Ok(Type::tuple(object.attributes.values().cloned())),
        other => not_a_map(0, &other),
    }
}

fn values(call: &Call) -> Outcome {
    Ok(sequence_like(&values_type(call)?, call[0].children().cloned()))
}

fn zipped_keys<'a>(call: &'a Call) -> Outcome<Vec<&'a str>> {
    if call.items(0).len() != length_range(&call[1]).0 {
        return failed("there must be one key for each value");
    }
    let keys: Option<Vec<&str>> = call.items(0).iter().map(Value::as_str).collect();
    keys.map_or_else(|| invalid(0, "a key must not be null"), Ok)
}

fn zipmap_type(call: &Call) -> Outcome<Type> {
    match call[1].ty() {
        Type::List(element) => Ok(Type::Map(element)),
        Type::Tuple(_) if !call[0].is_wholly_known() => Ok(Type::Dynamic),
        Type::Tuple(types) => Ok(Type::object(zipped_keys(call)?.into_iter().zip(types.to_vec()))),
        _ => invalid(1, "a list or tuple is required"),
    }
}

fn zipmap(call: &Call) -> Outcome {
    if !call[0].is_wholly_known() || !is_ordered(&call[1].ty()) {
        return Ok(call.unknown(zipmap_type(call)?));
    }
    let entries = zipped_keys(call)?.into_iter().zip(call.items(1).to_vec());
    let zipped = match call[1].ty().element() {
        Some(element) => Value::map(element.clone(), entries),
        None => Value::object(entries),
    };
    Ok(zipped.with_marks(&call[0].deep_marks()))
}
