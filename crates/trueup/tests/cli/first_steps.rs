//! A newcomer's errors: an uninitialized folder, a mistyped command, and a silent service.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;

use crate::sandbox::{Runnable, SIMPLE, Sandbox};

const TWO_PROVIDERS: &str = r#"
variable "name" {}
resource "null_resource" "a" {}
resource "local_file" "b" {
  filename = var.name
  content  = ""
}
"#;

#[test]
fn a_folder_without_its_providers_gets_one_error_and_no_question() {
    let sandbox = Sandbox::new(TWO_PROVIDERS);
    let refuses = |words: &[&str]| {
        for command in ["validate", "check", "plan", "apply"] {
            let ran = sandbox.fails(command, words).omits("Enter a value");
            assert_eq!(ran.err.matches("Error:").count(), 1, "{}", ran.err);
        }
    };
    let names = "hashicorp/local or hashicorp/null";
    refuses(&["Inconsistent dependency lock file", names, "trueup init"]);
    sandbox.ok("init -backend=false").says(&["trueup check"]);
    sandbox.trueup("plan").fed("made\n").exits(0).says(&["Enter a value", "2 to add"]);
    std::fs::remove_dir_all(sandbox.path(".terraform")).unwrap();
    refuses(&["Required plugins are not installed", "hashicorp/local", "hashicorp/null"]);
}

#[test]
fn a_folder_without_its_modules_gets_no_question() {
    let main = "variable \"name\" {}\nmodule \"m\" { source = \"git::https://example.invalid/m\" }";
    Sandbox::new(main).fails("plan", &["Module not installed"]).omits("Enter a value");
}

#[test]
fn a_command_without_its_group_is_recognised() {
    let sandbox = Sandbox::empty();
    sandbox.fails("list", &[r#"Did you mean "state list" or "workspace list"?"#]);
    sandbox.fails("state everything", &["trueup state -help"]);
}

#[test]
fn apply_destroy_ends_as_in_opentofu() {
    let (line, last) = ("apply -destroy -auto-approve", "Apply complete! Resources: 0 added");
    Sandbox::applied(SIMPLE).tofu(line).exits(0).says(&[last]);
    Sandbox::applied(SIMPLE).ok(line).says(&[last, "1 destroyed"]);
    let stream = Sandbox::applied(SIMPLE).ok(&format!("{line} -json")).out;
    assert!(stream.contains(r#""operation":"destroy""#), "{stream}");
}

/// The first line on the standard error of a command whose service, at `HOST`, never answers.
fn first_notice(main: &str, line: &str) -> String {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = silent.local_addr().unwrap().to_string();
    let sandbox = Sandbox::new(&main.replace("HOST", &host));
    let mut running =
        sandbox.trueup(line).env("AWS_ENDPOINT_URL", format!("http://{host}")).started();
    BufReader::new(running.child.stderr.take().unwrap()).lines().next().unwrap().unwrap()
}

#[test]
fn a_wait_to_connect_to_a_backend_is_named() {
    let main = r#"terraform {
      backend "pg" { conn_str = "postgres://user@HOST/states?sslmode=disable" }
    }"#;
    let notice = first_notice(main, "init");
    assert!(notice.starts_with("Still waiting for the pg backend to answer"), "{notice}");
}

#[test]
fn a_wait_for_a_key_is_named() {
    let main = r#"terraform {
      encryption {
        key_provider "aws_kms" "k" {
          kms_key_id                  = "key"
          key_spec                    = "AES_256"
          region                      = "us-east-1"
          access_key                  = "test"
          secret_key                  = "test"
          skip_metadata_api_check     = true
        }
        method "aes_gcm" "m" { keys = key_provider.aws_kms.k }
        state { method = method.aes_gcm.m }
      }
    }"#;
    let notice = first_notice(main, "apply -auto-approve");
    assert!(notice.starts_with("Still waiting for AWS KMS to answer"), "{notice}");
}
