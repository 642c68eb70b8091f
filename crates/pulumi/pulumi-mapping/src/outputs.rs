//! Converts a provider's value to the output properties that a program reads.

use trueup_value::{Data, Value};

use crate::table::Layout;
use crate::{Mapping, Properties, Property};

impl Mapping {
    pub fn properties(&self, value: &Value) -> Properties {
        let mut properties = members(value, self.layout);
        // The provider has only a file name for `code`. Leave it out, so that the SDK keeps the
        // archive that the program gave.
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

    /// The resource's id. Every Pulumi resource has one, so for a type without an `id` attribute
    /// this is the attribute that identifies the object best.
    pub fn id(&self, value: &Value) -> Property {
        let names = || value.as_entries().into_iter().flatten().map(|(name, _)| &**name);
        let ending = |suffix| names().filter(move |name| name.ends_with(suffix));
        let own = |suffix| {
            ending(suffix).filter(move |it| self.type_name.ends_with(it.trim_end_matches(suffix)))
        };
        let preferred = ["id"].into_iter().chain(own("_id")).chain(["arn"]).chain(own("_arn"));
        let others = ["_id", "_arn", "_name"].into_iter().flat_map(ending);
        let candidates = preferred.chain(["name"]).chain(others);
        let id = candidates.filter_map(|name| value.get(name)).find(|it| !it.is_null());
        if id.as_ref().is_some_and(|id| !id.is_known()) {
            return Property::Unknown;
        }
        let text = id.as_ref().and_then(Value::as_str).filter(|it| !it.is_empty());
        text.unwrap_or(self.type_name).into()
    }
}

impl Property {
    /// Converts a value that has no schema. Its keys are not renamed.
    pub fn of_value(value: &Value) -> Self {
        convert(value, None)
    }
}

fn members(object: &Value, layout: Layout) -> Properties {
    let members = object.as_entries().into_iter().flatten().map(|(name, value)| {
        let field = layout.field(name);
        let mut property = convert(value, Some(field.inner));
        if let Some(items) = property.as_array().filter(|_| field.is_flat) {
            let only = items.first().cloned().unwrap_or_default();
            property = if value.marks().is_secret() { only.secret() } else { only };
        }
        (field.property.into_owned(), property)
    });
    members.collect()
}

fn convert(value: &Value, layout: Option<Layout>) -> Property {
    let property = match (value.data(), layout) {
        (Data::Null(_), _) => return Property::Null,
        (Data::Unknown(_), _) => Property::Unknown,
        (Data::Bool(flag), _) => Property::Bool(*flag),
        (Data::Number(number), _) => Property::Number(number.to_f64()),
        (Data::String(text), _) => (**text).into(),
        (Data::List(items) | Data::Set(items) | Data::Tuple(items), _) => {
            Property::Array(items.iter().map(|item| convert(item, layout)).collect())
        }
        (Data::Object(_), Some(layout)) => Property::Object(members(value, layout)),
        (Data::Map(entries) | Data::Object(entries), _) => Property::Object(
            entries.iter().map(|(key, it)| (key.to_string(), convert(it, layout))).collect(),
        ),
    };
    if value.marks().is_secret() { property.secret() } else { property }
}
