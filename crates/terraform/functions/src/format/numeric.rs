//! Formats numbers as Go formats its `big.Int` and `big.Float`.

use trueup_value::Number;

use super::verb::Verb;
use crate::call::{CallResult, invalid};

/// Formats for `%v`: the fewest digits, with an exponent if the number is very large or small.
pub(super) fn general(number: &Number) -> String {
    let sign = if number.is_sign_negative() { "-" } else { "" };
    match number.is_infinite() {
        true => number.to_string(),
        false => format!("{sign}{}", compact(number, None, 'e')),
    }
}

pub(super) fn render(verb: &Verb, number: &Number) -> CallResult<String> {
    let is_integer = "bdoxX".contains(verb.letter);
    let sign = match () {
        _ if number.is_negative() || number.is_sign_negative() && !is_integer => "-",
        _ if verb.has('+') => "+",
        _ if verb.has(' ') => " ",
        _ if number.is_infinite() => "+",
        _ => "",
    };
    let (prefix, digits) =
        if is_integer { integer(verb, number)? } else { ("", float(verb, number)) };
    if digits.is_empty() {
        return Ok(digits);
    }
    let missing = verb.width.saturating_sub(sign.len() + prefix.len() + digits.len());
    let zeros = verb.has('0')
        && if is_integer {
            verb.precision.is_none() && !verb.has('-')
        } else {
            !number.is_infinite()
        };
    Ok(match () {
        _ if zeros => [sign, prefix, &"0".repeat(missing), &digits].concat(),
        _ if verb.has('-') => [sign, prefix, &digits, &" ".repeat(missing)].concat(),
        _ => [&" ".repeat(missing), sign, prefix, &digits].concat(),
    })
}

fn integer(verb: &Verb, number: &Number) -> CallResult<(&'static str, String)> {
    let Some((_, magnitude)) = number.to_big().map(|integer| integer.into_parts()) else {
        return invalid(verb.argument, "a whole number is required");
    };
    let (prefix, digits) = match verb.letter {
        _ if magnitude.is_zero() && verb.precision == Some(0) => ("", String::new()),
        'b' => ("0b", format!("{magnitude:b}")),
        'o' => ("0", format!("{magnitude:o}")),
        'x' => ("0x", format!("{magnitude:x}")),
        'X' => ("0X", format!("{magnitude:X}")),
        _ => ("", magnitude.to_string()),
    };
    let zeros = "0".repeat(verb.precision.unwrap_or_default().saturating_sub(digits.len()));
    Ok((if verb.has('#') { prefix } else { "" }, zeros + &digits))
}

fn float(verb: &Verb, number: &Number) -> String {
    let places = verb.precision.unwrap_or(6);
    let exact = || Digits::of(&number.to_exact_string());
    match verb.letter {
        _ if number.is_infinite() => "Inf".into(),
        'f' => {
            let digits = exact();
            let kept = digits.point + places as i64;
            digits.rounded(kept).fixed(places)
        }
        'g' => compact(number, verb.precision, 'e'),
        'G' => compact(number, verb.precision, 'E'),
        letter => exact().rounded(places as i64 + 1).scientific(places, letter),
    }
}

/// Formats for `%g`: at most `precision` significant digits, and no trailing zeros.
fn compact(number: &Number, precision: Option<usize>, exponent_letter: char) -> String {
    let precision = precision.map(|precision| precision.max(1) as i64);
    let digits = match precision {
        Some(precision) => Digits::of(&number.to_exact_string()).rounded(precision),
        None => Digits::of(&number.to_string()),
    };
    let count = digits.digits.len() as i64;
    if count == 0 || (-4..precision.unwrap_or(6)).contains(&(digits.point - 1)) {
        digits.fixed((count - digits.point).max(0) as usize)
    } else {
        digits.scientific(count as usize - 1, exponent_letter)
    }
}

/// A magnitude in decimal: `0.digits` × 10^`point`. The digits neither start nor end with a zero.
struct Digits {
    digits: Vec<u8>,
    point: i64,
}

impl Digits {
    fn of(decimal: &str) -> Self {
        let unsigned = decimal.trim_start_matches('-');
        let all = unsigned.replace('.', "");
        let significant = all.trim_start_matches('0');
        let point =
            unsigned.find('.').unwrap_or(all.len()) as i64 - (all.len() - significant.len()) as i64;
        Self { digits: significant.trim_end_matches('0').into(), point }
    }

    /// Keeps `count` digits, rounding half to even.
    fn rounded(mut self, count: i64) -> Self {
        let Ok(count) = usize::try_from(count) else {
            return Self { digits: Vec::new(), point: 0 };
        };
        let odd = self.at(count as i64 - 1) as u8 % 2 == 1;
        let up = match self.digits.get(count..) {
            Some([b'5']) => odd,
            Some([first, ..]) => *first >= b'5',
            _ => false,
        };
        self.digits.truncate(count);
        while self.digits.pop_if(|last| *last == if up { b'9' } else { b'0' }).is_some() {}
        match self.digits.last_mut() {
            Some(last) if up => *last += 1,
            None if up => return Self { digits: vec![b'1'], point: self.point + 1 },
            _ => {}
        }
        self
    }

    fn at(&self, position: i64) -> char {
        usize::try_from(position)
            .ok()
            .and_then(|at| self.digits.get(at))
            .map_or('0', |d| *d as char)
    }

    /// Writes the digits from `start` up to `point`, then a decimal point and `places` more digits
    /// if `places` is not zero.
    fn write_digits(&self, start: i64, point: i64, places: usize) -> String {
        let fraction = (point..point + places as i64).map(|at| self.at(at));
        (start..point)
            .map(|at| self.at(at))
            .chain((places > 0).then_some('.'))
            .chain(fraction)
            .collect()
    }

    fn fixed(&self, places: usize) -> String {
        self.write_digits(0.min(self.point - 1), self.point, places)
    }

    fn scientific(&self, places: usize, letter: char) -> String {
        let exponent = if self.digits.is_empty() { 0 } else { self.point - 1 };
        format!("{}{letter}{exponent:+03}", self.write_digits(0, 1, places))
    }
}
