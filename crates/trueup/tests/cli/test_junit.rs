//! `test -junit-xml`, read back by Python's XML parser.

use serde_json::{Value, json};

use crate::sandbox::{Runnable, Sandbox};

const AS_JSON: &str = r#"
import json, xml.etree.ElementTree as tree
def plain(it):
    return {"tag": it.tag, "text": it.text, "in": [plain(child) for child in it], **it.attrib}
print(json.dumps(plain(tree.parse("report.xml").getroot())))
"#;

fn report(sandbox: &Sandbox) -> Value {
    sandbox.command("python3", "-c").arg(AS_JSON).ran().exits(0).json()
}

#[test]
fn each_run_is_a_case_and_its_text_stays_text() {
    let sandbox = Sandbox::new("variable \"n\" { default = 1 }");
    let text = r#"
run "passes" {}
run "fails" {
  assert {
    condition     = var.n == 2
    error_message = "</failure>]]> & \"quoted\" \u001b \uffff"
  }
}
run "errs" {
  assert {
    condition     = local.missing
    error_message = "No."
  }
}
run "skipped" {}"#;
    sandbox.write("<a&b>.tftest.hcl", text);
    sandbox.write("unset.tftest.hcl", "variable \"n\" {}\nrun \"a\" {}");
    sandbox.run("test -junit-xml=report.xml").exits(1).says(&["1 passed, 2 failed, 2 skipped"]);

    let report = report(&sandbox);
    let (suite, cases) = (&report["in"][0], &report["in"][0]["in"]);
    let totals = ["tag", "name", "tests", "failures", "errors", "skipped"].map(|it| &suite[it]);
    assert_eq!(json!(totals), json!(["testsuite", "<a&b>.tftest.hcl", "4", "1", "1", "1"]));
    let outcomes = [0, 1, 2, 3].map(|at| [&cases[at]["name"], &cases[at]["in"][0]["tag"]]);
    let expected =
        json!([["passes", null], ["fails", "failure"], ["errs", "error"], ["skipped", "skipped"]]);
    assert_eq!(json!(outcomes), expected);
    let message = "1 of 1 assertions failed: </failure>]]> & \"quoted\" \\x1b \u{fffd}";
    assert_eq!(cases[1]["in"][0]["message"], message);
    assert!(cases[1]["in"][0]["text"].as_str().unwrap().contains("var.n is 1"));
    assert!(cases[0]["time"].as_str().unwrap().parse::<f64>().is_ok());
    let of_file = &report["in"][1]["in"][1];
    assert_eq!(of_file["tag"], "system-err");
    assert!(of_file["text"].as_str().unwrap().contains("Required variable not set"));
}

#[test]
fn no_secret_reaches_the_report_or_the_terminal() {
    let main = r#"
variable "token" { sensitive = true }
variable "plain" { default = "" }
output "token" {
  value     = var.token
  sensitive = true
}"#;
    let text = r#"
variable "key" { sensitive = true }
variables { derived = "${var.token}-${var.key}" }
run "a" {
  variables { plain = var.key }
  assert {
    condition     = var.token == var.key || var.plain == "" || var.derived == ""
    error_message = "It is ${var.derived}."
  }
}
run "b" {
  assert {
    condition     = run.a.token == ""
    error_message = "It is ${run.a.token}."
  }
}
run "c" {
  variables { plain = tonumber(var.key) }
}"#;
    let sandbox = Sandbox::new(main);
    sandbox.write("a.tftest.hcl", text);
    let ran = sandbox.run("test -junit-xml=report.xml -var token=hunter2 -var key=swordfish");
    ran.exits(1).says(&["3 failed"]).omits("hunter2").omits("swordfish");
    let report = report(&sandbox).to_string();
    assert!(report.contains("Test assertion failed"), "{report}");
    assert!(!report.contains("hunter2") && !report.contains("swordfish"), "{report}");
}

#[test]
fn a_report_that_cannot_be_written_is_an_error() {
    let sandbox = Sandbox::new("");
    sandbox.write("a.tftest.hcl", "run \"a\" {}");
    sandbox
        .fails("test -junit-xml=missing/a.xml", &["Cannot write missing/a.xml"])
        .says(&["1 passed"]);
}
