use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::interrupts::{SLOW, in_flight};
use crate::sandbox::{APPLY, LOCK_FILE, Sandbox, signal, tools};

const NULL: &str = "resource \"null_resource\" \"a\" {}\n";

/// Installs a shell script in place of the null provider. `$REAL` is the real one.
fn install(sandbox: &Sandbox, script: &str) {
    let only = |dir: std::path::PathBuf| fs::read_dir(dir).unwrap().next().unwrap().unwrap().path();
    let plugins = tools().join("env/plugins");
    let package = only(only(plugins.join("registry.opentofu.org/hashicorp/null")));
    let files = fs::read_dir(&package).unwrap().map(|entry| entry.unwrap().path());
    let real =
        files.into_iter().find(|it| it.to_string_lossy().contains("terraform-provider")).unwrap();
    let name = format!("mirror/{}", real.strip_prefix(plugins).unwrap().display());
    sandbox.write(&name, format!("#!/bin/sh\nREAL='{}'\n{script}\n", real.display()));
    fs::set_permissions(sandbox.path(&name), Permissions::from_mode(0o755)).unwrap();
    _ = fs::remove_file(sandbox.path(LOCK_FILE));
    sandbox.ok("init -plugin-dir=mirror");
}

#[test]
fn a_provider_that_crashes_is_named_and_what_was_created_stays() {
    let sandbox = Sandbox::initialized(SLOW);
    let (mut apply, provider) = in_flight(&sandbox);
    signal(provider, libc::SIGKILL);
    apply.wait().fails(&["Provider crashed", "hashicorp/time"]);
    assert_eq!(sandbox.tofu("state list").out, "terraform_data.first\n");
}

#[test]
fn a_crash_report_is_quoted_without_its_secrets() {
    let sandbox = Sandbox::new(
        r#"resource "null_resource" "a" {
          triggers = { key = sensitive("s3cr3t-value") }
          provisioner "local-exec" { command = "kill -9 $(cat pid)" }
        }
        resource "null_resource" "b" { depends_on = [null_resource.a] }"#,
    );
    install(&sandbox, "\"$REAL\" & echo $! > pid; wait; echo 'panic: bad s3cr3t-value' >&2");
    sandbox.fails(APPLY, &["Provider crashed", "panic: bad (sensitive value)"]).omits("s3cr3t");
    assert_eq!(sandbox.listed(), ["null_resource.a"]);
}

#[test]
fn a_provider_that_cannot_start_is_named() {
    let sandbox = Sandbox::new(NULL);
    install(&sandbox, "echo 'missing library' >&2; exit 3");
    sandbox.fails("plan", &["hashicorp/null", "missing library"]);
}

#[test]
fn a_provider_that_breaks_its_contract_is_named_and_what_was_created_stays() {
    // No released provider does this on demand, so changing a file makes this one alter its plan.
    let sandbox = Sandbox::initialized(
        r#"resource "local_file" "first" {
          filename = "read"
          content  = "after"
        }
        resource "null_resource" "second" {
          triggers   = { text = file("read") }
          depends_on = [local_file.first]
        }"#,
    );
    sandbox.write("read", "before");
    sandbox.fails(APPLY, &["inconsistent final plan", "hashicorp/null"]);
    assert_eq!(sandbox.listed(), ["local_file.first"]);
}

#[test]
fn each_command_starts_a_provider_once_and_readers_start_none() {
    let sandbox = Sandbox::new(NULL);
    install(&sandbox, "echo >> launches; exec \"$REAL\"");
    for (line, launches) in [
        ("validate", 1),
        ("plan -out=p", 1),
        ("show -json p", 0),
        ("apply p", 1),
        ("show", 0),
        ("providers schema -json", 0),
        ("destroy -auto-approve", 1),
    ] {
        sandbox.write("launches", "");
        sandbox.ok(line);
        assert_eq!(sandbox.read("launches").len(), launches, "{line}");
    }
}

#[test]
fn a_saved_plan_is_refused_with_another_package_of_its_provider() {
    let sandbox = Sandbox::new(NULL);
    install(&sandbox, "exec \"$REAL\"");
    sandbox.ok("plan -out=p");
    install(&sandbox, "exec \"$REAL\" # rebuilt");
    sandbox.fails("apply p", &["another package of hashicorp/null"]).omits("Creating");
}
