//! Workarounds for input that `saphyr-parser`, which follows YAML 1.2 strictly, reads differently
//! from OpenTofu.

use std::borrow::Cow;
use std::ops::Range;

use saphyr_parser::{Event, Parser, ScalarStyle, ScanError, Span};

/// Each fix parses the whole text again. This limits the total number of bytes parsed.
const MAX_REPARSED_BYTES: usize = 1 << 27;

/// Indents the lines that the parser rejects as not indented enough. OpenTofu allows lines inside
/// brackets or quotes to start in any column, and leading spaces there do not change the value.
pub(super) fn reindented(text: &str) -> Cow<'_, str> {
    let margin = |line: &str| line.len() - line.trim_start_matches([' ', '-', '?', ':']).len();
    let (mut text, mut padding, mut done) = (Cow::from(text), None, 0);
    for _ in 0..MAX_REPARSED_BYTES / (text.len() + 1) {
        let error = Parser::new_from_str(&text).find_map(Result::err);
        let lines = error.and_then(|error| lines_to_move(&error, &text));
        let Some(lines) = lines.filter(|lines| lines.end > done) else { break };
        let padding = padding
            .get_or_insert_with(|| " ".repeat(text.lines().map(margin).max().unwrap_or(0) + 2));
        let numbered = text.split_inclusive('\n').zip(1..);
        text = numbered
            .flat_map(|(line, at)| [if lines.contains(&at) { padding.as_str() } else { "" }, line])
            .collect::<String>()
            .into();
        done = lines.end;
    }
    text
}

fn lines_to_move(error: &ScanError, text: &str) -> Option<Range<usize>> {
    let (line, column) = (error.marker().line(), error.marker().col());
    match error.info() {
        "invalid indentation" | "invalid indentation in flow construct" => Some(line..line + 1),
        "invalid indentation in quoted scalar" => {
            let rest = text.split_inclusive('\n').skip(line - 1).flat_map(str::chars);
            Some(line + 1..line + 1 + breaks_in_quotes(rest.skip(column))?)
        }
        _ => None,
    }
}

/// Counts the line breaks in the quoted string at the start of `text`.
fn breaks_in_quotes(text: impl Iterator<Item = char>) -> Option<usize> {
    let (mut text, mut breaks) = (text.peekable(), 0);
    let quote = text.next()?;
    loop {
        match (text.next()?, quote) {
            ('\n', _) => breaks += 1,
            ('\\', '"') => _ = text.next_if(|next| *next != '\n'),
            ('\'', '\'') if text.next_if_eq(&'\'').is_some() => {}
            (character, _) if character == quote => return Some(breaks),
            _ => {}
        }
    }
}

/// Removes the line break that the parser adds to a block scalar at the end of a file that has no
/// final line break.
pub(super) fn as_written<'a>(mut event: Event<'a>, span: Span, text: &str) -> Event<'a> {
    if let Event::Scalar(value, ScalarStyle::Literal | ScalarStyle::Folded, ..) = &mut event
        && let Some(shorter) = value.strip_suffix('\n')
        && span.end.col() > 0
        && let Some(last_line) = text.rsplit('\n').next()
        && span.end.col() >= last_line.chars().count()
        && span.end.line() > text.matches('\n').count()
        && (!last_line.trim().is_empty() || shorter.ends_with([' ', '\n']))
    {
        *value = shorter.to_owned().into();
    }
    event
}
