//! What a `local-exec` command leaves running in the background.

use libc::{SIGINT, SIGKILL};

use crate::interrupts::has_ended;
use crate::sandbox::{APPLY, Runnable, Sandbox, eventually};

/// It finishes only after the test has made the file `go`, and gives up after a minute.
const JOB: &str = "echo $$ > id; mv id pid
for _ in $(seq 600); do [ -e go ] && exec touch done; sleep 0.1; done";
const START_JOB: &str = "nohup sh job.sh >/dev/null 2>&1 &";

fn provisioned(name: &str, command: &str, more: &str) -> String {
    format!(
        "resource \"terraform_data\" \"{name}\" {{\n\
         provisioner \"local-exec\" {{\ncommand = \"{command}\"\n{more}\n}}\n}}\n"
    )
}

fn project(main: &str) -> Sandbox {
    let sandbox = Sandbox::new(main);
    sandbox.write("job.sh", JOB);
    sandbox
}

fn finish_job(sandbox: &Sandbox) {
    sandbox.write("go", "");
    sandbox.await_file("done");
}

#[test]
fn a_job_outlives_an_apply_whether_it_succeeds_or_fails() {
    for status in [0, 1] {
        let sandbox = project(&provisioned("a", &format!("{START_JOB} exit {status}"), ""));
        sandbox.run(APPLY).exits(status);
        finish_job(&sandbox);
    }
}

#[test]
fn a_job_outlives_a_destroy_and_holds_no_lock() {
    let sandbox = project(&provisioned("a", START_JOB, "when = destroy"));
    sandbox.ok(APPLY);
    sandbox.ok("destroy -auto-approve");
    sandbox.ok(APPLY);
    finish_job(&sandbox);
}

#[test]
fn a_job_that_keeps_the_output_open_is_waited_for() {
    let sandbox = project(&provisioned("a", "(sleep 0.2; echo from the $0 job) &", ""));
    sandbox.tofu(APPLY).exits(0).says(&["from the /bin/sh job"]);
    sandbox.ok("apply -auto-approve -replace=terraform_data.a").says(&["from the /bin/sh job"]);
}

#[test]
fn an_interrupt_or_a_kill_ends_jobs_and_running_commands() {
    let next = "resource \"terraform_data\" \"b\" {\ndepends_on = [terraform_data.a]\n\
        provisioner \"local-exec\" { command = \"echo $$ > id2; mv id2 pid2; exec sleep 600\" }\n}";
    for signal in [SIGINT, SIGKILL] {
        let sandbox = project(&(provisioned("a", START_JOB, "") + next));
        let mut apply = sandbox.trueup(APPLY).started();
        let processes = ["pid", "pid2"].map(|file| {
            sandbox.await_file(file);
            sandbox.read(file).trim().parse().unwrap()
        });
        apply.signal(signal).wait();
        eventually("both to end", || processes.into_iter().all(has_ended));
    }
}
