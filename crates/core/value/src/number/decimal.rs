//! Parsing and printing of decimal text, using exact integer arithmetic.

use dashu_int::{IBig, UBig};

use super::binary::{Binary, FULL_PRECISION};

/// These limit the powers of ten that parsing computes, and so the time that one number can take.
const MAX_EXPONENT: u32 = 30_000;
/// Arithmetic can give a number with 40,000 zeros and as many other digits. It is stored without an
/// exponent, and must be read again.
const MAX_DIGITS: usize = 80_000;

pub(super) fn parse(text: &str) -> Option<Binary> {
    let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = number.strip_prefix(['-', '+']).unwrap_or(number);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = [whole, fraction].concat();
    let exponent = exponent.parse::<i32>().ok()?;
    let power = i64::from(exponent) - fraction.len() as i64;
    let in_range = exponent.unsigned_abs() <= MAX_EXPONENT && digits.len() <= MAX_DIGITS;
    if !in_range || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let digits: IBig = digits.parse().ok()?;
    Some(scaled(if number.starts_with('-') { -digits } else { digits }, power, FULL_PRECISION))
}

/// Computes `digits` × 10^`power`.
fn scaled(digits: IBig, power: i64, precision: usize) -> Binary {
    let fives = UBig::from(5u8).pow(power.unsigned_abs() as usize);
    if power >= 0 {
        Binary::rounded(digits * fives, power, precision)
    } else {
        Binary::ratio(digits, &fives, power, precision)
    }
}

pub(super) fn print(number: &Binary) -> String {
    print_with(number, shortest)
}

pub(super) fn print_exactly(number: &Binary) -> String {
    print_with(number, exact)
}

fn print_with(number: &Binary, digits: fn(&Binary) -> (IBig, i64)) -> String {
    let positive = if number.is_negative() { number.negated() } else { number.clone() };
    let (digits, power) = digits(&positive);
    let sign = if number.is_negative() { "-" } else { "" };
    let text = digits.to_string();
    let significant = text.trim_end_matches('0');
    let power = power + (text.len() - significant.len()) as i64;
    let zeros = |count: i64| "0".repeat(count as usize);
    match significant.len() as i64 + power {
        _ if power >= 0 => format!("{sign}{significant}{}", zeros(power)),
        point @ ..=0 => format!("{sign}0.{}{significant}", zeros(-point)),
        point => {
            let (whole, fraction) = significant.split_at(point as usize);
            format!("{sign}{whole}.{fraction}")
        }
    }
}

/// Returns all the decimal digits of `number`, and the power of ten to multiply them by.
fn exact(number: &Binary) -> (IBig, i64) {
    match number.exponent {
        0.. => (number.truncated(), 0),
        power => (&number.mantissa * IBig::from(5u8).pow(-power as usize), power),
    }
}

/// Returns the fewest decimal digits that parse back to `number`, and the power of ten to multiply
/// them by.
fn shortest(number: &Binary) -> (IBig, i64) {
    let (exact, power) = exact(number);
    let without = |dropped: usize| {
        let unit = IBig::from(10u8).pow(dropped);
        let (down, rest) = (&exact / &unit, &exact % &unit);
        let up = &down + IBig::ONE;
        let twice = rest << 1;
        let nearer_up = twice > unit || (twice == unit && &down % IBig::from(2u8) == IBig::ONE);
        // OpenTofu allows the same distance on both sides, though the gap below a power of two is
        // half as wide. So each candidate is tested as if it lay above.
        let reads_back = |digits: &IBig| {
            let distance = (digits * &unit - &exact).into_parts().1;
            scaled(&exact + distance, power, number.precision).compare(number).is_eq()
        };
        let candidates = if nearer_up { [up, down] } else { [down, up] };
        candidates.into_iter().find(reads_back).map(|digits| (digits, power + dropped as i64))
    };
    let (mut best, mut fits, mut fails) = (None, 0, exact.to_string().len());
    while fails - fits > 1 {
        let middle = fits.midpoint(fails);
        match without(middle) {
            Some(shorter) => (best, fits) = (Some(shorter), middle),
            None => fails = middle,
        }
    }
    best.unwrap_or((exact, power))
}
