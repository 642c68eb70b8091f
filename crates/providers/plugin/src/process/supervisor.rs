//! The task that owns a child process and announces what becomes of it.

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

/// Holds `closing` until the child is reaped, which is what a shutdown waits for.
pub(super) async fn supervise(
    launcher: Arc<Launcher>,
    publish: watch::Sender<State>,
    mut closing: watch::Receiver<bool>,
) {
    let reason = if *closing.borrow() {
        dismissed(&launcher)
    } else {
        let dismissal = async {
            tokio::select! {
                _ = closing.wait_for(|&closing| closing) => {}
                () = publish.closed() => {}
            }
        };
        run(&launcher, &publish, dismissal).await
    };
    publish.send_replace(State::Ended(reason));
}

/// Returns why the process is no more.
async fn run(
    launcher: &Arc<Launcher>,
    publish: &watch::Sender<State>,
    dismissal: impl Future<Output = ()>,
) -> Diagnostic {
    let mut dismissal = std::pin::pin!(dismissal);
    let Spawned { mut child, stdout, stderr, socket_dir, tether: _tether } =
        match spawn::spawn(launcher).await {
            Ok(spawned) => spawned,
            Err(error) => return not_started(launcher, &format!("could not be run: {error}"), ""),
        };
    let stderr = Stderr::follow(stderr, launcher.clone());
    let started = tokio::select! {
        started = start(launcher, &mut child, stdout) => started,
        () = &mut dismissal => {
            _ = child.kill().await;
            return dismissed(launcher);
        }
    };
    // The connection outlasts the socket's name. So nobody else can connect, and nothing is left
    // behind however trueup ends.
    drop(socket_dir);
    let connection = match started {
        Ok(connection) => connection,
        Err(predicate) => {
            _ = child.kill().await;
            return not_started(launcher, &predicate, &stderr.finish().await.last_words());
        }
    };
    tokio::spawn(connection.clone().drain_printed(output::Lines::logged(launcher.clone())));
    publish.send_replace(State::Serving(connection.clone()));
    tokio::select! {
        // Other lines are left out, since a configured provider may have logged secrets.
        status = child.wait() => crashed(launcher, status, &stderr.finish().await.panic()),
        () = dismissal => {
            tokio::spawn(connection.ask_to_exit());
            if timeout(TIME_TO_EXIT, child.wait()).await.is_err() {
                _ = child.kill().await;
            }
            dismissed(launcher)
        }
    }
}

/// An error says what the provider did instead.
async fn start(
    launcher: &Arc<Launcher>,
    child: &mut Child,
    stdout: ChildStdout,
) -> Result<Connection, String> {
    let limit = launcher.options.start_timeout;
    let greet = async {
        let (mut stdout, mut line) = (BufReader::new(stdout), Vec::new());
        let mut first = (&mut stdout).take(LONGEST_HANDSHAKE);
        tokio::select! {
            biased;
            Ok(1..) = first.read_until(b'\n', &mut line) => {}
            status = child.wait() => return Err(format!("ended as it started ({})", how(status))),
        }
        tokio::spawn(output::drain(stdout, output::Lines::logged(launcher.clone())));
        Connection::open(Handshake::parse(String::from_utf8_lossy(&line).trim())?).await
    };
    timeout(limit, greet).await.unwrap_or_else(|_| Err(format!("did not start within {limit:?}")))
}

fn not_started(launcher: &Launcher, predicate: &str, stderr: &str) -> Diagnostic {
    let file = launcher.binary.path.display();
    let predicate = format!("{predicate}. Its file is {file}.{}", quoted(stderr));
    fault::failed_to_start(&launcher.source, predicate)
}

fn crashed(launcher: &Launcher, status: io::Result<ExitStatus>, panic: &str) -> Diagnostic {
    use std::os::unix::process::ExitStatusExt;
    let killed = status.as_ref().is_ok_and(|status| status.signal() == Some(libc::SIGKILL));
    let hint = "Something killed it. If the system ran out of memory, try a lower -parallelism.";
    let predicate = format!("ended unexpectedly ({}).{}", how(status), quoted(panic));
    fault::blame(&launcher.source, "Provider crashed", predicate)
        .maybe_hint(killed.then(|| hint.into()))
}

fn dismissed(launcher: &Launcher) -> Diagnostic {
    let detail = format!("The provider {} was shut down by trueup.", launcher.source.short());
    Diagnostic::error("Provider stopped", detail)
}

fn how(status: io::Result<ExitStatus>) -> String {
    status.map_or_else(|error| error.to_string(), |status| status.to_string())
}

fn quoted(stderr: &str) -> String {
    if stderr.is_empty() { String::new() } else { format!(" It wrote:\n\n{stderr}") }
}
