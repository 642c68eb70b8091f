//! Indents lines, and aligns the `=` and the comments of neighbouring ones.

use unicode_segmentation::UnicodeSegmentation;

use super::Word;
use super::spacing::is_spaced;
use crate::token::Kind;

const INDENT: usize = 2;

/// A line, split into three cells that are aligned separately. A heredoc belongs to the line that
/// opens it.
type Line<'a> = [Cell<'a>; 3];

const LEAD: usize = 0;
/// The cell from the `=` onward. It is used only if the value ends on this line.
const VALUE: usize = 1;
const COMMENT: usize = 2;

struct Cell<'a> {
    margin: usize,
    words: &'a [Word<'a>],
}

pub(super) fn write(words: &[Word], output: &mut Vec<u8>) {
    let mut lines: Vec<Line> =
        words.split_inclusive(|word| word.kind.ends_line()).map(cells).collect();
    indent(&mut lines);
    align(&mut lines, VALUE);
    align(&mut lines, COMMENT);
    for (spaces, word) in lines.iter().flatten().flat_map(Cell::spaced_words) {
        output.resize(output.len() + spaces, b' ');
        output.extend_from_slice(&word.bytes);
    }
}

fn cells<'a>(line: &'a [Word]) -> Line<'a> {
    let has_comment = matches!(line, [_, .., last] if last.kind.is_comment());
    let (code, comment) = line.split_at(line.len() - usize::from(has_comment));
    let assign = (1..code.len()).find(|&at| code[at].kind == Kind::Assign);
    let assign = assign.filter(|&at| depth_change(&code[at..]) == 0);
    let (lead, value) = code.split_at(assign.unwrap_or(code.len()));
    [lead, value, comment].map(|words| Cell { margin: 0, words })
}

fn depth_change<'a>(words: impl IntoIterator<Item = &'a Word<'a>>) -> isize {
    words.into_iter().map(|word| word.kind.depth_change()).sum()
}

/// Sets the indentation of each line. A line that opens brackets adds one level, however many it
/// opens.
fn indent(lines: &mut [Line]) {
    let mut levels: Vec<isize> = Vec::new();
    for [lead, ..] in lines.iter_mut().filter(|line| line[LEAD].words[0].kind != Kind::Newline) {
        let mut change =
            depth_change(lead.words.iter().take_while(|word| word.kind != Kind::OpenHeredoc));
        while change < 0
            && let Some(open) = levels.last_mut()
        {
            let closed = (*open).min(-change);
            (*open, change) = (*open - closed, change + closed);
            levels.pop_if(|open| *open == 0);
        }
        lead.margin = levels.len() * INDENT;
        levels.extend((change > 0).then_some(change));
    }
}

/// Aligns the cells at `column` in each run of consecutive lines that have such a cell.
fn align(lines: &mut [Line], column: usize) {
    for run in lines.split_mut(|line| line[column].words.is_empty()) {
        let widths: Vec<usize> =
            run.iter().map(|line| line[..column].iter().map(Cell::width).sum()).collect();
        let widest = widths.iter().copied().max().unwrap_or(0);
        for (line, width) in run.iter_mut().zip(widths) {
            line[column].margin = widest - width + 1;
        }
    }
}

impl Cell<'_> {
    /// Each word, with the number of spaces before it.
    fn spaced_words(&self) -> impl Iterator<Item = (usize, &Word<'_>)> {
        self.words.iter().enumerate().map(|(at, word)| {
            let before = at.checked_sub(2).map(|at| self.words[at].kind);
            match at {
                0 => (self.margin, word),
                _ => (is_spaced(before, &self.words[at - 1], word.kind).into(), word),
            }
        })
    }

    fn width(&self) -> usize {
        let width = |word: &Word| String::from_utf8_lossy(&word.bytes).graphemes(true).count();
        self.spaced_words().map(|(spaces, word)| spaces + width(word)).sum()
    }
}
