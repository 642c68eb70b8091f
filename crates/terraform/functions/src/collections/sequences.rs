//! Functions that build or rearrange lists and tuples.

use std::collections::HashSet;
use std::ops::Range;

use trueup_value::{Marks, Number, Type, Unknown, Value};

use super::{is_ordered, is_sequence, length_range, sequence_like};
use crate::Function;
use crate::call::{Call, CallResult, failed, invalid, string_list};
use crate::signature::{any, list, number};

const MAX_RANGE: usize = 1024;

pub(super) fn functions() -> Vec<Function> {
    let strings = || Type::list(Type::String);
    let bounds = [any("list").per_element(), number("start_index"), number("end_index")];
    let chunks = [list("list", Type::Dynamic).per_element(), number("size").per_element()];
    let same_type = |call: &Call| Ok(call[0].ty());
    vec![
        Function::generic("chunklist", chunks, |call| Ok(Type::list(call[0].ty())), chunklist),
        Function::new("compact", [list("list", Type::String)], strings(), compact),
        Function::generic("concat", [], concat_type, concat).variadic(any("seqs").per_element()),
        Function::generic("distinct", [list("list", Type::Dynamic)], same_type, distinct),
        Function::new("flatten", [any("list").per_element()], Type::Dynamic, flatten),
        Function::new("range", [], Type::list(Type::Number), range).variadic(number("params")),
        Function::generic("reverse", [any("list").per_element()], reverse_type, reverse),
        Function::generic("slice", bounds, slice_type, slice),
        Function::new("sort", [list("list", Type::String).or_unknown()], strings(), sort),
    ]
}

fn chunklist(call: &Call) -> CallResult {
    let size = Some(call.count(1)?).filter(|size| *size > 0).unwrap_or(usize::MAX);
    let ty = call[0].ty();
    let chunks = call.items(0).chunks(size).map(|chunk| sequence_like(&ty, chunk.to_vec()));
    Ok(Value::list(ty.clone(), chunks))
}

fn compact(call: &Call) -> CallResult {
    if !call.is_wholly_known() {
        return Ok(call.unknown(call[0].ty()));
    }
    Ok(string_list(call.items(0).iter().filter_map(Value::as_str).filter(|text| !text.is_empty())))
}

/// The common list type of the arguments, if they are all lists and have one.
fn common_list(call: &Call) -> CallResult<Option<Type>> {
    let types: Vec<Type> = call.iter().map(Value::ty).collect();
    if types.is_empty() {
        return failed("at least one argument is required");
    }
    if let Some(at) = types.iter().position(|ty| !is_ordered(ty)) {
        return invalid(at, format_args!("a list or tuple is required, not {}", types[at]));
    }
    Ok(types.iter().all(|ty| matches!(ty, Type::List(_))).then(|| Type::unify(&types)).flatten())
}

fn concat_type(call: &Call) -> CallResult<Type> {
    if let Some(ty) = common_list(call)? {
        return Ok(ty);
    }
    let mut elements = Vec::new();
    for argument in call.iter() {
        match argument.ty() {
            Type::Tuple(types) => elements.extend(types.iter().cloned()),
            _ if argument.is_known() => elements.extend(argument.children().map(Value::ty)),
            _ => return Ok(Type::Dynamic),
        }
    }
    Ok(Type::tuple(elements))
}

fn concat(call: &Call) -> CallResult {
    let Some(ty) = common_list(call)? else {
        return Ok(Value::tuple(call.iter().flat_map(Value::children).cloned()));
    };
    let mut items = Vec::new();
    for (at, argument) in call.iter().enumerate() {
        items
            .extend(argument.convert(&ty).or_else(|error| invalid(at, error))?.children().cloned());
    }
    Ok(sequence_like(&ty, items))
}

fn distinct(call: &Call) -> CallResult {
    if !call.is_wholly_known() {
        return Ok(call.unknown(call[0].ty()));
    }
    let mut seen = HashSet::new();
    Ok(sequence_like(
        &call[0].ty(),
        call.items(0).iter().filter(|item| seen.insert(*item)).cloned(),
    ))
}

fn flatten(call: &Call) -> CallResult {
    if !is_sequence(&call[0].ty()) {
        return invalid(0, "a list, set or tuple is required");
    }
    let (mut items, mut marks) = (Vec::new(), Vec::new());
    let complete = collect_leaves(&call[0], &mut items, &mut marks);
    let flat = if complete { Value::tuple(items) } else { call.unknown(Type::Dynamic) };
    Ok(flat.with_marks(&marks.into_iter().collect()))
}

/// Collects the leaves of nested sequences, and the marks of the sequences that contain them.
/// Returns false if an unknown part makes the number of leaves unknown.
fn collect_leaves(sequence: &Value, leaves: &mut Vec<Value>, marks: &mut Vec<Marks>) -> bool {
    marks.push(sequence.marks().clone());
    let mut complete = sequence.known_length().is_some();
    for item in sequence.children() {
        let unknown_type = item.as_unknown().map(|unknown| &unknown.ty);
        if item.as_items().is_some() || unknown_type.is_some_and(is_sequence) {
            complete &= collect_leaves(item, leaves, marks);
        } else {
            complete &= unknown_type != Some(&Type::Dynamic);
            leaves.push(item.clone());
        }
    }
    complete
}

fn range(call: &Call) -> CallResult {
    let (start, end) = match call.len() {
        1 => (Number::from_count(0), call.number(0)),
        2 | 3 => (call.number(0), call.number(1)),
        _ => return failed("it takes one, two or three arguments"),
    };
    let unit = Number::from_count(if end < start { -1 } else { 1 });
    let step = if call.len() == 3 { call.number(2) } else { unit };
    let before = |a: &Number, b: &Number| if step.is_negative() { a > b } else { a < b };
    if before(&end, &start) {
        return invalid(1, "the step leads away from the end");
    }
    let numbers = std::iter::successors(Some(start), |number| number.checked_add(&step));
    let numbers: Vec<Number> =
        numbers.take_while(|n| before(n, &end)).take(MAX_RANGE + 1).collect();
    match numbers.len() {
        ..=MAX_RANGE => Ok(Value::list(Type::Number, numbers.into_iter().map(Value::from))),
        _ if step.is_zero() => invalid(2, "the step must not be zero"),
        _ => failed(format_args!("the range has more than {MAX_RANGE} numbers")),
    }
}

fn reverse_type(call: &Call) -> CallResult<Type> {
    match call[0].ty() {
        Type::Tuple(types) => Ok(Type::tuple(types.iter().rev().cloned())),
        Type::List(element) | Type::Set(element) => Ok(Type::List(element)),
        other => invalid(0, format_args!("a list or tuple is required, not {other}")),
    }
}

fn reverse(call: &Call) -> CallResult {
    Ok(sequence_like(&reverse_type(call)?, call.items(0).iter().rev().cloned()))
}

/// The range to slice, or `None` if a bound is unknown. Bounds that are known are checked either
/// way.
fn slice_bounds(call: &Call) -> CallResult<Option<Range<usize>>> {
    if !is_ordered(&call[0].ty()) {
        return invalid(0, "a list or tuple is required; tolist() gives a set an order");
    }
    let (shortest, longest) = length_range(&call[0]);
    let bound = |at: usize| match call[at].is_known().then(|| call.count(at)).transpose()? {
        Some(index) if longest == Some(shortest) && index > shortest => {
            invalid(at, "it is past the end of the list")
        }
        index => Ok(index),
    };
    match bound(1)?.zip(bound(2)?) {
        Some((start, end)) if start > end => invalid(1, "it is greater than the end index"),
        bounds => Ok(bounds.map(|(start, end)| start..end)),
    }
}

fn slice_type(call: &Call) -> CallResult<Type> {
    Ok(match (call[0].ty(), slice_bounds(call)?) {
        (Type::Tuple(types), Some(bounds)) => Type::Tuple(types[bounds].into()),
        (Type::Tuple(_), None) => Type::Dynamic,
        (list, _) => list,
    })
}

fn slice(call: &Call) -> CallResult {
    let bounds = slice_bounds(call)?.unwrap_or_default();
    Ok(sequence_like(&call[0].ty(), call.items(0)[bounds].to_vec()))
}

fn sort(call: &Call) -> CallResult {
    if !call.is_wholly_known() {
        let mut sorted = Unknown::new(call[0].ty());
        (sorted.refinements.min_length, sorted.refinements.max_length) = length_range(&call[0]);
        return Ok(call.refined_unknown(sorted));
    }
    let Some(mut texts) = call.items(0).iter().map(Value::as_str).collect::<Option<Vec<_>>>()
    else {
        return invalid(0, "a null element cannot be sorted");
    };
    texts.sort_unstable();
    Ok(string_list(texts))
}
