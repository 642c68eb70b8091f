//! Parses the verbs of a format string: `%[flags][width][.precision][[argument]]letter`.

use crate::call::{CallResult, invalid};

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
    /// The number of the value to format. It counts from 1, so it is also the argument's position
    /// in the call.
    pub(super) argument: usize,
    pub(super) letter: char,
}

pub(super) fn parse(format: &str) -> CallResult<Vec<Piece<'_>>> {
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
            let reason = format!("the % at offset {offset} does not start a valid verb");
            return invalid(0, reason);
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
}
