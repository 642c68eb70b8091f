use serde_json::{Value as Json, json};
use trueup_config::configuration_json;
use trueup_testkit::printed::schemas;

use crate::support::Project;

#[test]
fn a_configuration_is_described_as_by_opentofu() {
    let project = Project::new(&[
        ("main.tf", include_str!("described/main.tf")),
        ("outputs.tf.json", include_str!("described/outputs.tf.json")),
        ("c/main.tf", include_str!("described/c/main.tf")),
        ("m/main.tf", include_str!("described/m/main.tf")),
        ("m/n/main.tf", include_str!("described/m/n/main.tf")),
        ("terraform.tfvars", "req = 1"),
    ]);
    project.tofu(&["init"]);
    let printed: serde_json::Value =
        project.tofu(&["providers", "schema", "-json"]).parse().unwrap();
    let schemas = schemas(&printed["provider_schemas"]);
    let expected: Json = project.tofu(&["show", "-json", "-config"]).parse().unwrap();
    let ours = configuration_json(project.load().config(), &schemas).unwrap();
    assert_eq!(format!("{ours:#}"), format!("{expected:#}"));
}

fn expressions_of(body: &str) -> Json {
    let rule = json!(["set", ["object", { "port": "number", "note": "string" }]]);
    let attribute = json!({ "attributes": { "a": { "type": "string" } } });
    let block = json!({
        "attributes": { "rule": { "type": rule } },
        "block_types": {
            "one": { "nesting_mode": "single", "block": attribute },
            "named": { "nesting_mode": "map", "block": attribute },
        },
    });
    let resources = json!({ "resource_schemas": { "x_y": { "version": 0, "block": block } } });
    let schemas = schemas(&json!({ "hashicorp/x": resources }));
    let project = Project::new(&[("main.tf", format!("resource \"x_y\" \"z\" {{\n{body}\n}}"))]);
    let all = configuration_json(project.load().config(), &schemas).unwrap();
    all["root_module"]["resources"][0]["expressions"].clone()
}

#[test]
fn an_attribute_written_as_blocks_is_one_expression() {
    assert_eq!(
        expressions_of("rule { port = \"80\" }"),
        json!({ "rule": { "constant_value": [{ "note": null, "port": 80 }] } })
    );
    assert_eq!(
        expressions_of("rule { port = 1 }\nrule { port = var.p }"),
        json!({ "rule": { "references": ["var.p"] } })
    );
}

#[test]
fn nested_blocks_follow_their_nesting() {
    assert_eq!(
        expressions_of("one { a = 1 }\nnamed \"k\" {}"),
        json!({ "one": { "a": { "constant_value": 1 } }, "named": { "k": {} } })
    );
}

#[test]
fn a_missing_schema_is_an_error() {
    let loaded = Project::new(&[("main.tf", "resource \"x_y\" \"z\" {}")]).load();
    let problem = configuration_json(loaded.config(), &Default::default()).unwrap_err();
    assert_eq!(problem.detail, "hashicorp/x has no schema for x_y.z.");
}
