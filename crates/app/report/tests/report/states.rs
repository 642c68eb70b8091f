//! State, outputs and console values.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value as Json, json};
use trueup_model::provider::{self, Stored, StoredAttributes};
use trueup_model::state::{Instance, Object, State};
use trueup_model::{Output, ProviderAddress};
use trueup_report::*;
use trueup_value::{Marks, Path, Type, Value};

fn schemas() -> Schemas {
    let attributes = json!({
        "id": {"type": "string"}, "key": {"type": "string", "sensitive": true}, "note": {"type": "string"}
    });
    crate::support::schemas(
        &json!({"a/a": {"resource_schemas": {"a": {"block": {"attributes": attributes}}}}}),
    )
}

fn state(schema_version: u64) -> State {
    let text = json!({"id": "1", "key": "hunter2", "note": "hunter3", "retired": 1}).to_string();
    let attributes = StoredAttributes::Json(provider::Json::new(text).unwrap());
    let object = Arc::new(Object {
        stored: Stored { schema_version, attributes, private: Default::default(), identity: None },
        sensitive: vec![Path::attribute("note")],
        tainted: true,
        dependencies: ["a.c".parse().unwrap()].into(),
        create_before_destroy: false,
        skip_destroy: false,
        memo: None,
        baseline: None,
        unmet: Default::default(),
    });
    let provider = ProviderAddress::default_for("a/a".parse().unwrap());
    let instance = Instance { provider, current: Some(object), deposed: BTreeMap::new() };
    let outputs = [
        ("list".into(), Output { value: Value::list(Type::Number, [1.into()]), sensitive: false }),
        ("secret".into(), Output { value: "hunter4".into(), sensitive: true }),
    ];
    let instances = [("module.m[0].module.n.a.b[\"k\"]".parse().unwrap(), instance)];
    State { instances: instances.into(), outputs: outputs.into(), ..State::default() }
}

#[test]
fn state_text_hides_secrets() {
    let expected = r#"# module.m[0].module.n.a.b["k"]: (tainted)
resource "a" "b" {
    id   = "1"
    key  = (sensitive value)
    note = (sensitive value)
}


Outputs:

list = [
    1,
]
secret = (sensitive value)
"#;
    assert_eq!(state_text(&state(0), &schemas(), Color::Off).unwrap(), expected);
}

#[test]
fn state_json_nests_modules_that_hold_no_resources() {
    let found: Json = serde_json::from_str(&state_json(&state(0), &schemas()).unwrap()).unwrap();
    let resource = json!({
        "address": "module.m[0].module.n.a.b[\"k\"]", "mode": "managed", "type": "a", "name": "b", "index": "k",
        "provider_name": "registry.opentofu.org/a/a", "schema_version": 0, "tainted": true,
        "values": {"id": "1", "key": "hunter2", "note": "hunter3"},
        "sensitive_values": {"key": true, "note": true}, "depends_on": ["a.c"]
    });
    let inner = json!({"address": "module.m[0].module.n", "resources": [resource]});
    let outer = json!({"address": "module.m[0]", "child_modules": [inner]});
    assert_eq!(found["values"]["root_module"], json!({"child_modules": [outer]}));
    assert_eq!(state_json(&State::default(), &schemas()).unwrap(), r#"{"format_version":"1.0"}"#);
}

#[test]
fn what_cannot_be_decoded_is_refused() {
    let summary = |state, schemas| state_json(&state, &schemas).unwrap_err().summary.clone();
    assert_eq!(summary(state(1), schemas()), "Stored object needs an upgrade");
    assert_eq!(summary(state(0), Schemas::new()), "Missing resource schema");
    assert!(instance_text(&state(0), &"a.b".parse().unwrap(), &schemas(), Color::Off).is_err());
}

#[test]
fn outputs_in_every_form() {
    let mut outputs = state(0).outputs;
    assert_eq!(outputs_text(&outputs), "list = tolist([\n  1,\n])\nsecret = <sensitive>\n");
    assert!(
        output_raw("list", &outputs["list"].value)
            .unwrap_err()
            .detail
            .ends_with("is list of number.")
    );
    assert_eq!(output_raw("a", &"\x1b".into()).unwrap(), "\x1b");
    assert_eq!(output_json(&"<\x7f".into()).unwrap(), r#""\u003c\u007f""#);
    outputs.remove("list");
    assert_eq!(
        outputs_json(&outputs).unwrap(),
        "{\n  \"secret\": {\n    \"sensitive\": true,\n    \"type\": \"string\",\n    \"value\": \"hunter4\"\n  }\n}"
    );
}

#[test]
fn console_values_show_their_types() {
    let value = Value::object([
        ("a", Value::set(Type::String, [])),
        ("b", Value::map(Type::String, [("k", "EOT\n\x1b".into())])),
        ("c", Value::tuple([Value::null(Type::list(Type::Bool)), Value::null(Type::Number)])),
        ("d", Value::from("x").with_marks(&Marks::sensitive())),
        ("e", Value::unknown(Type::Bool)),
    ]);
    let expected = r#"{
  "a" = toset([])
  "b" = tomap({
    "k" = <<-EOT_
    EOT
    \x1b
    EOT_
  })
  "c" = [
    tolist(null) /* of bool */,
    tonumber(null),
  ]
  "d" = (sensitive value)
  "e" = (known after apply)
}"#;
    assert_eq!(value_text(&value), expected);
}
