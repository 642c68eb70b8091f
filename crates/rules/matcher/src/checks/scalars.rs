//! Checks on patterns, bounds and values that must be unset. Only a known value can be an error.

use std::ops::RangeInclusive;

use trueup_value::{Shape, Type};

use crate::check_operator::{Problem, TestedValue};
use crate::pattern::Pattern;
use crate::placeholder;

/// An unknown that may turn out to be null or empty gives only a warning. Its final value is
/// checked again before the call.
pub(super) fn check_unset(value: &TestedValue<'_>) {
    let is_identifier = |attribute: &str| value.context.index.definitions.is_identifier(attribute);
    let is_certain = value.leaf.value.as_unknown().is_none_or(|unknown| {
        let text = value.leaf.text().unwrap_or_default();
        !placeholder::fill(&text, "").is_empty()
            || matches!(unknown.shape, Shape::Encoded(..))
            || unknown.ty == Type::String && placeholder::attributes(&text).any(is_identifier)
    });
    value.report(Problem::new("is set").uncertain(!is_certain));
}

pub(super) fn check_pattern(value: &TestedValue<'_>, pattern: &Pattern, must_match: bool) {
    if let Some(text) = value.leaf.known_text().filter(|it| pattern.is_match(it) != must_match) {
        value.fail(format!("is {}", value.quote(&text)));
    }
}

pub(super) fn check_range(value: &TestedValue<'_>, range: RangeInclusive<f64>) {
    let Some(number) = value.leaf.number().filter(|it| !range.contains(it)) else { return };
    let (side, limit) =
        if number < *range.start() { ("least", range.start()) } else { ("most", range.end()) };
    value.fail(format!("is {}, and must be at {side} {limit}", value.show(number)));
}
