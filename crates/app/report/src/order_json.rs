//! The `order` in the `trueup` member of a plan's JSON: how rules made the order differ from
//! OpenTofu's.

use trueup_model::plan::{Cut, Dropped, Inferred, OrderChanges, OrderedStep, Widened};

use crate::json::{JsonObject, addressed, array, object, string};

const FORMAT_VERSION: &str = "1.0";

pub(crate) fn order_json(order: &OrderChanges) -> JsonObject {
    let created_first = (order.created_first.iter())
        .map(|(address, rule)| object().text("address", address).text("rule", rule));
    let members = object()
        .raw("inferred", array(order.inferred.iter().map(inferred)))
        .raw("cut", array(order.cuts.iter().map(cut)))
        .raw("dropped", array(order.dropped.iter().map(|it| dropped(it, order))))
        .raw("widened", array(order.widened.iter().map(widened)))
        .raw("created_first", array(created_first));
    object().text("format_version", FORMAT_VERSION).raw("order", members)
}

fn inferred(inferred: &Inferred) -> JsonObject {
    object()
        .text("rule", &inferred.rule)
        .text("reason", &inferred.reason)
        .raw("purpose", serde_json::json!(inferred.purpose))
        .raw("first", array(inferred.first.iter().map(step)))
        .raw("then", array(inferred.then.iter().map(step)))
        .raw("settle_seconds", inferred.settle.as_secs_f64())
}

fn cut(cut: &Cut) -> JsonObject {
    let targets = cut.targets.iter().map(|(target, reason)| step(target).text("reason", reason));
    object()
        .raw("reader", step(&cut.reader))
        .raw("targets", array(targets))
        .raw("has_more", cut.has_more)
}

fn dropped(dropped: &Dropped, order: &OrderChanges) -> JsonObject {
    object()
        .raw("inferred", dropped.inferred)
        .maybe("rule", order.inferred.get(dropped.inferred).map(|it| string(&it.rule)))
        .raw("consumer", step(&dropped.consumer))
        .raw("prerequisites", array(dropped.prerequisites.iter().map(step)))
        .raw("has_more", dropped.has_more)
        .raw("held_triggers", array(dropped.held_triggers.iter().map(step)))
        .raw("open_triggers", array(dropped.free_triggers.iter().map(step)))
}

fn widened(widened: &Widened) -> JsonObject {
    let is_secret = widened.interim.marks().is_secret();
    object()
        .text("address", &widened.address)
        .text("rule", &widened.rule)
        .text("attribute", &widened.attribute)
        .maybe("interim", widened.interim.as_str().filter(|_| !is_secret).map(string))
        .raw("switched", array(widened.switched.iter().map(step)))
}

fn step(ordered: &OrderedStep) -> JsonObject {
    addressed(&ordered.address).raw("step", serde_json::json!(ordered.step))
}
