//! Providers and their programs that hang: the run ends, and says why.

use std::os::fd::FromRawFd;
use std::os::unix::process::CommandExt;
use std::ptr::null_mut;

use libc::{SIGINT, SIGKILL, SIGSTOP, SIGTERM};

use crate::interrupts::{SLOW, has_ended, in_flight};
use crate::sandbox::{APPLY, Runnable, SIMPLE, STATE, Sandbox, eventually, signal};
use crate::server::Server;

fn running(script: &str) -> Sandbox {
    let sandbox = Sandbox::initialized(r#"data "external" "e" { program = ["sh", "script"] }"#);
    sandbox.write("script", script);
    sandbox
}

#[test]
fn a_read_that_is_never_answered_ends_at_its_deadline_and_no_other_waits_its_turn() {
    let server = Server::start(|_, _| None);
    let url = &server.url;
    let sandbox =
        Sandbox::initialized(&format!("data \"http\" \"a\" {{\n count = 50\n url = \"{url}\"\n}}"));
    let words = ["Provider did not answer", "hashicorp/http", "ReadDataSource within 3s"];
    sandbox.fails("plan -parallelism=1 -call-timeout=3s", &words);
    assert_eq!(server.requests(), 1);
}

#[test]
fn the_timeout_stops_a_run_and_saves_what_is_done() {
    let sandbox = Sandbox::initialized(SLOW);
    sandbox.ok("apply -auto-approve -target=terraform_data.first -timeout=1h");
    sandbox.fails("apply -auto-approve -timeout=2s", &["Timed out", "after 2s"]).omits("last: Cr");
    assert_eq!(sandbox.tofu("state list").out, "terraform_data.first\n");
    sandbox.fails("plan -timeout=soon", &["Invalid value for -timeout"]);
}

#[test]
fn the_timeout_ends_a_run_whose_provider_ignores_the_stop() {
    // Even after it has killed its program, the provider waits until the output pipe is closed.
    let sandbox = running("sleep 600 & echo $! > id; mv id pid; wait");
    sandbox.fails("plan -timeout=2s", &["Timed out"]);
    let pid = std::fs::read_to_string(sandbox.path("pid"));
    eventually("the program to end", || pid.iter().all(|it| has_ended(it.trim().parse().unwrap())));
}

#[test]
fn the_timeout_ends_a_wait_for_the_lock() {
    let sandbox = Sandbox::initialized(SLOW);
    let _holder = in_flight(&sandbox);
    sandbox.fails("plan -lock-timeout=1h -timeout=1s", &["Timed out"]);
}

#[test]
fn a_signal_names_what_a_frozen_provider_holds_up_and_saves_the_rest() {
    let sandbox = Sandbox::initialized(SLOW);
    let (mut apply, provider) = in_flight(&sandbox);
    signal(provider, SIGSTOP);
    apply.signal(SIGTERM).until("Waiting for:").until("creating   time_sleep.slow");
    eventually("the snapshot", || sandbox.read(STATE).contains(r#""name":"first""#));
    apply.signal(SIGTERM).wait().fails(&["Two interrupts"]);
    assert!(has_ended(provider));
}

#[test]
fn a_program_that_a_provider_runs_dies_with_trueup() {
    let sandbox = running("echo $$ > id; mv id pid; exec sleep 600");
    let mut plan = sandbox.trueup("plan").started();
    sandbox.await_file("pid");
    plan.signal(SIGKILL).wait();
    eventually("the program to end", || has_ended(sandbox.read("pid").trim().parse().unwrap()));
}

#[test]
fn a_program_that_a_provider_runs_has_a_terminal_only_if_input_is_on() {
    let sandbox = running("(: < /dev/tty) 2> /dev/null; echo $? > status; echo {}");
    for (line, has_terminal) in [("plan", true), ("plan -input=false", false)] {
        let (mut outer, mut inner) = (0, 0);
        let mut command = sandbox.trueup(line);
        // SAFETY: both descriptors are new, and the closure makes only async-signal-safe calls.
        let _outer = unsafe {
            let opened =
                libc::openpty(&raw mut outer, &raw mut inner, null_mut(), null_mut(), null_mut());
            assert_eq!(opened, 0);
            command.stdin(std::fs::File::from_raw_fd(inner)).pre_exec(|| {
                libc::setsid();
                libc::ioctl(libc::STDIN_FILENO, libc::TIOCSCTTY as _, 0);
                Ok(())
            });
            std::fs::File::from_raw_fd(outer)
        };
        command.ran().exits(0);
        assert_eq!(sandbox.read("status") == "0\n", has_terminal, "{line}");
    }
}

#[test]
fn approval_is_not_asked_for_without_input() {
    let sandbox = Sandbox::new(SIMPLE);
    let ran = sandbox.trueup("apply -input=false").started().wait_for_exit();
    ran.fails(&["No approval", "-auto-approve"]).omits("Enter a value").omits("Creating");
}

#[test]
fn the_error_that_a_provider_retries_is_shown_without_its_secrets() {
    let refusal = r#"{"__type":"InternalError","message":"cannot store s3cr3t-value"}"#;
    let server = Server::start(move |_, _| Some((500, refusal.into())));
    let url = &server.url;
    let sandbox = Sandbox::initialized(&format!(
        r#"provider "aws" {{
          region                      = "us-east-1"
          access_key                  = "fake"
          secret_key                  = "fake"
          skip_credentials_validation = true
          skip_metadata_api_check     = true
          skip_requesting_account_id  = true
          endpoints {{ ssm = "{url}" }}
        }}
        resource "aws_ssm_parameter" "p" {{
          name  = "/app/key"
          type  = "SecureString"
          value = "s3cr3t-value"
        }}"#
    ));
    let mut apply = sandbox.trueup(APPLY).started();
    server.await_requests(3);
    apply.signal(SIGINT).wait().exits(1).omits("s3cr3t").says(&[
        "aws_ssm_parameter.p: Retrying SSM/PutParameter, attempt",
        "HTTP 500: InternalError: cannot store (sensitive value)",
    ]);
    assert!(sandbox.read(STATE).contains(r#""id":"/app/key""#));
}
