//! The findings of checks, for the `trueup` member of a plan's JSON.

use trueup_model::Violation;

use crate::json::{Members, array, object, path, string};

pub(crate) fn violation_json(violation: &Violation) -> Members {
    let location = violation.location.as_ref().map(crate::causes::location_json);
    object()
        .text("rule", &violation.rule)
        .text("severity", if violation.is_error { "error" } else { "warning" })
        .text("summary", &violation.summary)
        .text("address", &violation.address)
        .raw("related", array(violation.related.iter().map(string)))
        .raw("path", path(&violation.path))
        .text("message", &violation.message)
        .text("fix", &violation.fix)
        .maybe("location", location)
}
