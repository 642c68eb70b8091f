//! Compares values loosely, as is needed for providers on the legacy SDK, which mix up null and
//! empty values.

use trueup_value::{Data, Value};

/// In a set with more elements than this, elements are paired by position, so that the cost stays
/// linear.
const MAX_SEARCHED: usize = 64;

/// Whether a value is null, or one of the zero values that the legacy SDK returns in place of null.
pub fn is_blank(value: &Value) -> bool {
    match value.data() {
        _ if value.is_null() => true,
        Data::Unknown(_) => false,
        _ if value.as_items().is_some() || value.as_entries().is_some() => {
            value.children().next().is_none()
        }
        _ => {
            value.as_str() == Some("")
                || value.as_bool() == Some(false)
                || value.as_number().is_some_and(|it| it.to_usize() == Some(0))
        }
    }
}

/// Whether `actual` is what was `asked` for. Any value fulfils an unknown, and any blank value
/// fulfils another.
pub fn fulfils(actual: &Value, asked: &Value) -> bool {
    if !asked.is_known() || actual == asked || is_blank(actual) && is_blank(asked) {
        return true;
    }
    if let Some((found, wanted)) = actual.as_entries().zip(asked.as_entries()) {
        return found.keys().eq(wanted.keys())
            && found.values().zip(wanted.values()).all(|(it, asked)| fulfils(it, asked));
    }
    match actual.as_items().zip(asked.as_items()) {
        Some((found, wanted)) if found.len() != wanted.len() => false,
        Some((found, wanted))
            if matches!(asked.data(), Data::Set(_)) && found.len() <= MAX_SEARCHED =>
        {
            wanted.iter().all(|asked| found.iter().any(|it| fulfils(it, asked)))
        }
        Some((found, wanted)) => found.iter().zip(wanted).all(|(it, asked)| fulfils(it, asked)),
        None => false,
    }
}
