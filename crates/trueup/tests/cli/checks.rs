//! Checks, through a project's own pack.

use crate::sandbox::{APPLY, Sandbox};

const PACK: &str = r#"
[[check]]
id = "own.size"
reason = "Disks are small."
fix = "Shrink it."
severity = "error"
test = [
  { values = ["terraform_data.input.disks.size"], must.be_at_most = 10 },
  { values = ["terraform_data.input.file"], must = "exist" },
]
"#;
const ROOT: &str = r#"locals {
  usual = [{ size = 1 }]
  more = [
    { size = 2 },
    merge({ size = 3 }, {
      size = 4711
    }),
  ]
}
module "m" {
  source = "./m"
  disks  = concat(local.usual, local.more)
}
"#;
const MODULE: &str = r#"variable "disks" {}
resource "terraform_data" "d" { input = { disks = var.disks } }
"#;

fn project(main: &str) -> Sandbox {
    let sandbox = Sandbox::new(main);
    sandbox.write("m/main.tf", MODULE);
    sandbox.write("own.toml", PACK);
    sandbox.write("trueup.toml", "packs = ['own.toml']");
    sandbox.ok("init");
    sandbox
}

#[test]
fn a_finding_points_through_variables_and_locals_at_the_value() {
    let sandbox = project(ROOT);
    let words = ["input.disks[2].size of module.m.terraform_data.d is 4711", "on main.tf line 6"];
    sandbox
        .fails(APPLY, &words)
        .complains(&["Shrink it.", r#"off = ["own.size"]"#])
        .omits("Creating");
    sandbox.ok("plan -rules=off");

    sandbox.write("own.toml", PACK.replace("error", "warning"));
    sandbox.ok("plan -out=saved");
    let plan = sandbox.ok("show -json saved").json();
    let found = &plan["trueup"]["violations"][0];
    assert_eq!(found["rule"], "own.size");
    assert_eq!(found["address"], "module.m.terraform_data.d");
    assert_eq!(found["path"].to_string(), r#"["input","disks",2,"size"]"#);
    assert_eq!(found["location"].to_string(), r#"{"column":14,"file":"main.tf","line":6}"#);
}

#[test]
fn a_sensitive_value_is_shown_neither_in_the_message_nor_in_the_source() {
    let sandbox = project(&ROOT.replace("4711", "sensitive(4711)"));
    sandbox.fails("plan", &["is (sensitive value)", "on main.tf line 6"]).omits("4711");
}

const UPLOAD: &str = r#"
resource "terraform_data" "first" {}
resource "terraform_data" "upload" {
  input      = { file = "package" }
  depends_on = [terraform_data.first]
}
"#;

#[test]
fn a_saved_plan_whose_file_is_gone_changes_nothing() {
    let sandbox = project(UPLOAD);
    sandbox.write("package", "code");
    sandbox.ok("plan -out=saved");
    std::fs::remove_file(sandbox.path("package")).unwrap();
    sandbox.fails("apply saved", &["which does not exist", "on main.tf line 4"]).omits("Creating");
}

#[test]
fn a_file_may_be_built_between_the_plan_and_its_apply() {
    let sandbox = project(UPLOAD);
    sandbox.ok("plan -out=saved").says(&["Warning", "which does not exist"]);
    sandbox.fails(APPLY, &["which does not exist"]).omits("Creating");
    sandbox.write("package", "code");
    sandbox.ok("apply saved").says(&["2 added"]);
}

#[test]
fn a_file_may_be_built_by_an_earlier_step() {
    let builder = "{\n  provisioner \"local-exec\" { command = \"touch package\" }\n}";
    project(&UPLOAD.replace("{}", builder)).ok(APPLY).says(&["2 added"]);
}

const UNIQUE: &str = r#"
[[check]]
id = "own.unique"
reason = "A name stands for one object."
fix = "Rename one."
severity = "error"
test = [{ values = ["terraform_data = {triggers_replace:account}"], must = "be_unique" }]
"#;

#[test]
fn parts_of_one_unknown_value_are_one_name_only_if_they_are_the_same_part() {
    let sandbox = project("");
    sandbox.write("own.toml", UNIQUE);
    let plan = |first: &str, second: &str| {
        let block = |name| format!("resource \"terraform_data\" \"{name}\"");
        let [names, a, b] = ["names", "a", "b"].map(block);
        let main = format!(
            "{names} {{ input = jsondecode(timestamp()) }}\nlocals {{ all = terraform_data.names.output }}\n\
             {a} {{ triggers_replace = {first} }}\n{b} {{ triggers_replace = {second} }}\n"
        );
        sandbox.write("main.tf", main);
        sandbox.run("plan")
    };
    for (first, second) in [
        ("local.all.api", "local.all.jobs"),
        ("local.all[0]", "local.all[1]"),
        ("local.all.api", "local.all.API"),
        (r#"local.all["a/b"]"#, r#"local.all["a:b"]"#),
        (r#"local.all["a.b"]"#, "local.all.a.b"),
        (r#"try(local.all.name, "a")"#, r#"try(local.all.name, "b")"#),
    ] {
        plan(first, second).exits(0).omits("own.unique");
    }
    plan("local.all.api", r#"local.all["api"]"#).fails(&["stands for the same object"]);
}

#[test]
fn an_escaped_backslash_in_a_pattern_is_a_backslash() {
    let sandbox = project(r#"resource "terraform_data" "a" { input = "CORP\\deploy" }"#);
    let pack = |test: &str| UNIQUE[..UNIQUE.find("test =").unwrap()].to_owned() + test;
    let value = r"test = [{ values = ['terraform_data.input'], must.match = '^CORP\\deploy$' }]";
    sandbox.write("own.toml", pack(value));
    sandbox.ok("plan");
    let condition =
        r"test = [{ values = ['terraform_data.input if input ~ \\d'], must = 'be_unset' }]";
    sandbox.write("own.toml", pack(condition));
    sandbox.fails("plan", &["input of terraform_data.a is set"]);
}
