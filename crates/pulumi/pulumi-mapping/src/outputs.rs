//! From a provider's value to the properties that a program reads.

use trueup_value::{Data, Value};

use crate::table::Shape;
use crate::{Mapping, Properties, Property};

impl Mapping {
    pub fn properties(&self, value: &Value) -> Properties {
        let mut properties = members(value, self.shape);
        // An SDK keeps the archive that it gave, where the provider has only a file's name.
        if self.has_code() {
            properties.remove("code");
        }
        if self.package.name == "aws-native"
            && let Some(Property::Object(tags)) = properties.remove("tags")
        {
            let pair =
                |(key, value)| Property::object([("key", Property::String(key)), ("value", value)]);
            properties.insert("tags".into(), Property::Array(tags.into_iter().map(pair).collect()));
        }
        properties
    }

    /// Every Pulumi resource has an id. For a type without one, it is what names the object best.
    pub fn id(&self, value: &Value) -> Property {
        let names = || value.as_entries().into_iter().flatten().map(|(name, _)| &**name);
        let ending = |suffix| names().filter(move |name| name.ends_with(suffix));
        let own = |suffix| {
            ending(suffix).filter(move |it| self.type_name.ends_with(it.trim_end_matches(suffix)))
        };
        let candidates = ["id"].into_iter().chain(own("_id")).chain(["arn"]).chain(own("_arn"));
        let candidates = candidates
            .chain(["name"])
            .chain(ending("_id"))
            .chain(ending("_arn"))
            .chain(ending("_name"));
        let mut values = candidates.filter_map(|name| value.get(name)).filter(|it| !it.is_null());
        match values.next() {
            Some(id) if !id.is_known() => Property::Unknown,
            id => id
                .as_ref()
                .and_then(Value::as_str)
                .filter(|it| !it.is_empty())
                .unwrap_or(self.type_name)
                .into(),
        }
    }
}

impl Property {
    /// Of a value that has no schema, so that its keys stay as they are.
    pub fn of_value(value: &Value) -> Self {
        convert(value, None)
    }
}

fn members(object: &Value, shape: Shape) -> Properties {
    let members = object.as_entries().into_iter().flatten().map(|(name, value)| {
        let field = shape.field(name);
        let mut property = convert(value, Some(field.inner));
        if let Some(items) = property.as_array().filter(|_| field.is_flat) {
            let only = items.first().cloned().unwrap_or_default();
            property = if value.marks().is_secret() { only.secret() } else { only };
        }
        (field.property.into_owned(), property)
    });
    members.collect()
}

fn convert(value: &Value, shape: Option<Shape>) -> Property {
    let property = match (value.data(), shape) {
        (Data::Null(_), _) => return Property::Null,
        (Data::Unknown(_), _) => Property::Unknown,
        (Data::Bool(flag), _) => Property::Bool(*flag),
        (Data::Number(number), _) => Property::Number(number.to_f64()),
        (Data::String(text), _) => (**text).into(),
        (Data::List(items) | Data::Set(items) | Data::Tuple(items), _) => {
            Property::Array(items.iter().map(|item| convert(item, shape)).collect())
        }
        (Data::Object(_), Some(shape)) => Property::Object(members(value, shape)),
        (Data::Map(entries) | Data::Object(entries), _) => Property::Object(
            entries.iter().map(|(key, it)| (key.to_string(), convert(it, shape))).collect(),
        ),
    };
    if value.marks().is_secret() { property.secret() } else { property }
}
