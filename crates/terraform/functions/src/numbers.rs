//! Numeric functions.

use std::cmp::Ordering;

use trueup_value::{IBig, Number, Type, Value};

use crate::Function;
use crate::call::{Call, CallResult, failed, invalid};
use crate::signature::{Parameter, any, number};

/// The limit for `parseint`, which bounds the time that one call can take.
const MAX_DIGITS: usize = 30_000;

pub(crate) fn functions() -> Vec<Function> {
    let unary = |name, parameter: Parameter, body: fn(Number) -> Number| {
        Function::new(name, [parameter], Type::Number, move |call| Ok(body(call.number(0)).into()))
    };
    let extreme = |name, pick: fn(Number, Number) -> Number| {
        let body = move |call: &Call| match (0..call.len()).map(|at| call.number(at)).reduce(pick) {
            Some(number) => Ok(number.into()),
            None => failed("at least one number is required"),
        };
        Function::new(name, [], Type::Number, body).variadic(number("numbers"))
    };
    vec![
        unary("abs", number("num").per_element(), |n| {
            if n.is_sign_negative() { n.negated() } else { n }
        }),
        unary("ceil", number("num"), |n| rounded(n, Ordering::Less)),
        unary("floor", number("num"), |n| rounded(n, Ordering::Greater)),
        extreme("max", |a, b| if b > a { b } else { a }),
        extreme("min", Ord::min),
        // Use `libm`, because the system's logarithm can differ from Go's in the last bit, and
        // `ceil` would turn that into a different integer.
        Function::new("log", [number("num"), number("base")], Type::Number, |call| {
            in_floats(call, |number, base| libm::log(number) / libm::log(base))
        }),
        Function::new("pow", [number("num"), number("power")], Type::Number, |call| {
            in_floats(call, power)
        }),
        Function::new("signum", [number("num")], Type::Number, |call| {
            Ok(Number::from_count(call.integer(0)?.signum()).into())
        }),
        Function::generic("parseint", [any("number"), number("base")], parseint_type, parseint),
        Function::new("sum", [any("list")], Type::Number, sum),
    ]
}

/// Rounds to the nearest integer that does not compare to `number` as `wrong`. So `Less` rounds up,
/// and `Greater` rounds down.
fn rounded(number: Number, wrong: Ordering) -> Number {
    let whole = if number.is_zero() { 0.into() } else { number.truncated() };
    match whole.cmp(&number) == wrong {
        true => whole.checked_sub(&Number::from_count(wrong as i64)).unwrap_or(whole),
        false => whole,
    }
}

fn in_floats(call: &Call, operation: fn(f64, f64) -> f64) -> CallResult {
    let float = |at: usize| match call.number(at).to_f64() {
        float if float.is_infinite() && !call.number(at).is_infinite() => {
            invalid(at, "it is too large")
        }
        float => Ok(float),
    };
    match Number::from_f64(operation(float(0)?, float(1)?)) {
        Some(number) => Ok(number.into()),
        None => failed("the result is not a real number"),
    }
}

/// Computes a power by repeated squaring, as Go does. `powf` can round the last digit differently,
/// and that would show up in a plan.
fn power(base: f64, exponent: f64) -> f64 {
    let close = base.powf(exponent);
    if !close.is_normal() || !base.is_finite() || exponent.abs() > 4096.0 {
        return close;
    }
    let (whole, fraction) = match (exponent.abs().trunc(), exponent.abs().fract()) {
        (whole, fraction) if fraction > 0.5 => (whole + 1.0, fraction - 1.0),
        parts => parts,
    };
    let mut result = match fraction {
        0.0 => 1.0,
        0.5 if whole == 0.0 => base.sqrt(),
        _ => (fraction * libm::log(base)).exp(),
    };
    let (mut square, mut bits) = (base, whole as u32);
    while bits > 0 {
        result *= if bits & 1 == 1 { square } else { 1.0 };
        (square, bits) = (square * square, bits >> 1);
    }
    if exponent < 0.0 { result.recip() } else { result }
}

fn parseint_type(call: &Call) -> CallResult<Type> {
    match call[0].ty() {
        Type::String => Ok(Type::Number),
        other => invalid(0, format_args!("a string is required, not {other}")),
    }
}

fn parseint(call: &Call) -> CallResult {
    parseint_type(call)?;
    let (text, base) = (call.text(0), call.integer(1)?);
    if !(2..=62).contains(&base) {
        return invalid(1, "it must be from 2 to 62");
    }
    let digit = |character: char| {
        let beyond_lowercase = if base > 36 && character.is_ascii_uppercase() { 26 } else { 0 };
        Some(i64::from(character.to_digit(36)?) + beyond_lowercase).filter(|digit| *digit < base)
    };
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    let magnitude = (1..=MAX_DIGITS)
        .contains(&digits.len())
        .then(|| digits.chars().try_fold(IBig::ZERO, |sum, next| Some(sum * base + digit(next)?)));
    match magnitude.flatten() {
        Some(n) => Ok(Number::from_big_count(if text.starts_with('-') { -n } else { n }).into()),
        None => invalid(0, format_args!("{} is not an integer in that base", call.quote(text))),
    }
}

fn sum(call: &Call) -> CallResult {
    if call.items(0).is_empty() {
        return invalid(0, "a list, set or tuple with at least one number is required");
    }
    if !call.is_wholly_known() {
        return Ok(call.unknown(Type::Number));
    }
    let numbers = call[0].convert(&Type::list(Type::Number)).or_else(|error| invalid(0, error))?;
    let Some(numbers) = numbers.children().map(Value::as_number).collect::<Option<Vec<_>>>() else {
        return invalid(0, "a null cannot be added");
    };
    match numbers[1..].iter().try_fold(numbers[0].clone(), |total, next| total.checked_add(next)) {
        Some(total) => Ok(total.into()),
        None => failed("opposite infinities have no sum"),
    }
}
