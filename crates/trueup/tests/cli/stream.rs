//! `-json` on the commands that plan and apply, beside OpenTofu's.

use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox};
use crate::twins::Twins;

const FIRST: &str = r#"
variable "word" { default = "one" }
resource "terraform_data" "a" { input = var.word }
resource "terraform_data" "b" {
  for_each         = toset(var.word == "one" ? ["x", "y"] : ["x"])
  triggers_replace = terraform_data.a.output
  input            = sensitive("hunter2")
  provisioner "local-exec" { command = "echo hi; test ${var.word} != bad" }
}
output "plain" { value = [terraform_data.a.output] }
output "secret" {
  value     = "hunter2"
  sensitive = true
}
"#;
const SECOND: &str = r#"
resource "terraform_data" "c" { input = "bad" }
resource "terraform_data" "i" {}
moved {
  from = terraform_data.a
  to   = terraform_data.c
}
import {
  to = terraform_data.i
  id = "i-1"
}
removed {
  from = terraform_data.b
  lifecycle { destroy = false }
}
"#;

/// Sorts the messages, and drops the parts that vary between runs or between the two engines.
fn messages(ran: Ran) -> Vec<String> {
    assert_eq!(ran.err, "");
    let ran = ran.omits("hunter2");
    let steady = |line: &str| {
        let mut message: Value = serde_json::from_str(line).unwrap();
        let time = message["@timestamp"].take();
        assert!(time.as_str().unwrap().parse::<jiff::Timestamp>().is_ok(), "{line}");
        let text = message["@message"].as_str().unwrap().split(" after ").next().unwrap();
        message["@message"] = text.split(" [id=").next().into();
        for name in ["/hook/id_value", "/hook/elapsed_seconds"] {
            message.pointer_mut(name).map(Value::take);
        }
        match message["type"].as_str().unwrap() {
            "version" => message["ui"].to_string(),
            "diagnostic" => {
                json!([message["@level"], message["diagnostic"]["address"]]).to_string()
            }
            _ => message.to_string(),
        }
    };
    let mut all: Vec<_> = ran.out.lines().map(steady).collect();
    all.sort();
    all
}

#[track_caller]
fn compare(twins: &Twins, line: &str, code: i32) {
    let (command, rest) = line.split_once(' ').unwrap_or((line, ""));
    let (ours, theirs) = twins.run(&format!("{command} -json {rest}"), code);
    let (ours, theirs) = (messages(ours), messages(theirs));
    assert!(ours == theirs, "{line}\nours:\n{}\ntheirs:\n{}", ours.join("\n"), theirs.join("\n"));
}

#[test]
fn the_stream_is_that_of_opentofu() {
    let twins = Twins::new(FIRST);
    compare(&twins, "apply", 1);
    compare(&twins, "plan -detailed-exitcode", 2);
    compare(&twins, "apply -auto-approve", 0);
    compare(&twins, "refresh", 0);
    compare(&twins, "plan -replace=terraform_data.a", 0);
    compare(&twins, "apply -auto-approve -var=word=bad", 1);
    twins.write("main.tf", SECOND);
    compare(&twins, "plan -out=p", 0);
    compare(&twins, "apply p", 0);
    compare(&twins, "destroy -auto-approve", 0);
}

#[test]
fn drift_and_ephemeral_resources_are_reported() {
    let twins = Twins::new(
        r#"
        ephemeral "random_password" "p" { length = 8 }
        resource "local_file" "f" {
          filename   = "f"
          content    = "text"
          depends_on = [ephemeral.random_password.p]
        }"#,
    );
    twins.run("init", 0);
    compare(&twins, "apply -auto-approve", 0);
    twins.write("f", "edited");
    compare(&twins, "plan", 0);
}

#[test]
fn a_stream_asks_nothing_and_keeps_users_text_on_its_line() {
    let sandbox = Sandbox::new("variable \"v\" {}\noutput \"o\" { value = \"a\\n\\u001b\" }");
    let asked = sandbox.run("plan -json").exits(1).says(&["No value for required variable"]);
    assert_eq!(messages(asked).len(), 2);
    let out = sandbox.ok("apply -json -auto-approve -var=v=1").out;
    let last: Value = serde_json::from_str(out.lines().last().unwrap()).unwrap();
    assert_eq!(last["outputs"]["o"]["value"], "a\n\u{1b}");
}
