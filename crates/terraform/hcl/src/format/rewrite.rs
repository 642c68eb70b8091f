//! Rewrites legacy forms: `"${x}"` as a whole value, quoted or bare type names, and unquoted
//! labels.

use std::collections::HashMap;

use trueup_diagnostic::Span;
use trueup_value::{is_printable, normalize};

use super::Word;
use crate::expr::ExprKind;
use crate::token::{Kind, Token};
use crate::{Attribute, Block, Body};

enum Rewrite<'a> {
    Unwrap,
    Type,
    /// Rewrites a block's type and labels. As in OpenTofu, comments between them are dropped.
    Header(&'a Block),
}

/// Maps the start offset of each edit to its end offset and the edit.
type Rewrites<'a> = HashMap<u32, (u32, Rewrite<'a>)>;

/// The tokens of the file, with every edit made.
pub(super) fn words<'a>(body: &Body, tokens: &[Token], bytes: &'a [u8]) -> Vec<Word<'a>> {
    let mut edits = Rewrites::new();
    collect(body, None, &mut edits);
    let word = |token: &Token| Word { kind: token.kind, bytes: bytes[token.range()].into() };
    let mut words = Vec::with_capacity(tokens.len());
    let mut rest = tokens;
    while let [first, _, ..] = rest {
        let Some((end, edit)) = edits.get(&first.start) else {
            words.push(word(first));
            rest = &rest[1..];
            continue;
        };
        let (old, after) = rest.split_at(rest.partition_point(|token| token.start < *end));
        let old: Vec<_> = old.iter().map(word).collect();
        words.extend(match edit {
            Rewrite::Unwrap => unwrapped(&old),
            Rewrite::Type => modern_type(&old).unwrap_or(old),
            Rewrite::Header(block) => {
                let labels = block.labels.iter().flat_map(|label| quoted(label));
                old.into_iter().take(1).chain(labels).collect()
            }
        });
        rest = after;
    }
    words
}

/// Collects the edits for `body`. `variable` tells whether it is the body of a top-level `variable`
/// block, and is `None` for the body of the file.
fn collect<'a>(body: &'a Body, variable: Option<bool>, edits: &mut Rewrites<'a>) {
    let Some(content) = body.native_content() else { return };
    let mut add = |span: Span, edit| edits.insert(span.start, (span.end, edit));
    for Attribute { name, expr } in &content.attributes {
        if variable == Some(true) && name.as_str() == "type" {
            add(expr.span(), Rewrite::Type);
        } else if matches!(expr.kind(), ExprKind::Interpolation(_)) {
            add(expr.span(), Rewrite::Unwrap);
        }
    }
    for block in &content.blocks {
        edits.insert(block.header.start, (block.header.end, Rewrite::Header(block)));
        collect(&block.body, Some(variable.is_none() && block.kind.as_str() == "variable"), edits);
    }
}

/// The inside of `"${ }"`, in parentheses if it takes several lines.
fn unwrapped<'a>(template: &[Word<'a>]) -> Vec<Word<'a>> {
    let mut inside = &template[2..template.len() - 2];
    while let [Word { kind: Kind::Newline, .. }, rest @ ..]
    | [rest @ .., Word { kind: Kind::Newline, .. }] = inside
    {
        inside = rest;
    }
    let has = |kind| inside.iter().any(|word| word.kind == kind);
    if has_heredoc_sequence(inside) {
        return template.to_vec();
    }
    let is_enclosed = matches!(
        inside,
        [Word { kind: Kind::OpenParen, .. }, .., Word { kind: Kind::CloseParen, .. }]
    );
    match has(Kind::Newline) && !is_enclosed {
        true => [&[Word::new(Kind::OpenParen, "(")], inside, &[Word::new(Kind::CloseParen, ")")]]
            .concat(),
        false => inside.to_vec(),
    }
}

/// Whether `words` contain a template sequence outside quotes, which means in a heredoc. OpenTofu
/// mistakes that for a second part of the outer template, and so does not unwrap it.
fn has_heredoc_sequence(words: &[Word]) -> bool {
    let mut quotes = 0;
    words.iter().any(|word| {
        quotes +=
            i32::from(word.kind == Kind::OpenQuote) - i32::from(word.kind == Kind::CloseQuote);
        quotes == 0 && word.kind == Kind::CloseSequence
    })
}

/// Rewrites a legacy type. A quoted `"list"` becomes `list(string)`, and a bare `list` becomes
/// `list(any)`.
fn modern_type<'a>(old: &[Word]) -> Option<Vec<Word<'a>>> {
    let (name, element) = match old {
        [name] if name.kind == Kind::Name => (name, "any"),
        [open, name, _] if open.kind == Kind::OpenQuote => (name, "string"),
        _ => return None,
    };
    match (str::from_utf8(&name.bytes).ok()?, element) {
        ("string", _) => Some(vec![Word::new(Kind::Name, "string")]),
        (name @ ("list" | "map"), _) | (name @ "set", "any") => Some(vec![
            Word::new(Kind::Name, name),
            Word::new(Kind::OpenParen, "("),
            Word::new(Kind::Name, element),
            Word::new(Kind::CloseParen, ")"),
        ]),
        _ => None,
    }
}

fn quoted<'a>(label: &str) -> [Word<'a>; 3] {
    let text: String = normalize(label).chars().map(escaped).collect();
    let text = text.replace("${", "$${").replace("%{", "%%{");
    [
        Word::new(Kind::OpenQuote, "\""),
        Word::new(Kind::Text, &text),
        Word::new(Kind::CloseQuote, "\""),
    ]
}

fn escaped(character: char) -> String {
    match character {
        '\n' | '\r' | '\t' | '"' | '\\' => character.escape_default().collect(),
        _ if is_printable(character) => character.into(),
        ..='\u{ffff}' => format!("\\u{:04x}", character as u32),
        _ => format!("\\U{:08x}", character as u32),
    }
}
