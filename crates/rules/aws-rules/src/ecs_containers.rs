//! Compares ECS container definitions, which ECS stores reordered and with defaults filled in.

use serde_json::{Map, Value as Json, json};
use trueup_matcher::values::string_at;
use trueup_value::Value;

/// `task` is the task definition that holds the containers. Its network mode decides whether a host
/// port defaults to the container port.
pub(crate) fn are_equivalent(old: &str, new: &str, task: &Value) -> bool {
    let shares_ports = matches!(string_at(task, "network_mode"), Some("awsvpc" | "host"));
    normalized(old, shares_ports).is_some_and(|old| Some(old) == normalized(new, shares_ports))
}

fn normalized(document: &str, shares_ports: bool) -> Option<Vec<Json>> {
    let mut containers: Vec<Json> = serde_json::from_str(document).ok()?;
    for container in &mut containers {
        drop_nulls(container);
        normalize_container(container.as_object_mut()?, shares_ports);
    }
    sort_by_name(&mut containers);
    Some(containers)
}

fn normalize_container(container: &mut Map<String, Json>, shares_ports: bool) {
    container.retain(|_, value| value.as_array().is_none_or(|items| !items.is_empty()));
    drop_defaults(container, &json!({"cpu": 0, "essential": true}));
    if let Some(check) = container.get_mut("healthCheck").and_then(Json::as_object_mut) {
        drop_defaults(check, &json!({"interval": 30, "retries": 3, "timeout": 5}));
    }
    for (key, items) in container.iter_mut().filter_map(|(key, it)| Some((key, it.as_array_mut()?)))
    {
        if key == "environment" || key == "secrets" {
            sort_by_name(items);
        }
        for item in items.iter_mut().filter_map(Json::as_object_mut) {
            let defaults = match key.as_str() {
                "mountPoints" | "volumesFrom" => json!({"readOnly": false}),
                "portMappings" if shares_ports => {
                    json!({"protocol": "tcp", "hostPort": item.get("containerPort")})
                }
                "portMappings" => json!({"protocol": "tcp", "hostPort": 0}),
                _ => break,
            };
            drop_defaults(item, &defaults);
        }
    }
}

fn drop_defaults(object: &mut Map<String, Json>, defaults: &Json) {
    object.retain(|key, value| defaults.get(key) != Some(value));
}

fn drop_nulls(json: &mut Json) {
    match json {
        Json::Object(entries) => {
            entries.retain(|_, value| !value.is_null());
            entries.values_mut().for_each(drop_nulls);
        }
        Json::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// The sort must be stable, because the last of two variables with the same name wins.
fn sort_by_name(items: &mut [Json]) {
    items.sort_by(|a, b| a["name"].as_str().cmp(&b["name"].as_str()));
}
