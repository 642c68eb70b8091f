//! Renames recorded properties to their attribute names, when no provider is there to give a
//! schema.

use trueup_value::{Type, Value};

use crate::table::Layout;
use crate::{Mapping, Properties, Property};

/// Without a schema, a map looks like an object. These attributes are known to be maps, whose keys
/// are the user's own and must not be renamed.
const MAPS: [&str; 7] =
    ["annotations", "labels", "parameters", "tags", "tags_all", "triggers", "variables"];

impl Mapping {
    /// Returns a value that has the schema's attribute names but not its types, for rules to read.
    /// It must not be sent to a provider.
    pub fn value_without_schema(&self, given: &Properties) -> Value {
        object(self.layout, given)
    }
}

fn object(layout: Layout, given: &Properties) -> Value {
    let given = given.iter().filter(|(key, it)| !key.starts_with("__") && !it.is_null());
    Value::object(given.map(|(key, property)| {
        let usual = snake(key);
        let name = layout.attribute(key, layout.listed()).unwrap_or(&usual);
        let value = match property.as_object().filter(|_| MAPS.contains(&name)) {
            Some(entries) => {
                let texts =
                    entries.iter().filter_map(|(key, it)| Some((&**key, it.as_str()?.into())));
                Value::map(Type::String, texts)
            }
            None => member(layout.field(name).inner, property),
        };
        (name.to_owned(), value)
    }))
}

fn member(layout: Layout, property: &Property) -> Value {
    match property {
        Property::Object(entries) => object(layout, entries),
        Property::Array(items) => Value::tuple(items.iter().map(|it| member(layout, it))),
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
