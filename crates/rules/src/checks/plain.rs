//! Patterns and bounds. They judge only what is wholly known.

use std::ops::RangeInclusive;

use super::case::Case;
use super::leaves::Leaf;
use crate::pack::Pattern;
use crate::survey::text;

pub(super) fn matching(case: &mut Case<'_>, pattern: &Pattern, is_wanted: bool) {
    let Some(text) = case.leaf.text().filter(|it| text::is_known(it)) else { return };
    if pattern.is_match(&text) != is_wanted {
        case.fail(format!("is {}", case.quote(&text)));
    }
}

pub(super) fn within(case: &mut Case<'_>, range: RangeInclusive<f64>) {
    let Some(number) = number(&case.leaf).filter(|it| !range.contains(it)) else { return };
    let (side, limit) =
        if number < *range.start() { ("least", range.start()) } else { ("most", range.end()) };
    case.fail(format!("is {}, and must be at {side} {limit}", case.show(number)));
}

pub(super) fn number(leaf: &Leaf) -> Option<f64> {
    leaf.text()?.parse().ok().filter(|number: &f64| number.is_finite())
}
