//! The serde encodings, which saved plans use. A value keeps its type, its unknowns and its
//! sensitivity, but loses its origins and the shapes of its unknowns.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::value::RawValue;

use crate::convert::{homogeneous, parse_number};
use crate::{Data, Marks, Number, Refinements, Shape, Str, Type, Unknown, Value};

/// A type is encoded as in state files and provider schemas.
impl Serialize for Type {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Type::Dynamic => "dynamic".serialize(out),
            Type::Bool | Type::Number | Type::String => out.collect_str(self),
            Type::List(element) => ("list", element).serialize(out),
            Type::Set(element) => ("set", element).serialize(out),
            Type::Map(element) => ("map", element).serialize(out),
            Type::Tuple(elements) => ("tuple", elements).serialize(out),
            Type::Object(object) if object.optional.is_empty() => {
                ("object", &object.attributes).serialize(out)
            }
            Type::Object(object) => ("object", &object.attributes, &object.optional).serialize(out),
        }
    }
}

impl<'de> Deserialize<'de> for Type {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        // The parser's limit on nesting does not apply to raw text.
        Type::from_json(Box::<RawValue>::deserialize(input)?.get()).map_err(de::Error::custom)
    }
}

/// A number is encoded as a string, so that no JSON parser rounds it.
impl Serialize for Number {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        parse_number(&String::deserialize(input)?).map_err(de::Error::custom)
    }
}

/// A value is encoded as a flat sequence of tokens, in which each collection follows its elements.
/// Deep nesting therefore never hits a parser's recursion limit. A type is written only where the
/// elements do not imply it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Token {
    #[serde(rename = "z")]
    Null(Type),
    #[serde(rename = "u")]
    Unknown(Type),
    Refined(Type, Box<Refinements>),
    #[serde(rename = "b")]
    Bool(bool),
    #[serde(rename = "n")]
    Number(Number),
    #[serde(rename = "s")]
    String(Str),
    Empty(Type),
    List(usize),
    Set(usize),
    Tuple(usize),
    Map(Vec<Str>),
    Object(Vec<Str>),
    Sensitive,
    Ephemeral,
}

/// Fails on ephemeral data, which must never be stored. An ephemeral null or unknown is allowed,
/// because it holds no data.
impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut tokens = Vec::new();
        flatten(self, &mut tokens).map_err(ser::Error::custom)?;
        tokens.serialize(out)
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let mut stack = Vec::new();
        let malformed = || de::Error::custom("malformed saved value");
        for token in Vec::<Token>::deserialize(input)? {
            let value = build(token, &mut stack).ok_or_else(malformed)?;
            stack.push(value);
        }
        stack.pop().filter(|_| stack.is_empty()).ok_or_else(malformed)
    }
}

fn flatten(value: &Value, out: &mut Vec<Token>) -> Result<(), &'static str> {
    let marks = value.marks();
    if marks.ephemeral && value.is_known() && !value.is_null() {
        return Err("an ephemeral value cannot be saved");
    }
    value.children().try_for_each(|child| flatten(child, out))?;
    out.push(match value.data() {
        Data::Null(ty) => Token::Null(ty.clone()),
        Data::Unknown(unknown) if unknown.refinements == Refinements::default() => {
            Token::Unknown(unknown.ty.clone())
        }
        Data::Unknown(unknown) => Token::Refined(value.ty(), unknown.refinements.clone().into()),
        Data::Bool(flag) => Token::Bool(*flag),
        Data::Number(number) => Token::Number(number.clone()),
        Data::String(text) => Token::String(text.clone()),
        Data::Tuple(items) => Token::Tuple(items.len()),
        Data::Object(entries) => Token::Object(entries.keys().cloned().collect()),
        _ if value.children().next().is_none() => Token::Empty(value.ty()),
        Data::List(items) => Token::List(items.len()),
        Data::Set(items) => Token::Set(items.len()),
        Data::Map(entries) => Token::Map(entries.keys().cloned().collect()),
    });
    out.extend(marks.sensitive.then_some(Token::Sensitive));
    out.extend(marks.ephemeral.then_some(Token::Ephemeral));
    Ok(())
}

fn build(token: Token, stack: &mut Vec<Value>) -> Option<Value> {
    let mut take = |count: usize| Some(stack.split_off(stack.len().checked_sub(count)?));
    let mut elements = |count| homogeneous(take(count)?, &Type::Dynamic).ok();
    Some(match token {
        Token::Null(ty) => Value::null(ty),
        Token::Unknown(ty) => Value::unknown(ty),
        Token::Refined(ty, refinements) => {
            Unknown { ty, refinements: *refinements, shape: Shape::Opaque }.into()
        }
        Token::Bool(flag) => flag.into(),
        Token::Number(number) => number.into(),
        Token::String(text) => Value::string(text),
        Token::Empty(ty @ Type::Map(_)) => Value::empty_object().convert(&ty).ok()?,
        Token::Empty(ty) => Value::tuple([]).convert(&ty).ok()?,
        Token::List(count) => elements(count).map(|(ty, items)| Value::list(ty, items))?,
        Token::Set(count) => elements(count).map(|(ty, items)| Value::set(ty, items))?,
        Token::Map(keys) => {
            let (ty, values) = elements(keys.len())?;
            Value::map(ty, keys.into_iter().zip(values))
        }
        Token::Tuple(count) => Value::tuple(take(count)?),
        Token::Object(keys) => {
            let values = take(keys.len())?;
            Value::object(keys.into_iter().zip(values))
        }
        Token::Sensitive => stack.pop()?.with_marks(&Marks::sensitive()),
        Token::Ephemeral => stack.pop()?.with_marks(&Marks::ephemeral()),
    })
}
