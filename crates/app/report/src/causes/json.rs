use trueup_model::cause::{Cause, Waypoint};
use trueup_model::plan::Plan;
use trueup_model::{Action, Location, ObjectAddress};

use super::words::{hint, phrase};
use crate::json::{JsonObject, addressed, array, object, path, string};

pub(crate) fn explanations_json(plan: &Plan) -> String {
    array(plan.causes.iter().map(|it| explanation_json(plan, &it.address)))
}

pub(super) fn explanation_json(plan: &Plan, address: &ObjectAddress) -> JsonObject {
    let action = plan.change(address).map_or(Action::NoOp, |it| it.action);
    addressed(address)
        .raw("action", serde_json::json!(action))
        .raw("causes", array(plan.causes_of(address).iter().map(cause_json)))
}

fn cause_json(cause: &Cause) -> JsonObject {
    let upstream = cause.upstream.iter();
    let upstream =
        upstream.map(|it| object().text("address", &it.address).raw("path", path(&it.path)));
    let waypoint = |it: &Waypoint| {
        object().text("name", &it.name).maybe("location", it.location.as_ref().map(location_json))
    };
    object()
        .raw("kind", serde_json::json!(cause.kind))
        .raw("path", path(&cause.path))
        .text("summary", phrase(cause))
        .flag("forces_replacement", cause.forces_replacement)
        .filled("upstream", array(upstream))
        .flag("has_more", cause.has_more)
        .maybe("culprit", cause.culprit.as_ref().map(string))
        .maybe("location", cause.location.as_ref().map(location_json))
        .filled("trail", array(cause.trail.iter().map(waypoint)))
        .maybe("hint", hint(cause).map(string))
}

pub(crate) fn location_json(location: &Location) -> JsonObject {
    object().text("file", &location.file).raw("line", location.line).raw("column", location.column)
}
