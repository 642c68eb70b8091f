use libc::{SIGHUP, SIGINT, SIGKILL, SIGTERM};

use crate::sandbox::{APPLY, Runnable, Running, SIMPLE, Sandbox, eventually};

/// The creation of `slow` does not return until its provider is asked to stop.
pub(crate) const SLOW: &str = r#"
variable "time" { default = "10m" }
resource "terraform_data" "first" {}
resource "time_sleep" "slow" {
  create_duration = var.time
  depends_on      = [terraform_data.first]
}
resource "terraform_data" "last" { depends_on = [time_sleep.slow] }
"#;

/// Returns a running apply that has created `first`, and the process of its provider.
pub(crate) fn in_flight(sandbox: &Sandbox) -> (Running, i32) {
    let mut apply = sandbox.trueup(APPLY).started();
    apply.until("time_sleep.slow: Creating...");
    let parent = apply.child.id().to_string();
    let provider =
        printed_by("pgrep", &["-P", &parent, "-f", "terraform-provider-"]).parse().unwrap();
    (apply, provider)
}

pub(crate) fn has_ended(process: i32) -> bool {
    let state = printed_by("ps", &["-o", "stat=", "-p", &process.to_string()]);
    state.is_empty() || state.starts_with('Z')
}

fn printed_by(program: &str, arguments: &[&str]) -> String {
    let output = std::process::Command::new(program).args(arguments).output().unwrap();
    String::from_utf8(output.stdout).unwrap().trim().into()
}

#[test]
fn a_signal_stops_new_work_and_saves_what_is_done() {
    for number in [SIGINT, SIGTERM, SIGHUP] {
        let sandbox = Sandbox::initialized(SLOW);
        let (mut apply, provider) = in_flight(&sandbox);
        let ran = apply.signal(number).wait().exits(1).says(&["Interrupt received."]);
        ran.omits("terraform_data.last: Creating");
        assert!(has_ended(provider));
        sandbox.tofu("state list").says(&["terraform_data.first"]).omits("last");
        sandbox
            .ok("apply -auto-approve -var=time=1ms")
            .says(&["terraform_data.last: Creation complete"]);
    }
}

#[test]
fn a_second_signal_stops_at_once_and_loses_nothing() {
    let sandbox = Sandbox::initialized(SLOW);
    let (mut apply, provider) = in_flight(&sandbox);
    crate::sandbox::signal(provider, libc::SIGSTOP);
    apply
        .signal(SIGINT)
        .until("Interrupt received.")
        .signal(SIGINT)
        .wait()
        .fails(&["Two interrupts"]);
    eventually("the provider to end", || has_ended(provider));
    assert_eq!(sandbox.tofu("state list").out, "terraform_data.first\n");
    sandbox.ok("plan").says(&["Interrupted change to time_sleep.slow"]);
}

#[test]
fn a_kill_loses_nothing_and_leaves_no_provider() {
    let sandbox = Sandbox::initialized(SLOW);
    let (mut apply, provider) = in_flight(&sandbox);
    assert_eq!(apply.signal(SIGKILL).wait().code, None);
    eventually("the provider to end", || has_ended(provider));
    assert_eq!(sandbox.listed(), ["terraform_data.first"]);
    sandbox.ok("apply -auto-approve -var=time=1ms").says(&["2 added"]);
}

#[test]
fn a_signal_ends_a_provisioner_and_taints_its_resource() {
    let sandbox = Sandbox::new(
        "resource \"terraform_data\" \"a\" {\n\
         provisioner \"local-exec\" { command = \"echo $$ > id; mv id pid; exec sleep 600\" }\n}",
    );
    let mut apply = sandbox.trueup(APPLY).started();
    sandbox.await_file("pid");
    apply.signal(SIGTERM).wait().exits(1);
    eventually("the command to end", || has_ended(sandbox.read("pid").trim().parse().unwrap()));
    sandbox.ok("plan").says(&["is tainted"]);
}

#[test]
fn a_signal_at_a_prompt_changes_nothing_and_releases_the_lock() {
    let sandbox = Sandbox::new(SIMPLE);
    let mut apply = sandbox.trueup("apply").started();
    apply.until("Only 'yes'").signal(SIGINT).wait_for_exit().fails(&["Nothing was changed"]);
    assert!(!sandbox.path(".terraform.tfstate.lock.info").exists());
    sandbox.ok(APPLY).says(&["1 added"]);
    let mut console = sandbox.trueup("console").started();
    console.send("1 + 1\n");
    console.until("2").signal(SIGINT).wait_for_exit().fails(&["Interrupted"]);
}
