//! What cannot be planned until something else has been applied.

use crate::sandbox::{APPLY, Runnable, Sandbox};

const STACK: &str = r#"
variable "keys" { default = ["a", "b"] }
resource "terraform_data" "source" { input = var.keys }
resource "terraform_data" "each" {
  for_each = toset(terraform_data.source.output)
  input    = each.key
}
resource "terraform_data" "reader" { input = length(terraform_data.each) }
module "later" {
  source = "./part"
  count  = terraform_data.reader.output
}
output "parts" { value = length(module.later) }
"#;

fn stack() -> Sandbox {
    let sandbox = Sandbox::new(STACK);
    sandbox.write(
        "part/main.tf",
        "resource \"terraform_data\" \"inner\" {}\noutput \"n\" { value = 1 }",
    );
    sandbox.ok("init");
    sandbox
}

#[test]
fn one_apply_runs_round_after_round_and_leaves_nothing() {
    let sandbox = stack();
    sandbox.run("plan -detailed-exitcode").exits(2).says(&[
        "Plan: 1 to add",
        "terraform_data.each: its for_each is known only after applying terraform_data.source",
        "terraform_data.reader: it depends on something that waits",
    ]);
    sandbox.ok(APPLY).says(&["Planning round 3.", "Resources: 6 added", "parts = 2"]);
    sandbox.ok("plan -detailed-exitcode");
    sandbox.tofu("init").exits(0);
    sandbox.tofu("plan -detailed-exitcode").exits(0);
}

#[test]
fn what_exists_is_left_alone_while_its_block_waits() {
    let sandbox = stack();
    sandbox.ok(APPLY);
    sandbox.write("terraform.tfvars", r#"keys = ["b", "c", "d"]"#);
    sandbox
        .ok("plan")
        .says(&["Plan: 0 to add, 1 to change, 0 to destroy"])
        .omits("Changes to Outputs");
    sandbox.ok(APPLY).says(&["3 added, 2 changed, 1 destroyed", "parts = 3"]);
}

#[test]
fn each_round_is_approved_in_its_turn() {
    let sandbox = stack();
    sandbox
        .trueup("apply")
        .fed("yes\nno\n")
        .exits(1)
        .says(&["Planning round 2.", "Apply cancelled"]);
    assert_eq!(sandbox.listed(), ["terraform_data.source"]);
}

#[test]
fn a_saved_plan_applies_its_own_round_and_says_that_work_is_left() {
    let sandbox = stack();
    sandbox.ok("plan -out=saved");
    let waiting = &sandbox.ok("show -json saved").json()["trueup"]["waiting"][0];
    assert_eq!(
        [&waiting["address"], &waiting["cause"]],
        ["terraform_data.each", "unknown_instances"]
    );
    sandbox.run("apply saved").exits(2).says(&["Work is left", "1 added"]);
    assert_eq!(sandbox.listed(), ["terraform_data.source"]);
}

#[test]
fn a_round_that_makes_no_progress_is_an_error() {
    let restless = STACK.replace("{ input = var.keys }", "{ input = [uuid()] }");
    let sandbox = stack();
    sandbox.write("main.tf", restless);
    sandbox.fails(APPLY, &["Round makes no progress", "terraform_data.each would wait again"]);

    sandbox.write("main.tf", "resource \"terraform_data\" \"a\" { count = length(uuid()) }");
    sandbox.fails("plan", &["Invalid count argument", "main.tf line 1", "never known in a plan"]);
}

#[test]
fn a_mistake_in_what_waits_is_found_before_the_first_round() {
    let sandbox = stack();
    let mistaken = "{ input = [terraform_data.each, var.keys[5]] }";
    sandbox.write("main.tf", STACK.replace("{ input = length(terraform_data.each) }", mistaken));
    sandbox.fails(APPLY, &["Invalid index"]).omits("Creating");
}

#[test]
fn a_move_and_an_old_object_wait_for_the_block_that_uses_them() {
    let version = |n: u8, user: &str| {
        format!(
            r#"resource "terraform_data" "base" {{
              triggers_replace = {n}
              lifecycle {{ create_before_destroy = true }}
            }}
            resource "terraform_data" "user" {{
              {user}
              input = terraform_data.base.id
            }}"#
        )
    };
    let sandbox = Sandbox::applied(&version(1, ""));
    sandbox.write("main.tf", version(2, "count = terraform_data.base.id == \"x\" ? 0 : 1"));
    let out = sandbox
        .ok(APPLY)
        .says(&["(the old object): it is destroyed once", "1 added, 1 changed, 1 destroyed"])
        .out;
    assert!(out.find("user[0]: Modifications complete").unwrap() < out.find("Destroying").unwrap());
}

#[test]
fn a_rule_holds_a_consumer_back_for_a_prerequisite_that_waits() {
    let sandbox = Sandbox::initialized(
        r#"resource "terraform_data" "source" { input = 1 }
        resource "local_file" "needed" {
          count    = terraform_data.source.output
          filename = "needed.txt"
          content  = "here"
        }
        resource "null_resource" "reader" {
          triggers = { reads = "needed.txt" }
          provisioner "local-exec" { command = "cat needed.txt" }
        }"#,
    );
    sandbox.write("trueup.toml", "packs = ['pack.toml']");
    let pack = "[[order]]\nid = 'files'\nreason = 'It reads it.'
        first = ['local_file.filename']\nthen = ['null_resource.triggers.reads']";
    sandbox.write("pack.toml", pack);
    sandbox
        .ok(APPLY)
        .says(&["null_resource.reader: files puts it after something that waits", "3 added"]);
}
