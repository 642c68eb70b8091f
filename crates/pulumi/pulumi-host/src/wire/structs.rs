//! Protobuf's form of JSON, in which properties travel.

use std::collections::BTreeMap;

use prost::{Message, Oneof};
use serde_json::Value as Json;
use trueup_pulumi_mapping::{Properties, Property};

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Struct {
    #[prost(btree_map = "string, message", tag = "1")]
    fields: BTreeMap<String, Item>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Item {
    #[prost(oneof = "Kind", tags = "1, 2, 3, 4, 5, 6")]
    kind: Option<Kind>,
}

#[derive(Clone, PartialEq, Oneof)]
enum Kind {
    #[prost(int32, tag = "1")]
    Null(i32),
    #[prost(double, tag = "2")]
    Number(f64),
    #[prost(string, tag = "3")]
    String(String),
    #[prost(bool, tag = "4")]
    Bool(bool),
    #[prost(message, tag = "5")]
    Struct(Struct),
    #[prost(message, tag = "6")]
    List(List),
}

#[derive(Clone, PartialEq, Message)]
struct List {
    #[prost(message, repeated, tag = "1")]
    items: Vec<Item>,
}

impl Struct {
    pub(crate) fn of(properties: &Properties) -> Option<Self> {
        let fields = properties.iter().map(|(key, it)| (key.clone(), Item::of(it.to_json())));
        Some(Self { fields: fields.collect() })
    }

    pub(crate) fn properties(this: Option<&Self>) -> Properties {
        let fields = this.iter().flat_map(|it| &it.fields);
        fields.map(|(key, item)| (key.clone(), Property::from_json(&item.json()))).collect()
    }
}

impl Item {
    fn of(json: Json) -> Self {
        let kind = match json {
            Json::Null => Kind::Null(0),
            Json::Bool(flag) => Kind::Bool(flag),
            Json::Number(number) => number.as_f64().map_or(Kind::Null(0), Kind::Number),
            Json::String(text) => Kind::String(text),
            Json::Array(items) => {
                Kind::List(List { items: items.into_iter().map(Self::of).collect() })
            }
            Json::Object(entries) => Kind::Struct(Struct {
                fields: entries.into_iter().map(|(key, it)| (key, Self::of(it))).collect(),
            }),
        };
        Self { kind: Some(kind) }
    }

    pub(crate) fn json(&self) -> Json {
        match &self.kind {
            None | Some(Kind::Null(_)) => Json::Null,
            Some(Kind::Number(number)) => (*number).into(),
            Some(Kind::String(text)) => text.as_str().into(),
            Some(Kind::Bool(flag)) => (*flag).into(),
            Some(Kind::Struct(it)) => {
                it.fields.iter().map(|(key, it)| (key.clone(), it.json())).collect()
            }
            Some(Kind::List(list)) => list.items.iter().map(Self::json).collect(),
        }
    }
}
