//! Pulumi's values, and the JSON form that both its protocol and its exports use.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

/// Pulumi marks a special value by an object with this key, whose value is one of the constants
/// below.
const KIND: &str = "4dabf18193072939515e22adb298388d";
const SECRET: &str = "1b47061264138c4ac30d75fd1eb44270";
const ASSET: &str = "c44067f5952c0a294b673a41bacd8c17";
const ARCHIVE: &str = "0def7320c3a5731c473e5ecbe6d01bc7";
const REFERENCE: &str = "5cf8f73096256a8f31e491e813e4eb8e";
/// The string that stands for a value that is not known yet.
const UNKNOWN: &str = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

pub type Properties = BTreeMap<String, Property>;

/// A value as a Pulumi program sees it.
#[derive(Clone, Default, PartialEq)]
pub enum Property {
    #[default]
    Null,
    Unknown,
    Bool(bool),
    Number(f64),
    String(String),
    Array(Vec<Property>),
    Object(Properties),
    Secret(Box<Property>),
    /// One file, given by `text`, `path` or `uri`.
    Asset(Properties),
    /// Several files, given by `assets`, `path` or `uri`.
    Archive(Properties),
    /// A reference to a resource. The id of a component is null.
    Reference {
        urn: String,
        id: Box<Property>,
    },
}

impl Property {
    pub fn object<const N: usize>(entries: [(&str, Property); N]) -> Self {
        Self::Object(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }

    pub fn secret(self) -> Self {
        Self::Secret(Box::new(self.plain().clone()))
    }

    /// The value inside a secret, or the value itself if it is not a secret.
    pub fn plain(&self) -> &Self {
        if let Self::Secret(inner) = self { inner.plain() } else { self }
    }

    pub fn is_null(&self) -> bool {
        *self.plain() == Self::Null
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self.plain() { Some(text) } else { None }
    }

    pub fn as_array(&self) -> Option<&[Property]> {
        if let Self::Array(items) = self.plain() { Some(items) } else { None }
    }

    pub fn as_object(&self) -> Option<&Properties> {
        if let Self::Object(entries) = self.plain() { Some(entries) } else { None }
    }

    /// Returns an entry of an object. The result is null if there is no such entry, and unknown if
    /// the whole object is unknown.
    pub fn get(&self, key: &str) -> &Property {
        match self.plain() {
            Self::Object(entries) => entries.get(key).unwrap_or(&Self::Null),
            Self::Unknown => &Self::Unknown,
            _ => &Self::Null,
        }
    }

    /// This value and every value nested in it.
    pub fn parts(&self) -> Vec<&Property> {
        let (mut parts, mut next) = (vec![self], 0);
        while let Some(&part) = parts.get(next) {
            match part {
                Self::Array(items) => parts.extend(items),
                Self::Object(it) | Self::Asset(it) | Self::Archive(it) => parts.extend(it.values()),
                Self::Secret(inner) | Self::Reference { id: inner, .. } => parts.push(inner),
                _ => {}
            }
            next += 1;
        }
        parts
    }

    pub fn has_unknown(&self) -> bool {
        self.parts().contains(&&Self::Unknown)
    }

    pub fn has_secret(&self) -> bool {
        self.parts().iter().any(|part| matches!(part, Self::Secret(_)))
    }

    /// Describes the kind of value, for messages. They cannot show the value, which may be a
    /// secret.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "nothing",
            Self::Unknown => "a value that is not known yet",
            Self::Bool(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::String(_) => "a string",
            Self::Array(_) => "an array",
            Self::Object(_) => "an object",
            Self::Secret(inner) => inner.kind(),
            Self::Asset(_) => "an asset",
            Self::Archive(_) => "an archive",
            Self::Reference { .. } => "a resource",
        }
    }

    pub fn from_json(json: &Json) -> Self {
        match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => number.as_f64().map_or(Self::Null, Self::Number),
            Json::String(text) if text == UNKNOWN => Self::Unknown,
            Json::String(text) => Self::String(text.clone()),
            Json::Array(items) => Self::Array(items.iter().map(Self::from_json).collect()),
            Json::Object(entries) => {
                let ordinary = entries.iter().filter(|(key, _)| *key != KIND);
                let fields = ordinary.map(|(key, it)| (key.clone(), Self::from_json(it))).collect();
                Self::of_kind(entries.get(KIND).and_then(Json::as_str), fields)
            }
        }
    }

    fn of_kind(kind: Option<&str>, mut fields: Properties) -> Self {
        match kind {
            Some(SECRET) if fields.contains_key("value") => {
                fields.remove("value").unwrap_or_default().secret()
            }
            // In a stack export, a secret has a `ciphertext` or `plaintext` field in place of
            // `value`.
            Some(SECRET) => Self::Object(fields).secret(),
            Some(ASSET) => Self::Asset(fields),
            Some(ARCHIVE) => Self::Archive(fields),
            Some(REFERENCE) => Self::Reference {
                urn: fields.get("urn").and_then(Self::as_str).unwrap_or_default().into(),
                id: Box::new(match fields.remove("id").unwrap_or_default() {
                    id if id.as_str() == Some("") => Self::Unknown,
                    id => id,
                }),
            },
            _ => Self::Object(fields),
        }
    }

    pub fn to_json(&self) -> Json {
        let object = |entries: &Properties, kind: Option<&str>| {
            let entries = entries.iter().map(|(key, value)| (key.clone(), value.to_json()));
            Json::Object(entries.chain(kind.map(|kind| (KIND.into(), kind.into()))).collect())
        };
        match self {
            Self::Null => Json::Null,
            Self::Unknown => UNKNOWN.into(),
            Self::Bool(flag) => (*flag).into(),
            Self::Number(number) if *number == (*number as i64) as f64 => (*number as i64).into(),
            Self::Number(number) => (*number).into(),
            Self::String(text) => text.as_str().into(),
            Self::Array(items) => items.iter().map(Self::to_json).collect(),
            Self::Object(entries) => object(entries, None),
            Self::Secret(inner) => json!({KIND: SECRET, "value": inner.to_json()}),
            Self::Asset(fields) => object(fields, Some(ASSET)),
            Self::Archive(fields) => object(fields, Some(ARCHIVE)),
            Self::Reference { urn, id } => match **id {
                Self::Null => json!({KIND: REFERENCE, "urn": urn}),
                Self::Unknown => json!({KIND: REFERENCE, "urn": urn, "id": ""}),
                _ => json!({KIND: REFERENCE, "urn": urn, "id": id.to_json()}),
            },
        }
    }
}

impl From<&str> for Property {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

/// Hides whatever is secret, so that no log or failed assertion can leak it.
impl std::fmt::Debug for Property {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.has_secret() {
            true => f.write_str("(sensitive value)"),
            false => write!(f, "{}", self.to_json()),
        }
    }
}
