//! Ordering findings when values are unknown, ways to silence findings, and bad input.

use super::{grant, orders, project, user};
use crate::sandbox::{Runnable, Sandbox};

#[test]
fn only_pairs_that_nothing_orders_are_found_and_once_for_all_instances() {
    let main = r#"
        resource "terraform_data" "grant" {
          count = 3
          input = "a"
        }
        resource "terraform_data" "user" {
          for_each         = toset(["x", "y"])
          triggers_replace = "a"
        }
        resource "terraform_data" "careful" {
          triggers_replace = "a"
          depends_on       = [terraform_data.grant]
        }
        resource "terraform_data" "behind" {
          triggers_replace = terraform_data.careful.triggers_replace
        }
        resource "terraform_data" "stranger" { triggers_replace = "b" }
    "#;
    let sandbox = project(&[("main.tf", main)]);
    assert_eq!(orders(&sandbox, ""), ["warning user < grant automatic"]);
    sandbox.run("check").exits(2).says(&[
        "main.tf:6: warning: Missing order for terraform_data.user [team.first]",
        "A user needs its grant.",
        "Fix: Add terraform_data.grant to the depends_on of terraform_data.user.",
    ]);
    sandbox.ok("check -fail-on=error");
    assert_eq!(sandbox.run("check -json").json()["format_version"], "1.0");
    sandbox.write("trueup.toml", "packs = ['team.toml']\noff = ['team.first']");
    sandbox.ok("check").says(&["No findings."]);
}

#[test]
fn a_variable_that_is_not_given_equals_only_itself_whatever_its_default() {
    let main = [
        "variable \"a\" { default = \"same\" }\nvariable \"b\" { default = \"same\" }\n",
        &grant("grant", "\"${var.a}-role\""),
        &user("same", "\"${var.a}-role\""),
        &user("other", "\"${var.b}-role\""),
        &grant("cut", "\"x-${substr(var.a, 0, 2)}\""),
        &user("cut_otherwise", "\"x-${substr(var.a, 2, 2)}\""),
        "locals { short = lower(var.b) }\n",
        &grant("local", "local.short"),
        &user("local_too", "local.short"),
    ];
    let sandbox = project(&[("main.tf", &main.concat())]);
    let expected = ["warning local_too < local automatic", "warning same < grant automatic"];
    assert_eq!(orders(&sandbox, ""), expected);
    assert!(
        orders(&sandbox, "-var a=one -var b=one")
            .contains(&"warning other < grant automatic".into())
    );
}

#[test]
fn blocks_and_modules_with_unknown_or_no_instances_are_audited() {
    let main = r#"
        variable "on" { default = false }
        variable "jobs" { type = map(object({ key = string })) }
        resource "terraform_data" "grant" {
          count = var.on ? 2 : 0
          input = "a"
        }
        resource "terraform_data" "user" { triggers_replace = "a" }
        output "second" { value = terraform_data.grant[1].id }
        locals { ids = terraform_data.grant[*].id }
        output "also" { value = local.ids[1] }
        module "job" {
          source   = "./job"
          for_each = var.jobs
          key      = each.value.key
        }
    "#;
    let job = ["variable \"key\" {}\n", &grant("grant", "var.key"), &user("user", "var.key")];
    let sandbox = project(&[("main.tf", main), ("job/main.tf", &job.concat())]);
    let inner = "warning module.job.user < module.job.grant automatic";
    assert_eq!(orders(&sandbox, ""), [inner, "warning user < grant automatic"]);
    sandbox.run("check").exits(2).omits("Warning:");
    assert_eq!(orders(&sandbox, "-var on=false"), ["note user < grant automatic", inner]);
    sandbox.ok("check -var on=false -var jobs={}").says(&["2 notes", "Invalid index"]);
}

#[test]
fn blocks_that_never_exist_together_are_no_pair() {
    let main = r#"
        variable "on" {}
        variable "mode" {}
        module "grants" {
          source = "./grants"
          count  = var.on && var.mode == "a" ? 1 : 0
        }
        resource "terraform_data" "off" {
          count            = var.on ? 0 : 1
          triggers_replace = "k"
        }
        resource "terraform_data" "other_mode" {
          triggers_replace = "k"
          lifecycle { enabled = var.mode != "a" }
        }
        resource "terraform_data" "perhaps" {
          count            = !var.on || var.mode == "a" ? 1 : 0
          triggers_replace = "k"
        }
    "#;
    let sandbox = project(&[("main.tf", main), ("grants/main.tf", &grant("grant", "\"k\""))]);
    assert_eq!(orders(&sandbox, ""), ["warning perhaps < module.grants.grant automatic"]);
}

#[test]
fn a_package_that_is_not_built_yet_does_not_stop_the_audit() {
    let hash = "locals { hash = filebase64sha256(\"code.zip\") }\n";
    let main = [hash, &grant("grant", "\"k\""), &user("user", "[\"k\", local.hash]")];
    let report = project(&[("main.tf", &main.concat())]).run("check -json").exits(2).json();
    assert_eq!(super::listed(&report), ["warning user < grant automatic"]);
    assert_eq!(report["warnings"].as_array().unwrap().len(), 1);
    assert_eq!(report["warnings"][0]["location"]["line"], 1);
}

#[test]
fn nothing_is_run_read_or_written() {
    let main = r#"
        terraform {
          backend "http" { address = "http://127.0.0.1:1/state" }
        }
        variable "secret" { sensitive = true }
        data "external" "run" { program = ["touch", "ran"] }
        data "terraform_remote_state" "other" {
          backend = "local"
          config  = { path = "missing.tfstate" }
        }
        resource "terraform_data" "grant" { input = data.external.run.result.key }
        resource "terraform_data" "user" {
          triggers_replace = [data.external.run.result.key, var.secret]
          provisioner "local-exec" { command = "touch ran" }
        }
    "#;
    let sandbox = project(&[]);
    sandbox.write("main.tf", main);
    sandbox.ok("init -backend=false");
    sandbox.write("terraform.tfstate", "not a state");
    let files = || std::fs::read_dir(&sandbox.dir).unwrap().count();
    let before = files();
    for flags in ["", "-json", "-sarif", "-diff"] {
        sandbox.run(&format!("check -var secret=hunter2 {flags}")).exits(2).omits("hunter2");
    }
    assert_eq!((files(), sandbox.read("main.tf")), (before, main.into()));
}

#[test]
fn a_comment_silences_its_own_finding_and_no_other() {
    let main = [
        &grant("a", "\"k\""),
        &grant("b", "\"k\""),
        "# trueup:ignore team.first terraform_data.a -- it is slow\n# Another comment.\n",
        &user("one", "\"k\""),
        "resource \"terraform_data\" \"all\" { triggers_replace = \"k\" } // trueup:ignore team.first\n",
        "# trueup:ignore team.first\n\n",
        &user("text", "[\"k\", \"# trueup:ignore team.first\"]"),
        "# trueup:ignore team.frist\n",
        &grant("typo", "\"other\""),
    ];
    let json = r#"{"resource": {"terraform_data": {"json": {"//": "trueup:ignore team.first", "triggers_replace": "k"}}}}"#;
    let sandbox = project(&[("main.tf", &main.concat()), ("more.tf.json", json)]);
    let left =
        ["warning one < b automatic", "warning text < a automatic", "warning text < b automatic"];
    assert_eq!(orders(&sandbox, ""), left);
    sandbox.run("check -consolidate-warnings=false").says(&[
        "Comments silence 5.",
        "Comment silences nothing on main.tf line 13",
        "No rule has the id \"team.frist\"",
    ]);
    sandbox.ok("check -fix");
    assert_eq!(sandbox.read("main.tf").matches("terraform_data.a,").count(), 1);
}

#[test]
fn bad_input_gets_the_command_to_run() {
    Sandbox::empty().fails("check", &["No configuration files", "trueup -chdir=DIR check"]);
    let init = ["`trueup init -backend=false`"];
    Sandbox::new("resource \"random_pet\" \"a\" {}").fails("check", &init);
    let remote = "module \"a\" { source = \"git::file:///nowhere\" }";
    Sandbox::new(remote).fails("check", &init);
    Sandbox::new("output \"a\" { value = var.missing }").fails("check", &["main.tf line 1"]);
    let sandbox = Sandbox::new("variable \"n\" { type = number }");
    sandbox.fails("check -var n=text", &["var.n"]);
    sandbox.fails("check -json -sarif", &["-json cannot be used with -sarif"]);
    sandbox.fails("check -fix -pulumi-export=x", &["-pulumi-export cannot be used with -fix"]);
    sandbox.trueup("check").env("TF_VAR_n", "1").ran().exits(0);
}

#[test]
fn calls_with_the_same_arguments_give_one_name() {
    let traced = "lower(\"${terraform_data.base.id}-${var.a}\")";
    let main = [
        "variable \"a\" {}\nvariable \"b\" {}\nresource \"terraform_data\" \"base\" {}\n",
        &grant("grant", "\"x/${substr(lower(var.a), 0, 8)}\""),
        &user("same", "\"x/${substr(lower(var.a), 0, 8)}\""),
        &user("other_function", "\"x/${substr(upper(var.a), 0, 8)}\""),
        &user("other_variable", "\"x/${substr(lower(var.b), 0, 8)}\""),
        &user("other_number", "\"x/${substr(lower(var.a), 0, 9)}\""),
        &grant("traced", &format!("\"y/${{{traced}}}\"")),
        &user("traced_too", &format!("\"y/${{{traced}}}\"")),
        &grant("random", "lower(uuid())"),
        &user("random_too", "lower(uuid())"),
        &grant("picked", "lower(var.a == 1 ? \"a\" : \"b\")"),
        &user("picked_otherwise", "lower(var.a == 2 ? \"c\" : \"d\")"),
    ];
    let sandbox = project(&[("main.tf", &main.concat())]);
    let expected = ["warning same < grant automatic", "warning traced_too < traced automatic"];
    assert_eq!(orders(&sandbox, ""), expected);
}
