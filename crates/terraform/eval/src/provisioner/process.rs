//! Runs a command that has no terminal. Its processes are killed if trueup is interrupted or killed.
//! What it leaves in the background goes on running if trueup ends by itself, as under OpenTofu.

use std::io::{self, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::unix::pipe::Receiver;
use tokio::process::{Child, Command};
use tokio::sync::watch;

/// A longer line is passed on in pieces.
const LONGEST_LINE_BYTES: u64 = 64 * 1024;

/// How often to look whether what a command left running has ended.
const LINGER_POLL: Duration = Duration::from_millis(500);

/// An error is a phrase that says how the command ended.
pub(super) async fn run(
    command: Command,
    mut interrupted: watch::Receiver<bool>,
    hear: &mut dyn FnMut(String),
) -> Result<(), String> {
    let work = run_to_end(command, interrupted.clone(), hear);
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

/// Dropping this future kills the command, through its tether.
async fn run_to_end(
    mut command: Command,
    interrupted: watch::Receiver<bool>,
    hear: &mut dyn FnMut(String),
) -> io::Result<ExitStatus> {
    let (reader, writer) = io::pipe()?;
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    let tether = Tether::new()?;
    let line = tether.0.stdin.as_ref().ok_or(io::ErrorKind::BrokenPipe)?.as_raw_fd();
    // SAFETY: the closure makes only async-signal-safe calls, and allocates nothing.
    unsafe { command.pre_exec(move || leave_terminal().and_then(|()| Tether::tie(line))) };
    let mut child = command.spawn()?;
    // It holds our copies of the pipe's writing end, which would keep the output from ending.
    drop(command);
    let group = child.id().unwrap_or_default();
    let mut output = BufReader::new(Receiver::from_owned_fd(reader.into())?);
    let mut line = Vec::new();
    while (&mut output).take(LONGEST_LINE_BYTES).read_until(b'\n', &mut line).await? > 0 {
        hear(String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']).into());
        line.clear();
    }
    let status = child.wait().await?;
    tokio::spawn(Leftovers { tether, interrupted }.watch(group));
    Ok(status)
}

/// In a session of its own, a command cannot prompt, and all its processes form one group.
fn leave_terminal() -> io::Result<()> {
    // SAFETY: this call takes no arguments and touches no memory.
    if unsafe { libc::setsid() } < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// A shell that kills a process group when trueup's end of a pipe closes, however that comes about.
struct Tether(Child);

impl Tether {
    fn new() -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", r#"read -r group || exit; read -r _; kill -s KILL -- "-$group""#]);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        shell.process_group(0).spawn().map(Self)
    }

    /// The new process names itself before it runs the command, so that it is never untied.
    fn tie(line: RawFd) -> io::Result<()> {
        let mut text = io::Cursor::new([0; 16]);
        writeln!(text, "{}", std::process::id())?;
        let length = text.position() as usize;
        // SAFETY: the buffer holds `length` bytes.
        let written = unsafe { libc::write(line, text.get_ref().as_ptr().cast(), length) };
        if written < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    /// Ends the shell before it can kill anything.
    fn release(&mut self) {
        _ = self.0.start_kill();
    }
}

/// The background jobs of a command that has ended. The runtime drops this when trueup ends by itself.
struct Leftovers {
    tether: Tether,
    interrupted: watch::Receiver<bool>,
}

impl Leftovers {
    /// Once the group is empty its number may be reused, so the shell must not fire then.
    async fn watch(mut self, group: u32) {
        // SAFETY: signal 0 is never delivered; it only asks whether the group exists.
        while unsafe { libc::killpg(group as libc::pid_t, 0) } == 0 {
            tokio::time::sleep(LINGER_POLL).await;
        }
        self.tether.release();
    }
}

impl Drop for Leftovers {
    fn drop(&mut self) {
        if !*self.interrupted.borrow() {
            self.tether.release();
        }
    }
}
