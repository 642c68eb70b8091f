//! Builds values and changes from the JSON that OpenTofu prints.

use serde_json::Value as Json;
use trueup_model::plan::Change;
use trueup_model::{Action, Import, ObjectAddress, ProviderAddress};
use trueup_report::Schemas;
pub(crate) use trueup_testkit::printed::{members, schemas};
use trueup_value::{Marks, Path, Step, Str, Type, Value, json};

pub(crate) fn items(json: &Json) -> impl Iterator<Item = &Json> {
    json.as_array().into_iter().flatten()
}

pub(crate) fn parsed<T: std::str::FromStr>(json: &Json) -> Option<T> {
    json.as_str()?.parse().ok()
}

/// The values before and after in a `change` member.
pub(crate) fn sides(change: &Json, ty: &Type) -> (Value, Value) {
    (
        value(&change["before"], &Json::Null, &change["before_sensitive"], ty),
        value(&change["after"], &change["after_unknown"], &change["after_sensitive"], ty),
    )
}

fn value(json: &Json, unknown: &Json, sensitive: &Json, ty: &Type) -> Value {
    let inside = |step: Step| {
        let [json, unknown, sensitive] = [json, unknown, sensitive].map(|it| match &step {
            Step::Index(at) => &it[at],
            Step::Key(key) | Step::Attribute(key) => &it[&**key],
        });
        value(json, unknown, sensitive, ty.step(&step).unwrap_or(&Type::Dynamic))
    };
    let elements = (0..items(json).count()).map(|at| inside(Step::Index(at)));
    let entries =
        members(json).chain(members(unknown)).map(|(key, _)| (key.clone(), inside(Step::Key(key))));
    let value = match (json, ty) {
        // The masks are the only trace of a dynamic unknown's type.
        _ if *unknown == true && sensitive.is_object() => Value::unknown(Type::map(Type::String)),
        _ if *unknown == true && sensitive.is_array() => Value::unknown(Type::list(Type::String)),
        _ if *unknown == true => Value::unknown(ty.clone()),
        (Json::Array(_), Type::Set(element)) => Value::set((**element).clone(), elements),
        (Json::Array(_), _) => Value::tuple(elements),
        (Json::Object(_), _) => Value::object(entries),
        _ => json::implied_parsed(json).unwrap(),
    };
    value.with_marks(&Marks { sensitive: *sensitive == true, ..Marks::default() })
}

pub(crate) fn path(json: &Json) -> Path {
    let step = |it: &Json| match it.as_str() {
        Some(name) => Step::Attribute(name.into()),
        None => Step::Index(it.as_u64().unwrap() as usize),
    };
    Path(items(json).map(step).collect())
}

pub(crate) fn action(change: &Json) -> Action {
    let names: Vec<_> = items(&change["actions"]).filter_map(Json::as_str).collect();
    serde_json::from_value(names.join("_then_").replace('-', "_").into()).unwrap()
}

/// An element of `resource_changes` or `resource_drift`.
pub(crate) fn change(json: &Json, schemas: &Schemas) -> Change {
    let details = &json["change"];
    let address = ObjectAddress {
        instance: parsed(&json["address"]).unwrap(),
        deposed: json["deposed"].as_str().map(Str::from),
    };
    let provider = ProviderAddress::default_for(parsed(&json["provider_name"]).unwrap());
    let resource = &address.instance.resource;
    let schema = schemas[&provider.source].resource(resource.mode, &resource.type_name);
    let (before, after) = sides(details, schema.unwrap().unwrap().block.ty());
    Change {
        address,
        moved_from: parsed(&json["previous_address"]),
        imported: parsed(&details["importing"]["id"]).map(Import::Id),
        provider,
        action: action(details),
        reason: serde_json::from_value(json["action_reason"].clone()).unwrap(),
        before: before.into(),
        after: after.into(),
        replace_paths: items(&details["replace_paths"]).map(path).collect(),
        dependencies: [].into(),
        lifecycle: Default::default(),
        meta: None,
        adjustments: Default::default(),
        left_out: Default::default(),
    }
}
