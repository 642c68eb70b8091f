//! Random types, and values of them.

use fastrand::Rng;
use trueup_value::{Bound, Marks, Number, Type, Unknown, Value};

const TEXTS: [&str; 9] = ["", "a", "value", "type", "1", "true", "e\u{301}😀", "<\"\\\n\0", "a.b"];
const NUMBERS: [&str; 10] = [
    "0",
    "-1",
    "300",
    "0.1",
    "-2.5",
    "1e-30",
    "1e30",
    "9223372036854775807",
    "9223372036854775808",
    "0.12345678901234567890123456789",
];

pub(crate) struct Generator {
    pub(crate) rng: Rng,
    /// Whether values may be unknown or sensitive.
    is_plan: bool,
}

impl Generator {
    pub(crate) fn for_state(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), is_plan: false }
    }

    pub(crate) fn for_plan(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), is_plan: true }
    }

    fn text(&mut self) -> &'static str {
        self.rng.choice(TEXTS).unwrap()
    }

    pub(crate) fn number(&mut self) -> Number {
        match self.rng.u8(..4) {
            0 => (self.rng.i64(..) >> self.rng.u32(..64)).into(),
            1 => Number::from_f64((self.rng.f64() - 0.5) * 1000.0).unwrap(),
            _ => Number::parse(self.rng.choice(NUMBERS).unwrap()).unwrap(),
        }
    }

    pub(crate) fn ty(&mut self, depth: usize) -> Type {
        let count = self.rng.usize(..4);
        match self.rng.u8(..if depth == 0 { 3 } else { 8 }) {
            0 => Type::Bool,
            1 => Type::Number,
            2 => Type::String,
            3 => Type::list(self.ty(depth - 1)),
            4 => Type::set(self.ty(depth - 1)),
            5 => Type::map(self.ty(depth - 1)),
            6 => Type::tuple((0..count).map(|_| self.ty(depth - 1))),
            _ => Type::object((0..count).map(|_| (key(self.text()), self.ty(depth - 1)))),
        }
    }

    pub(crate) fn any_value(&mut self) -> Value {
        let ty = self.ty(3);
        self.value(&ty)
    }

    pub(crate) fn value(&mut self, ty: &Type) -> Value {
        let value = match self.rng.u8(..10) {
            0 => Value::null(ty.clone()),
            1 if self.is_plan => self.unknown(ty).into(),
            _ => self.known(ty),
        };
        let sensitive = self.is_plan && self.rng.u8(..10) == 0;
        value.with_marks(&Marks { sensitive, ..Marks::default() })
    }

    fn known(&mut self, ty: &Type) -> Value {
        let some = 0..self.rng.usize(..4);
        match ty {
            Type::Dynamic => Value::null(Type::Dynamic),
            Type::Bool => self.rng.bool().into(),
            Type::Number => self.number().into(),
            Type::String => self.text().into(),
            Type::List(of) => Value::list(Type::clone(of), some.map(|_| self.value(of))),
            Type::Set(of) => Value::set(Type::clone(of), some.map(|_| self.value(of))),
            Type::Map(of) => {
                Value::map(Type::clone(of), some.map(|_| (self.text(), self.value(of))))
            }
            Type::Tuple(types) => Value::tuple(types.iter().map(|ty| self.value(ty))),
            Type::Object(object) => Value::object(
                object.attributes.iter().map(|(name, ty)| (name.clone(), self.value(ty))),
            ),
        }
    }

    fn unknown(&mut self, ty: &Type) -> Unknown {
        let mut unknown = Unknown::new(ty.clone());
        let limits = &mut unknown.refinements;
        limits.not_null = self.rng.bool();
        match ty {
            _ if self.rng.bool() => {}
            Type::String => limits.prefix = Some("arn:".into()),
            Type::Number => {
                limits.min = Some(Bound { limit: self.number(), inclusive: self.rng.bool() });
            }
            _ if ty.element().is_some() => (limits.min_length, limits.max_length) = (1, Some(300)),
            _ => {}
        }
        unknown
    }

    pub(crate) fn damage(&mut self, bytes: &mut Vec<u8>) {
        let at = self.rng.usize(..bytes.len());
        match self.rng.u8(..4) {
            0 => bytes.truncate(at),
            1 => _ = bytes.remove(at),
            2 => bytes[at] = bytes[self.rng.usize(..bytes.len())],
            _ => bytes[at] = self.rng.u8(..),
        }
    }
}

fn key(text: &str) -> trueup_value::Str {
    trueup_value::normalize(text)
}
