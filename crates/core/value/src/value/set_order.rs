//! The order of the elements of a set.
//!
//! Configurations can observe this order, for example through `tolist`, so it must equal
//! OpenTofu's. Primitives are sorted by value, and collections by the text that Go's cty library
//! hashes. Unknowns come next, and nulls come last.

use std::fmt::Write;

use crate::{Data, Number, Str, Value, is_printable};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum SortKey {
    Bool(bool),
    Number(Number),
    String(Str),
    /// The hashed text holds only ten digits of each number, so the numbers themselves break ties.
    Compound(String, Vec<Number>),
    Unknown,
    Null,
}

/// Sorts `items` and removes duplicates. Elements that contain unknowns are never treated as
/// duplicates, because they may turn out to differ.
pub(crate) fn sorted_unique(items: Vec<Value>) -> Vec<Value> {
    let mut keyed: Vec<(SortKey, Value)> =
        items.into_iter().map(|item| (sort_key(&item), item)).collect();
    keyed.sort_by(|a, b| a.0.cmp(&b.0));
    let mut unique: Vec<Value> = Vec::with_capacity(keyed.len());
    for run in keyed.chunk_by(|a, b| a.0 == b.0) {
        let start = unique.len();
        for (_, item) in run {
            if !item.is_wholly_known() || !unique[start..].contains(item) {
                unique.push(item.clone());
            }
        }
    }
    unique
}

impl Value {
    /// The text from which OpenTofu computes a value's checksum.
    pub fn hashed_form(&self) -> String {
        let mut text = String::new();
        write_hashed_text(self, &mut text, &mut Vec::new());
        text
    }
}

fn sort_key(value: &Value) -> SortKey {
    match value.data() {
        Data::Null(_) => SortKey::Null,
        Data::Unknown(_) => SortKey::Unknown,
        Data::Bool(flag) => SortKey::Bool(*flag),
        Data::Number(number) => SortKey::Number(number.clone()),
        Data::String(text) => SortKey::String(text.clone()),
        _ => {
            let (mut text, mut numbers) = (String::new(), Vec::new());
            write_hashed_text(value, &mut text, &mut numbers);
            SortKey::Compound(text, numbers)
        }
    }
}

fn write_hashed_text(value: &Value, out: &mut String, numbers: &mut Vec<Number>) {
    let (open, close) = match value.data() {
        Data::Null(_) => return out.push('~'),
        Data::Unknown(_) => return out.push('?'),
        Data::Bool(flag) => return out.push(if *flag { 'T' } else { 'F' }),
        Data::Number(number) => {
            numbers.push(number.clone());
            return out.push_str(&ten_digits(number));
        }
        Data::String(text) => return write_quoted(text, out),
        Data::List(_) | Data::Set(_) => ('[', ']'),
        Data::Map(_) => ('{', '}'),
        Data::Tuple(_) | Data::Object(_) => ('<', '>'),
    };
    out.push(open);
    for (step, child) in value.steps() {
        if let crate::Step::Key(key) = step {
            write_quoted(&key, out);
            out.push(':');
        }
        write_hashed_text(child, out, numbers);
        out.push(';');
    }
    out.push(close);
}

/// Formats `number` like `%.10g` in C.
fn ten_digits(number: &Number) -> String {
    if let Some(small) = number.to_i64().filter(|n| n.unsigned_abs() < 10_000_000_000) {
        return small.to_string();
    }
    let scientific = format!("{:.9e}", number.to_f64());
    let Some((digits, exponent)) = scientific.split_once('e') else { return scientific };
    match exponent.parse::<i32>().unwrap_or_default() {
        -4..=9 => scientific.parse::<f64>().unwrap_or_default().to_string(),
        exponent => {
            format!("{}e{exponent:+03}", digits.trim_end_matches('0').trim_end_matches('.'))
        }
    }
}

fn write_quoted(text: &str, out: &mut String) {
    out.push('"');
    for character in text.chars() {
        let named = "\"\\\x07\x08\x0c\n\r\t\x0b".find(character).map(|at| &"\"\\abfnrtv"[at..=at]);
        // Writing to a string cannot fail.
        let _ = match (named, character as u32) {
            (Some(name), _) => write!(out, "\\{name}"),
            (_, code @ (0..0x20 | 0x7f)) => write!(out, "\\x{code:02x}"),
            _ if is_printable(character) => out.write_char(character),
            (_, code @ ..=0xffff) => write!(out, "\\u{code:04x}"),
            (_, code) => write!(out, "\\U{code:08x}"),
        };
    }
    out.push('"');
}

#[cfg(test)]
mod tests {
    use crate::{Type, Value};

    #[test]
    fn unknowns_never_merge_and_sort_before_null() {
        let (unknown, null) = (Value::unknown(Type::Number), Value::null(Type::Number));
        let items = [null.clone(), 10.into(), unknown.clone(), 9.into(), unknown.clone(), 9.into()];
        let set = Value::set(Type::Number, items);
        assert_eq!(set.as_items().unwrap(), [9.into(), 10.into(), unknown.clone(), unknown, null]);
    }

    #[test]
    fn objects_sort_by_their_text() {
        let port = |n: i64| Value::object([("port", n.into())]);
        let set = Value::set(port(0).ty(), [port(80), port(443), port(8080), port(80)]);
        assert_eq!(set.as_items().unwrap(), [port(443), port(8080), port(80)]);
    }
}
