//! The violations that checks found, for the `trueup` member of a plan's JSON.

use trueup_model::Violation;

use crate::json::{JsonObject, array, object, path, string};

pub(crate) fn violation_json(violation: &Violation) -> JsonObject {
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
