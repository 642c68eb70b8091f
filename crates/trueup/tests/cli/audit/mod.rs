//! `trueup check`. Only the tests of the AWS rules need a plugin; the others use a pack of their own.

mod aws;
mod export;
mod fixing;
mod order;

use serde_json::Value;

use crate::sandbox::Sandbox;

/// A rule: a resource that is triggered by a text depends on those that have that text as input.
const PACK: &str = r#"
[[order]]
id = "team.first"
reason = "A user needs its grant."
first = ["terraform_data.input"]
then = ["terraform_data.triggers_replace"]
"#;

fn grant(name: &str, key: &str) -> String {
    format!("resource \"terraform_data\" \"{name}\" {{\n  input = {key}\n}}\n")
}

fn user(name: &str, key: &str) -> String {
    format!("resource \"terraform_data\" \"{name}\" {{\n  triggers_replace = {key}\n}}\n")
}

fn project(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::empty();
    sandbox.write("trueup.toml", "packs = ['team.toml']");
    sandbox.write("team.toml", PACK);
    files.iter().for_each(|(name, text)| sandbox.write(name, text));
    sandbox.ok("init");
    sandbox
}

/// Each finding as `SEVERITY ADDRESS < RELATED FIX`, with the built-in type left out.
fn listed(report: &Value) -> Vec<String> {
    let findings = report["findings"].as_array().unwrap().iter().filter(|it| it["kind"] == "order");
    let mut lines: Vec<String> = findings
        .map(|it| {
            format!("{} {} < {} {}", it["severity"], it["address"], it["related"][0], it["remedy"])
        })
        .map(|line| line.replace('"', "").replace("terraform_data.", ""))
        .collect();
    lines.sort();
    lines
}

#[track_caller]
fn orders(sandbox: &Sandbox, flags: &str) -> Vec<String> {
    listed(&sandbox.ok(&format!("check -json -fail-on=never {flags}")).json())
}
