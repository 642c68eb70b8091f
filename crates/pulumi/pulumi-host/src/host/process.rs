//! Runs a Pulumi program or a build tool, and reads its output line by line. Every process that it
//! starts is killed when it exits, or when trueup ends.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::mpsc;
use trueup_os::{ChildKind, Watchdog};

/// How long to wait for more output after the exit. A daemon that left the process group may keep
/// the pipes open for ever.
const OUTPUT_TIMEOUT: Duration = Duration::from_millis(500);
/// A process that prints faster than its lines are shown has to wait.
const MAX_UNREAD_LINES: usize = 256;

pub(crate) struct Process {
    child: Child,
    /// Dropping it kills the process group.
    watchdog: Option<Watchdog>,
    lines: mpsc::Receiver<ProcessEvent>,
    exit: Option<Option<ExitStatus>>,
}

pub(crate) enum ProcessEvent {
    Output(String),
    Error(String),
    /// Reported after the last line of output.
    Exit(Option<ExitStatus>),
}

impl Process {
    pub(super) fn start(mut command: Command) -> io::Result<Self> {
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, watchdog) = trueup_os::spawn(command, ChildKind::Detached)?;
        let (sender, lines) = mpsc::channel(MAX_UNREAD_LINES);
        tokio::spawn(relay(child.stdout.take(), ProcessEvent::Output, sender.clone()));
        tokio::spawn(relay(child.stderr.take(), ProcessEvent::Error, sender));
        Ok(Self { child, watchdog: Some(watchdog), lines, exit: None })
    }

    pub(crate) async fn next(&mut self) -> ProcessEvent {
        if self.exit.is_none() {
            tokio::select! {
                biased;
                Some(line) = self.lines.recv() => return line,
                status = self.child.wait() => self.exit = Some(status.ok()),
            }
            self.watchdog = None;
        }
        let line = tokio::time::timeout(OUTPUT_TIMEOUT, self.lines.recv()).await;
        line.ok().flatten().unwrap_or(ProcessEvent::Exit(self.exit.flatten()))
    }

    /// Returns whether the process succeeded, its standard output and its standard error.
    pub(super) async fn run_to_end(mut self) -> (bool, String, String) {
        let (mut output, mut errors) = (String::new(), String::new());
        loop {
            match self.next().await {
                ProcessEvent::Output(line) => output += &(line + "\n"),
                ProcessEvent::Error(line) => errors += &(line + "\n"),
                ProcessEvent::Exit(status) => {
                    return (status.is_some_and(|it| it.success()), output, errors);
                }
            }
        }
    }

    pub(crate) fn id(&self) -> Option<u32> {
        self.child.id()
    }
}

async fn relay(
    pipe: Option<impl AsyncRead + Unpin>,
    wrap: fn(String) -> ProcessEvent,
    lines: mpsc::Sender<ProcessEvent>,
) -> Option<()> {
    let mut pipe = BufReader::new(pipe?).split(b'\n');
    loop {
        let line = pipe.next_segment().await.ok()??;
        lines.send(wrap(String::from_utf8_lossy(&line).trim_end().into())).await.ok()?;
    }
}
