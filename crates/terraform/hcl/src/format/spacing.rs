//! Decides whether a space separates two tokens on one line.

use super::Word;
use crate::token::Kind::{self, *};

/// Whether a space goes between `left` and `right`. `before` is the token before `left` in the same
/// cell, if there is one.
pub(super) fn is_spaced(before: Option<Kind>, left: &Word, right: Kind) -> bool {
    match (left.kind, right) {
        (_, Newline | Comma | Ellipsis | Dot) | (Dot, _) => false,
        (Name, OpenParen | DoubleColon) | (DoubleColon, Name) => false,
        (Comma, _) => true,
        (Text | OpenQuote | OpenHeredoc, _) | (_, Text | CloseQuote | CloseHeredoc) => false,
        // The bracket in `for x in [a]` is not an index.
        _ if before == Some(Name) && left.is_name("in") => true,
        (left, OpenBracket) if matches!(left, Name | Number) || left.is_closer() => false,
        (Bang, _) => false,
        (Minus, _) => before.is_some_and(|before| !awaits_operand(before)),
        (OpenBrace, CloseBrace) => false,
        (OpenBrace, _) | (_, CloseBrace) => true,
        (OpenInterpolation | OpenDirective, OpenBrace) | (CloseBrace, CloseSequence) => true,
        (CloseSequence, OpenInterpolation | OpenDirective) => false,
        (left, right) => left.closer().is_none() && !right.is_closer(),
    }
}

/// Whether OpenTofu treats a minus after this token as a sign. It does not after `=>` or `${`.
fn awaits_operand(kind: Kind) -> bool {
    let is_arithmetic = matches!(kind, Plus | Minus | Star | Slash | Percent);
    let is_comparison =
        matches!(kind, Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual);
    let is_separator = matches!(kind, Assign | Colon | Comma | Question);
    is_arithmetic
        || is_comparison
        || is_separator
        || matches!(kind, And | Or | Bang | OpenParen | OpenBrace | OpenBracket)
}
