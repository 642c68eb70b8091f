//! Causes in a plan, `why`, `apply -verify` and `drift`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::sandbox::{APPLY, STATE, Sandbox};

const FILE: &str = r#"
resource "local_file" "a" {
  filename = "a.txt"
  content  = "declared"
}
"#;

/// For each address, its causes as `kind path <- upstream`.
fn causes(sandbox: &Sandbox, flags: &str) -> BTreeMap<String, Vec<String>> {
    sandbox.ok(&format!("plan -out=saved {flags}"));
    let plan = sandbox.ok("show -json saved").json();
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let dotted = |it: &Value| {
        items(&it["path"]).iter().map(|step| format!(".{}", text(step))).collect::<String>()
    };
    let brief = |cause: &Value| {
        let upstream = items(&cause["upstream"])
            .into_iter()
            .map(|it| format!(" <- {}{}", text(&it["address"]), dotted(&it)));
        text(&cause["kind"]) + &dotted(cause) + &upstream.collect::<String>()
    };
    let explained = items(&plan["trueup"]["causes"]).into_iter();
    explained
        .map(|it| (text(&it["address"]), items(&it["causes"]).iter().map(brief).collect()))
        .collect()
}

#[track_caller]
fn assert_causes(sandbox: &Sandbox, flags: &str, expected: Value) {
    assert_eq!(json!(causes(sandbox, flags)), expected);
}

fn edit(sandbox: &Sandbox, file: &str, old: &str, new: &str) {
    assert!(sandbox.read(file).contains(old), "{}", sandbox.read(file));
    sandbox.write(file, sandbox.read(file).replace(old, new));
}

#[test]
fn a_chain_leads_through_modules_to_the_edited_line() {
    let sandbox = Sandbox::new(
        r#"variable "word" { default = "one" }
locals { all = { word = var.word, other = "x" } }
module "part" {
  source = "./part"
  text   = local.all.word
}
resource "terraform_data" "last" { triggers_replace = module.part.out }
resource "terraform_data" "idle" { input = local.all.other }
"#,
    );
    sandbox.write(
        "part/main.tf",
        "variable \"text\" {}\nresource \"terraform_data\" \"first\" { input = var.text }\n\
         output \"out\" { value = terraform_data.first.output }",
    );
    sandbox.ok("init");
    sandbox.ok(APPLY);
    assert_causes(&sandbox, "", json!({}));
    sandbox.write("terraform.tfvars", "\nword = \"two\"");
    let upstream = "triggers_replace follows from module.part.terraform_data.first.output";
    sandbox
        .ok("plan -out=saved")
        .says(&[&format!("must be replaced # (cause: {upstream}, at part/main.tf:3)")]);
    sandbox.ok("plan -rules=off").omits("cause");
    sandbox.ok("why terraform_data.idle").says(&["The plan does not change terraform_data.idle."]);
    sandbox.fails("why terraform_data.lost", &["The plan has nothing at terraform_data.lost"]);
    sandbox.fails("why -plan=saved -refresh=false terraform_data.last", &["-refresh"]);

    sandbox.write("main.tf", "not a configuration");
    sandbox.ok("why -plan=saved terraform_data.last").says(&[
        upstream,
        "(forces replacement)",
        "input was edited, at main.tf:2 through var.text, at main.tf:5 through local.all, at main.tf:2 \
         through var.word, at terraform.tfvars:2",
    ]);
    let why = sandbox.ok("why -json -plan=saved terraform_data.last").json();
    assert_eq!(why["format_version"], "1.0");
    assert_eq!(why["chain"][1]["causes"][0]["location"]["line"], 2);
}

#[test]
fn a_reader_follows_only_from_the_attribute_that_it_reads() {
    let sandbox = Sandbox::applied(
        r#"
resource "terraform_data" "a" { input = { moves = "one", stays = "same" } }
resource "terraform_data" "follows" { input = terraform_data.a.input.moves }
resource "terraform_data" "edited" { input = "${terraform_data.a.input.stays}-one" }
"#,
    );
    edit(&sandbox, "main.tf", "one", "two");
    let expected = json!({
        "terraform_data.a": ["edit.input.moves"],
        "terraform_data.edited": ["edit.input"],
        "terraform_data.follows": ["upstream.input <- terraform_data.a.input.moves"],
    });
    assert_causes(&sandbox, "", expected);
}

#[test]
fn changes_of_whole_objects_have_causes() {
    let sandbox = Sandbox::applied(
        r#"
resource "terraform_data" "asked" { count = 2 }
resource "terraform_data" "fired" {
  count = 2
  lifecycle { replace_triggered_by = [terraform_data.asked[count.index]] }
}
resource "terraform_data" "tainted" {}
resource "terraform_data" "old" {}
resource "terraform_data" "here" {}
"#,
    );
    sandbox.tofu("taint terraform_data.tainted").exits(0);
    edit(&sandbox, "main.tf", "\"old\"", "\"new\"");
    edit(
        &sandbox,
        "main.tf",
        "\"here\" {}",
        "\"there\" {}\nmoved {\nfrom = terraform_data.here\nto = terraform_data.there\n}",
    );
    let expected = json!({
        "terraform_data.asked[0]": ["requested"],
        "terraform_data.asked[1]": ["requested"],
        "terraform_data.fired[0]": ["triggered <- terraform_data.asked[0]"],
        "terraform_data.fired[1]": ["triggered <- terraform_data.asked[1]"],
        "terraform_data.new": ["new"],
        "terraform_data.old": ["removed"],
        "terraform_data.tainted": ["tainted"],
        "terraform_data.there": ["moved"],
    });
    assert_causes(
        &sandbox,
        "-replace=terraform_data.asked[0] -replace=terraform_data.asked[1]",
        expected,
    );
    assert_eq!(causes(&sandbox, "-destroy")["terraform_data.old"], ["destroy"]);
}

#[test]
fn a_modules_depends_on_is_named_and_so_is_a_data_source_that_changed() {
    let sandbox = Sandbox::new(
        r#"resource "terraform_data" "gate" { input = "one" }
module "part" {
  source     = "./part"
  depends_on = [terraform_data.gate]
}"#,
    );
    sandbox.write("note.txt", "first");
    sandbox.write(
        "part/main.tf",
        "data \"local_file\" \"note\" { filename = \"note.txt\" }\n\
         resource \"terraform_data\" \"reader\" { triggers_replace = data.local_file.note.content }",
    );
    sandbox.ok("init");
    sandbox.ok(APPLY);
    sandbox.write("note.txt", "second");
    sandbox.ok("why module.part.terraform_data.reader").says(&[
        "follows from module.part.data.local_file.note.content",
        "has a new result: - content reads differently",
    ]);
    edit(&sandbox, "main.tf", "one", "two");
    sandbox.ok("why module.part.terraform_data.reader").says(&[
        "the depends_on of module.part makes it wait for terraform_data.gate, at main.tf:4",
        "defers every data source",
        "input was edited, at main.tf:1",
    ]);
}

#[test]
fn secrets_and_their_keys_stay_out() {
    let sandbox = Sandbox::applied(
        r#"
variable "secret" {
  default   = { hunter1 = "hunter1" }
  sensitive = true
}
resource "terraform_data" "a" { input = var.secret }
resource "terraform_data" "b" { input = "plain" }
"#,
    );
    edit(&sandbox, "main.tf", "hunter1", "hunter2");
    edit(&sandbox, "main.tf", "\"plain\"", "sensitive(\"plain\")");
    let expected =
        json!({ "terraform_data.a": ["edit.input"], "terraform_data.b": ["sensitivity.input"] });
    assert_causes(&sandbox, "", expected);
    sandbox.ok("why terraform_data.a").omits("hunter");
}

#[test]
fn a_plan_that_prevent_destroy_stops_is_still_explained() {
    let sandbox = Sandbox::applied(
        "resource \"terraform_data\" \"a\" {\ntriggers_replace = 1\nlifecycle { prevent_destroy = true }\n}",
    );
    edit(&sandbox, "main.tf", "1", "2");
    sandbox
        .fails("why terraform_data.a", &["cannot be destroyed"])
        .says(&["triggers_replace was edited"]);
}

#[test]
fn verify_names_what_never_settles() {
    let sandbox = Sandbox::initialized(
        r#"locals { tags = { name = "a", at = timestamp() } }
resource "terraform_data" "stamped" { input = local.tags }
resource "terraform_data" "reader" { input = terraform_data.stamped.output }
resource "terraform_data" "calm" { input = local.tags.name }
"#,
    );
    sandbox.run("apply -auto-approve -verify").exits(2).says(&[
        "Apply complete! Resources: 3 added",
        "Will never settle: terraform_data.reader terraform_data.stamped terraform_data.reader will",
        "input.at gets a new value in every run from timestamp(), at main.tf:1",
    ]);
    edit(&sandbox, "main.tf", "timestamp()", "\"now\"");
    sandbox.ok("plan -out=saved");
    sandbox.ok("apply -verify saved").says(&["Verified."]);
    sandbox.fails("apply -verify -destroy", &["-verify", "-destroy"]);
}

#[test]
fn verify_tells_a_fight_from_what_needs_another_apply() {
    let rival =
        FILE.replace("\"a\"", "\"b\"").replace("\"declared\"", "\"not ${local_file.a.content}\"");
    let reader = "resource \"terraform_data\" \"late\" { input = fileexists(\"b.txt\") }";
    let sandbox = Sandbox::initialized(&format!("{FILE}{rival}"));
    sandbox
        .run("apply -auto-approve -verify")
        .exits(2)
        .says(&["Will never settle: local_file.a", "writes the same thing"]);

    let writer = "resource \"local_file\" \"b\" {\nfilename = \"b.txt\"\ncontent = terraform_data.late.id\n}";
    let sandbox = Sandbox::initialized(&format!("{reader}\n{writer}"));
    let ran = sandbox.run("apply -auto-approve -verify").exits(2);
    ran.says(&["May settle with another apply: terraform_data.late", "through fileexists()"])
        .omits("never");
}

#[test]
fn drift_is_reported_and_an_edit_is_not() {
    let sandbox = Sandbox::applied(FILE);
    sandbox.ok("drift").says(&["No drift found.", "Not observed:"]);
    edit(&sandbox, "main.tf", "declared", "edited");
    sandbox.ok("drift").says(&["1 pending change"]);

    let state = sandbox.read(STATE);
    std::fs::remove_file(sandbox.path("a.txt")).unwrap();
    sandbox.run("drift").exits(2).says(&["Drift found.", "local_file.a: deleted"]);
    let report = sandbox.run("drift -json").exits(2).json();
    assert_eq!(report["format_version"], "1.0");
    assert_eq!(
        report["drifted"],
        json!([{ "address": "local_file.a", "deleted": true, "paths": [] }])
    );
    assert_causes(&sandbox, "", json!({ "local_file.a": ["drift"] }));
    assert_eq!(sandbox.read(STATE), state);
    assert!(!sandbox.path("a.txt").exists());
}
