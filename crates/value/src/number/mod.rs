//! Numbers as OpenTofu has them: binary fractions of 512 bits, with a fast path for integers.

mod binary;
mod decimal;

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use binary::{Binary, FULL_PRECISION};
use dashu_int::IBig;

#[derive(Clone)]
pub struct Number(Repr);

#[derive(Clone)]
enum Repr {
    Integer(i64),
    /// Never a value that fits `Integer`.
    Binary(Arc<Binary>),
    Infinity {
        negative: bool,
    },
}

/// Beyond two to this power a number is infinite or zero, which bounds the cost of printing it.
const MAX_MAGNITUDE: i64 = 1 << 17;

impl Number {
    pub fn infinity(negative: bool) -> Self {
        Self(Repr::Infinity { negative })
    }

    /// Reads decimal text such as `-1.5e3`. Gives `None` for anything else, or a huge exponent.
    pub fn parse(text: &str) -> Option<Self> {
        match text.parse::<i64>() {
            Ok(integer) => Some(integer.into()),
            Err(_) => decimal::parse(text).map(Self::from_binary),
        }
    }

    /// Gives `None` for NaN. The number keeps 53 bits, so that `0.1` still prints as `0.1`.
    pub fn from_f64(float: f64) -> Option<Self> {
        if !float.is_finite() {
            return float.is_infinite().then(|| Self::infinity(float < 0.0));
        }
        let bits = float.to_bits();
        let (biased, fraction) = ((bits >> 52) as i64 & 0x7ff, (bits & ((1 << 52) - 1)) as i64);
        let magnitude = if biased == 0 { fraction } else { fraction | 1 << 52 };
        let mantissa = IBig::from(if float < 0.0 { -magnitude } else { magnitude });
        Some(Self::from_binary(Binary::rounded(mantissa, biased.max(1) - 1075, 53)))
    }

    pub fn from_big(integer: IBig) -> Self {
        use dashu_int::ops::BitTest;
        let precision = FULL_PRECISION.max(integer.bit_len() + 1);
        Self::from_binary(Binary::rounded(integer, 0, precision))
    }

    fn from_binary(binary: Binary) -> Self {
        match binary.magnitude() {
            size if size > MAX_MAGNITUDE => Self::infinity(binary.is_negative()),
            size if size < -MAX_MAGNITUDE => 0.into(),
            ..=64 if binary.is_integer() => match i64::try_from(binary.truncated()) {
                Ok(integer) => integer.into(),
                Err(_) => Self(Repr::Binary(Arc::new(binary))),
            },
            _ => Self(Repr::Binary(Arc::new(binary))),
        }
    }

    fn to_binary(&self) -> Option<Binary> {
        match &self.0 {
            Repr::Integer(integer) => Some(Binary::rounded((*integer).into(), 0, FULL_PRECISION)),
            Repr::Binary(binary) => Some(Binary::clone(binary)),
            Repr::Infinity { .. } => None,
        }
    }

    /// The number, if it is an integer in range.
    pub fn to_i64(&self) -> Option<i64> {
        if let Repr::Integer(integer) = self.0 { Some(integer) } else { None }
    }

    pub fn to_usize(&self) -> Option<usize> {
        self.to_i64()?.try_into().ok()
    }

    /// The number, if it is an integer.
    pub fn to_big(&self) -> Option<IBig> {
        self.to_binary().filter(Binary::is_integer).map(|binary| binary.truncated())
    }

    /// The nearest float.
    pub fn to_f64(&self) -> f64 {
        match &self.0 {
            Repr::Integer(integer) => *integer as f64,
            Repr::Binary(binary) => binary.to_f64(),
            Repr::Infinity { negative } => {
                if *negative {
                    f64::NEG_INFINITY
                } else {
                    f64::INFINITY
                }
            }
        }
    }

    /// The float that is exactly this number, if there is one.
    pub fn to_exact_f64(&self) -> Option<f64> {
        let float = self.to_f64();
        (Self::from_f64(float)?.compare_exactly(self) == Ordering::Equal).then_some(float)
    }

    /// Decimal text with every digit of the binary fraction, for rounding to a given precision.
    pub fn to_exact_string(&self) -> String {
        match &self.0 {
            Repr::Binary(binary) => decimal::print_exactly(binary),
            _ => self.to_string(),
        }
    }

    pub fn is_integer(&self) -> bool {
        match &self.0 {
            Repr::Integer(_) => true,
            Repr::Binary(binary) => binary.is_integer(),
            Repr::Infinity { .. } => false,
        }
    }

    pub fn is_infinite(&self) -> bool {
        matches!(self.0, Repr::Infinity { .. })
    }

    pub fn is_zero(&self) -> bool {
        self.to_i64() == Some(0)
    }

    pub fn is_negative(&self) -> bool {
        match &self.0 {
            Repr::Integer(integer) => *integer < 0,
            Repr::Binary(binary) => binary.is_negative(),
            Repr::Infinity { negative } => *negative,
        }
    }

    pub fn negated(&self) -> Self {
        match (self.to_i64().and_then(i64::checked_neg), self.to_binary()) {
            (Some(integer), _) => integer.into(),
            (_, Some(binary)) => Self::from_binary(binary.negated()),
            _ => Self::infinity(!self.is_negative()),
        }
    }

    /// Rounds toward zero.
    pub fn truncated(&self) -> Self {
        match &self.0 {
            Repr::Binary(binary) if !binary.is_integer() => Self::from_big(binary.truncated()),
            _ => self.clone(),
        }
    }

    /// Gives `None` where the result is undefined, as do the other operations.
    pub fn checked_add(&self, other: &Self) -> Option<Self> {
        self.combine(other, i64::checked_add, Binary::add).or_else(|| match (&self.0, &other.0) {
            (Repr::Infinity { negative: a }, Repr::Infinity { negative: b }) if a != b => None,
            _ => Some(if self.is_infinite() { self } else { other }.clone()),
        })
    }

    pub fn checked_sub(&self, other: &Self) -> Option<Self> {
        self.checked_add(&other.negated())
    }

    pub fn checked_mul(&self, other: &Self) -> Option<Self> {
        self.combine(other, i64::checked_mul, Binary::multiply)
            .or_else(|| (!self.is_zero() && !other.is_zero()).then(|| self.signed_infinity(other)))
    }

    pub fn checked_div(&self, other: &Self) -> Option<Self> {
        if other.is_zero() {
            return (!self.is_zero()).then(|| self.signed_infinity(other));
        }
        let exact = |a: i64, b: i64| (a.checked_rem(b)? == 0).then(|| a / b);
        self.combine(other, exact, Binary::divide).or_else(|| {
            match (self.is_infinite(), other.is_infinite()) {
                (true, true) => None,
                (true, false) => Some(self.signed_infinity(other)),
                (false, _) => Some(0.into()),
            }
        })
    }

    /// The remainder has the sign of `self`. Dividing by zero leaves all of it.
    pub fn checked_rem(&self, other: &Self) -> Option<Self> {
        if other.is_zero() {
            return Some(self.clone());
        }
        if let Some(rest) = self.to_i64().zip(other.to_i64()).and_then(|(a, b)| a.checked_rem(b)) {
            return Some(rest.into());
        }
        self.checked_sub(&other.checked_mul(&self.checked_div(other)?.truncated())?)
    }

    fn signed_infinity(&self, other: &Self) -> Self {
        Self::infinity(self.is_negative() != other.is_negative())
    }

    /// Gives `None` if an operand is infinite.
    fn combine(
        &self,
        other: &Self,
        fast: fn(i64, i64) -> Option<i64>,
        general: fn(&Binary, &Binary) -> Binary,
    ) -> Option<Self> {
        match self.to_i64().zip(other.to_i64()).and_then(|(a, b)| fast(a, b)) {
            Some(integer) => Some(integer.into()),
            None => Some(Self::from_binary(general(&self.to_binary()?, &other.to_binary()?))),
        }
    }

    fn compare_exactly(&self, other: &Self) -> Ordering {
        if let (Repr::Integer(a), Repr::Integer(b)) = (&self.0, &other.0) {
            return a.cmp(b);
        }
        let side = |n: &Self| i8::from(n.is_infinite()) * if n.is_negative() { -1 } else { 1 };
        match (self.to_binary(), other.to_binary()) {
            (Some(a), Some(b)) => a.compare(&b),
            _ => side(self).cmp(&side(other)),
        }
    }
}

/// Fractions that print alike are equal: a provider's `0.1` of 53 bits is the configuration's.
impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        match (&self.0, &other.0, self.compare_exactly(other)) {
            (Repr::Binary(a), Repr::Binary(b), order)
                if order.is_ne()
                    && a.precision != b.precision
                    && !a.is_integer()
                    && decimal::print(a) == decimal::print(b) =>
            {
                Ordering::Equal
            }
            (.., order) => order,
        }
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Number {}

impl From<i64> for Number {
    fn from(integer: i64) -> Self {
        Self(Repr::Integer(integer))
    }
}

/// The shortest decimal text, without an exponent, that reads back as the same number.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Repr::Integer(integer) => write!(f, "{integer}"),
            Repr::Binary(binary) => f.write_str(&decimal::print(binary)),
            Repr::Infinity { negative } => f.write_str(if *negative { "-Inf" } else { "+Inf" }),
        }
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn number(text: &str) -> Number {
        Number::parse(text).unwrap()
    }

    #[test]
    fn decimal_text_survives() {
        for text in
            ["0.1", "-12.5", "9007199254740993", "123456789012345678901234567890", "0.000001"]
        {
            assert_eq!(number(text).to_string(), text);
        }
        assert_eq!(number("1.e2").to_i64(), Some(100));
        assert_eq!(number("1e-400").to_string().len(), 402);
        for text in ["", ".", "1e", "0x10", "1_000", " 1", "1e999999999"] {
            assert!(Number::parse(text).is_none(), "{text}");
        }
    }

    #[test]
    fn arithmetic_is_exact_where_floats_are_not() {
        assert_eq!(number("0.1").checked_add(&number("0.2")).unwrap().to_string(), "0.3");
        let past_i64 = Number::from(i64::MAX).checked_add(&1.into()).unwrap();
        assert_eq!(past_i64.to_string(), "9223372036854775808");
        assert_eq!(number("-7.5").checked_rem(&2.into()).unwrap().to_string(), "-1.5");
        assert!(number("1").checked_div(&0.into()).unwrap().is_infinite());
        assert!(number("0").checked_div(&0.into()).is_none());
    }

    #[test]
    fn a_float_equals_the_decimal_that_it_prints_as() {
        let float = Number::from_f64(0.1).unwrap();
        assert_eq!(float, number("0.1"));
        assert_eq!((float.to_exact_f64(), number("0.1").to_exact_f64()), (Some(0.1), None));
        assert_eq!(number("0.1").to_f64(), 0.1);
    }
}
