//! Functions that change only the type of a value, or its marks.

use trueup_value::{Marks, Shape, Type, Unknown, Value};

use crate::Function;
use crate::call::{Call, CallResult, invalid};
use crate::signature::{MarkFlow, any};

pub(crate) fn functions() -> Vec<Function> {
    let whole = |name, body: fn(&Value) -> Value| {
        let value = any("value").or_null().or_unknown().flow(MarkFlow::Manual);
        Function::new(name, [value], Type::Dynamic, move |call| Ok(body(&call[0]))).nullable()
    };
    let to = |name, ty: Type| {
        let value = any("v").or_null().or_unknown().flow(MarkFlow::Manual);
        Function::new(name, [value], ty.clone(), move |call| convert(call, &ty)).nullable()
    };
    vec![
        to("tobool", Type::Bool),
        to("tonumber", Type::Number),
        to("tostring", Type::String),
        to("tolist", Type::list(Type::Dynamic)),
        to("toset", Type::set(Type::Dynamic)),
        to("tomap", Type::map(Type::Dynamic)),
        whole("sensitive", |value| value.clone().with_marks(&Marks::sensitive())),
        whole("nonsensitive", |value| {
            value.unmarked().with_marks(&Marks { sensitive: false, ..value.marks().clone() })
        }),
        whole("issensitive", is_sensitive),
        whole("ephemeralasnull", ephemeral_as_null),
    ]
}

fn convert(call: &Call, ty: &Type) -> CallResult {
    let converted = call[0].convert(ty).or_else(|error| match call[0].as_str() {
        Some(text) => invalid(0, format_args!("cannot convert {} to {ty}", call.quote(text))),
        None => invalid(0, format_args!("cannot convert {} to {ty}: {error}", call[0].ty())),
    })?;
    if call[0].is_known() {
        return Ok(converted);
    }
    // OpenTofu drops the refinements of an unknown here. Its shape is kept, because rules use it.
    let shape = match converted.as_unknown().map(|unknown| &unknown.shape) {
        Some(shape) if !call.has_secret() => shape.clone(),
        _ => Shape::Opaque,
    };
    Ok(call.refined_unknown(Unknown { shape, ..Unknown::new(ty.clone()) }))
}

fn is_sensitive(value: &Value) -> Value {
    let answer = match value.is_known() {
        true => value.marks().sensitive.into(),
        false => Value::unknown_not_null(Type::Bool),
    };
    answer.with_marks(&Marks::from_origins(value.marks().origins.clone()))
}

fn ephemeral_as_null(value: &Value) -> Value {
    let marks = Marks { ephemeral: false, ..value.marks().clone() };
    let kept = match value.as_unknown() {
        Some(unknown) => Value::unknown(unknown.ty.clone()),
        None if value.marks().ephemeral => Value::null(value.ty()),
        None => value.unmarked().map_children(|_, child| ephemeral_as_null(child)),
    };
    kept.with_marks(&marks)
}
