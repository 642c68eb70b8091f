//! `destroy = false`, and expressions in `prevent_destroy`.

use super::{changes, first_object, plan};
use crate::sandbox::{APPLY, STATE, Sandbox};
use crate::twins::document;

const IN_CONFIG: &str = "forgot_because_lifecycle_destroy_in_config";
const IN_STATE: &str = "forgot_because_lifecycle_destroy_in_state";

/// A resource that leaves the file `destroyed` if it is destroyed.
fn resource(arguments: &str, lifecycle: &str) -> String {
    format!(
        r#"resource "terraform_data" "a" {{
  {arguments}
  lifecycle {{
    {lifecycle}
  }}
  provisioner "local-exec" {{
    when    = destroy
    command = "touch destroyed"
  }}
}}
"#
    )
}

fn kept(arguments: &str) -> String {
    resource(arguments, "destroy = false")
}

#[test]
fn the_mark_follows_the_configuration_and_opentofu_1_11_reads_past_it() {
    let sandbox = Sandbox::applied(&resource("", ""));
    sandbox.write(
        "override.tf.json",
        r#"{"resource": {"terraform_data": {"a": {"lifecycle": {"destroy": false}}}}}"#,
    );
    sandbox.ok(APPLY).says(&["No changes"]);
    assert_eq!(first_object(&sandbox)["skip_destroy"], true);
    std::fs::remove_file(sandbox.path("override.tf.json")).unwrap();
    sandbox.tofu("plan -detailed-exitcode").exits(0);
    assert_eq!(changes(&sandbox, "-destroy -refresh=false"), [format!("a forget {IN_STATE}")]);
    assert_eq!(changes(&sandbox, "-destroy"), ["a delete"]);
    sandbox.ok(APPLY);
    assert!(!sandbox.read(STATE).contains("skip_destroy"));
}

#[test]
fn a_removed_object_is_forgotten_unless_a_removed_block_says_to_destroy_it() {
    let sandbox = Sandbox::applied(&kept("count = 2"));
    sandbox.write("main.tf", resource("count = 1", "destroy = false\nprevent_destroy = true"));
    assert_eq!(changes(&sandbox, ""), [format!("a[1] forget {IN_CONFIG}")]);
    sandbox.write("main.tf", resource("count = 1", ""));
    assert_eq!(changes(&sandbox, ""), [format!("a[1] forget {IN_STATE}")]);
    sandbox.write("main.tf", kept("count = 1"));
    sandbox.ok(APPLY).says(&["because destroy is false", "0 destroyed, 1 forgotten"]);
    assert!(!sandbox.path("destroyed").exists());

    sandbox.write("main.tf", "moved {\nfrom = terraform_data.a\nto = terraform_data.b\n}");
    assert_eq!(changes(&sandbox, ""), [format!("b[0] forget {IN_STATE}")]);
    sandbox.write("main.tf", "removed {\nfrom = terraform_data.a\nlifecycle { destroy = true }\n}");
    assert_eq!(changes(&sandbox, ""), ["a[0] delete delete_because_no_resource_config"]);
    assert_eq!(changes(&sandbox, "-destroy"), [format!("a[0] forget {IN_STATE}")]);
}

#[test]
fn a_replacement_creates_the_new_object_and_forgets_the_old_one() {
    let sandbox = Sandbox::applied(&kept("triggers_replace = 1"));
    let old = first_object(&sandbox);
    let lifecycle = "destroy = false\nprevent_destroy = true\ncreate_before_destroy = true";
    sandbox.write("main.tf", resource("triggers_replace = 2", lifecycle));
    assert_eq!(changes(&sandbox, ""), ["a forget create replace_because_cannot_update"]);
    sandbox.ok("show p").says(&[
        "./+ resource",
        "the old object will not be destroyed",
        "1 to add, 0 to change, 0 to destroy, 1 to forget",
    ]);
    sandbox.ok("apply p").says(&["1 added, 0 changed, 0 destroyed, 1 forgotten"]);
    let objects = document(&sandbox, STATE)["resources"][0]["instances"].take();
    assert_eq!(objects.as_array().unwrap().len(), 1);
    assert_ne!(objects[0]["attributes"]["id"], old["attributes"]["id"]);
    assert_eq!(objects[0]["skip_destroy"], true);

    let requested = changes(&sandbox, "-replace=terraform_data.a");
    assert_eq!(requested, ["a forget create replace_by_request"]);
    sandbox.ok("taint terraform_data.a");
    assert_eq!(changes(&sandbox, ""), ["a forget create replace_because_tainted"]);
    assert!(!sandbox.path("destroyed").exists());
}

#[test]
fn a_create_that_fails_leaves_the_old_object_in_the_state() {
    let file = |name| {
        format!(
            "resource \"local_file\" \"a\" {{\nfilename = \"{name}\"\ncontent = \"x\"\nlifecycle {{ destroy = false }}\n}}"
        )
    };
    let sandbox = Sandbox::applied(&file("old"));
    sandbox.write("main.tf", file("old/inside"));
    sandbox.run(APPLY).exits(1);
    assert_eq!(first_object(&sandbox)["attributes"]["filename"], "old");
    sandbox.write("main.tf", file("new"));
    sandbox.ok(APPLY);
    sandbox.fails("destroy -auto-approve", &["left behind forgotten instances", "local_file.a"]);
    assert_eq!([sandbox.read("old"), sandbox.read("new")], ["x", "x"]);
    assert!(sandbox.listed().is_empty());
}

#[test]
fn a_destroy_forgets_and_fails_unless_that_is_expected() {
    let other = "resource \"terraform_data\" \"b\" { input = terraform_data.a.id }";
    let sandbox = Sandbox::applied(&(kept("") + other));
    assert_eq!(changes(&sandbox, "-destroy"), [format!("a forget {IN_CONFIG}"), "b delete".into()]);
    sandbox.fails("apply p", &["left behind forgotten instances", "-suppress-forget-errors"]);
    sandbox.ok(APPLY);
    sandbox.ok("destroy -auto-approve -suppress-forget-errors").says(&["1 destroyed"]);
    assert!(sandbox.listed().is_empty() && !sandbox.path("destroyed").exists());
}

#[test]
fn a_deposed_object_is_forgotten_by_its_own_mark_or_by_the_configuration() {
    let sandbox = Sandbox::applied(&resource("", ""));
    let mut state = document(&sandbox, STATE);
    let objects = state["resources"][0]["instances"].as_array_mut().unwrap();
    for (key, is_marked) in [("0000000a", true), ("0000000b", false)] {
        let mut deposed = objects[0].clone();
        (deposed["deposed"], deposed["skip_destroy"]) = (key.into(), is_marked.into());
        objects.push(deposed);
    }
    sandbox.write(STATE, format!("{state:#}"));
    let expected = [format!("a 0000000a forget {IN_STATE}"), "a 0000000b delete".into()];
    assert_eq!(changes(&sandbox, ""), expected);
    sandbox.write("main.tf", kept(""));
    let expected = ["a", "b"].map(|key| format!("a 0000000{key} forget {IN_CONFIG}"));
    assert_eq!(changes(&sandbox, ""), expected);
    sandbox.ok("apply p").says(&["0 destroyed, 2 forgotten"]);
    assert_eq!(sandbox.listed(), ["terraform_data.a"]);
}

#[test]
fn an_object_that_waits_for_a_later_round_is_not_destroyed_early() {
    let main = r#"
variable "v" { default = 1 }
resource "terraform_data" "source" { triggers_replace = var.v }
"#;
    let sandbox = Sandbox::applied(&(kept("for_each = toset([terraform_data.source.id])") + main));
    sandbox.ok("apply -auto-approve -var v=2").says(&["1 forgotten"]);
    assert_eq!(sandbox.listed().len(), 2);
    assert!(!sandbox.path("destroyed").exists());
}

#[test]
fn prevent_destroy_follows_a_variable() {
    let variables = "variable \"p\" { default = true }\nvariable \"n\" { default = 1 }\n";
    let sandbox =
        Sandbox::applied(&(resource("count = var.n", "prevent_destroy = var.p") + variables));
    for flags in ["-destroy", "-var n=0", "-replace=terraform_data.a[0]"] {
        sandbox.fails(&format!("plan {flags}"), &["Instance cannot be destroyed"]).omits("remove");
        assert_eq!(changes(&sandbox, &format!("{flags} -var p=false")).len(), 1);
    }
    sandbox.ok("apply p").says(&["1 destroyed"]);
}

#[test]
fn prevent_destroy_is_evaluated_for_a_module_instance_that_is_gone() {
    let call = |keys: &str, value: &str| {
        format!("module \"m\" {{\nsource = \"./m\"\nfor_each = {keys}\np = {value}\n}}\n")
    };
    let sandbox = Sandbox::new(&call("{ dev = false, prod = true }", "each.value"));
    let module = "variable \"p\" {}\nlocals { p = alltrue([var.p]) }\n";
    sandbox.write("m/main.tf", resource("", "prevent_destroy = local.p") + module);
    sandbox.ok(APPLY);
    assert_eq!(changes(&sandbox, "-destroy -target=module.m[\"dev\"]").len(), 1);
    sandbox.write("main.tf", call("{ prod = true }", "each.value"));
    sandbox.fails("plan", &["Invalid value for prevent_destroy", "no longer declared"]);
    sandbox.write("main.tf", call("{ prod = true }", "each.key == \"prod\""));
    assert_eq!(changes(&sandbox, ""), ["module.m[\"dev\"].a delete delete_because_no_module"]);
    sandbox.write("main.tf", call("{ dev = true }", "each.key == \"prod\""));
    sandbox.fails("plan", &["Instance cannot be destroyed", "module.m[\"prod\"]"]);
}

#[test]
fn an_undecided_prevent_destroy_stops_only_a_destroy() {
    let others = "variable \"p\" { default = null }\nresource \"terraform_data\" \"b\" {}\n";
    for value in ["var.p", "terraform_data.b.id == \"\""] {
        let main = resource("", &format!("prevent_destroy = {value}")) + others;
        let sandbox = Sandbox::applied(&main);
        let both = "plan -replace=terraform_data.a -replace=terraform_data.b";
        sandbox.fails(both, &["Invalid value for prevent_destroy", "null or not known"]);
        assert_eq!(plan(&sandbox, "")["errored"], false);
    }
}

#[test]
fn no_error_in_a_guard_suggests_removing_it() {
    let sandbox = Sandbox::new("variable \"s\" {\ndefault = true\nsensitive = true\n}");
    for (text, summary) in [
        (resource("", "prevent_destroy = var.s"), "Invalid value for prevent_destroy"),
        (resource("", "prevent_destroy = [path.module]"), "Invalid value for prevent_destroy"),
        (resource("", "prevent_destroy = \"yes\""), "Unsuitable value type"),
        (resource("count = 1", "prevent_destroy = count.index > 0"), "Invalid reference"),
        (resource("", "destroy = var.s"), "Variables not allowed"),
        (resource("", "destroy = \"no\""), "Unsuitable value type"),
        (resource("", "keep_forever = true"), "Unsupported argument"),
        (resource("prevent_destroy = true", ""), "Unsupported argument"),
    ] {
        sandbox.write("bad.tf", text);
        sandbox.fails("validate", &[summary, "bad.tf line"]).omits("emove");
    }
}
