//! Runs a `local-exec` command, without a terminal.
//!
//! The command and all that it starts are killed if trueup is interrupted or killed. If trueup ends
//! normally, the command's background jobs keep running, as they do under OpenTofu.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::Command;
use tokio::sync::watch;
use trueup_os::{ChildKind, Watchdog};

/// A longer line is passed on in pieces.
const LONGEST_LINE_BYTES: u64 = 64 * 1024;

/// How often to check whether a command's background jobs have ended.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// Passes each line of output to `on_line`. An error is a phrase that says how the command ended.
pub(super) async fn run(
    command: Command,
    mut interrupted: watch::Receiver<bool>,
    on_line: &mut dyn FnMut(String),
) -> Result<(), String> {
    let work = run_to_end(command, interrupted.clone(), on_line);
    let status = tokio::select! {
        biased;
        _ = interrupted.wait_for(|raised| *raised) => return Err("interrupted".into()),
        status = work => status.map_err(|error| error.to_string())?,
    };
    match status.code() {
        Some(0) => Ok(()),
        Some(code) => Err(format!("exit status {code}")),
        None => Err(status.to_string()),
    }
}

/// Dropping this future kills the command, through its watchdog.
async fn run_to_end(
    mut command: Command,
    interrupted: watch::Receiver<bool>,
    on_line: &mut dyn FnMut(String),
) -> io::Result<ExitStatus> {
    let (reader, writer) = trueup_os::output_pipe()?;
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    let (mut child, watchdog) = trueup_os::spawn(command, ChildKind::Detached)?;
    let mut output = BufReader::new(reader);
    let mut line = Vec::new();
    while (&mut output).take(LONGEST_LINE_BYTES).read_until(b'\n', &mut line).await? > 0 {
        on_line(String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']).into());
        line.clear();
        // A line that is already buffered is read without yielding, which would delay an interrupt.
        tokio::task::coop::consume_budget().await;
    }
    let status = child.wait().await?;
    tokio::spawn(BackgroundJobs { watchdog, interrupted }.watch());
    Ok(status)
}

/// The processes that a finished command has left running. The runtime drops this value when trueup
/// ends normally.
struct BackgroundJobs {
    watchdog: Watchdog,
    interrupted: watch::Receiver<bool>,
}

impl BackgroundJobs {
    /// Ends the watchdog once the jobs have ended, because their process group's id can be reused.
    async fn watch(mut self) {
        while self.watchdog.has_processes() {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        self.watchdog.spare_processes();
    }
}

impl Drop for BackgroundJobs {
    fn drop(&mut self) {
        if !*self.interrupted.borrow() {
            self.watchdog.spare_processes();
        }
    }
}
