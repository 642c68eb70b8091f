//! `format` and `formatlist`.
//!
//! They are hand-written because the format strings follow Go's `fmt` package, with verbs such as
//! `%v`, `%q` and `%[2]d`, applied to numbers of arbitrary precision. Rust's `printf` crates follow
//! C, which has none of those and pads and rounds differently.

mod numeric;
mod render;
mod verb;

use trueup_value::{Shape, Type, Unknown, Value, stable_prefix};
use verb::{Piece, Verb};

use crate::Function;
use crate::call::{Call, CallResult, check_text_size, invalid};
use crate::collections::is_sequence;
use crate::signature::{any, string};

pub(crate) fn functions() -> Vec<Function> {
    let arguments = || any("args").or_null().or_unknown();
    vec![
        Function::fallible_text("format", ["format"], format).variadic(arguments()),
        Function::new("formatlist", [string("format")], Type::list(Type::String), format_list)
            .variadic(arguments()),
    ]
}

fn format(call: &Call) -> CallResult {
    let values: Vec<&Value> = call[1..].iter().collect();
    if call.is_wholly_known() {
        return render(&pieces(call)?, &values);
    }
    let mut unknown = unknown_text(call, &values);
    unknown.refinements.prefix =
        call.text(0).split_once('%').and_then(|(literal, _)| stable_prefix(literal));
    Ok(call.refined_unknown(unknown))
}

fn format_list(call: &Call) -> CallResult {
    let (mut length, mut known) = (None, true);
    for (at, argument) in call.iter().enumerate().filter(|(_, argument)| !argument.is_null()) {
        let own = match argument.ty() {
            Type::Tuple(types) => Some(types.len()),
            ty if is_sequence(&ty) || ty == Type::Dynamic => argument.known_length(),
            _ => continue,
        };
        known &= own.is_some() && argument.is_known();
        if own.zip(length).is_some_and(|(own, length)| own != length) {
            return invalid(at, "all lists must have the same length");
        }
        length = length.or(own);
    }
    if !known {
        return Ok(call.unknown(Type::list(Type::String)));
    }
    let pieces = if length == Some(0) { Vec::new() } else { pieces(call)? };
    let mut bytes = 0;
    let row = |at: usize| {
        let values: Vec<&Value> =
            call[1..].iter().map(|v| v.as_items().map_or(v, |items| &items[at])).collect();
        if values.iter().all(|value| value.is_wholly_known()) {
            let text = render(&pieces, &values)?;
            bytes += text.as_str().map_or(0, str::len);
            return check_text_size(bytes).map(|()| text);
        }
        let mut unknown = unknown_text(call, &values);
        unknown.refinements.not_null = true;
        Ok(Value::from(unknown)
            .with_marks(&values.iter().map(|value| value.deep_marks()).collect()))
    };
    Ok(Value::list(
        Type::String,
        (0..length.unwrap_or(1)).map(row).collect::<CallResult<Vec<_>>>()?,
    ))
}

/// Parses the format string, and checks it against the number of values.
fn pieces<'a>(call: &'a Call) -> CallResult<Vec<Piece<'a>>> {
    let pieces = verb::parse(call.text(0))?;
    let used = |piece: &Piece| if let Piece::Verb(verb) = piece { verb.argument } else { 0 };
    match pieces.iter().map(used).max().unwrap_or_default() {
        used if used >= call.len() => invalid(0, "it needs more values than are given"),
        used if used + 1 < call.len() => invalid(used + 1, "the format has no verb for this value"),
        _ => Ok(pieces),
    }
}

fn render(pieces: &[Piece], values: &[&Value]) -> CallResult {
    let mut text = String::new();
    for piece in pieces {
        match piece {
            Piece::Text(literal) => text.push_str(literal),
            Piece::Verb(verb) => text.push_str(&verb.render(values[verb.argument - 1])?),
        }
        check_text_size(text.len())?;
    }
    Ok(Value::string(text))
}

/// The unknown result of formatting. Its shape lists the parts of the text, provided that every
/// unknown value is inserted unchanged.
fn unknown_text(call: &Call, values: &[&Value]) -> Unknown {
    let inserted = |verb: &Verb, value: &Value| match value.is_wholly_known() {
        true => Some(Value::string(verb.render(value).ok()?).with_marks(&value.deep_marks())),
        false => value.convert(&Type::String).ok().filter(|_| verb.is_plain()),
    };
    let part = |piece: &Piece| match piece {
        Piece::Text(literal) => Some(Value::string(*literal).with_marks(call[0].marks())),
        Piece::Verb(verb) => inserted(verb, values[verb.argument - 1]),
    };
    let parts =
        |pieces: Vec<Piece>| pieces.iter().map(|p| Some(call.for_shape(&part(p)?))).collect();
    let shape = pieces(call).ok().and_then(parts).map_or(Shape::Opaque, Shape::Template);
    Unknown { shape, ..Unknown::new(Type::String) }
}
