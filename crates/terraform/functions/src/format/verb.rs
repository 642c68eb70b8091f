//! The `%` sequences of a format: `%[flags][width][.precision][[argument]]letter`.

use trueup_value::{Data, Type, Value, json};

use super::numeric;
use crate::call::{Outcome, invalid};
use crate::strings::characters;

/// Go's own limit on a width or precision.
const MAX_WIDTH: usize = 1_000_000;

pub(super) enum Piece<'a> {
    Text(&'a str),
    Verb(Verb<'a>),
}

pub(super) struct Verb<'a> {
    flags: &'a str,
    pub(super) width: usize,
    pub(super) precision: Option<usize>,
    /// Counted from 1, so it is also the position in the call.
    pub(super) argument: usize,
    pub(super) letter: char,
}

pub(super) fn parse(format: &str) -> Outcome<Vec<Piece<'_>>> {
    let (mut pieces, mut rest, mut next_argument) = (Vec::new(), format, 1);
    while let Some((literal, after)) = rest.split_once('%') {
        pieces.extend((!literal.is_empty()).then_some(Piece::Text(literal)));
        let offset = format.len() - after.len() - 1;
        rest = after;
        if let Some(after) = rest.strip_prefix('%') {
            pieces.push(Piece::Text("%"));
            rest = after;
            continue;
        }
        let Some(verb) = parse_verb(&mut rest, next_argument) else {
            return invalid(
                0,
                format_args!("the % at offset {offset} does not start a valid verb"),
            );
        };
        if verb.width.max(verb.precision.unwrap_or_default()) > MAX_WIDTH {
            return invalid(0, format_args!("a width or precision can be at most {MAX_WIDTH}"));
        }
        next_argument = verb.argument.saturating_add(1);
        pieces.push(Piece::Verb(verb));
    }
    pieces.extend((!rest.is_empty()).then_some(Piece::Text(rest)));
    Ok(pieces)
}

fn parse_verb<'a>(rest: &mut &'a str, next_argument: usize) -> Option<Verb<'a>> {
    let flags = take_while(rest, |c| "0#-+ ".contains(c));
    let width = take_number(rest);
    let precision = take(rest, '.').then(|| take_number(rest));
    let argument = match take(rest, '[') {
        true if rest.starts_with('0') => return None,
        true => Some(take_number(rest)).filter(|number| *number > 0 && take(rest, ']'))?,
        false => next_argument,
    };
    let letter = rest.chars().next().filter(|letter| "vtbdoxXeEfgGsq".contains(*letter))?;
    take(rest, letter);
    Some(Verb { flags, width, precision, argument, letter })
}

fn take(rest: &mut &str, expected: char) -> bool {
    rest.strip_prefix(expected).map(|after| *rest = after).is_some()
}

fn take_while<'a>(rest: &mut &'a str, test: impl Fn(char) -> bool) -> &'a str {
    let (taken, after) = rest.split_at(rest.find(|c| !test(c)).unwrap_or(rest.len()));
    *rest = after;
    taken
}

fn take_number(rest: &mut &str) -> usize {
    match take_while(rest, |c| c.is_ascii_digit()) {
        "" => 0,
        digits => digits.parse().unwrap_or(usize::MAX),
    }
}

impl Verb<'_> {
    pub(super) fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    /// Whether the verb inserts text unchanged.
    pub(super) fn is_plain(&self) -> bool {
        let unchanged = self.flags.is_empty() && self.width == 0 && self.precision.is_none();
        unchanged && "svd".contains(self.letter)
    }

    pub(super) fn render(&self, value: &Value) -> Outcome<String> {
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
