//! `jsondecode`.
//!
//! It is hand-written because it must accept the same text as Go. Unlike `serde_json`, that
//! includes nesting deeper than 128 levels, unpaired surrogates, and a stray closing bracket after
//! the value. It also rejects a duplicate key whose values have different types.

use std::collections::BTreeMap;

use trueup_value::{Number, Type, Value, normalize};

use crate::call::{Call, CallResult, invalid};

const MAX_DEPTH: usize = 1024;

type Read<T = Value> = Result<T, &'static str>;

pub(super) fn decode(call: &Call) -> CallResult {
    let text = call.text(0);
    let mut reader = Reader { rest: text };
    reader.document().or_else(|reason| {
        let line = text[..text.len() - reader.rest.len()].matches('\n').count() + 1;
        invalid(0, format_args!("line {line} is not valid JSON: {reason}"))
    })
}

struct Reader<'a> {
    rest: &'a str,
}

impl Reader<'_> {
    /// Skips white space, and then `token` if it is next.
    fn take(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\n', '\r']);
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn document(&mut self) -> Read {
        let value = self.value(0)?;
        let is_over = self.take("]") || self.take("}") || self.rest.is_empty();
        if is_over { Ok(value) } else { Err("more text follows the value") }
    }

    fn value(&mut self, depth: usize) -> Read {
        match () {
            _ if depth > MAX_DEPTH => Err("it is nested too deeply"),
            _ if self.take("\"") => self.string().map(Value::string),
            _ if self.take("{") => self.object(depth + 1),
            _ if self.take("[") => self.items("]", |this| this.value(depth + 1)).map(Value::tuple),
            _ if self.take("null") => Ok(Value::null(Type::Dynamic)),
            _ if self.take("true") => Ok(true.into()),
            _ if self.take("false") => Ok(false.into()),
            _ => self.number().map(Value::from).ok_or("a value is expected"),
        }
    }

    fn items<T>(&mut self, close: &str, item: impl Fn(&mut Self) -> Read<T>) -> Read<Vec<T>> {
        let mut items = Vec::new();
        while !self.take(close) {
            if !items.is_empty() && !self.take(",") {
                return Err("a comma or a closing bracket is expected");
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn object(&mut self, depth: usize) -> Read {
        let entry = |this: &mut Self| {
            let key = if this.take("\"") { this.string()? } else { Err("a key is expected")? };
            if this.take(":") { Ok((key, this.value(depth)?)) } else { Err("a colon is expected") }
        };
        let mut entries = BTreeMap::new();
        for (key, value) in self.items("}", entry)? {
            if entries.insert(normalize(key), value.clone()).is_some_and(|v| v.ty() != value.ty()) {
                return Err("a key is repeated, with values of different types");
            }
        }
        Ok(Value::object(entries))
    }

    fn number(&mut self) -> Option<Number> {
        let end = self.rest.find(|c| !"0123456789+-.eE".contains(c)).unwrap_or(self.rest.len());
        let (text, rest) = self.rest.split_at(end);
        let digits = text.strip_prefix('-').unwrap_or(text).split(['e', 'E']).next()?;
        let is_malformed = match digits.as_bytes() {
            [b'0', b'0'..=b'9', ..] | [.., b'.'] => true,
            digits => !digits.first()?.is_ascii_digit(),
        };
        Number::parse(text).filter(|_| !is_malformed).inspect(|_| self.rest = rest)
    }

    /// Reads the rest of a string whose opening quote has been consumed.
    fn string(&mut self) -> Read<String> {
        let mut text = String::new();
        loop {
            let end = self.rest.find(|c| c == '"' || c == '\\' || c < ' ');
            let literal;
            (literal, self.rest) = self.rest.split_at(end.ok_or("a string is never closed")?);
            text.push_str(literal);
            if let Some(rest) = self.rest.strip_prefix('"') {
                self.rest = rest;
                return Ok(text);
            }
            text += &self.escapes().ok_or("a string has a control character or a bad escape")?;
        }
    }

    /// Decodes one named escape, or a run of `\u` escapes, which may form surrogate pairs.
    fn escapes(&mut self) -> Option<String> {
        let mut units = Vec::new();
        while let Some(after) = self.rest.strip_prefix("\\u") {
            let (digits, rest) = after.split_at_checked(4).filter(|_| !after.starts_with('+'))?;
            units.push(u16::from_str_radix(digits, 16).ok()?);
            self.rest = rest;
        }
        if units.is_empty() {
            let (name, rest) = self.rest.strip_prefix('\\')?.split_at_checked(1)?;
            units.push(b"\"\\/\x08\x0c\n\r\t"["\"\\/bfnrt".find(name)?].into());
            self.rest = rest;
        }
        Some(String::from_utf16_lossy(&units))
    }
}
