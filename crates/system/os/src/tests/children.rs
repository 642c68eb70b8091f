use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::{ChildKind, is_busy, output, spawn_blocking, was_killed};

const KINDS: [ChildKind; 3] =
    [ChildKind::Detached, ChildKind::InteractiveServer, ChildKind::InteractiveTool];

fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script]).stdin(Stdio::null()).stdout(Stdio::piped());
    command
}

/// Reads to the end of a pipe, which comes once every process that holds it has ended. The scripts
/// of these tests print "survived" if they are left alone for a minute.
fn rest_of(mut pipe: impl Read) -> String {
    let mut text = String::new();
    pipe.read_to_string(&mut text).unwrap();
    text
}

fn first_line(pipe: &mut impl BufRead) -> String {
    pipe.lines().next().unwrap().unwrap()
}

/// The test runs itself in a second process, which starts a child and is then killed.
#[test]
fn every_kind_of_child_dies_with_a_killed_parent() {
    const KIND: &str = "TRUEUP_TEST_CHILD_KIND";
    const WAIT: &str = "echo ready >&2; for _ in $(seq 600); do sleep 0.1; done; echo survived >&2";
    if let Ok(index) = std::env::var(KIND) {
        let kind = KINDS[index.parse::<usize>().unwrap()];
        let script = match kind {
            ChildKind::Detached => format!("trap '' TERM HUP; ({WAIT}) & wait"),
            ChildKind::InteractiveServer => format!("trap '' TERM HUP; {WAIT}"),
            ChildKind::InteractiveTool => format!("trap 'echo tidied >&2; exit' TERM; {WAIT}"),
        };
        let (mut child, _watchdog) = spawn_blocking(shell(&script), kind).unwrap();
        child.wait().unwrap();
        return;
    }
    for (index, last_output) in ["", "", "tidied\n"].into_iter().enumerate() {
        let mut parent = Command::new(std::env::current_exe().unwrap())
            .args(["every_kind_of_child_dies_with_a_killed_parent", "--nocapture"])
            .env(KIND, index.to_string())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut errors = BufReader::new(parent.stderr.take().unwrap());
        assert_eq!(first_line(&mut errors), "ready");
        parent.kill().unwrap();
        assert!(was_killed(parent.wait().unwrap()));
        assert_eq!(rest_of(errors), last_output, "{:?}", KINDS[index]);
    }
}

#[test]
fn dropping_the_watchdog_kills_background_jobs_unless_they_are_spared() {
    for (is_spared, expected) in [(false, ""), (true, "survived\n")] {
        // The job waits for the end of the input, which the test holds open.
        let mut command = shell("exec 3<&0; (read -r _ <&3; echo survived) &");
        command.stdin(Stdio::piped());
        let (mut child, mut watchdog) = spawn_blocking(command, ChildKind::Detached).unwrap();
        let input = child.stdin.take();
        child.wait().unwrap();
        assert!(watchdog.has_processes());
        if is_spared {
            watchdog.spare_processes();
        }
        drop((watchdog, input));
        assert_eq!(rest_of(child.stdout.take().unwrap()), expected);
    }
}

#[test]
fn an_interactive_server_ignores_ctrl_c() {
    let command = shell("kill -s INT $$; echo survived");
    let (child, _watchdog) = spawn_blocking(command, ChildKind::InteractiveServer).unwrap();
    assert_eq!(child.wait_with_output().unwrap().stdout, b"survived\n");
}

#[test]
fn a_missing_program_is_reported_as_not_found() {
    for kind in KINDS {
        let error = spawn_blocking(Command::new("/no/such/program"), kind).err().unwrap();
        assert_eq!(error.kind(), std::io::ErrorKind::NotFound);
    }
}

#[test]
fn a_tool_gets_no_input_and_both_of_its_streams_are_collected() {
    let ran = output(shell("cat; echo out; echo error >&2; exit 3")).unwrap();
    assert_eq!((&ran.stdout[..], &ran.stderr[..]), (&b"out\n"[..], &b"error\n"[..]));
    assert_eq!(ran.status.code(), Some(3));
}

#[test]
fn a_computing_process_is_busy_and_a_sleeping_one_is_not() {
    for (script, expected) in [("while :; do :; done", true), ("exec sleep 60", false)] {
        let (mut child, watchdog) = spawn_blocking(shell(script), ChildKind::Detached).unwrap();
        // A process that is still starting is busy, so the answer must hold for a while.
        let (started, mut streak) = (Instant::now(), 0);
        while streak < 10 {
            assert!(started.elapsed() < Duration::from_secs(30), "{script}");
            streak = if is_busy(child.id()) == expected { streak + 1 } else { 0 };
            std::thread::sleep(Duration::from_millis(10));
        }
        drop(watchdog);
        assert!(was_killed(child.wait().unwrap()));
    }
}
