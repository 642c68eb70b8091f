//! The excerpt of source text that is shown with a diagnostic.

use std::ops::Range;

use trueup_diagnostic::{Diagnostic, SourceFile, Sources, Span, has_login};

const MOST_LINES: usize = 12;
/// How many bytes are kept on each side of the span, so that a minified file cannot flood a log.
const REACH: usize = 200;
/// How many lines are searched for the enclosing block, so that reporting many problems stays fast.
const LONGEST_BLOCK: usize = 2000;

pub(crate) struct Line<'a> {
    pub(crate) number: usize,
    pub(crate) text: &'a str,
    /// The part of `text` that the span covers.
    pub(crate) highlight: Range<usize>,
    pub(crate) clipped_before: bool,
    pub(crate) clipped_after: bool,
}

pub(crate) fn lines(file: &SourceFile, span: Span) -> Vec<Line<'_>> {
    let first = file.position(span.start).line;
    let last = file.position(span.end.saturating_sub(1).max(span.start)).line;
    let shown = (first..=last).take(MOST_LINES).filter_map(|number| {
        let (offset, text) = file.line(number)?;
        let within = |at: u32| text.floor_char_boundary(at.saturating_sub(offset) as usize);
        let (start, end) = (within(span.start), within(span.end.max(span.start)));
        let mark = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
        let from = text.floor_char_boundary(start.saturating_sub(REACH)).max(mark);
        let to = text.floor_char_boundary(end.min(start + REACH) + REACH);
        Some(Line {
            number,
            text: &text[from..to],
            highlight: start.clamp(from, to) - from..end.clamp(from, to) - from,
            clipped_before: from > mark,
            clipped_after: to < text.len(),
        })
    });
    shown.collect()
}

/// Whether the excerpt must be hidden, because its lines or the values shown with it may contain a
/// secret.
pub(crate) fn is_hidden(
    diagnostic: &Diagnostic,
    file: &SourceFile,
    span: Span,
    sources: &Sources,
) -> bool {
    let lines = lines(file, span);
    let whole = lines.iter().filter_map(|line| Some(file.line(line.number)?.1));
    let values = diagnostic.values.iter().map(|value| value.statement.as_str());
    diagnostic.hides_source
        || whole.chain(values).any(|text| sources.conceals(file.id, text) || has_login(text))
        || lines.iter().any(|line| is_in_key_provider(file, line.number))
}

/// Whether a line is inside a `key_provider` block, which holds a passphrase or credentials. The
/// file may not parse, so this relies on indentation.
fn is_in_key_provider(file: &SourceFile, line: usize) -> bool {
    let mut closed_at = usize::MAX;
    for number in (1..=line).rev().take(LONGEST_BLOCK) {
        let Some((_, text)) = file.line(number) else { break };
        let depth = text.len() - text.trim_start().len();
        if depth < closed_at && (text.contains("key_provider ") || text.contains("key_provider\""))
        {
            return true;
        }
        if number < line && text.trim_start().starts_with('}') {
            closed_at = closed_at.min(depth);
        }
        if closed_at == 0 {
            break;
        }
    }
    false
}

/// The header of the top-level block around a line, such as `resource "aws_vpc" "main"`. The file
/// may not parse, so this looks for a header that starts in the first column.
pub(crate) fn enclosing_block(file: &SourceFile, line: usize) -> Option<&str> {
    for number in (1..=line).rev().take(LONGEST_BLOCK) {
        let text = file.line(number)?.1.trim_start_matches('\u{feff}');
        if let Some(header) = block_header(text) {
            let is_closed = number < line && text.ends_with('}');
            return (!is_closed).then_some(header);
        }
        if number < line && text == "}" {
            break;
        }
    }
    None
}

fn block_header(line: &str) -> Option<&str> {
    const KEYWORDS: [&str; 13] = [
        "check",
        "data",
        "ephemeral",
        "import",
        "locals",
        "module",
        "moved",
        "output",
        "provider",
        "removed",
        "resource",
        "terraform",
        "variable",
    ];
    let header = line[..line.floor_char_boundary(REACH)].split_once('{')?.0.trim_end();
    let keyword = header.split(' ').next()?;
    (KEYWORDS.contains(&keyword) && !header.contains('=')).then_some(header)
}
