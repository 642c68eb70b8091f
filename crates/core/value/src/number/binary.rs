use std::cmp::Ordering;

use dashu_int::ops::{BitTest, DivRem};
use dashu_int::{IBig, Sign, UBig};

pub(super) const FULL_PRECISION: usize = 512;

/// A binary floating-point number: `mantissa` × 2^`exponent`, where the mantissa is odd or zero.
/// Each operation is computed exactly and then rounded once, half to even.
#[derive(Clone)]
pub(super) struct Binary {
    pub(super) mantissa: IBig,
    pub(super) exponent: i64,
    pub(super) precision: usize,
}

impl Binary {
    pub(super) fn rounded(mantissa: IBig, mut exponent: i64, precision: usize) -> Self {
        let (sign, mut bits) = mantissa.into_parts();
        let Some(zeros) = bits.trailing_zeros() else {
            return Self { mantissa: IBig::ZERO, exponent: 0, precision };
        };
        let excess = bits.bit_len().saturating_sub(precision);
        if excess > 0 {
            let up = bits.bit(excess - 1) && (zeros < excess - 1 || bits.bit(excess));
            bits = (bits >> excess) + UBig::from(u8::from(up));
            exponent += excess as i64;
        }
        let zeros = bits.trailing_zeros().unwrap_or_default();
        Self {
            mantissa: IBig::from_parts(sign, bits >> zeros),
            exponent: exponent + zeros as i64,
            precision,
        }
    }

    /// Computes `numerator / denominator` × 2^`exponent`.
    pub(super) fn ratio(
        numerator: IBig,
        denominator: &UBig,
        exponent: i64,
        precision: usize,
    ) -> Self {
        let (sign, numerator) = numerator.into_parts();
        let shift = (precision + 2 + denominator.bit_len()).saturating_sub(numerator.bit_len());
        let (quotient, rest) = (numerator << shift).div_rem(denominator);
        // Append a sticky bit for a non-zero remainder, so that rounding does not mistake the
        // result for a tie.
        let bits = (quotient << 1) + UBig::from(u8::from(!rest.is_zero()));
        Self::rounded(IBig::from_parts(sign, bits), exponent - shift as i64 - 1, precision)
    }

    /// The position of the leading bit.
    pub(super) fn magnitude(&self) -> i64 {
        self.mantissa.clone().into_parts().1.bit_len() as i64 + self.exponent
    }

    pub(super) fn is_integer(&self) -> bool {
        self.exponent >= 0
    }

    pub(super) fn is_negative(&self) -> bool {
        self.mantissa.sign() == Sign::Negative
    }

    pub(super) fn negated(&self) -> Self {
        Self { mantissa: -&self.mantissa, ..*self }
    }

    pub(super) fn truncated(&self) -> IBig {
        let (sign, bits) = self.mantissa.clone().into_parts();
        let shift = self.exponent.unsigned_abs() as usize;
        IBig::from_parts(sign, if self.is_integer() { bits << shift } else { bits >> shift })
    }

    pub(super) fn to_f64(&self) -> f64 {
        let short = Self::rounded(self.mantissa.clone(), self.exponent, 53);
        let mantissa = i64::try_from(short.mantissa).unwrap_or_default() as f64;
        // Scale in two steps, because the power of two alone can be out of range for a float.
        let exponent = short.exponent.clamp(-2000, 2000) as i32;
        mantissa * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2)
    }

    /// Scales both mantissas to a common exponent, and returns them with that exponent.
    fn aligned(&self, other: &Self) -> (IBig, IBig, i64) {
        let exponent = self.exponent.min(other.exponent);
        let scaled = |n: &Self| &n.mantissa << (n.exponent - exponent) as usize;
        (scaled(self), scaled(other), exponent)
    }

    pub(super) fn compare(&self, other: &Self) -> Ordering {
        let (a, b, _) = self.aligned(other);
        a.cmp(&b)
    }

    pub(super) fn add(&self, other: &Self) -> Self {
        let (a, b, exponent) = self.aligned(other);
        Self::rounded(a + b, exponent, self.precision.max(other.precision))
    }

    /// Multiplies. The precision grows as far as an exact product needs, up to [`FULL_PRECISION`].
    pub(super) fn multiply(&self, other: &Self) -> Self {
        let (mantissa, exponent) =
            (&self.mantissa * &other.mantissa, self.exponent + other.exponent);
        let product = Self::rounded(mantissa, exponent, FULL_PRECISION);
        let needed = (product.magnitude() - product.exponent) as usize;
        Self { precision: needed.max(self.precision).max(other.precision), ..product }
    }

    /// Divides by `other`, which must not be zero.
    pub(super) fn divide(&self, other: &Self) -> Self {
        let (sign, denominator) = other.mantissa.clone().into_parts();
        let precision = self.precision.max(other.precision);
        Self::ratio(
            self.mantissa.clone() * sign,
            &denominator,
            self.exponent - other.exponent,
            precision,
        )
    }
}
