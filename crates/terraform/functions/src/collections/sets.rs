//! Set algebra.

use std::collections::HashSet;

use trueup_value::{Type, Unknown, Value};

use super::length_range;
use crate::Function;
use crate::call::{Call, CallResult, check_value_count, failed, invalid};
use crate::signature::{any, typed};

pub(super) fn functions() -> Vec<Function> {
    let set = |name| typed(name, Type::set(Type::Dynamic));
    vec![
        Function::generic("setintersection", [set("first_set")], set_type, |call| {
            filter(call, true)
        })
        .variadic(set("other_sets")),
        Function::generic("setsubtract", [set("a"), set("b")], set_type, |call| {
            filter(call, false)
        }),
        Function::generic("setunion", [set("first_set")], set_type, union)
            .variadic(set("other_sets")),
        Function::new("setproduct", [], Type::Dynamic, product)
            .variadic(any("sets").or_typed_unknown().per_element()),
    ]
}

fn common_element(call: &Call) -> CallResult<Type> {
    let element = |set: &Value| {
        let ty = set.ty().element()?.clone();
        (ty != Type::Dynamic || set.known_length() != Some(0)).then_some(ty)
    };
    let elements: Vec<Type> = call.iter().filter_map(element).collect();
    match Type::unify(&elements) {
        Some(element) => Ok(element),
        None if elements.is_empty() => Ok(Type::Dynamic),
        None => failed("the elements of the sets have no type in common"),
    }
}

fn set_type(call: &Call) -> CallResult<Type> {
    common_element(call).map(Type::set)
}

fn converted_sets(call: &Call, element: &Type) -> CallResult<Vec<Value>> {
    let ty = Type::set(element.clone());
    let converted = |(at, set): (usize, &Value)| match set.convert(&ty) {
        Ok(set) if set.ty() == ty => Ok(set),
        Ok(_) => invalid(at, "its elements have no type in common with those of the other sets"),
        Err(error) => invalid(at, error),
    };
    call.iter().enumerate().map(converted).collect()
}

fn union(call: &Call) -> CallResult {
    let element = common_element(call)?;
    let sets = converted_sets(call, &element)?;
    Ok(Value::set(element, sets.iter().flat_map(Value::children).cloned()))
}

/// Keeps the elements of the first set that are in all the other sets if `keep_shared` is true, and
/// otherwise those that are in none of them.
fn filter(call: &Call, keep_shared: bool) -> CallResult {
    let element = common_element(call)?;
    if !call.is_wholly_known() {
        return Ok(call.unknown(Type::set(element)));
    }
    let sets = converted_sets(call, &element)?;
    let mut kept: Vec<&Value> = sets[0].children().collect();
    for other in &sets[1..] {
        let other: HashSet<&Value> = other.children().collect();
        kept.retain(|item| other.contains(item) == keep_shared);
    }
    Ok(Value::set(element, kept.into_iter().cloned()))
}

fn factor_type(at: usize, factor: &Value) -> CallResult<Type> {
    match factor.ty() {
        Type::List(element) | Type::Set(element) => Ok(Type::clone(&element)),
        Type::Tuple(types) if types.is_empty() => Ok(Type::Dynamic),
        Type::Tuple(types) => Type::unify(&types)
            .map_or_else(|| invalid(at, "all elements must have the same type"), Ok),
        _ => invalid(at, "a set or a list is required"),
    }
}

fn product(call: &Call) -> CallResult {
    if call.len() < 2 {
        return failed("at least two arguments are required");
    }
    let types = call.iter().enumerate().map(|(at, factor)| factor_type(at, factor));
    let types = types.collect::<CallResult<Vec<Type>>>()?;
    let row = Type::tuple(types.clone());
    let is_set = call.iter().any(|factor| matches!(factor.ty(), Type::Set(_)));
    if call.iter().any(|factor| factor.known_length().is_none()) {
        return Ok(unknown_product(call, if is_set { Type::set(row) } else { Type::list(row) }));
    }
    let rows = combinations(call, &types)?;
    Ok(if is_set { Value::set(row, rows) } else { Value::list(row, rows) })
}

fn combinations(call: &Call, types: &[Type]) -> CallResult<Vec<Value>> {
    let count = (0..call.len()).map(|at| call.items(at).len()).fold(1, usize::saturating_mul);
    check_value_count(count.saturating_mul(call.len()))?;
    let converted = |(at, ty)| {
        let items = call.items(at).iter().map(|item| item.convert(ty));
        items.collect::<Result<Vec<_>, _>>().or_else(|error| invalid(at, error))
    };
    let factors = types.iter().enumerate().map(converted).collect::<CallResult<Vec<_>>>()?;
    let combination = |number: usize| {
        let mut period = count;
        Value::tuple(factors.iter().map(|factor| {
            period /= factor.len();
            factor[number / period % factor.len()].clone()
        }))
    };
    Ok((0..count).map(combination).collect())
}

/// The unknown result of `setproduct`. As in OpenTofu, it gets a maximum length only if the inputs
/// are small.
fn unknown_product(call: &Call, ty: Type) -> Value {
    let mut unknown = Unknown::new(ty);
    let most = call.iter().try_fold(1, |most, factor| {
        let may_merge = factor.is_known() && factor.known_length().is_none();
        let length = length_range(factor).1.filter(|length| *length <= 1024 && !may_merge)?;
        Some(most * length).filter(|most| *most <= 2048)
    });
    unknown.refinements.max_length = most;
    unknown.refinements.min_length = most.unwrap_or_default().min(1);
    call.refined_unknown(unknown)
}
