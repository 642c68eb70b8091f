//! Imports by identity, and `import` blocks in modules. The scenario `import-identity` does the
//! same with a provider that runs as a plugin.

use serde_json::{Value, json};

use super::{first_object, plan};
use crate::sandbox::Sandbox;

/// Plans, and returns the address and the `importing` member of each change that has one.
#[track_caller]
fn imports(sandbox: &Sandbox, flags: &str) -> Value {
    let plan = plan(sandbox, flags);
    let changes = plan["resource_changes"].as_array().unwrap().iter();
    let pairs = changes.map(|it| (it["address"].as_str().unwrap(), &it["change"]["importing"]));
    pairs.filter(|it| !it.1.is_null()).map(|(address, it)| (address, it.clone())).collect()
}

#[test]
fn an_identity_is_converted_shown_and_imported() {
    let main = r#"{
  "import": {"for_each": [7], "to": "terraform_data.a[each.key]", "identity": {"id": "${each.value}"}},
  "resource": {"terraform_data": {"a": {"count": 1, "lifecycle": {"destroy": false}}}}
}"#;
    let sandbox = Sandbox::empty();
    sandbox.write("main.tf.json", main);
    assert_eq!(imports(&sandbox, ""), json!({"terraform_data.a[0]": {"identity": {"id": "7"}}}));
    sandbox.ok("show p").says(&["will be imported", r#"by the identity { id = "7" }"#]);
    sandbox.ok("apply p").says(&["1 imported, 0 added"]);
    let object = first_object(&sandbox);
    assert_eq!([&object["attributes"]["id"], &object["skip_destroy"]], [&json!("7"), &json!(true)]);
    sandbox.ok("plan -detailed-exitcode");
}

#[test]
fn a_bad_identity_is_refused() {
    let resources = "resource \"terraform_data\" \"a\" {}\nresource \"terraform_data\" \"b\" {}\n\
                     resource \"random_id\" \"r\" { byte_length = 1 }\nlocals { s = \"hunter2\" }";
    let sandbox = Sandbox::initialized(resources);
    let write =
        |to: &str, rest: &str| sandbox.write("i.tf", format!("import {{\nto = {to}\n{rest}\n}}"));
    for (rest, words) in [
        ("", r#"either "id" or "identity""#),
        ("id = \"x\"\nidentity = { id = \"x\" }", "Conflicting import arguments"),
        ("identity = \"x\"", "has these attributes: id"),
        ("identity = {}", "has these attributes: id"),
        ("identity = { id = null }", "must not be null"),
        ("identity = null", "cannot be null"),
        ("identity = { id = terraform_data.b.id }", "cannot be determined until apply"),
        ("identity = { id = sensitive(local.s) }", "cannot be sensitive"),
    ] {
        write("terraform_data.a", rest);
        sandbox.fails("plan", &[words, "i.tf line"]).omits("hunter2");
    }
    write("random_id.r", "identity = { id = \"x\" }");
    sandbox.fails("validate", &["gives random_id no identity", "i.tf line 3"]);
    write("terraform_data.a", "identity = { id = \"x\", region = \"y\" }");
    sandbox.ok("plan").says(&["1 to import", "Identity attribute ignored"]);
}

#[test]
fn a_module_imports_in_each_instance_unless_its_caller_does() {
    let main = r#"
module "each" {
  source   = "./m"
  for_each = toset(["a", "b"])
  name     = each.key
}
module "overridden" {
  source = "./m"
  name   = "unused"
}
import {
  to = module.overridden.terraform_data.own
  id = "from-the-root"
}
"#;
    let module = r#"
variable "name" {}
resource "terraform_data" "own" {}
module "inner" { source = "../inner" }
import {
  to = terraform_data.own
  id = var.name
}
import {
  to       = module.inner.terraform_data.deep
  identity = { id = "deep-${var.name}" }
}
"#;
    let sandbox = Sandbox::new(main);
    sandbox.write("m/main.tf", module);
    sandbox.write("inner/main.tf", "resource \"terraform_data\" \"deep\" {}");
    let deep = |name| json!({"identity": {"id": format!("deep-{name}")}});
    let targeted = imports(&sandbox, "-target=module.each[\"b\"].terraform_data.own");
    assert_eq!(targeted, json!({"module.each[\"b\"].terraform_data.own": {"id": "b"}}));
    let expected = json!({
        "module.each[\"a\"].terraform_data.own": {"id": "a"},
        "module.each[\"b\"].terraform_data.own": {"id": "b"},
        "module.overridden.terraform_data.own": {"id": "from-the-root"},
        "module.each[\"a\"].module.inner.terraform_data.deep": deep("a"),
        "module.each[\"b\"].module.inner.terraform_data.deep": deep("b"),
        "module.overridden.module.inner.terraform_data.deep": deep("unused"),
    });
    assert_eq!(imports(&sandbox, ""), expected);
    sandbox.ok("apply p").says(&["6 imported, 0 added"]);
    sandbox.ok("plan -detailed-exitcode");
    sandbox.write("inner/main.tf", "");
    sandbox.fails("plan", &["import target does not exist", "m/main.tf line 10"]);
}
