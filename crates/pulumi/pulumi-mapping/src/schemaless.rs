//! Recorded properties under their attributes' names, where no provider is there to give a schema.

use trueup_value::{Type, Value};

use crate::table::Shape;
use crate::{Mapping, Properties, Property};

/// Only a schema tells a map from an object. The keys of these are known to be the user's own.
const MAPS: [&str; 7] =
    ["annotations", "labels", "parameters", "tags", "tags_all", "triggers", "variables"];

impl Mapping {
    /// The value has the schema's names, but not its type. It is only for rules to read.
    pub fn value_without_schema(&self, given: &Properties) -> Value {
        object(self.shape, given)
    }
}

fn object(shape: Shape, given: &Properties) -> Value {
    let given = given.iter().filter(|(key, it)| !key.starts_with("__") && !it.is_null());
    Value::object(given.map(|(key, property)| {
        let usual = snake(key);
        let name = shape.attribute(key, shape.listed()).unwrap_or(&usual);
        let value = match property.as_object().filter(|_| MAPS.contains(&name)) {
            Some(entries) => {
                let texts =
                    entries.iter().filter_map(|(key, it)| Some((&**key, it.as_str()?.into())));
                Value::map(Type::String, texts)
            }
            None => member(shape.field(name).inner, property),
        };
        (name.to_owned(), value)
    }))
}

fn member(shape: Shape, property: &Property) -> Value {
    match property {
        Property::Object(entries) => object(shape, entries),
        Property::Array(items) => Value::tuple(items.iter().map(|it| member(shape, it))),
        other => other.to_value(),
    }
}

fn snake(property: &str) -> String {
    let mut name = String::new();
    for letter in property.chars() {
        name.extend(letter.is_ascii_uppercase().then_some('_'));
        name.push(letter.to_ascii_lowercase());
    }
    name
}
