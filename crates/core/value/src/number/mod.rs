//! Numbers as OpenTofu has them: binary floating point with up to 512 bits of precision, and a fast
//! path for integers.
//!
//! The arithmetic and the printing are hand-written on top of `dashu-int`, because every digit must
//! equal what Go's `big.Float` gives. That includes the precision that each result inherits from
//! its operands, negative zero, the infinities, and the choice of the shortest decimal text. Rust's
//! big-float libraries each have rules of their own for these.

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
    /// An integer, and the bits of precision that results computed from it will have.
    Integer(i64, usize),
    /// Equal to zero, but written with its sign.
    NegativeZero,
    /// Any other finite number. A number that fits `Integer` is never stored here.
    Binary(Arc<Binary>),
    Infinity {
        negative: bool,
    },
}

/// A number whose binary exponent is beyond this limit becomes infinity or zero, which bounds the
/// cost of printing it.
const MAX_MAGNITUDE: i64 = 1 << 17;

impl Number {
    pub fn infinity(negative: bool) -> Self {
        Self(Repr::Infinity { negative })
    }

    /// A length or an index. As in OpenTofu it has only 64 bits of precision, so the ratio of two
    /// such numbers has about 20 digits.
    pub fn from_count(count: i64) -> Self {
        Self(Repr::Integer(count, 64))
    }

    /// Reads decimal text such as `-1.5e3`. Gives `None` for anything else, or a huge exponent.
    pub fn parse(text: &str) -> Option<Self> {
        let number = match text.parse::<i64>() {
            Ok(integer) => integer.into(),
            Err(_) => Self::from_binary(decimal::parse(text)?),
        };
        Some(number.signed_if_zero(text.starts_with('-')))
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
        let number = Self::from_binary(Binary::rounded(mantissa, biased.max(1) - 1075, 53));
        Some(number.signed_if_zero(float.is_sign_negative()))
    }

    pub(crate) fn is_copy_of(&self, other: &Number) -> bool {
        match (&self.0, &other.0) {
            (Repr::Integer(a, a_bits), Repr::Integer(b, b_bits)) => (a, a_bits) == (b, b_bits),
            (Repr::Binary(a), Repr::Binary(b)) => Arc::ptr_eq(a, b),
            (Repr::NegativeZero, Repr::NegativeZero) => true,
            (Repr::Infinity { negative: a }, Repr::Infinity { negative: b }) => a == b,
            _ => false,
        }
    }

    pub fn from_big(integer: IBig) -> Self {
        Self::with_precision(integer, FULL_PRECISION)
    }

    /// Like [`Number::from_count`], but with more than 64 bits of precision if the integer needs them.
    pub fn from_big_count(integer: IBig) -> Self {
        Self::with_precision(integer, 64)
    }

    fn with_precision(integer: IBig, least: usize) -> Self {
        use dashu_int::ops::{BitTest, UnsignedAbs};
        let precision = least.max((&integer).unsigned_abs().bit_len());
        Self::from_binary(Binary::rounded(integer, 0, precision))
    }

    fn from_binary(binary: Binary) -> Self {
        match binary.magnitude() {
            size if size > MAX_MAGNITUDE => Self::infinity(binary.is_negative()),
            size if size < -MAX_MAGNITUDE => 0.into(),
            ..=64 if binary.is_integer() => match i64::try_from(binary.truncated()) {
                Ok(integer) => Self(Repr::Integer(integer, binary.precision)),
                Err(_) => Self(Repr::Binary(Arc::new(binary))),
            },
            _ => Self(Repr::Binary(Arc::new(binary))),
        }
    }

    fn signed_if_zero(self, negative: bool) -> Self {
        if negative && self.is_zero() { Self(Repr::NegativeZero) } else { self }
    }

    fn to_binary(&self) -> Option<Binary> {
        match &self.0 {
            Repr::Integer(integer, bits) => Some(Binary::rounded((*integer).into(), 0, *bits)),
            Repr::NegativeZero => Self::from(0).to_binary(),
            Repr::Binary(binary) => Some(Binary::clone(binary)),
            Repr::Infinity { .. } => None,
        }
    }

    /// Returns the number if it is an integer that fits an `i64`.
    pub fn to_i64(&self) -> Option<i64> {
        match self.0 {
            Repr::Integer(integer, _) => Some(integer),
            Repr::NegativeZero => Some(0),
            _ => None,
        }
    }

    pub fn to_usize(&self) -> Option<usize> {
        self.to_i64()?.try_into().ok()
    }

    /// Returns the number if it is an integer.
    pub fn to_big(&self) -> Option<IBig> {
        self.to_binary().filter(Binary::is_integer).map(|binary| binary.truncated())
    }

    /// The nearest float.
    pub fn to_f64(&self) -> f64 {
        match &self.0 {
            Repr::Integer(integer, _) => *integer as f64,
            Repr::NegativeZero => 0.0,
            Repr::Binary(binary) => binary.to_f64(),
            Repr::Infinity { negative: true } => f64::NEG_INFINITY,
            Repr::Infinity { negative: false } => f64::INFINITY,
        }
    }

    /// The float that is exactly this number, if there is one.
    pub fn to_exact_f64(&self) -> Option<f64> {
        let float = self.to_f64();
        (Self::from_f64(float)?.compare_exactly(self) == Ordering::Equal).then_some(float)
    }

    /// Prints the exact decimal expansion, for callers that round to a precision of their own.
    pub fn to_exact_string(&self) -> String {
        match &self.0 {
            Repr::Binary(binary) => decimal::print_exactly(binary),
            Repr::Integer(integer, _) => integer.to_string(),
            Repr::NegativeZero | Repr::Infinity { .. } => self.to_string(),
        }
    }

    pub fn is_integer(&self) -> bool {
        match &self.0 {
            Repr::Integer(..) | Repr::NegativeZero => true,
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
            Repr::Integer(integer, _) => *integer < 0,
            Repr::NegativeZero => false,
            Repr::Binary(binary) => binary.is_negative(),
            Repr::Infinity { negative } => *negative,
        }
    }

    /// Whether the number is printed with a minus sign. Unlike `is_negative`, this holds for `-0`.
    pub fn is_sign_negative(&self) -> bool {
        self.is_negative() || matches!(self.0, Repr::NegativeZero)
    }

    pub fn negated(&self) -> Self {
        match self.0 {
            Repr::Integer(0, _) => Self(Repr::NegativeZero),
            Repr::Integer(integer, bits) if integer != i64::MIN => {
                Self(Repr::Integer(-integer, bits))
            }
            _ => match self.to_binary() {
                Some(binary) => Self::from_binary(binary.negated()),
                None => Self::infinity(!self.is_negative()),
            },
        }
    }

    /// Rounds toward zero.
    pub fn truncated(&self) -> Self {
        match &self.0 {
            Repr::Binary(binary) if !binary.is_integer() => {
                Self::with_precision(binary.truncated(), binary.precision)
            }
            _ => self.clone(),
        }
    }

    /// Adds two numbers. Like the other operations, it returns `None` where the result is
    /// undefined, as for the sum of opposite infinities.
    pub fn checked_add(&self, other: &Self) -> Option<Self> {
        let sum = self.combine(other, i64::checked_add, Binary::add);
        sum.map(|sum| sum.signed_if_zero(self.is_sign_negative() && other.is_sign_negative()))
            .or_else(|| match (&self.0, &other.0) {
                (Repr::Infinity { negative: a }, Repr::Infinity { negative: b }) if a != b => None,
                _ => Some(if self.is_infinite() { self } else { other }.clone()),
            })
    }

    pub fn checked_sub(&self, other: &Self) -> Option<Self> {
        self.checked_add(&other.negated())
    }

    pub fn checked_mul(&self, other: &Self) -> Option<Self> {
        self.combine(other, i64::checked_mul, Binary::multiply)
            .map(|product| {
                product.signed_if_zero(self.is_sign_negative() != other.is_sign_negative())
            })
            .or_else(|| (!self.is_zero() && !other.is_zero()).then(|| self.signed_infinity(other)))
    }

    pub fn checked_div(&self, other: &Self) -> Option<Self> {
        if other.is_zero() {
            return (!self.is_zero()).then(|| self.signed_infinity(other));
        }
        let exact = |a: i64, b: i64| (a.checked_rem(b)? == 0).then(|| a / b);
        let quotient = self.combine(other, exact, Binary::divide).or_else(|| {
            match (self.is_infinite(), other.is_infinite()) {
                (true, true) => None,
                (true, false) => Some(self.signed_infinity(other)),
                (false, _) => Some(0.into()),
            }
        });
        Some(quotient?.signed_if_zero(self.is_sign_negative() != other.is_sign_negative()))
    }

    /// Computes the remainder, which has the sign of `self`. The remainder of a division by zero is
    /// `self`.
    pub fn checked_rem(&self, other: &Self) -> Option<Self> {
        if other.is_zero() {
            return Some(self.clone());
        }
        if let Some(rest) = self.combine_integers(other, i64::checked_rem) {
            return Some(rest);
        }
        self.checked_sub(&other.checked_mul(&self.checked_div(other)?.truncated())?)
    }

    fn signed_infinity(&self, other: &Self) -> Self {
        Self::infinity(self.is_sign_negative() != other.is_sign_negative())
    }

    /// Applies `fast` to two small integers, and `general` otherwise or if `fast` overflows.
    /// Returns `None` if an operand is infinite.
    fn combine(
        &self,
        other: &Self,
        fast: fn(i64, i64) -> Option<i64>,
        general: fn(&Binary, &Binary) -> Binary,
    ) -> Option<Self> {
        self.combine_integers(other, fast)
            .or_else(|| Some(Self::from_binary(general(&self.to_binary()?, &other.to_binary()?))))
    }

    fn combine_integers(&self, other: &Self, apply: fn(i64, i64) -> Option<i64>) -> Option<Self> {
        let (Repr::Integer(a, a_bits), Repr::Integer(b, b_bits)) = (&self.0, &other.0) else {
            return None;
        };
        let bits = *a_bits.max(b_bits);
        apply(*a, *b).filter(|n| fits(*n, bits)).map(|n| Self(Repr::Integer(n, bits)))
    }

    fn compare_exactly(&self, other: &Self) -> Ordering {
        if let (Repr::Integer(a, _), Repr::Integer(b, _)) = (&self.0, &other.0) {
            return a.cmp(b);
        }
        let side = |n: &Self| i8::from(n.is_infinite()) * if n.is_negative() { -1 } else { 1 };
        match (self.to_binary(), other.to_binary()) {
            (Some(a), Some(b)) => a.compare(&b),
            _ => side(self).cmp(&side(other)),
        }
    }
}

/// Whether `bits` of precision can represent every integer up to `integer` exactly.
fn fits(integer: i64, bits: usize) -> bool {
    (u64::BITS - integer.unsigned_abs().leading_zeros()) as usize <= bits
}

/// Two fractions that print the same compare as equal, so that a provider's 53-bit `0.1` equals the
/// configuration's 512-bit `0.1`.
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
        Self(Repr::Integer(integer, FULL_PRECISION))
    }
}

/// Prints the shortest decimal text that parses back to the same number, without an exponent.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Repr::Integer(integer, bits) if fits(*integer, *bits) => write!(f, "{integer}"),
            Repr::Integer(integer, bits) => {
                f.write_str(&decimal::print(&Binary::rounded((*integer).into(), 0, *bits)))
            }
            Repr::NegativeZero => f.write_str("-0"),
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
