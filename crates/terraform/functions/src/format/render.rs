//! Formats one value according to a verb.

use trueup_value::{Data, Type, Value, json};

use super::numeric;
use super::verb::Verb;
use crate::call::{CallResult, invalid};
use crate::strings::characters;

impl Verb<'_> {
    pub(super) fn render(&self, value: &Value) -> CallResult<String> {
        let wanted = match self.letter {
            'v' => Type::Dynamic,
            't' => Type::Bool,
            's' | 'q' => Type::String,
            _ => Type::Number,
        };
        let value = value.convert(&wanted).or_else(|error| invalid(self.argument, error))?;
        let as_json =
            |value: &Value| json::encode_plain(value).or_else(|e| invalid(self.argument, e));
        let text = match (self.letter, value.data()) {
            ('v', Data::String(text)) if !self.has('#') => text.to_string(),
            ('v', Data::Number(number)) if !self.has('#') => numeric::general(number),
            ('v', _) => as_json(&value)?,
            ('s', Data::String(text)) => self.shortened(text),
            ('q', Data::String(text)) => as_json(&Value::string(self.shortened(text)))?,
            (_, Data::Bool(flag)) => return Ok(flag.to_string()),
            (_, Data::Number(number)) => return numeric::render(self, number),
            _ => return invalid(self.argument, "only %v can format a null"),
        };
        let missing = self.width - characters(&text).take(self.width).count();
        let padding = if self.has('0') { "0" } else { " " }.repeat(missing);
        Ok(if self.has('-') { text + &padding } else { padding + &text })
    }

    fn shortened(&self, text: &str) -> String {
        match self.precision {
            Some(limit @ 1..) => characters(text).take(limit).collect(),
            _ => text.into(),
        }
    }
}
