//! Small edits to a file in native syntax, which leave all its other bytes unchanged.

use std::ops::Range;

use crate::lexer::lex;
use crate::token::{Kind, Token};

const INDENT: &str = "  ";

/// New text for a range of bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub range: Range<usize>,
    pub text: String,
}

/// Computes edits to a file that has no syntax errors. It works on tokens, so that it never
/// mistakes text in a string for a comment or a bracket.
pub struct Editor<'a> {
    text: &'a str,
    tokens: Vec<Token>,
}

impl<'a> Editor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, tokens: lex(text) }
    }

    pub fn comments(&self) -> impl Iterator<Item = Range<usize>> {
        self.tokens.iter().filter(|it| it.kind.is_comment()).map(|it| it.range())
    }

    /// The byte range of the block that starts at `start`, including the comments directly above it
    /// and after its closing brace.
    pub fn extent(&self, start: usize) -> Option<Range<usize>> {
        let (first, (_, close)) = (self.token_at(start), self.braces(start)?);
        let mut top = first;
        while let Some(above) = self.comment_line_before(top) {
            top = above;
        }
        let after = self.tokens[close + 1..].iter().take_while(|it| it.kind == Kind::BlockComment);
        let line_end = self.tokens[close + 1 + after.count()];
        Some(self.tokens[top].start as usize..line_end.end as usize)
    }

    /// Adds `items` to the list argument `name` of the block that starts at `start`, creating the
    /// argument if needed. The edits are sorted and do not overlap.
    pub fn add_to_list(&self, start: usize, name: &str, items: &[String]) -> Option<Vec<Edit>> {
        let (open, close) = self.braces(start)?;
        let mut at = open + 1;
        while at < close {
            let is_named = self.tokens[at].kind == Kind::Name && self.source(at) == name;
            let mut rest = (at + 1..close).filter(|it| self.tokens[*it].kind != Kind::BlockComment);
            if is_named && rest.next().is_some_and(|it| self.tokens[it].kind == Kind::Assign) {
                let list = rest.find(|it| self.tokens[*it].kind == Kind::OpenBracket)?;
                return Some(self.extend_list(list, self.closer(list)?, items));
            }
            at = if self.tokens[at].kind.depth_change() > 0 { self.closer(at)? } else { at } + 1;
        }
        Some(self.new_list(open, close, name, items))
    }

    fn extend_list(&self, open: usize, close: usize, items: &[String]) -> Vec<Edit> {
        let is_filler = |at: &usize| self.tokens[*at].kind.is_comment() || self.ends_line(*at);
        let last = (open..close).rev().find(|at| !is_filler(at)).unwrap_or(open);
        let (kind, after_last) = (self.tokens[last].kind, self.tokens[last].end as usize);
        let comma = if last == open || kind == Kind::Comma { "" } else { "," };
        let Some(line_end) = (last..close).rev().find(|at| self.ends_line(*at)) else {
            let space = if last == open { "" } else { " " };
            return vec![insert(after_last, format!("{comma}{space}{}", items.join(", ")))];
        };
        let has_own_line = (open..last).any(|at| self.ends_line(at));
        let indent = format!("{}{}", self.indent_of(last), if has_own_line { "" } else { INDENT });
        let newline = self.newline(line_end);
        let lines = items.iter().map(|item| format!("{indent}{item},{newline}")).collect();
        vec![insert(after_last, comma.into()), insert(self.tokens[line_end].end as usize, lines)]
    }

    fn new_list(&self, open: usize, close: usize, name: &str, items: &[String]) -> Vec<Edit> {
        let (newline, outer) = (self.newline(open), self.indent_of(open));
        let first = (open + 1..close).find(|at| self.tokens[*at].kind != Kind::BlockComment);
        let is_multiline = first.is_some_and(|at| self.ends_line(at));
        let first_item = (open + 1..close).find(|at| self.tokens[*at].kind == Kind::Name);
        let indent = match first_item.filter(|_| is_multiline) {
            Some(at) => self.indent_of(at).into(),
            None => format!("{outer}{INDENT}"),
        };
        let step = indent.strip_prefix(outer).unwrap_or(INDENT);
        let list = match items {
            [only] => only.clone(),
            _ => {
                let lines = items.iter().map(|item| format!("{indent}{step}{item},{newline}"));
                format!("{newline}{}{indent}", lines.collect::<String>())
            }
        };
        let argument = format!("{indent}{name} = [{list}]{newline}");
        // Put an empty line before the new argument, so that `fmt` does not realign the other
        // arguments with it.
        if let Some(line_end) = (open..close).rev().find(|at| is_multiline && self.ends_line(*at)) {
            let is_apart = line_end == open + 1
                || self.tokens[line_end].kind == Kind::Newline && self.ends_line(line_end - 1);
            let gap = if is_apart { "" } else { newline };
            return vec![insert(self.tokens[line_end].end as usize, format!("{gap}{argument}"))];
        }
        let (start, end) = (self.tokens[open].end as usize, self.tokens[close].start as usize);
        if close == open + 1 {
            return vec![Edit { range: start..end, text: format!("{newline}{argument}{outer}") }];
        }
        let (content, last) = (self.tokens[open + 1].start, self.tokens[close - 1].end);
        vec![
            Edit { range: start..content as usize, text: format!("{newline}{indent}") },
            Edit {
                range: last as usize..end,
                text: format!("{newline}{newline}{argument}{outer}"),
            },
        ]
    }

    fn token_at(&self, offset: usize) -> usize {
        self.tokens.partition_point(|token| (token.start as usize) < offset)
    }

    fn braces(&self, start: usize) -> Option<(usize, usize)> {
        let mut rest = self.token_at(start)..self.tokens.len();
        let open = rest.find(|at| self.tokens[*at].kind == Kind::OpenBrace)?;
        Some((open, self.closer(open)?))
    }

    fn closer(&self, open: usize) -> Option<usize> {
        let mut depth = 0;
        (open..self.tokens.len()).find(|at| {
            depth += self.tokens[*at].kind.depth_change();
            depth == 0
        })
    }

    /// Finds a comment that starts its line and comes directly before the token `at`, with no empty
    /// line in between.
    fn comment_line_before(&self, at: usize) -> Option<usize> {
        let before = at.checked_sub(1)?;
        let comment = match self.tokens[before].kind {
            Kind::Newline => before.checked_sub(1).filter(|it| !self.ends_line(*it))?,
            _ => before,
        };
        let starts_line = comment == 0 || self.ends_line(comment - 1);
        (self.tokens[comment].kind.is_comment() && starts_line).then_some(comment)
    }

    fn source(&self, at: usize) -> &'a str {
        &self.text[self.tokens[at].range()]
    }

    fn ends_line(&self, at: usize) -> bool {
        self.tokens[at].kind.ends_line()
    }

    /// The indentation of the line that contains the token `at`.
    fn indent_of(&self, at: usize) -> &'a str {
        let before = &self.text[..self.tokens[at].start as usize];
        let line = before.rsplit('\n').next().unwrap_or_default();
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }

    /// The line ending, LF or CRLF, that the file uses at the token `at`.
    fn newline(&self, at: usize) -> &'static str {
        let start = self.tokens[at].start as usize;
        let end = self.text[start..].find('\n').map(|it| start + it).or(self.text.rfind('\n'));
        if end.is_some_and(|end| self.text[..end].ends_with('\r')) { "\r\n" } else { "\n" }
    }
}

fn insert(at: usize, text: String) -> Edit {
    Edit { range: at..at, text }
}
