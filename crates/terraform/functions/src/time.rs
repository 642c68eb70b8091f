//! Functions on timestamps, which are strings in RFC 3339 form.
//!
//! `jiff` does the calendar arithmetic and supplies the names. Timestamps and durations are parsed
//! by hand, because they must be accepted exactly when Go accepts them. `jiff` also accepts a space
//! for the `T`, missing seconds and leap seconds, and its duration syntax is not Go's.

use jiff::civil::DateTime;
use jiff::{SignedDuration, Timestamp};
use trueup_value::{Number, Type, Value};

use crate::Function;
use crate::call::{Call, CallResult, failed, invalid};
use crate::signature::string;

pub(crate) fn functions() -> Vec<Function> {
    vec![
        Function::fallible_text("formatdate", ["format", "time"], format_date),
        Function::fallible_text("timeadd", ["timestamp", "duration"], add).nullable(),
        Function::new("timecmp", ["timestamp_a", "timestamp_b"].map(string), Type::Number, compare),
        Function::text("timestamp", [], |[]| format!("{:.0}", Timestamp::now())).impure(),
        Function::new("plantimestamp", [], Type::String, |call| {
            let timestamp = call.context.plan_timestamp.as_deref();
            Ok(timestamp.map_or(call.unknown(Type::String), Value::from))
        })
        .nullable(),
    ]
}

struct OffsetDateTime {
    local: DateTime,
    offset_minutes: i32,
}

impl OffsetDateTime {
    fn of_argument(call: &Call, position: usize) -> CallResult<Self> {
        let text = call.text(position);
        let reason =
            || format!("{} is not a timestamp such as 2030-01-31T23:59:00Z", call.quote(text));
        Self::parse(text).map_or_else(|| invalid(position, reason()), Ok)
    }

    fn parse(text: &str) -> Option<Self> {
        let (clock, rest) = text.split_at_checked(19)?;
        let (fraction, zone) = rest.split_at(rest.find(['Z', '+', '-'])?);
        let digits = fraction
            .strip_prefix('.')
            .filter(|d| !d.is_empty() && d.bytes().all(|b| b.is_ascii_digit()));
        let digits = if fraction.is_empty() { "0" } else { digits? };
        if !matches_layout(clock, "0000-00-00T00:00:00") || &clock[17..] >= "60" {
            return None;
        }
        let offset_minutes = match zone.split_at(1) {
            ("Z", "") => 0,
            (sign @ ("+" | "-"), span)
                if matches_layout(span, "00:00") && &span[..2] < "24" && &span[3..] < "60" =>
            {
                let minutes =
                    span[..2].parse::<i32>().ok()? * 60 + span[3..].parse::<i32>().ok()?;
                if sign == "-" { -minutes } else { minutes }
            }
            _ => return None,
        };
        Some(Self { local: format!("{clock}.{digits:.9}").parse().ok()?, offset_minutes })
    }

    /// Formats one verb of `formatdate`, such as `YYYY`.
    fn field(&self, verb: &str) -> Option<String> {
        let directive = match verb {
            "YY" => return Some(format!("{:02}", self.local.year() % 100)),
            "Z" if self.offset_minutes == 0 => return Some("Z".into()),
            "ZZZ" if self.offset_minutes == 0 => return Some("UTC".into()),
            "Z" | "ZZZZZ" => return Some(self.offset(":")),
            "ZZZ" | "ZZZZ" => return Some(self.offset("")),
            "YYYY" => "%Y",
            "M" => "%-m",
            "MM" => "%m",
            "MMM" => "%b",
            "MMMM" => "%B",
            "D" => "%-d",
            "DD" => "%d",
            "EEE" => "%a",
            "EEEE" => "%A",
            "h" => "%-H",
            "hh" => "%H",
            "H" => "%-I",
            "HH" => "%I",
            "AA" => "%p",
            "aa" => "%P",
            "m" => "%-M",
            "mm" => "%M",
            "s" => "%-S",
            "ss" => "%S",
            _ => return None,
        };
        Some(self.local.strftime(directive).to_string())
    }

    fn to_value(&self) -> Value {
        let zone = self.field("Z").unwrap_or_default();
        Value::string(format!("{}{zone}", self.local.strftime("%Y-%m-%dT%H:%M:%S")))
    }

    fn offset(&self, separator: &str) -> String {
        let (sign, minutes) =
            (if self.offset_minutes < 0 { '-' } else { '+' }, self.offset_minutes.abs());
        format!("{sign}{:02}{separator}{:02}", minutes / 60, minutes % 60)
    }

    fn format(&self, call: &Call, mut format: &str) -> CallResult {
        let (mut text, mut quoted) = (String::new(), false);
        while let Some(first) = format.chars().next() {
            let mut length = first.len_utf8();
            match first {
                '\'' if format.starts_with("''") => {
                    text.push(first);
                    length = 2;
                }
                '\'' => quoted = !quoted,
                _ if quoted || !first.is_ascii_alphabetic() => text.push(first),
                _ => {
                    length = format.len() - format.trim_start_matches(first).len();
                    let Some(field) = self.field(&format[..length]) else {
                        let verb = call.quote(&format[..length]);
                        let hint = "put literal letters in single quotes";
                        return invalid(0, format_args!("{verb} is not a verb; {hint}"));
                    };
                    text += &field;
                }
            }
            format = &format[length..];
        }
        if quoted { invalid(0, "a quote is never closed") } else { Ok(Value::string(text)) }
    }
}

/// Rewrites a timestamp in the form that functions return, without fractions of a second. Returns
/// `None` if it is invalid.
pub(crate) fn canonical_timestamp(text: &str) -> Option<Value> {
    Some(OffsetDateTime::parse(text)?.to_value())
}

/// Whether `text` matches `layout`, in which each zero stands for any digit.
fn matches_layout(text: &str, layout: &str) -> bool {
    let agree = |(own, wanted): (u8, u8)| own == wanted || wanted == b'0' && own.is_ascii_digit();
    text.len() == layout.len() && text.bytes().zip(layout.bytes()).all(agree)
}

fn format_date(call: &Call) -> CallResult {
    OffsetDateTime::of_argument(call, 1)?.format(call, call.text(0))
}

fn compare(call: &Call) -> CallResult {
    // Only this function accepts a comma before the fraction, and an hour of one digit.
    let lenient = |position| {
        let mut text = call.text(position).replace(',', ".");
        if text.get(12..13) == Some(":") && text.is_char_boundary(11) {
            text.insert(11, '0');
        }
        OffsetDateTime::parse(&text).map_or_else(|| OffsetDateTime::of_argument(call, position), Ok)
    };
    let (a, b) = (lenient(0)?, lenient(1)?);
    let offsets = SignedDuration::from_mins((a.offset_minutes - b.offset_minutes).into());
    Ok(Number::from_count(a.local.duration_since(b.local).cmp(&offsets) as i64).into())
}

fn add(call: &Call) -> CallResult {
    let moment = OffsetDateTime::of_argument(call, 0)?;
    let Some(nanoseconds) = duration(call.text(1)) else {
        let text = call.quote(call.text(1));
        let reason = format!("{text} is not a duration such as 1h30m, of at most 292 years");
        return invalid(1, reason);
    };
    match moment.local.checked_add(SignedDuration::from_nanos(nanoseconds)) {
        Ok(local) if local.year() >= 0 => Ok(OffsetDateTime { local, ..moment }.to_value()),
        _ => failed("the result is outside the years 0 to 9999"),
    }
}

/// Parses a Go duration, such as `-1.5h30m`, into nanoseconds.
fn duration(text: &str) -> Option<i64> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let in_number = |c: char| c.is_ascii_digit() || c == '.';
    let (mut rest, mut total) = (if unsigned == "0" { "0s" } else { unsigned }, 0i128);
    loop {
        let (number, after) = rest.split_at(rest.find(|c| !in_number(c))?);
        let (unit, after) = after.split_at(after.find(in_number).unwrap_or(after.len()));
        let unit: i128 = match unit {
            "ns" => 1,
            "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
            "ms" => 1_000_000,
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            _ => return None,
        };
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let fraction = &fraction[..fraction.len().min(15)];
        let scaled = [whole, fraction].concat().parse::<i128>().ok()?.checked_mul(unit)?;
        total = total.checked_add(scaled / 10i128.pow(fraction.len() as u32))?;
        if after.is_empty() {
            return i64::try_from(if text.starts_with('-') { -total } else { total }).ok();
        }
        rest = after;
    }
}
