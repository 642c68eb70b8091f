//! Functions that select from a collection or answer a question about it.

use std::collections::HashSet;

use trueup_value::{Bound, Number, Shape, Type, Unknown, Value};

use super::{is_ordered, is_sequence, length_range, sequence_like};
use crate::Function;
use crate::call::{Call, CallResult, failed, invalid};
use crate::signature::{MarkFlow, any, list, number};
use crate::strings::characters;

pub(super) fn functions() -> Vec<Function> {
    let candidates = || any("vals").or_null().or_unknown();
    let matched = ["values", "keys", "searchset"].map(|name| list(name, Type::Dynamic));
    let matched_type = |call: &Call| key_type(call).map(|_| call[0].ty());
    vec![
        Function::new("alltrue", [list("list", Type::Bool)], Type::Bool, alltrue),
        Function::new("anytrue", [list("list", Type::Bool)], Type::Bool, anytrue),
        Function::new("coalesce", [], Type::Dynamic, coalesce).variadic(candidates()),
        Function::new("coalescelist", [], Type::Dynamic, coalescelist)
            .variadic(candidates().flow(MarkFlow::Origins)),
        Function::new("contains", [any("list"), any("value").or_null()], Type::Bool, contains),
        Function::generic(
            "element",
            [any("list").per_element(), number("index")],
            element_type,
            element,
        )
        .nullable(),
        Function::new("index", [any("list"), any("value")], Type::Number, index),
        Function::new("length", [any("value").or_unknown().per_element()], Type::Number, length),
        Function::generic("matchkeys", matched, matched_type, matchkeys),
        Function::generic("one", [any("list").flow(MarkFlow::Origins)], one_type, one).nullable(),
    ]
}

fn alltrue(call: &Call) -> CallResult {
    Ok(match call.items(0).iter().find(|item| item.as_bool() != Some(true)) {
        Some(item) if !item.is_known() => call.unknown(Type::Bool),
        other => other.is_none().into(),
    })
}

fn anytrue(call: &Call) -> CallResult {
    let found = call.items(0).iter().any(|item| item.as_bool() == Some(true));
    Ok(if found || call.is_wholly_known() { found.into() } else { call.unknown(Type::Bool) })
}

fn coalesce(call: &Call) -> CallResult {
    let Some(ty) = Type::unify(&call.iter().map(Value::ty).collect::<Vec<_>>()) else {
        return failed("it needs arguments, and all must have the same type");
    };
    let mut candidates =
        call.iter().enumerate().filter(|(_, value)| !value.is_null() && value.as_str() != Some(""));
    match candidates.next() {
        Some((at, value)) if value.is_known() => {
            value.convert(&ty).or_else(|error| invalid(at, error))
        }
        Some((_, value)) => {
            // If this is the only candidate, the call can only return it. Keep its shape, so that
            // rules can still recognize the value.
            let only = value.as_unknown().filter(|_| candidates.next().is_none());
            let shape = only.map_or(Shape::Opaque, |unknown| unknown.shape.clone());
            Ok(call.refined_unknown(Unknown { shape, ..Unknown::new(ty) }))
        }
        None => failed("every argument is null or an empty string"),
    }
}

fn coalescelist(call: &Call) -> CallResult {
    let mut known = call.iter().take_while(|argument| argument.is_known());
    if let Some(at) = known.position(|argument| !is_ordered(&argument.ty())) {
        return invalid(at, "a list or tuple is required");
    }
    match call.iter().find(|list| !list.is_known() || list.children().next().is_some()) {
        Some(list) if list.is_known() => Ok(list.clone()),
        Some(_) => Ok(call.unknown(Type::Dynamic)),
        None => failed("every argument is null or empty"),
    }
}

fn contains(call: &Call) -> CallResult {
    if !is_sequence(&call[0].ty()) {
        return invalid(0, "a list, set or tuple is required");
    }
    let mut undecided = false;
    for item in call.items(0) {
        match item.known_equal(&call[1]) {
            Some(true) => return Ok(true.into()),
            answer => undecided |= answer.is_none(),
        }
    }
    Ok(if undecided { call.unknown(Type::Bool) } else { false.into() })
}

fn wrapped_index(call: &Call, length: usize) -> CallResult<usize> {
    match call.integer(1)?.checked_rem_euclid(length as i64) {
        Some(index) => Ok(index as usize),
        None => invalid(0, "an empty list has no elements"),
    }
}

fn element_type(call: &Call) -> CallResult<Type> {
    match call[0].ty() {
        Type::List(element) => Ok(Type::clone(&element)),
        Type::Tuple(_) if !call[1].is_known() => Ok(Type::Dynamic),
        Type::Tuple(types) => Ok(types[wrapped_index(call, types.len())?].clone()),
        other => invalid(0, format_args!("a list or tuple is required, not {other}")),
    }
}

fn element(call: &Call) -> CallResult {
    element_type(call)?;
    Ok(call.items(0)[wrapped_index(call, call.items(0).len())?].clone())
}

fn count_value(count: usize) -> Value {
    Number::from_count(count as i64).into()
}

fn index(call: &Call) -> CallResult {
    if !is_ordered(&call[0].ty()) {
        return invalid(0, "a list or tuple is required");
    }
    let mut answers = call.items(0).iter().map(|item| item.known_equal(&call[1])).enumerate();
    match answers.find(|(_, equal)| *equal != Some(false)) {
        Some((at, Some(_))) => Ok(count_value(at)),
        Some((_, None)) => Ok(call.unknown(Type::Number)),
        None => failed("the list does not hold that value"),
    }
}

fn length(call: &Call) -> CallResult {
    let (least, most) = match (call[0].ty(), call[0].as_unknown()) {
        (Type::Dynamic, _) => return Ok(call.unknown(Type::Number)),
        (Type::Bool | Type::Number, _) => {
            return invalid(0, "a string or a collection is required");
        }
        (Type::String, None) => return Ok(count_value(characters(call.text(0)).count())),
        (Type::String, Some(unknown)) => {
            (unknown.refinements.prefix.as_deref().map_or(0, |text| characters(text).count()), None)
        }
        _ => match length_range(&call[0]) {
            (least, Some(most)) if least == most => return Ok(count_value(least)),
            (least, most) => (least, most.or(Some(i64::MAX as usize))),
        },
    };
    let bound = |limit: usize| Bound { limit: (limit as i64).into(), inclusive: true };
    let mut unknown = Unknown::new(Type::Number);
    (unknown.refinements.min, unknown.refinements.max) = (Some(bound(least)), most.map(bound));
    Ok(call.refined_unknown(unknown))
}

fn key_type(call: &Call) -> CallResult<Type> {
    Type::unify(&[call[1].ty(), call[2].ty()])
        .map_or_else(|| invalid(2, "its elements must have the type of the keys"), Ok)
}

fn matchkeys(call: &Call) -> CallResult {
    let ty = key_type(call)?;
    if call.items(0).len() != call.items(1).len() {
        return invalid(1, "there must be one key for each value");
    }
    if !call.items(2).is_empty() && !call.is_wholly_known() {
        return Ok(call.unknown(call[0].ty()));
    }
    let converted = |at: usize| call[at].convert(&ty).or_else(|error| invalid(at, error));
    let (keys, wanted) = (converted(1)?, converted(2)?);
    let wanted: HashSet<&Value> = wanted.children().collect();
    let pairs = keys.children().zip(call.items(0)).filter(|(key, _)| wanted.contains(key));
    Ok(sequence_like(&call[0].ty(), pairs.map(|(_, value)| value.clone())))
}

const AT_MOST_ONE: &str = "a list, set or tuple with at most one element is required";

fn one_type(call: &Call) -> CallResult<Type> {
    match call[0].ty() {
        Type::List(element) | Type::Set(element) => Ok(Type::clone(&element)),
        Type::Tuple(types) if types.len() <= 1 => {
            Ok(types.first().cloned().unwrap_or(Type::Dynamic))
        }
        _ => invalid(0, AT_MOST_ONE),
    }
}

fn one(call: &Call) -> CallResult {
    let ty = one_type(call)?;
    match call.items(0) {
        [] => Ok(Value::null(ty)),
        [only] => Ok(only.clone()),
        _ if call[0].known_length().is_none() => Ok(call.unknown(ty)),
        _ => invalid(0, AT_MOST_ONE),
    }
}
