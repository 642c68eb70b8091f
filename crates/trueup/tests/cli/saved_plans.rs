use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::sandbox::{APPLY, Runnable, SIMPLE, STATE, Sandbox};

#[test]
fn a_saved_plan_is_private_and_applies_after_the_sources_change() {
    let sandbox = Sandbox::new(
        r#"variable "word" {}
        module "m" { source = "./m" }
        resource "terraform_data" "left_out" {}
        output "at" { value = "${var.word} ${module.m.made} ${plantimestamp()}" }"#,
    );
    let module = "resource \"terraform_data\" \"a\" { input = \"made\" }\n\
                  output \"made\" { value = terraform_data.a.output }";
    sandbox.write("m/main.tf", module);
    sandbox.write("p", "an older file that anyone may read");
    let planned = sandbox.ok("plan -out=p -var=word=planned -exclude=terraform_data.left_out").out;
    assert_eq!(fs::metadata(sandbox.path("p")).unwrap().permissions().mode() & 0o777, 0o600);

    fs::remove_dir_all(sandbox.path("m")).unwrap();
    sandbox.write("main.tf", "not even valid");
    sandbox.write("terraform.tfvars", "word = \"later\"");
    assert!(planned.contains(&sandbox.ok("show p").out));
    let json = sandbox.ok("show -json -plan=p").json();
    assert_eq!(json["variables"]["word"]["value"], "planned");
    assert_eq!(json["configuration"]["root_module"]["module_calls"]["m"]["source"], "./m");
    let at = format!("at = \"planned made {}\"", json["timestamp"].as_str().unwrap());
    sandbox.ok("apply p").says(&["1 added", &at]).omits("Enter a value");
}

#[test]
fn a_stale_plan_is_refused_whoever_changed_the_state() {
    let sandbox = Sandbox::new(SIMPLE);
    sandbox.ok("plan -out=first");
    sandbox.ok("apply first");
    sandbox.fails("apply first", &["Saved plan is stale"]);
    sandbox.ok("plan -out=second -var=word=two");
    sandbox.tofu("apply -auto-approve -var=word=three").exits(0);
    let state = sandbox.read(STATE);
    sandbox.fails("apply second", &["Saved plan is stale", "Make a new plan"]);
    assert_eq!(sandbox.read(STATE), state);
}

#[test]
fn flags_cannot_change_a_saved_plan() {
    let sandbox = Sandbox::new(SIMPLE);
    sandbox.ok("plan -out=p -var=word=two");
    sandbox.fails("apply -var=word=other p", &["Mismatch between input and plan variable value"]);
    sandbox.fails("apply -destroy p", &["not planned with -destroy"]);
    sandbox.ok("apply -var=word=two -target=a.b p").says(&["-target has no effect", "1 added"]);
    sandbox.ok("plan -destroy -out=p");
    sandbox.ok("apply -destroy p").says(&["1 destroyed"]);
}

#[test]
fn an_ephemeral_value_is_not_saved_and_must_be_given_again() {
    let sandbox = Sandbox::new(
        r#"variable "token" {
          ephemeral = true
          default   = "unset"
        }
        resource "terraform_data" "a" {
          provisioner "local-exec" { command = "printf ${var.token} > used" }
        }"#,
    );
    sandbox.ok("plan -out=p -var=token=first-secret");
    assert!(!sandbox.read("p").contains("first-secret"));
    sandbox.fails("apply p", &["var.token", "ephemeral"]);
    sandbox.trueup("apply p").env("TF_VAR_token", "second-secret").ran().exits(0).omits("-secret");
    assert_eq!(sandbox.read("used"), "second-secret");
    assert!(!sandbox.read(STATE).contains("-secret"));
}

#[test]
fn a_file_that_is_no_whole_plan_of_this_format_is_refused() {
    let sandbox = Sandbox::new(SIMPLE);
    sandbox.ok("plan -out=p");
    let plan = sandbox.read("p");
    for (content, words) in [
        (plan[..plan.len() / 2].to_owned(), "is damaged"),
        (plan[..13].to_owned(), "is damaged"),
        (plan.replace("one", "two"), "is damaged"),
        (plan.replacen("plan 2", "plan 9", 1), "in format 9"),
        (String::new(), "is not a saved plan"),
    ] {
        sandbox.write("bad", content);
        sandbox.fails("apply bad", &[words]);
    }
    sandbox.fails("apply absent", &["Cannot read the plan absent"]);
    sandbox.tofu("plan -out=theirs").exits(0);
    sandbox.fails("apply theirs", &["OpenTofu"]);
    sandbox.fails("show theirs", &["OpenTofu"]);
    assert!(!sandbox.path(STATE).exists());
}

#[test]
fn a_failed_plan_replaces_an_older_one_and_cannot_be_applied() {
    let sandbox = Sandbox::new(&format!(
        "{SIMPLE} output \"n\" {{ value = substr(var.word, 3, 1) == \"\" ? 1 : tonumber(var.word) }}"
    ));
    sandbox.ok("plan -out=p");
    sandbox.fails("plan -out=p -var=word=longer -detailed-exitcode", &["tonumber"]);
    assert_eq!(sandbox.ok("show -json p").json()["errored"], true);
    sandbox.fails("apply p", &["Cannot apply incomplete plan"]);
}

#[test]
fn a_plan_is_never_written_over_the_state() {
    let sandbox = Sandbox::new(SIMPLE);
    sandbox.ok(APPLY);
    sandbox.fails("plan -out=./terraform.tfstate", &["is the state"]);
    sandbox.fails("plan -out=absent/p", &["Cannot write the plan absent/p"]);
    sandbox.ok("plan -out=/dev/null -detailed-exitcode");
}
