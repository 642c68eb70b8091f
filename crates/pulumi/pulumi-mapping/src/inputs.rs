//! From properties to a value of the provider's schema.

use trueup_diagnostic::did_you_mean;
use trueup_model::{Block, NestedBlock, Nesting};
use trueup_value::{
    Encoding, Fields, Marks, Number, Origins, Shape as Made, Str, Type, Unknown, Value, json,
};

use crate::table::Shape;
use crate::{Assets, Mapping, Properties, Property};

/// What it takes to read one set of properties.
pub struct Reading<'a> {
    pub assets: &'a Assets,
    /// The resources that a top-level property is made from.
    pub origins: &'a dyn Fn(&str) -> Origins,
}

/// A property that was left out, and why.
#[derive(Debug, PartialEq, Eq)]
pub struct Refusal {
    /// Such as `vpcConfig.subnetIds[1]`.
    pub path: String,
    /// It completes a sentence that starts with the path.
    pub reason: String,
    pub hint: Option<String>,
}

impl Mapping {
    /// The value holds all that fits `block`. A list may be given as its only element.
    pub fn value(
        &self,
        block: &Block,
        given: &Properties,
        reading: &Reading<'_>,
    ) -> (Value, Vec<Refusal>) {
        let mut reader = Reader { reading, origins: Marks::default(), refusals: Vec::new() };
        let value = reader.block(block, self.shape, given, "");
        (self.with_code_hash(value, reading.assets), reader.refusals)
    }
}

impl Property {
    /// As a value of no particular schema. A resource stands for its id, or else its URN.
    pub fn to_value(&self) -> Value {
        self.loose(&Marks::default())
    }

    fn loose(&self, origins: &Marks) -> Value {
        match self {
            Self::Null => Value::null(Type::Dynamic),
            Self::Unknown => Value::unknown(Type::Dynamic).with_marks(origins),
            Self::Bool(flag) => (*flag).into(),
            // By its shortest text, so that 0.1 is what HCL's 0.1 is.
            Self::Number(number) => {
                Number::parse(&number.to_string()).map_or(Value::null(Type::Number), Value::from)
            }
            Self::String(text) => text.as_str().into(),
            Self::Array(items) => Value::tuple(items.iter().map(|it| it.loose(origins))),
            Self::Object(entries) | Self::Asset(entries) | Self::Archive(entries) => {
                Value::object(entries.iter().map(|(key, it)| (&**key, it.loose(origins))))
            }
            Self::Secret(inner) => inner.loose(origins).with_marks(&Marks::sensitive()),
            Self::Reference { urn, id } if id.is_null() => urn.as_str().into(),
            Self::Reference { id, .. } => id.loose(origins),
        }
    }
}

struct Reader<'a> {
    reading: &'a Reading<'a>,
    /// Of the top-level property that is being read.
    origins: Marks,
    refusals: Vec<Refusal>,
}

impl Reader<'_> {
    fn refuse(&mut self, at: &str, reason: String, hint: Option<String>) {
        self.refusals.push(Refusal { path: at.into(), reason, hint });
    }

    fn mismatch(&mut self, at: &str, wanted: &str, given: &Property, ty: &Type) -> Value {
        self.refuse(at, format!("must be {wanted}, but is {}", given.kind()), None);
        Value::null(ty.clone())
    }

    fn block(&mut self, block: &Block, shape: Shape, given: &Properties, at: &str) -> Value {
        let empty = block.empty_value().as_entries().cloned().unwrap_or_default();
        self.members(empty, shape, given, at, |reader, name, property, at| {
            let inner = shape.field(name).inner;
            match block.blocks.get(name) {
                Some(nested) => reader.nested(nested, inner, property, at),
                None => reader.typed(&block.attributes[name].ty, inner, property, at),
            }
        })
    }

    /// `members` with each one that is given replaced by what `read` makes of it.
    fn members(
        &mut self,
        mut members: Fields,
        shape: Shape,
        given: &Properties,
        outer: &str,
        read: impl Fn(&mut Self, &str, &Property, &str) -> Value,
    ) -> Value {
        for (key, property) in
            given.iter().filter(|(key, it)| !key.starts_with("__") && !it.is_null())
        {
            let at = if outer.is_empty() { key.clone() } else { format!("{outer}.{key}") };
            let names = members.keys().map(|name| &**name);
            let Some(name) = shape.attribute(key, names.clone()).map(Str::from) else {
                let hint = did_you_mean(key, names.map(|name| shape.field(name).property));
                self.refuse(&at, "is not known to the provider".into(), hint);
                continue;
            };
            if outer.is_empty() {
                self.origins = Marks::from_origins((self.reading.origins)(key));
            }
            let value = read(self, &name, property, &at);
            members.insert(
                name,
                if outer.is_empty() { value.with_marks(&self.origins) } else { value },
            );
        }
        Value::object(members)
    }

    fn nested(&mut self, nested: &NestedBlock, shape: Shape, given: &Property, at: &str) -> Value {
        let element = nested.block.ty().clone();
        let one = |reader: &mut Self, given: &Property, at: &str| match given.as_object() {
            Some(entries) => as_secret_as(given, reader.block(&nested.block, shape, entries, at)),
            None => {
                reader.mismatch(at, "an object", given, &element);
                nested.block.empty_value()
            }
        };
        let items = elements(given, at);
        let value = match nested.nesting {
            // A provider expects blocks to be known, or else the whole of them to be unknown.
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
            Nesting::Map => self.typed(&nested.ty(), shape, given, at),
        };
        as_secret_as(given, value)
    }

    fn unknown(&self, ty: &Type) -> Value {
        Value::unknown(ty.clone()).with_marks(&self.origins)
    }

    fn typed(&mut self, ty: &Type, shape: Shape, given: &Property, at: &str) -> Value {
        let mut each = |element: &Type| -> Vec<Value> {
            elements(given, at).iter().map(|(it, at)| self.typed(element, shape, it, at)).collect()
        };
        let value = match (given.plain(), ty) {
            (Property::Null, _) => Value::null(ty.clone()),
            (Property::Unknown, _) => self.unknown(ty),
            (_, Type::List(element)) => Value::list((**element).clone(), each(element)),
            (_, Type::Set(element)) => Value::set((**element).clone(), each(element)),
            (_, Type::Map(element)) => self.map(element, shape, given, at),
            (Property::Object(entries), Type::Object(object)) => {
                let nulls = object
                    .attributes
                    .iter()
                    .map(|(name, ty)| (name.clone(), Value::null(ty.clone())));
                self.members(nulls.collect(), shape, entries, at, |reader, name, property, at| {
                    reader.typed(&object.attributes[name], shape.field(name).inner, property, at)
                })
            }
            (Property::Asset(_) | Property::Archive(_), Type::String) => self.file(given, at),
            (Property::Object(_) | Property::Array(_), Type::String) => self.document(given),
            _ => match given.loose(&self.origins).convert(ty) {
                Ok(value) => value,
                Err(_) => self.mismatch(at, wanted(ty), given, ty),
            },
        };
        as_secret_as(given, value)
    }

    fn map(&mut self, element: &Type, shape: Shape, given: &Property, at: &str) -> Value {
        let entries: Option<Vec<(&str, &Property)>> = match given.plain() {
            Property::Object(entries) => {
                Some(entries.iter().map(|(key, it)| (&**key, it)).collect())
            }
            // The tags of aws-native.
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
            .map(|(key, it)| (key, self.typed(element, shape, it, &format!("{at}[{key:?}]"))));
        Value::map(element.clone(), values)
    }

    /// The path of a file that holds an asset or archive.
    fn file(&mut self, given: &Property, at: &str) -> Value {
        let value = match given.has_unknown() {
            true => self.unknown(&Type::String),
            false => self.reading.assets.file(given.plain()).map(Value::string).unwrap_or_else(
                |reason| {
                    self.refuse(at, format!("cannot be read: {reason}"), None);
                    Value::null(Type::String)
                },
            ),
        };
        if given.has_secret() { value.with_marks(&Marks::sensitive()) } else { value }
    }

    /// A policy may be given as an object. Rules can read it even if parts of it are unknown.
    fn document(&self, given: &Property) -> Value {
        let structure = given.loose(&self.origins);
        let marks = structure.deep_marks();
        let value = match json::encode_plain(&structure.unmarked_deep()) {
            Ok(text) if structure.is_wholly_known() => Value::string(text),
            _ => Unknown {
                shape: Made::Encoded(Encoding::Json, structure),
                ..Unknown::new(Type::String)
            }
            .into(),
        };
        value.with_marks(&marks)
    }
}

/// The elements of an array with their paths, or else the value as the only one.
fn elements<'a>(given: &'a Property, at: &str) -> Vec<(&'a Property, String)> {
    let Some(items) = given.as_array() else { return vec![(given, at.into())] };
    let present = items.iter().enumerate().filter(|(_, item)| !item.is_null());
    present.map(|(index, item)| (item, format!("{at}[{index}]"))).collect()
}

fn as_secret_as(given: &Property, value: Value) -> Value {
    if matches!(given, Property::Secret(_)) { value.with_marks(&Marks::sensitive()) } else { value }
}

fn wanted(ty: &Type) -> &'static str {
    match ty {
        Type::Bool => "a boolean",
        Type::Number => "a number",
        Type::String => "a string",
        _ => "an object",
    }
}
