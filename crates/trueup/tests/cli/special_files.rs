//! Pipes and devices where a file is expected.

use std::os::unix::fs::symlink;

use crate::sandbox::{LOCK_FILE, Runnable, SIMPLE, STATE, Sandbox, TRUEUP};

fn make_pipe(sandbox: &Sandbox, name: &str) {
    std::fs::create_dir_all(sandbox.path(name).parent().unwrap()).unwrap();
    _ = std::fs::remove_file(sandbox.path(name));
    sandbox.command("mkfifo", name).ran().exits(0);
}

#[test]
fn one_that_is_found_in_the_directory_is_refused_by_name() {
    for name in [
        "extra.tf",
        "terraform.tfvars",
        "a.auto.tfvars.json",
        LOCK_FILE,
        STATE,
        "trueup.toml",
        "Pulumi.yaml",
        ".terraform/environment",
        ".terraform/terraform.tfstate",
    ] {
        let sandbox = Sandbox::new(SIMPLE);
        let is_refused = || sandbox.fails("apply -auto-approve", &[name, "not a regular file"]);
        make_pipe(&sandbox, name);
        is_refused();
        std::fs::remove_file(sandbox.path(name)).unwrap();
        symlink("/dev/zero", sandbox.path(name)).unwrap();
        is_refused();
    }
}

#[test]
fn a_pipe_beside_the_state_is_refused_by_name() {
    for name in
        ["terraform.tfstate.journal", "terraform.tfstate.copy", ".terraform.tfstate.lock.info"]
    {
        let sandbox = Sandbox::applied(SIMPLE);
        make_pipe(&sandbox, name);
        sandbox.fails("apply -auto-approve", &[name, "not a regular file"]);
    }
}

#[test]
fn a_pipe_that_is_named_is_read_unless_it_is_to_be_the_state() {
    let sandbox = Sandbox::applied(SIMPLE);
    let shell = |line: &str| {
        sandbox.command("bash", "-c").args([&format!("exec \"$0\" {line}"), TRUEUP]).ran()
    };
    shell(r#"plan -var-file=<(echo 'word = "piped"')"#).exits(0).says(&["piped"]);
    shell("plan -target-file=<(echo terraform_data.a)").exits(0);
    // If the state were read as empty, the plan would create everything again.
    for line in ["plan -lock=false -state=", "plan -state=", "state list -state=", "show "] {
        shell(&format!("{line}<(cat {STATE})")).fails(&["/dev/fd/", "it is a pipe"]);
    }
}
