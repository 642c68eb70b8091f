//! Resources that cannot be planned until others are applied, and so need a later round.

use crate::sandbox::{APPLY, Runnable, Sandbox};

const APPLY_ALL: &str = "apply -auto-approve -allow-later-destroy";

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
    sandbox.ok(APPLY_ALL).says(&["3 added, 2 changed, 1 destroyed", "parts = 3"]);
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
fn what_changes_in_every_plan_changes_once_in_a_run() {
    let restless = STACK.replace("{ input = var.keys }", "{ input = [uuid()] }");
    let sandbox = stack();
    sandbox.write("main.tf", restless);
    sandbox.ok(APPLY).says(&["Resources: 4 added, 0 changed, 0 destroyed"]);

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
        }
        data "external" "build" { program = ["sh", "-c", "echo run >> runs; echo {}"] }"#,
    );
    sandbox.write("trueup.toml", "packs = ['pack.toml']");
    let pack = "[[order]]\nid = 'files'\nreason = 'It reads it.'
        first = ['local_file.filename']\nthen = ['null_resource.triggers.reads']";
    sandbox.write("pack.toml", pack);
    sandbox.ok("plan");
    assert_eq!(sandbox.read("runs"), "run\n", "one plan reads a data source once");
    sandbox
        .ok(APPLY)
        .says(&["null_resource.reader: files puts it after something that waits", "3 added"]);
    assert_eq!(sandbox.read("runs"), "run\nrun\n", "and so do all the rounds of one apply");
}

/// The provider's setting is read after a step that runs in every apply.
const LOGIN: &str = r#"
variable "curve" { default = "P256" }
resource "terraform_data" "login" {
  triggers_replace = timestamp()
  provisioner "local-exec" { command = "printf %s $(cat source) > token" }
}
data "local_sensitive_file" "token" {
  filename   = "token"
  depends_on = [terraform_data.login]
}
provider "tls" {
  proxy {
    url      = "http://127.0.0.1:1"
    username = "me"
    password = data.local_sensitive_file.token.content
  }
}
resource "tls_private_key" "app" {
  algorithm   = "ECDSA"
  ecdsa_curve = var.curve
}
"#;

#[test]
fn a_saved_plan_finishes_though_a_provider_setting_is_unknown_in_every_plan() {
    let sandbox = Sandbox::initialized(LOGIN);
    sandbox.write("source", "hunter2");
    sandbox.tofu("init").exits(0);
    sandbox.tofu(APPLY).exits(0);
    for (curve, token) in [("P384", "hunter2"), ("P521", "rotated")] {
        sandbox.write("source", token);
        sandbox
            .ok(&format!("plan -out=saved -var=curve={curve}"))
            .says(&["tls_private_key.app must be replaced", "uses their last known values"])
            .omits("Waiting")
            .omits("hunter2");
        sandbox.ok("apply saved").says(&["2 added, 0 changed, 2 destroyed"]);
    }
    sandbox.ok(APPLY).says(&["2 added, 0 changed, 2 destroyed"]).omits("round 2");
    sandbox.ok("destroy -auto-approve").says(&["2 destroyed"]);
}

#[test]
fn a_later_round_does_not_provision_again() {
    let sandbox = Sandbox::applied(
        r#"resource "terraform_data" "migrate" {
          triggers_replace = timestamp()
          provisioner "local-exec" { command = "echo ran >> log" }
        }
        resource "terraform_data" "a" {}
        resource "terraform_data" "b" { for_each = toset([terraform_data.a.id]) }"#,
    );
    assert_eq!(sandbox.read("log"), "ran\n");
}

#[test]
fn auto_approve_stops_before_a_destroy_that_the_first_plan_did_not_show() {
    let sandbox = stack();
    sandbox.ok(APPLY);
    sandbox.write("terraform.tfvars", r#"keys = ["b"]"#);
    let words = ["Later round needs approval", r#"terraform_data.each["a"]"#];
    sandbox.fails(APPLY, &words).omits("Destroying");
    assert!(sandbox.listed().contains(&r#"terraform_data.each["a"]"#.into()));
}

/// `user` waits whenever `source` changes, and logs its creation and its destruction.
fn waiting_user(extra: &str) -> Sandbox {
    let sandbox = Sandbox::applied(&format!(
        r#"variable "release" {{ default = 1 }}
        resource "terraform_data" "source" {{ input = var.release }}
        resource "terraform_data" "user" {{
          count = min(terraform_data.source.output, 1)
          {extra}
          provisioner "local-exec" {{ command = "echo up >> log" }}
          provisioner "local-exec" {{
            when    = destroy
            command = "echo down >> log"
          }}
        }}"#
    ));
    sandbox.write("terraform.tfvars", "release = 2");
    sandbox
}

const TRIGGER: &str = "lifecycle { replace_triggered_by = [terraform_data.source] }";
const REQUEST: &str = "-replace=terraform_data.user[0]";

#[test]
fn a_trigger_or_a_request_reaches_the_round_that_plans_its_instance() {
    for (extra, flag) in [(TRIGGER, ""), ("", REQUEST)] {
        let sandbox = waiting_user(extra);
        sandbox.ok(&format!("{APPLY} {flag}")).says(&["user[0]: it will be replaced"]);
        assert_eq!(sandbox.read("log"), "up\ndown\nup\n");
        sandbox.ok("plan -detailed-exitcode");
    }
}

#[test]
fn a_trigger_or_a_request_reaches_the_next_saved_plan_of_either_engine() {
    for (extra, flag) in [(TRIGGER, ""), ("", REQUEST)] {
        let sandbox = waiting_user(extra);
        sandbox.ok(&format!("plan -out=saved {flag}"));
        sandbox.run("apply saved").exits(2);
        sandbox.tofu("init").exits(0);
        sandbox.tofu("plan").says(&["1 to add, 0 to change, 1 to destroy"]);
        sandbox.ok("plan -out=saved").omits("tainted");
        sandbox.ok("apply saved");
        assert_eq!(sandbox.read("log"), "up\ndown\nup\n");
        sandbox.ok("plan -detailed-exitcode");
    }
}

#[test]
fn a_trigger_whose_source_failed_to_change_is_not_remembered() {
    let sandbox = waiting_user(TRIGGER);
    let failing = r#"resource "terraform_data" "gate" {
      provisioner "local-exec" { command = "false" }
    }
    resource "terraform_data" "source" {
      depends_on = [terraform_data.gate]
      input = var.release
    }"#;
    let main = sandbox.read("main.tf");
    let source = r#"resource "terraform_data" "source" { input = var.release }"#;
    sandbox.write("main.tf", main.replace(source, failing));
    sandbox.run(APPLY).exits(1);
    sandbox.write("main.tf", main);
    sandbox.write("terraform.tfvars", "release = 1");
    sandbox.ok("plan").says(&["0 to add, 0 to change, 1 to destroy"]);
}

/// Tells which of two objects was destroyed first.
fn destroys_in_order(out: &str, first: &str, second: &str) -> bool {
    let done = out.find(&format!("{first}: Destruction complete"));
    done.zip(out.find(&format!("{second}: Destroying"))).is_some_and(|(done, next)| done < next)
}

#[test]
fn a_replacement_that_destroys_first_waits_with_its_dependents() {
    let sandbox = waiting_user("");
    let base = "resource \"terraform_data\" \"base\" { triggers_replace = var.release }\n";
    let using = "triggers_replace = terraform_data.base.id\ncount =";
    sandbox.write("main.tf", base.to_owned() + &sandbox.read("main.tf").replace("count =", using));
    sandbox.ok(APPLY_ALL);
    let waits = "terraform_data.base: it is replaced together with what waits";
    let out = sandbox.ok(&format!("{APPLY_ALL} -var=release=3")).says(&[waits]).out;
    assert!(destroys_in_order(&out, "user[0]", "base"), "{out}");
}

#[test]
fn what_holds_the_id_of_a_replacement_that_cannot_wait_is_destroyed_before_it() {
    let sandbox = Sandbox::applied(
        r#"variable "release" { default = 1 }
        resource "terraform_data" "base" {
          input            = ["kept"]
          triggers_replace = var.release
        }
        resource "terraform_data" "keyed" { for_each = toset([terraform_data.base.id]) }
        resource "terraform_data" "bound" {
          for_each         = toset(terraform_data.base.output)
          triggers_replace = terraform_data.base.id
        }
        resource "terraform_data" "updated" {
          for_each         = toset(terraform_data.base.output)
          triggers_replace = each.key
          input            = terraform_data.base.id
        }
        resource "terraform_data" "triggered" {
          lifecycle { replace_triggered_by = [terraform_data.bound] }
        }"#,
    );
    let ran = sandbox.ok(&format!("{APPLY} -var=release=2"));
    let out = ran.says(&["4 added, 1 changed, 4 destroyed"]).out;
    assert!(destroys_in_order(&out, r#"bound["kept"]"#, "base"), "{out}");
    assert!(out.find("Planning round 2").unwrap() > out.find("base: Destroying").unwrap());
    sandbox.ok("plan -detailed-exitcode -var=release=2");
}
