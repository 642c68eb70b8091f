//! Functions on maps and objects.

use std::collections::BTreeMap;

use trueup_value::{Str, Type, Value};

use super::{is_ordered, length_range, sequence_like};
use crate::Function;
use crate::call::{Call, CallResult, failed, invalid, string_list};
use crate::signature::{MarkFlow, any, list, string, typed};

pub(super) fn functions() -> Vec<Function> {
    let lists = || Type::map(Type::list(Type::String));
    let zipped = [list("keys", Type::String).per_element(), any("values").per_element()];
    vec![
        Function::new(
            "keys",
            [any("inputMap").or_typed_unknown().per_element()],
            Type::Dynamic,
            keys,
        ),
        Function::generic(
            "lookup",
            [any("inputMap").per_element(), string("key").per_element()],
            lookup_type,
            lookup,
        )
        .variadic(any("default").or_null().or_unknown().flow(MarkFlow::Manual))
        .nullable(),
        Function::generic("merge", [], merge_type, merge)
            .variadic(any("maps").or_null().per_element()),
        Function::new("transpose", [typed("values", lists())], lists(), transpose),
        Function::generic("values", [any("mapping").per_element()], values_type, values),
        Function::generic("zipmap", zipped, zipmap_type, zipmap),
    ]
}

fn not_a_map<T>(position: usize, ty: &Type) -> CallResult<T> {
    invalid(position, format_args!("a map or object is required, not {ty}"))
}

fn keys(call: &Call) -> CallResult {
    match call[0].ty() {
        Type::Object(object) => {
            Ok(Value::tuple(object.attributes.keys().cloned().map(Value::string)))
        }
        Type::Map(_) if call[0].is_known() => Ok(string_list(call.entries(0).keys().cloned())),
        Type::Map(_) => Ok(call.unknown(Type::list(Type::String))),
        other => not_a_map(0, &other),
    }
}

fn missing_key<T>(call: &Call) -> CallResult<T> {
    invalid(1, format_args!("there is no key {}, and no default", call.quote(call.text(1))))
}

/// Checks and converts the default of `lookup`. For a map, the default must convert to the element
/// type even if the key exists.
fn lookup_default(call: &Call) -> CallResult<Option<Value>> {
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

fn lookup_type(call: &Call) -> CallResult<Type> {
    let default = lookup_default(call)?.map(|default| default.ty());
    match (call[0].ty(), call[1].as_str()) {
        (Type::Map(element), _) => Ok(Type::clone(&element)),
        (_, None) => Ok(Type::Dynamic),
        (ty, Some(key)) => {
            ty.attribute(key).cloned().or(default).map_or_else(|| missing_key(call), Ok)
        }
    }
}

fn lookup(call: &Call) -> CallResult {
    let default = lookup_default(call)?;
    call[0].get(call.text(1)).or(default).map_or_else(|| missing_key(call), Ok)
}

/// Checks that the arguments of `merge` are maps or objects, and returns their type if all have the
/// same one. An untyped argument ends the check and makes the result untyped.
fn common_map_type(call: &Call) -> CallResult<Option<Type>> {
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

fn merge_type(call: &Call) -> CallResult<Type> {
    if let Some(ty) = common_map_type(call)? {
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

fn merge(call: &Call) -> CallResult {
    let kind = common_map_type(call)?;
    let mut merged = Vec::new();
    for (at, argument) in call.iter().enumerate() {
        // After an untyped null, OpenTofu accepts an empty list in place of an empty map.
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

fn transpose(call: &Call) -> CallResult {
    if !call.is_wholly_known() {
        return Ok(call.unknown(call[0].ty()));
    }
    let mut keys_by_value = BTreeMap::<&str, Vec<Str>>::new();
    for (key, list) in call.entries(0) {
        if list.is_null() || list.children().any(Value::is_null) {
            return invalid(0, format_args!("there is a null under {}", call.quote(key)));
        }
        for text in list.children().filter_map(Value::as_str) {
            keys_by_value.entry(text).or_default().push(key.clone());
        }
    }
    let lists = keys_by_value.into_iter().map(|(text, keys)| (text, string_list(keys)));
    Ok(Value::map(Type::list(Type::String), lists))
}

fn values_type(call: &Call) -> CallResult<Type> {
    match call[0].ty() {
        Type::Map(element) => Ok(Type::List(element)),
        Type::Object(object) => Ok(Type::tuple(object.attributes.values().cloned())),
        other => not_a_map(0, &other),
    }
}

fn values(call: &Call) -> CallResult {
    Ok(sequence_like(&values_type(call)?, call[0].children().cloned()))
}

fn zipped_keys<'a>(call: &'a Call) -> CallResult<Vec<&'a str>> {
    if call.items(0).len() != length_range(&call[1]).0 {
        return failed("there must be one key for each value");
    }
    let keys: Option<Vec<&str>> = call.items(0).iter().map(Value::as_str).collect();
    keys.map_or_else(|| invalid(0, "a key must not be null"), Ok)
}

fn zipmap_type(call: &Call) -> CallResult<Type> {
    match call[1].ty() {
        Type::List(element) => Ok(Type::Map(element)),
        Type::Tuple(_) if !call[0].is_wholly_known() => Ok(Type::Dynamic),
        Type::Tuple(types) => Ok(Type::object(zipped_keys(call)?.into_iter().zip(types.to_vec()))),
        _ => invalid(1, "a list or tuple is required"),
    }
}

fn zipmap(call: &Call) -> CallResult {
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
