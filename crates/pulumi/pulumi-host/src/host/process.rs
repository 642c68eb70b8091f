//! A child and all that it starts, none of which outlives it or trueup.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::mpsc;

/// How long to wait for the last of the output, if something that escaped still holds a pipe.
const LAST_WORDS: Duration = Duration::from_millis(500);

pub(crate) struct Process {
    child: Child,
    /// Leads the process group, and kills it when its input closes, as it does if trueup dies.
    _warden: Child,
    group: i32,
    lines: mpsc::UnboundedReceiver<Heard>,
    exit: Option<Option<ExitStatus>>,
}

pub(crate) enum Heard {
    Output(String),
    Error(String),
    /// It comes after all the lines.
    Exit(Option<ExitStatus>),
}

impl Process {
    pub(super) fn start(mut command: Command) -> io::Result<Self> {
        let mut warden = Command::new("/bin/sh");
        warden.args(["-c", "read -r _; kill -9 0"]).process_group(0).stdin(Stdio::piped());
        let warden = warden.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let group = warden.id().ok_or(io::ErrorKind::NotFound)? as i32;
        command
            .process_group(group)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn()?;
        let (sender, lines) = mpsc::unbounded_channel();
        tokio::spawn(relay(child.stdout.take(), Heard::Output, sender.clone()));
        tokio::spawn(relay(child.stderr.take(), Heard::Error, sender));
        Ok(Self { child, _warden: warden, group, lines, exit: None })
    }

    pub(crate) async fn next(&mut self) -> Heard {
        if self.exit.is_none() {
            tokio::select! {
                biased;
                Some(line) = self.lines.recv() => return line,
                status = self.child.wait() => self.exit = Some(status.ok()),
            }
            self.kill();
        }
        let line = tokio::time::timeout(LAST_WORDS, self.lines.recv()).await;
        line.ok().flatten().unwrap_or(Heard::Exit(self.exit.flatten()))
    }

    /// Whether it succeeded, with its output and its errors.
    pub(super) async fn run_to_end(mut self) -> (bool, String, String) {
        let (mut output, mut errors) = (String::new(), String::new());
        loop {
            match self.next().await {
                Heard::Output(line) => output += &(line + "\n"),
                Heard::Error(line) => errors += &(line + "\n"),
                Heard::Exit(status) => {
                    return (status.is_some_and(|it| it.success()), output, errors);
                }
            }
        }
    }

    pub(crate) fn id(&self) -> Option<u32> {
        self.child.id()
    }

    pub(crate) fn kill(&self) {
        // SAFETY: no memory is involved. The warden is not reaped yet, so the id is still its own.
        unsafe { libc::killpg(self.group, libc::SIGKILL) };
    }

    /// Whether a process is computing or waiting for a core, as far as the system tells.
    pub(crate) fn is_busy(id: u32) -> bool {
        let status = std::fs::read_to_string(format!("/proc/{id}/stat")).unwrap_or_default();
        status.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with(['R', 'D']))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

async fn relay(
    pipe: Option<impl AsyncRead + Unpin>,
    wrap: fn(String) -> Heard,
    lines: mpsc::UnboundedSender<Heard>,
) -> Option<()> {
    let mut pipe = BufReader::new(pipe?).split(b'\n');
    loop {
        let line = pipe.next_segment().await.ok()??;
        lines.send(wrap(String::from_utf8_lossy(&line).trim_end().into())).ok()?;
    }
}
