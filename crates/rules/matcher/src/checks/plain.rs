//! Patterns, bounds, and values that must be unset. Only what is known can be an error.

use std::ops::RangeInclusive;

use trueup_value::{Shape, Type};

use super::case::{Case, Objection};
use super::leaves::Leaf;
use super::tree;
use crate::pack::Pattern;
use crate::survey::text;

/// An unknown may turn out to be null or empty. Its final value is checked before the call.
pub(super) fn unset(case: &mut Case<'_>) {
    let may_be_empty = case.leaf.value.as_unknown().is_some_and(|unknown| {
        let text = case.leaf.text().unwrap_or_default();
        let is_filled = !text::filled(&text, "").is_empty()
            || matches!(unknown.shape, Shape::Encoded(..))
            || unknown.ty == Type::String
                && tree::unknown_attributes(&text).any(tree::is_identifier);
        !is_filled
    });
    case.object(Objection { is_doubtful: may_be_empty, ..Objection::new("is set") });
}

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
