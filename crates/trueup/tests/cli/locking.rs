//! trueup and OpenTofu, racing for one state.

use std::path::Path;

use crate::sandbox::{APPLY, Runnable, SIMPLE, STATE, Sandbox, TRUEUP, eventually, tofu};

const REFUSED: &str = "Error acquiring the state lock";
/// The apply stays open until the file `go` exists, or the sandbox is gone.
const GATED: &str = r#"
resource "terraform_data" "first" {}
resource "terraform_data" "gate" {
  depends_on = [terraform_data.first]
  provisioner "local-exec" {
    command = "touch waiting; while [ -e waiting ] && [ ! -e go ]; do sleep 0.02; done"
  }
}
"#;

fn race(holder: &Path, rival: &Path) {
    let sandbox = Sandbox::applied(SIMPLE);
    sandbox.write("gated.tf", GATED);
    let rival_is_refused =
        |line| _ = sandbox.command(rival, line).ran().fails(&[REFUSED, "OperationTypeApply"]);
    let mut holding = sandbox.command(holder, "apply").started();
    holding.until("Only 'yes'");
    rival_is_refused("plan -no-color");
    rival_is_refused("apply -auto-approve -no-color");
    holding.send("yes\n");
    sandbox.await_file("waiting");
    // The rival keeps trying until trueup has rewritten the snapshot, and once more after that.
    eventually("a snapshot", || {
        let is_rewritten = holder != Path::new(TRUEUP) || sandbox.read(STATE).contains("\"first\"");
        rival_is_refused("apply -auto-approve -no-color");
        is_rewritten
    });
    sandbox.command(rival, "plan -lock=false").ran().exits(0);

    let mut patient = sandbox.command(rival, "plan -lock-timeout=2m -detailed-exitcode").started();
    patient.until("Acquiring state lock");
    sandbox.write("go", "");
    holding.wait().exits(0);
    patient.wait().exits(0);
    assert_eq!(sandbox.listed().len(), 3);
}

#[test]
fn opentofu_is_refused_while_trueup_holds_the_state() {
    race(TRUEUP.as_ref(), &tofu());
}

#[test]
fn trueup_is_refused_while_opentofu_holds_the_state() {
    race(&tofu(), TRUEUP.as_ref());
}

#[test]
fn trueup_is_refused_while_trueup_holds_the_state() {
    race(TRUEUP.as_ref(), TRUEUP.as_ref());
}

#[test]
fn a_first_apply_locks_too_and_readers_are_never_refused() {
    let sandbox = Sandbox::new(GATED);
    let mut holding = sandbox.trueup(APPLY).started();
    sandbox.await_file("waiting");
    sandbox.tofu(APPLY).fails(&[REFUSED]);
    sandbox.fails("plan -lock-timeout=200ms", &[REFUSED]);
    sandbox.ok("state list").says(&["terraform_data.first"]);
    sandbox.write("go", "");
    holding.wait().exits(0);
}
