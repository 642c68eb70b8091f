//! Converts a program's input properties to a value of the provider's schema.

use trueup_diagnostic::did_you_mean;
use trueup_model::{Block, NestedBlock, Nesting};
use trueup_value::{
    Encoding, Fields, Marks, Number, Origins, Shape, Str, Type, Unknown, Value, json,
};

use crate::table::Layout;
use crate::{Assets, Mapping, Properties, Property};

/// What a conversion needs, apart from the properties and the schema.
pub struct ConversionContext<'a> {
    pub assets: &'a Assets,
    /// Returns the instances that the value of a top-level property comes from.
    pub origins: &'a dyn Fn(&str) -> Origins,
}

/// A property that does not fit the schema, and was left out of the value.
#[derive(Debug, PartialEq, Eq)]
pub struct InvalidInput {
    /// The property's path, such as `vpcConfig.subnetIds[1]`.
    pub path: String,
    /// Completes a sentence that starts with the path.
    pub reason: String,
    pub hint: Option<String>,
}

impl Mapping {
    /// Converts every property that fits `block`, and lists those that do not. Where the schema has
    /// a list, a single element is accepted in its place.
    pub fn value(
        &self,
        block: &Block,
        given: &Properties,
        context: &ConversionContext<'_>,
    ) -> (Value, Vec<InvalidInput>) {
        let mut converter = Converter { context, origins: Marks::default(), invalid: Vec::new() };
        let value = converter.block(block, self.layout, given, "");
        (self.with_code_hash(value, context.assets), converter.invalid)
    }
}

impl Property {
    /// Converts to a value without a schema. A resource reference becomes the resource's id, or its
    /// URN if it has no id.
    pub fn to_value(&self) -> Value {
        self.to_untyped(&Marks::default())
    }

    fn to_untyped(&self, origins: &Marks) -> Value {
        match self {
            Self::Null => Value::null(Type::Dynamic),
            Self::Unknown => Value::unknown(Type::Dynamic).with_marks(origins),
            Self::Bool(flag) => (*flag).into(),
            // Convert through the shortest decimal text, so that 0.1 equals HCL's 0.1.
            Self::Number(number) => {
                Number::parse(&number.to_string()).map_or(Value::null(Type::Number), Value::from)
            }
            Self::String(text) => text.as_str().into(),
            Self::Array(items) => Value::tuple(items.iter().map(|it| it.to_untyped(origins))),
            Self::Object(entries) | Self::Asset(entries) | Self::Archive(entries) => {
                Value::object(entries.iter().map(|(key, it)| (&**key, it.to_untyped(origins))))
            }
            Self::Secret(inner) => inner.to_untyped(origins).with_marks(&Marks::sensitive()),
            Self::Reference { urn, id } if id.is_null() => urn.as_str().into(),
            Self::Reference { id, .. } => id.to_untyped(origins),
        }
    }
}

struct Converter<'a> {
    context: &'a ConversionContext<'a>,
    /// The origins of the top-level property that is being converted.
    origins: Marks,
    invalid: Vec<InvalidInput>,
}

impl Converter<'_> {
    fn reject(&mut self, at: &str, reason: String, hint: Option<String>) {
        self.invalid.push(InvalidInput { path: at.into(), reason, hint });
    }

    fn mismatch(&mut self, at: &str, expected: &str, given: &Property, ty: &Type) -> Value {
        self.reject(at, format!("must be {expected}, but is {}", given.kind()), None);
        Value::null(ty.clone())
    }

    fn block(&mut self, block: &Block, layout: Layout, given: &Properties, at: &str) -> Value {
        let empty = block.empty_value().as_entries().cloned().unwrap_or_default();
        self.members(empty, layout, given, at, |this, name, property, at| {
            let inner = layout.field(name).inner;
            match block.blocks.get(name) {
                Some(nested) => this.nested(nested, inner, property, at),
                None => this.typed(&block.attributes[name].ty, inner, property, at),
            }
        })
    }

    /// Builds an object from the defaults in `members`. Each property in `given` is converted by
    /// `read`, and replaces its default.
    fn members(
        &mut self,
        mut members: Fields,
        layout: Layout,
        given: &Properties,
        outer: &str,
        read: impl Fn(&mut Self, &str, &Property, &str) -> Value,
    ) -> Value {
        for (key, property) in
            given.iter().filter(|(key, it)| !key.starts_with("__") && !it.is_null())
        {
            let at = if outer.is_empty() { key.clone() } else { format!("{outer}.{key}") };
            let names = members.keys().map(|name| &**name);
            let Some(name) = layout.attribute(key, names.clone()).map(Str::from) else {
                let hint = did_you_mean(key, names.map(|name| layout.field(name).property));
                self.reject(&at, "is not known to the provider".into(), hint);
                continue;
            };
            if outer.is_empty() {
                self.origins = Marks::from_origins((self.context.origins)(key));
            }
            let value = read(self, &name, property, &at);
            let value = if outer.is_empty() { value.with_marks(&self.origins) } else { value };
            members.insert(name, value);
        }
        Value::object(members)
    }

    fn nested(
        &mut self,
        nested: &NestedBlock,
        layout: Layout,
        given: &Property,
        at: &str,
    ) -> Value {
        let element = nested.block.ty().clone();
        let one = |this: &mut Self, given: &Property, at: &str| match given.as_object() {
            Some(entries) => inherit_secrecy(given, this.block(&nested.block, layout, entries, at)),
            None => {
                this.mismatch(at, "an object", given, &element);
                nested.block.empty_value()
            }
        };
        let items = elements(given, at);
        let value = match nested.nesting {
            // A provider does not accept an unknown block in a collection, so the whole collection
            // becomes unknown.
            _ if items.iter().any(|(it, _)| *it.plain() == Property::Unknown) => {
                self.unknown(&nested.ty())
            }
            Nesting::Single | Nesting::Group => match &items[..] {
                [] => nested.empty_value(),
                [(only, at)] => one(self, only, at),
                _ => one(self, given, at),
            },
            Nesting::List => {
                Value::list(element.clone(), items.iter().map(|(it, at)| one(self, it, at)))
            }
            Nesting::Set => {
                Value::set(element.clone(), items.iter().map(|(it, at)| one(self, it, at)))
            }
            Nesting::Map => self.typed(&nested.ty(), layout, given, at),
        };
        inherit_secrecy(given, value)
    }

    fn unknown(&self, ty: &Type) -> Value {
        Value::unknown(ty.clone()).with_marks(&self.origins)
    }

    fn typed(&mut self, ty: &Type, layout: Layout, given: &Property, at: &str) -> Value {
        let mut each = |element: &Type| -> Vec<Value> {
            elements(given, at).iter().map(|(it, at)| self.typed(element, layout, it, at)).collect()
        };
        let value = match (given.plain(), ty) {
            (Property::Null, _) => Value::null(ty.clone()),
            (Property::Unknown, _) => self.unknown(ty),
            (_, Type::List(element)) => Value::list((**element).clone(), each(element)),
            (_, Type::Set(element)) => Value::set((**element).clone(), each(element)),
            (_, Type::Map(element)) => self.map(element, layout, given, at),
            (Property::Object(entries), Type::Object(object)) => {
                let nulls = object
                    .attributes
                    .iter()
                    .map(|(name, ty)| (name.clone(), Value::null(ty.clone())));
                self.members(nulls.collect(), layout, entries, at, |this, name, property, at| {
                    this.typed(&object.attributes[name], layout.field(name).inner, property, at)
                })
            }
            (Property::Asset(_) | Property::Archive(_), Type::String) => self.file(given, at),
            (Property::Object(_) | Property::Array(_), Type::String) => self.document(given),
            _ => match given.to_untyped(&self.origins).convert(ty) {
                Ok(value) => value,
                Err(_) => self.mismatch(at, describe_type(ty), given, ty),
            },
        };
        inherit_secrecy(given, value)
    }

    fn map(&mut self, element: &Type, layout: Layout, given: &Property, at: &str) -> Value {
        let entries: Option<Vec<(&str, &Property)>> = match given.plain() {
            Property::Object(entries) => {
                Some(entries.iter().map(|(key, it)| (&**key, it)).collect())
            }
            // aws-native gives tags as an array of `{key, value}` objects.
            Property::Array(pairs)
                if pairs.iter().any(|it| *it.get("key") == Property::Unknown) =>
            {
                return self.unknown(&Type::map(element.clone()));
            }
            Property::Array(pairs) => {
                pairs.iter().map(|it| Some((it.get("key").as_str()?, it.get("value")))).collect()
            }
            _ => None,
        };
        let Some(entries) = entries else {
            return self.mismatch(at, "an object", given, &Type::map(element.clone()));
        };
        let entries = entries.into_iter().filter(|(key, it)| !it.is_null() && *key != "__defaults");
        let values = entries
            .map(|(key, it)| (key, self.typed(element, layout, it, &format!("{at}[{key:?}]"))));
        Value::map(element.clone(), values)
    }

    /// Converts an asset or archive to the path of a file that holds it.
    fn file(&mut self, given: &Property, at: &str) -> Value {
        let path = (!given.has_unknown()).then(|| self.context.assets.file(given.plain()));
        let value = match path {
            None => self.unknown(&Type::String),
            Some(Ok(path)) => Value::string(path),
            Some(Err(reason)) => {
                self.reject(at, format!("cannot be read: {reason}"), None);
                Value::null(Type::String)
            }
        };
        if given.has_secret() { value.with_marks(&Marks::sensitive()) } else { value }
    }

    /// Encodes an object or array as JSON text, since Pulumi accepts a policy as an object. If
    /// parts of it are unknown, the result is an unknown that keeps the structure for rules to
    /// read.
    fn document(&self, given: &Property) -> Value {
        let structure = given.to_untyped(&self.origins);
        let marks = structure.deep_marks();
        let value = match json::encode_plain(&structure.unmarked_deep()) {
            Ok(text) if structure.is_wholly_known() => Value::string(text),
            _ => {
                let shape = Shape::Encoded(Encoding::Json, structure);
                Unknown { shape, ..Unknown::new(Type::String) }.into()
            }
        };
        value.with_marks(&marks)
    }
}

/// The elements of an array, each with its path. Any other value counts as a single element.
fn elements<'a>(given: &'a Property, at: &str) -> Vec<(&'a Property, String)> {
    let Some(items) = given.as_array() else { return vec![(given, at.into())] };
    let present = items.iter().enumerate().filter(|(_, item)| !item.is_null());
    present.map(|(index, item)| (item, format!("{at}[{index}]"))).collect()
}

fn inherit_secrecy(given: &Property, value: Value) -> Value {
    if matches!(given, Property::Secret(_)) { value.with_marks(&Marks::sensitive()) } else { value }
}

fn describe_type(ty: &Type) -> &'static str {
    match ty {
        Type::Bool => "a boolean",
        Type::Number => "a number",
        Type::String => "a string",
        _ => "an object",
    }
}
