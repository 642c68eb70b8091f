//! Converts properties to and from `Struct`, the protobuf form of a JSON object.

use prost_types::value::Kind;
use prost_types::{Struct, Value};
use serde_json::Value as Json;
use trueup_pulumi_mapping::{Properties, Property};

pub(crate) fn to_struct(properties: &Properties) -> Struct {
    let fields = properties.iter().map(|(key, it)| (key.clone(), from_json(it.to_json())));
    Struct { fields: fields.collect() }
}

/// An absent `Struct` has no properties.
pub(crate) fn from_struct(object: &Option<Struct>) -> Properties {
    let fields = object.iter().flat_map(|it| &it.fields);
    fields.map(|(key, value)| (key.clone(), Property::from_json(&to_json(value)))).collect()
}

fn from_json(json: Json) -> Value {
    match json {
        Json::Null => Kind::NullValue(0).into(),
        Json::Bool(flag) => flag.into(),
        Json::Number(number) => {
            number.as_f64().map_or(Kind::NullValue(0), Kind::NumberValue).into()
        }
        Json::String(text) => text.into(),
        Json::Array(items) => Vec::from_iter(items.into_iter().map(from_json)).into(),
        Json::Object(entries) => {
            let fields = entries.into_iter().map(|(key, it)| (key, from_json(it)));
            Kind::StructValue(Struct { fields: fields.collect() }).into()
        }
    }
}

pub(crate) fn to_json(value: &Value) -> Json {
    match &value.kind {
        None | Some(Kind::NullValue(_)) => Json::Null,
        Some(Kind::NumberValue(number)) => (*number).into(),
        Some(Kind::StringValue(text)) => text.as_str().into(),
        Some(Kind::BoolValue(flag)) => (*flag).into(),
        Some(Kind::StructValue(object)) => {
            object.fields.iter().map(|(key, it)| (key.clone(), to_json(it))).collect()
        }
        Some(Kind::ListValue(list)) => list.values.iter().map(to_json).collect(),
    }
}
