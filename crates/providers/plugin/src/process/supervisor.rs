//! The task that owns a provider's process and publishes its state: serving, or ended and why.

use std::io;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStdout};
use tokio::sync::watch;
use tokio::time::timeout;
use trueup_diagnostic::Diagnostic;

use super::connection::{Connection, Handshake};
use super::output::{self, Stderr};
use super::spawn::{self, Spawned};
use super::{Launcher, State};
use crate::fault;

const TIME_TO_EXIT: Duration = Duration::from_secs(2);
const LONGEST_HANDSHAKE: u64 = 16 << 10;

/// Runs one provider process from start to end. A shutdown waits until every receiver of `closing`
/// is dropped, so this function keeps its receiver until the process has been reaped.
pub(super) async fn supervise(
    launcher: Arc<Launcher>,
    publish: watch::Sender<State>,
    mut closing: watch::Receiver<bool>,
) {
    let reason = if *closing.borrow() {
        shut_down(&launcher)
    } else {
        let shutdown = async {
            tokio::select! {
                _ = closing.wait_for(|&closing| closing) => {}
                () = publish.closed() => {}
            }
        };
        run(&launcher, &publish, shutdown).await
    };
    publish.send_replace(State::Ended(reason));
}

/// Returns the error that calls get once the process has ended.
async fn run(
    launcher: &Arc<Launcher>,
    publish: &watch::Sender<State>,
    shutdown: impl Future<Output = ()>,
) -> Diagnostic {
    let mut shutdown = std::pin::pin!(shutdown);
    let Spawned { mut child, stdout, stderr, socket_dir, watchdog: _watchdog } =
        match spawn::spawn(launcher).await {
            Ok(spawned) => spawned,
            Err(error) => return not_started(launcher, &format!("could not be run: {error}"), ""),
        };
    let stderr = Stderr::follow(stderr, launcher.clone());
    let started = tokio::select! {
        started = start(launcher, &mut child, stdout) => started,
        () = &mut shutdown => {
            _ = child.kill().await;
            return shut_down(launcher);
        }
    };
    // An open connection does not need the socket's file. Removing it at once means that nobody
    // else can connect, and that nothing is left behind even if trueup is killed.
    drop(socket_dir);
    let connection = match started {
        Ok(connection) => connection,
        Err(problem) => {
            _ = child.kill().await;
            return not_started(launcher, &problem, &stderr.finish().await.crash_or_last_lines());
        }
    };
    tokio::spawn(connection.clone().drain_printed(output::Lines::logged(launcher.clone())));
    publish.send_replace(State::Serving(connection.clone()));
    tokio::select! {
        // Only a panic is quoted, since a configured provider may have logged secrets.
        status = child.wait() => crashed(launcher, status, &stderr.finish().await.panic()),
        () = shutdown => {
            tokio::spawn(connection.ask_to_exit());
            if timeout(TIME_TO_EXIT, child.wait()).await.is_err() {
                _ = child.kill().await;
            }
            shut_down(launcher)
        }
    }
}

/// Reads the handshake and connects. An error completes the sentence "The provider ...".
async fn start(
    launcher: &Arc<Launcher>,
    child: &mut Child,
    stdout: ChildStdout,
) -> Result<Connection, String> {
    let limit = launcher.options.start_timeout;
    let connect = async {
        let (mut stdout, mut line) = (BufReader::new(stdout), Vec::new());
        let mut first = (&mut stdout).take(LONGEST_HANDSHAKE);
        tokio::select! {
            biased;
            Ok(1..) = first.read_until(b'\n', &mut line) => {}
            status = child.wait() => return Err(format!("ended as it started ({})", describe_exit(status))),
        }
        tokio::spawn(output::drain(stdout, output::Lines::logged(launcher.clone())));
        Connection::open(Handshake::parse(String::from_utf8_lossy(&line).trim())?).await
    };
    timeout(limit, connect).await.unwrap_or_else(|_| Err(format!("did not start within {limit:?}")))
}

fn not_started(launcher: &Launcher, problem: &str, stderr: &str) -> Diagnostic {
    let file = launcher.binary.path.display();
    let problem = format!("{problem}. Its file is {file}.{}", quoted(stderr));
    fault::failed_to_start(&launcher.source, problem)
}

fn crashed(launcher: &Launcher, status: io::Result<ExitStatus>, panic: &str) -> Diagnostic {
    let killed = status.as_ref().is_ok_and(|status| trueup_os::was_killed(*status));
    let hint = "Something killed it. If the system ran out of memory, try a lower -parallelism.";
    let problem = format!("ended unexpectedly ({}).{}", describe_exit(status), quoted(panic));
    fault::blame(&launcher.source, "Provider crashed", problem)
        .maybe_hint(killed.then(|| hint.into()))
}

fn shut_down(launcher: &Launcher) -> Diagnostic {
    let detail = format!("The provider {} was shut down by trueup.", launcher.source.short());
    Diagnostic::error("Provider stopped", detail)
}

fn describe_exit(status: io::Result<ExitStatus>) -> String {
    status.map_or_else(|error| error.to_string(), |status| status.to_string())
}

fn quoted(stderr: &str) -> String {
    if stderr.is_empty() { String::new() } else { format!(" It wrote:\n\n{stderr}") }
}
