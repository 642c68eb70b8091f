//! A planted secret must be in no output and no log.

use std::os::unix::fs::PermissionsExt;

use crate::sandbox::{APPLY, Ran, Runnable, STATE, Sandbox};

const SECRET: &str = "pl4nted-s3cret";
/// The external provider logs its program's arguments and output, and quotes its complaints.
const MAIN: &str = r#"
variable "secret" { sensitive = true }
variable "status" { default = 0 }
variable "length" { default = 1 }
data "external" "echo" {
  program = ["sh", "-c", "echo {}; echo $0 >&2; exit ${var.status}", var.secret]
}
resource "local_sensitive_file" "file" {
  filename = "file"
  content  = "key=${var.secret}"
}
resource "terraform_data" "data" {
  triggers_replace = { key = var.secret }
  provisioner "local-exec" { command = "echo ${var.secret}" }
  lifecycle {
    precondition {
      condition     = length(var.secret) > var.length
      error_message = "Too short: ${var.secret}"
    }
  }
}
output "secret" {
  value     = var.secret
  sensitive = true
}
"#;

fn logged(sandbox: &Sandbox, line: &str, suffix: &str) -> Ran {
    let mut command = sandbox.trueup(line);
    command.env("TF_LOG", "trace").env("TF_VAR_secret", format!("{SECRET}{suffix}"));
    command.fed("var.secret\nlocal_sensitive_file.file\n").omits(SECRET)
}

#[test]
fn a_planted_secret_is_in_no_output_or_log() {
    let sandbox = Sandbox::new(MAIN);
    for line in ["init", "validate", "validate -json", "plan -out=p", "show p", "graph", "apply p"]
    {
        logged(&sandbox, line, "").exits(0);
    }
    assert!(sandbox.read(STATE).contains(SECRET));
    for line in
        ["show", "output", "state list", "providers", "rules", "console", "drift", "refresh"]
    {
        logged(&sandbox, line, "").exits(0);
    }
    logged(&sandbox, "plan -var=status=1", "").fails(&["provider.external", "(sensitive value)"]);
    logged(&sandbox, "plan -var=length=99", "").fails(&["precondition"]);
    logged(&sandbox, "why local_sensitive_file.file", "-2").exits(0);
    for line in [
        "state show local_sensitive_file.file",
        "state mv -dry-run terraform_data.data terraform_data.other",
        "why -json local_sensitive_file.file",
        "drift -json",
        "plan -json",
        "taint terraform_data.data",
        "apply -auto-approve -json",
        "apply -auto-approve -verify",
    ] {
        logged(&sandbox, line, "").exits(0);
    }
    sandbox.write("file", "edited");
    logged(&sandbox, "drift", "").says(&["local_sensitive_file.file"]);
    for line in ["plan -refresh-only", "plan", APPLY, "destroy -auto-approve"] {
        logged(&sandbox, line, "-2").exits(0);
    }
}

#[test]
fn a_sensitive_key_is_in_no_output_or_log() {
    let sandbox = Sandbox::initialized(
        r#"variable "secret" { sensitive = true }
        resource "null_resource" "a" { triggers = { (var.secret) = "1" } }"#,
    );
    for (line, suffix) in [(APPLY, ""), ("plan -json", "-2"), ("destroy -auto-approve", "-2")] {
        logged(&sandbox, line, suffix).exits(0);
    }
}

#[test]
fn a_login_in_a_module_source_is_in_no_output_or_log() {
    let url = crate::server::Server::start(|_, _| Some((403, format!("{SECRET} is wrong")))).url;
    let host = url.trim_start_matches("http://");
    for source in [
        format!("git::http://ci:{SECRET}@{host}/m.git?ref=v1"),
        format!("git::http://{SECRET}@{host}/m.git"),
        format!("git::http://{host}/m.git?sshkey={SECRET}"),
        format!("git::http://{host}/m.git?{SECRET}"),
        format!("http://{host}/m.zip?t={SECRET}"),
        format!("ci:{SECRET}/m?t={SECRET}"),
    ] {
        let sandbox = Sandbox::new(&format!("module \"m\" {{\n source = \"{source}\"\n}}"));
        for line in ["init -input=false", "validate -json", "plan", "check", "check -sarif"] {
            logged(&sandbox, line, "");
        }
        logged(&sandbox, "validate", "").fails(&["on main.tf line 2"]);
    }
}

#[test]
fn a_plan_shows_a_module_source_without_its_login() {
    let source = format!("git::https://ci:{SECRET}@git.test/m.git?ref=v1");
    let sandbox = Sandbox::new(&format!("module \"m\" {{ source = \"{source}\" }}"));
    sandbox.write("m/main.tf", r#"resource "terraform_data" "a" {}"#);
    let manifest = serde_json::json!({"Modules": [{"Key": "m", "Source": source, "Dir": "m"}]});
    sandbox.write(".terraform/modules/modules.json", manifest.to_string());
    logged(&sandbox, "plan -out=p", "").exits(0);
    logged(&sandbox, "show -json p", "").says(&["git::https://git.test/m.git?ref=v1"]);
}

#[test]
fn new_files_that_hold_secrets_are_private() {
    let sandbox = Sandbox::initialized(crate::interrupts::SLOW);
    sandbox.trueup("plan -out=p").env("TF_LOG", "debug").env("TF_LOG_PATH", "log").ran().exits(0);
    let _running = crate::interrupts::in_flight(&sandbox);
    for name in ["p", "log", STATE, "terraform.tfstate.journal"] {
        let mode = sandbox.path(name).metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600, "{name}");
    }
}
