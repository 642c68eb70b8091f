//! Renders plans that OpenTofu made, and compares the result with its own. See `tests/record`.

use std::fs;

use serde_json::Value as Json;
use trueup_model::Mode;
use trueup_model::plan::{Change, Drift, OutputChange, Plan};
use trueup_report::{Color, PlanContext, Schemas, plan_json, plan_text, schemas_json};
use trueup_value::Type;

use crate::support::{action, change, items, members, parsed, path, schemas, sides};

macro_rules! cases {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            compare(&stringify!($name).replace('_', "-"));
        }
    )*};
}

cases!(
    actions,
    aws,
    deposed,
    drift,
    no_changes,
    nothing_to_destroy,
    outputs_only,
    refresh_only,
    sensitive,
    strings,
    values
);

fn compare(name: &str) {
    let read = |file| fs::read_to_string(format!("tests/cases/{name}/{file}")).unwrap();
    let answer: Json = serde_json::from_str(&read("answer.json")).unwrap();
    let schemas = schemas(&answer["schemas"]);
    let plan = plan(&answer, &schemas);

    let text = plan_text(&plan, &schemas, Color::Off).unwrap();
    let expected = read("answer.txt").replace("OpenTofu", "trueup").replace("\"tofu ", "\"trueup ");
    assert!(parts(&text) == parts(&expected), "expected:\n{expected}\nfound:\n{text}");

    let json = plan_json(&plan, &schemas, &PlanContext::default()).unwrap();
    let json: Json = serde_json::from_str(&json).unwrap();
    for member in
        ["resource_changes", "resource_drift", "output_changes", "relevant_attributes", "errored"]
    {
        assert_eq!(json[member], answer["plan"][member], "{member}");
    }
    assert_eq!(planned(&json), planned(&answer["plan"]));

    let described = schemas_json(&schemas).unwrap().replace(",\"description_kind\":\"plain\"", "");
    let described: Json = serde_json::from_str(&described).unwrap();
    for (provider, kinds) in members(&answer["schemas"]) {
        for (kind, expected) in members(kinds) {
            assert_eq!(described["provider_schemas"][&*provider][&*kind], *expected);
        }
    }
}

/// OpenTofu forgets the schema's sensitive attributes in the planned values of a replacement.
fn planned(plan: &Json) -> Json {
    let mut root = plan["planned_values"]["root_module"].clone();
    let replaced = items(&plan["resource_changes"]).filter(|it| action(&it["change"]).is_replace());
    for change in replaced {
        let mut resources = root["resources"].as_array_mut().into_iter().flatten();
        resources.find(|it| it["address"] == change["address"]).unwrap()["sensitive_values"].take();
    }
    root
}

/// Prose may wrap differently, because the product's name is shorter. Diffs must match exactly.
fn parts(text: &str) -> Vec<String> {
    let is_prose = |part: &str| part.starts_with(char::is_alphabetic) && !part.contains(" = ");
    let parts = text.trim_matches('\n').split("\n\n");
    parts.map(|it| if is_prose(it) { it.replace('\n', " ") } else { it.to_owned() }).collect()
}

fn plan(answer: &Json, schemas: &Schemas) -> Plan {
    let json = &answer["plan"];
    let changes = |member: &'static str| items(&json[member]).map(|it| change(it, schemas));
    let drift = changes("resource_drift").map(|it| {
        let Change { address, moved_from, provider, action, before, after, .. } = it;
        Drift { address, moved_from, provider, action, before: before.value, after: after.value }
    });
    let outputs = members(&json["output_changes"]).map(|(name, it)| {
        let (before, after) = sides(it, &Type::Dynamic);
        let (before, after) = (before.unmarked(), after.unmarked());
        OutputChange {
            name,
            action: action(it),
            sensitive: it["after_sensitive"] == true,
            before,
            after,
        }
    });
    let relevant = items(&json["relevant_attributes"]);
    Plan {
        mode: match answer["flags"][0].as_str() {
            Some("-destroy") => Mode::Destroy,
            Some("-refresh-only") => Mode::RefreshOnly,
            _ => Mode::Normal,
        },
        changes: changes("resource_changes").collect(),
        drift: drift.collect(),
        outputs: outputs.collect(),
        relevant: relevant
            .map(|it| (parsed(&it["resource"]).unwrap(), path(&it["attribute"])))
            .collect(),
        ..Plan::default()
    }
}
