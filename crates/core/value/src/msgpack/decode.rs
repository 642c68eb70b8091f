use std::borrow::Cow;
use std::collections::BTreeMap;

use rmp::Marker;

use super::{REFINED_UNKNOWN, key};
use crate::convert::{homogeneous, parse_number};
use crate::{Bound, Number, ObjectType, Step, Type, Unknown, Value, ValueError, normalize};

type Decoded<T = Value> = Result<T, ValueError>;

/// Decodes `bytes` as the type `ty`. Lengths in the input are not trusted: memory is allocated only
/// for data that is really present.
pub fn decode(bytes: &[u8], ty: &Type) -> Result<Value, ValueError> {
    let mut reader = Reader { rest: bytes, depth: 0 };
    let value = reader.value(ty)?;
    if reader.rest.is_empty() { Ok(value) } else { Err(malformed("bytes follow the value")) }
}

enum Token<'a> {
    Nil,
    Bool(bool),
    Number(Number),
    Text(Cow<'a, str>),
    Array(usize),
    Map(usize),
    Extension(i8, &'a [u8]),
}

struct Reader<'a> {
    rest: &'a [u8],
    depth: usize,
}

fn malformed(reason: &str) -> ValueError {
    ValueError::new(format!("invalid MessagePack: {reason}"))
}

impl<'a> Reader<'a> {
    fn value(&mut self, ty: &Type) -> Decoded {
        // The schema does not bound the nesting, because dynamic values bring their own types.
        if self.depth == Value::MAX_DEPTH {
            return Err(malformed("it is nested too deeply"));
        }
        self.depth += 1;
        let value = self.token().and_then(|token| self.value_from(token, ty));
        self.depth -= 1;
        value
    }

    fn value_from(&mut self, token: Token<'a>, ty: &Type) -> Decoded {
        match (token, ty) {
            (Token::Nil, _) => Ok(Value::null(ty.without_optional())),
            (Token::Extension(REFINED_UNKNOWN, rest), _)
                if rest.len() > 1 && *ty != Type::Dynamic =>
            {
                Reader { rest, depth: self.depth }.refined(ty.without_optional())
            }
            (Token::Extension(..), _) => Ok(Value::unknown(ty.without_optional())),
            (Token::Bool(flag), Type::Bool) => Ok(flag.into()),
            (Token::Number(number), Type::Number) => Ok(number.into()),
            (Token::Text(text), Type::Number) => parse_number(&text).map(Value::from),
            (Token::Text(text), Type::String) => Ok(Value::string(text)),
            (Token::Array(2), Type::Dynamic) => {
                let own = Type::from_json(&self.text()?)?;
                self.value(&own)
            }
            (Token::Array(length), Type::List(element)) => {
                let (element, items) = homogeneous(self.items(length, ty)?, element)?;
                Ok(Value::list(element, items))
            }
            (Token::Array(length), Type::Set(element)) => {
                let (element, items) = homogeneous(self.items(length, ty)?, element)?;
                Ok(Value::set(element, items))
            }
            (Token::Array(length), Type::Tuple(types)) if length == types.len() => {
                Ok(Value::tuple(self.items(length, ty)?))
            }
            (Token::Map(length), Type::Map(element)) => self.map(length, element),
            (Token::Map(length), Type::Object(object)) => self.object(length, object),
            _ => Err(ValueError::new(format!("{ty} required"))),
        }
    }

    fn items(&mut self, length: usize, ty: &Type) -> Decoded<Vec<Value>> {
        let item = |at: Step| {
            self.value(ty.step(&at).unwrap_or(&Type::Dynamic)).map_err(|error| error.inside(at))
        };
        (0..length).map(Step::Index).map(item).collect()
    }

    fn map(&mut self, length: usize, element: &Type) -> Decoded {
        let (mut keys, mut values) = (Vec::new(), Vec::new());
        for _ in 0..length {
            let key = normalize(self.text()?);
            values.push(self.value(element).map_err(|error| error.inside(Step::Key(key.clone())))?);
            keys.push(key);
        }
        let (element, values) = homogeneous(values, element)?;
        Ok(Value::map(element, keys.into_iter().zip(values)))
    }

    fn object(&mut self, length: usize, object: &ObjectType) -> Decoded {
        let mut attributes = BTreeMap::new();
        for _ in 0..length {
            let name = self.text()?;
            let Some((name, ty)) = object.attributes.get_key_value(&*name) else {
                return Err(ValueError::new(format!("unsupported attribute {name:?}")));
            };
            let value = self.value(ty).map_err(|e| e.inside(Step::Attribute(name.clone())))?;
            attributes.insert(name.clone(), value);
        }
        if attributes.len() < object.attributes.len()
            && let Some(name) = object.attributes.keys().find(|n| !attributes.contains_key(*n))
        {
            return Err(ValueError::required(format_args!("attribute {name:?}")));
        }
        Ok(Value::object(attributes))
    }

    fn refined(&mut self, ty: Type) -> Decoded {
        let invalid = || malformed("the refinements of an unknown value do not fit its type");
        let Token::Map(length) = self.token()? else { return Err(invalid()) };
        let mut unknown = Unknown::new(ty.clone());
        let refinements = &mut unknown.refinements;
        for _ in 0..length {
            let Token::Number(key) = self.token()? else { return Err(invalid()) };
            let key = key.to_usize().and_then(|key| u8::try_from(key).ok()).unwrap_or_default();
            match (key, self.token()?, &ty) {
                (key::IS_NULL, Token::Bool(true), _) => return Ok(Value::null(ty)),
                (key::IS_NULL, Token::Bool(false), _) => refinements.not_null = true,
                (key::PREFIX, Token::Text(text), Type::String) => {
                    refinements.prefix = Some(normalize(text))
                }
                (key::MIN, Token::Array(2), Type::Number) => refinements.min = Some(self.bound()?),
                (key::MAX, Token::Array(2), Type::Number) => refinements.max = Some(self.bound()?),
                (key::MIN_LENGTH, Token::Number(length), _) if ty.element().is_some() => {
                    refinements.min_length = length.to_usize().ok_or_else(invalid)?;
                }
                (key::MAX_LENGTH, Token::Number(length), _) if ty.element().is_some() => {
                    refinements.max_length = Some(length.to_usize().ok_or_else(invalid)?);
                }
                (key::IS_NULL..=key::MAX_LENGTH, ..) => return Err(invalid()),
                // A later protocol may add refinements, and ignoring one is always safe.
                (_, token, _) => self.skip(token)?,
            }
        }
        Ok(unknown.into_simplest_value())
    }

    fn bound(&mut self) -> Decoded<Bound> {
        let limit = self.value(&Type::Number)?.as_number().cloned();
        match (limit, self.token()?) {
            (Some(limit), Token::Bool(inclusive)) => Ok(Bound { limit, inclusive }),
            _ => Err(malformed("a bound is not a number and a bool")),
        }
    }

    fn skip(&mut self, mut token: Token<'a>) -> Decoded<()> {
        let mut pending = 0usize;
        loop {
            pending = pending.saturating_add(match token {
                Token::Array(length) => length,
                Token::Map(length) => length.saturating_mul(2),
                _ => 0,
            });
            let Some(left) = pending.checked_sub(1) else { return Ok(()) };
            (pending, token) = (left, self.token()?);
        }
    }

    fn text(&mut self) -> Decoded<Cow<'a, str>> {
        match self.token()? {
            Token::Text(text) => Ok(text),
            _ => Err(ValueError::required("a string")),
        }
    }

    fn token(&mut self) -> Decoded<Token<'a>> {
        let integer = |integer: i64| Token::Number(integer.into());
        let float = |float| Number::from_f64(float).ok_or_else(|| malformed("NaN is not a number"));
        Ok(match Marker::from_u8(self.take(1)?[0]) {
            Marker::Null => Token::Nil,
            Marker::True => Token::Bool(true),
            Marker::False => Token::Bool(false),
            Marker::FixPos(small) => integer(small.into()),
            Marker::FixNeg(small) => integer(small.into()),
            Marker::U8 => integer(self.unsigned(1)? as i64),
            Marker::U16 => integer(self.unsigned(2)? as i64),
            Marker::U32 => integer(self.unsigned(4)? as i64),
            Marker::U64 => Token::Number(Number::from_big(self.unsigned(8)?.into())),
            Marker::I8 => integer((self.unsigned(1)? as i8).into()),
            Marker::I16 => integer((self.unsigned(2)? as i16).into()),
            Marker::I32 => integer((self.unsigned(4)? as i32).into()),
            Marker::I64 => integer(self.unsigned(8)? as i64),
            Marker::F32 => Token::Number(float(f32::from_bits(self.unsigned(4)? as u32).into())?),
            Marker::F64 => Token::Number(float(f64::from_bits(self.unsigned(8)?))?),
            Marker::FixStr(length) => self.text_of(|_| Ok(length.into()))?,
            Marker::Str8 | Marker::Bin8 => self.text_of(|r| r.unsigned(1))?,
            Marker::Str16 | Marker::Bin16 => self.text_of(|r| r.unsigned(2))?,
            Marker::Str32 | Marker::Bin32 => self.text_of(|r| r.unsigned(4))?,
            Marker::FixArray(length) => Token::Array(length.into()),
            Marker::Array16 => Token::Array(self.unsigned(2)? as usize),
            Marker::Array32 => Token::Array(self.unsigned(4)? as usize),
            Marker::FixMap(length) => Token::Map(length.into()),
            Marker::Map16 => Token::Map(self.unsigned(2)? as usize),
            Marker::Map32 => Token::Map(self.unsigned(4)? as usize),
            Marker::FixExt1 => self.extension(|_| Ok(1))?,
            Marker::FixExt2 => self.extension(|_| Ok(2))?,
            Marker::FixExt4 => self.extension(|_| Ok(4))?,
            Marker::FixExt8 => self.extension(|_| Ok(8))?,
            Marker::FixExt16 => self.extension(|_| Ok(16))?,
            Marker::Ext8 => self.extension(|r| r.unsigned(1))?,
            Marker::Ext16 => self.extension(|r| r.unsigned(2))?,
            Marker::Ext32 => self.extension(|r| r.unsigned(4))?,
            Marker::Reserved => return Err(malformed("it uses a reserved marker")),
        })
    }

    /// Reads a string. Go's strings may hold invalid UTF-8, which is replaced here in the same way
    /// as Go's JSON encoder replaces it.
    fn text_of(&mut self, length: impl Fn(&mut Self) -> Decoded<u64>) -> Decoded<Token<'a>> {
        let length = length(self)?;
        Ok(Token::Text(String::from_utf8_lossy(self.take(length)?)))
    }

    fn extension(&mut self, length: impl Fn(&mut Self) -> Decoded<u64>) -> Decoded<Token<'a>> {
        let length = length(self)?;
        Ok(Token::Extension(self.unsigned(1)? as i8, self.take(length)?))
    }

    fn unsigned(&mut self, width: u64) -> Decoded<u64> {
        Ok(self.take(width)?.iter().fold(0, |number, byte| number << 8 | u64::from(*byte)))
    }

    fn take(&mut self, count: u64) -> Decoded<&'a [u8]> {
        self.rest.split_off(..count as usize).ok_or_else(|| malformed("it ends too early"))
    }
}
