//! A project's own pack, and the commands that show rules and order.

use crate::sandbox::{APPLY, Sandbox};

/// The report is slow to write, and nothing tells OpenTofu that the reader needs it.
const STACK: &str = r#"
resource "time_sleep" "slow" { create_duration = "1s" }
resource "local_file" "report" {
  filename = "report.txt"
  content  = time_sleep.slow.id
}
resource "null_resource" "reader" {
  for_each = toset(["a \"b\" <c>"])
  triggers = { reads = "report.txt" }
  provisioner "local-exec" { command = "cat report.txt" }
}
"#;
const PACK: &str = r#"
[[order]]
id = "team.file-first"
reason = "A command needs the file that it reads."
first = ["local_file.filename"]
then = ["null_resource.triggers.reads", "null_resource.gone"]

[[order]]
id = "team.too-new"
reason = "It names a type that this provider lacks."
first = ["local_folder.path"]
then = ["local_file.filename"]
"#;

fn with_pack() -> Sandbox {
    let sandbox = Sandbox::initialized(STACK);
    sandbox.write("trueup.toml", "packs = ['rules/team.toml']");
    sandbox.write("rules/team.toml", PACK);
    sandbox
}

#[test]
fn a_projects_pack_orders_a_real_apply_also_from_a_saved_plan() {
    with_pack().fails(&format!("{APPLY} -rules=off"), &["report.txt"]);
    let sandbox = with_pack();
    sandbox
        .ok("plan -out=saved")
        .says(&["team.file-first: A command needs", "first create local_file.report"]);
    sandbox.write("rules/team.toml", "");
    sandbox.ok("apply saved").says(&["3 added"]);
}

#[test]
fn the_graph_marks_inferred_edges_and_keeps_users_text_as_text() {
    let sandbox = with_pack();
    let dot = sandbox.ok("graph").says(&[
        r#"n0 -> n1 [label = "inferred by team.file-first""#,
        r#"null_resource.reader[\"a \\\"b\\\" <c>\"]"#,
        "n2 -> n0 }",
    ]);
    assert!(dot.out.starts_with("digraph {"), "{}", dot.out);
    let mermaid = sandbox.ok("graph -format=mermaid");
    mermaid.says(&[r#"n0 ==>|"inferred by team.file-first"| n1"#, "#60;c#62;"]).omits("<c>");
}

#[test]
fn rules_are_listed_with_what_the_providers_lack() {
    let sandbox = with_pack();
    sandbox.ok("rules").says(&[
        "aws.function-grants A function needs",
        "(skipped in part: the provider lacks null_resource.gone)",
        "(skipped: the provider lacks local_folder)",
    ]);
    sandbox
        .ok("rules team.file-first")
        .says(&["pack rules/team.toml", "first local_file.filename"]);
    sandbox.fails("rules team.file-frist", &["Did you mean \"team.file-first\""]);
    Sandbox::empty().ok("rules").says(&["aws.function-grants", "none was checked"]);
}

#[test]
fn a_malformed_pack_stops_a_plan_with_its_line() {
    let sandbox = with_pack();
    sandbox.write("rules/team.toml", PACK.replace("local_file.filename", "local_file..filename"));
    sandbox.fails("plan", &["on rules/team.toml line 5", "is not an attribute path"]);
}

#[test]
fn the_real_providers_have_every_type_and_attribute_in_the_embedded_packs() {
    let sandbox = Sandbox::initialized("provider \"aws\" {}\nprovider \"kubernetes\" {}");
    let listing = sandbox.ok("rules -json").json();
    assert_eq!(listing["checked_providers"].as_array().unwrap().len(), 2);
    let rules = listing["rules"].as_array().unwrap();
    let lacking: Vec<_> = rules.iter().filter(|rule| rule["status"] != "on").collect();
    assert!(lacking.is_empty(), "{lacking:#?}");
    assert_eq!(listing["definitions_lack"], serde_json::json!([]));
}
