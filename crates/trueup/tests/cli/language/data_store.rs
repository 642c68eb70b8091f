//! The `store` block of `terraform_data`, and the states of Terraform 1.16.

use serde_json::{Value, json};

use super::{changes, first_object};
use crate::sandbox::{APPLY, STATE, Sandbox};

fn with_store(arguments: &str) -> String {
    format!(
        r#"
variable "token" {{
  ephemeral = true
  default   = "hunter1"
}}
resource "terraform_data" "a" {{
  store {{
    input = var.token
    {arguments}
  }}
}}
resource "terraform_data" "b" {{}}
"#
    )
}

fn text(value: &str) -> Value {
    json!({"value": value, "type": "string"})
}

/// A state as Terraform 1.16 writes it, in which every `terraform_data` has the attribute `store`.
fn state_with(store: &Value, sensitive: &Value) -> String {
    let resource = |name: &str, store: &Value, sensitive: &Value| {
        let attributes = json!({"id": name, "input": null, "output": null, "store": store, "triggers_replace": null});
        json!({
            "mode": "managed", "type": "terraform_data", "name": name,
            "provider": "provider[\"terraform.io/builtin/terraform\"]",
            "instances": [{
                "schema_version": 0, "attributes": attributes, "sensitive_attributes": sensitive,
                "identity_schema_version": 0,
            }],
        })
    };
    let resources = [resource("a", store, sensitive), resource("b", &Value::Null, &json!([]))];
    let state = json!({
        "version": 4, "terraform_version": "1.16.0", "serial": 3, "lineage": "l", "outputs": {},
        "resources": resources, "check_results": null,
    });
    format!("{state:#}")
}

const PLAIN: &str = "resource \"terraform_data\" \"a\" {}\nresource \"terraform_data\" \"b\" {}";

#[test]
fn a_null_store_opens_and_is_written_as_opentofu_1_11_reads_it() {
    let sandbox = Sandbox::new(PLAIN);
    sandbox.write(STATE, state_with(&Value::Null, &json!([])));
    sandbox.ok("show").says(&[r#"id = "a""#]);
    sandbox.ok(APPLY).says(&["No changes"]);
    assert!(!sandbox.read(STATE).contains("store"));
    sandbox.tofu("plan -detailed-exitcode").exits(0);
}

#[test]
fn a_stored_value_survives_until_its_block_is_removed() {
    let store = json!({
        "input": null, "output": null, "replace": null, "sensitive": true,
        "sensitive_output": text("hunter0"), "version": {"value": 1, "type": "number"},
    });
    let path = ["store", "sensitive_output"].map(|name| json!({"type": "get_attr", "value": name}));
    let sandbox = Sandbox::new(&with_store("sensitive = true\nversion = 1"));
    sandbox.write(STATE, state_with(&store, &json!([path])));
    sandbox.ok("state show terraform_data.a").says(&["sensitive_output"]).omits("hunter");
    sandbox.ok(APPLY).says(&["No changes"]);
    assert_eq!(first_object(&sandbox)["attributes"]["store"], store);
    sandbox.write("main.tf", PLAIN);
    sandbox.ok("apply -refresh-only -auto-approve");
    assert_eq!(first_object(&sandbox)["attributes"]["store"], store);
    assert_eq!(changes(&sandbox, ""), ["a update"]);
    sandbox.ok("apply p");
    sandbox.tofu("plan -detailed-exitcode").exits(0);
}

#[test]
fn the_input_is_stored_again_when_it_or_its_version_changes() {
    let sandbox = Sandbox::new(&with_store(""));
    sandbox.write("more.tf", "output \"o\" { value = terraform_data.a.store.output }");
    let stored = |name: &str| first_object(&sandbox)["attributes"]["store"][name].take();
    sandbox.ok(APPLY).says(&[r#"o = "hunter1""#]);
    assert_eq!([stored("input"), stored("output")], [Value::Null, text("hunter1")]);
    assert!(changes(&sandbox, "").is_empty());
    assert_eq!(changes(&sandbox, "-var token=hunter2"), ["a update"]);
    assert!(!sandbox.read("p").contains("hunter2"));
    sandbox.ok("apply -var token=hunter3 p");
    assert_eq!(stored("output"), text("hunter3"));

    sandbox.write("main.tf", with_store("version = 1"));
    sandbox.ok(APPLY);
    assert!(changes(&sandbox, "-var token=hunter2").is_empty());
    sandbox.write("main.tf", with_store("version = 1\nsensitive = true"));
    sandbox.ok("apply -auto-approve -var token=hunter2").omits("hunter2");
    assert_eq!([stored("output"), stored("sensitive_output")], [Value::Null, text("hunter1")]);

    sandbox.write("main.tf", with_store("version = 2\nsensitive = true\nreplace = true"));
    let replaced = changes(&sandbox, "-var token=hunter2");
    assert_eq!(replaced, ["a delete create replace_because_cannot_update"]);
    sandbox.ok("apply -var token=hunter2 p").omits("hunter");
    assert_eq!(stored("sensitive_output"), text("hunter2"));
}
