//! Starts child processes that cannot outlive trueup, even if it is killed with SIGKILL.
//!
//! Each child gets a watchdog: a shell that reads from a pipe whose other end only trueup holds.
//! The kernel closes that end however trueup ends, and the shell then kills the child. Linux's
//! parent-death signal is no alternative: macOS lacks it, and it does not reach grandchildren.

use std::io::{self, PipeWriter, Write};
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::Mutex;

use rustix::process::{Pid, Signal, kill_process_group, setsid, test_kill_process_group};
use tokio::net::unix::pipe::Receiver;

/// The first line is the child's id, and the second read returns when the pipe closes. `$0` names
/// the signal, and `$1` is a minus sign if the child's whole process group is to get it.
const WATCHDOG_SCRIPT: &str = r#"read -r id || exit; read -r _; kill -s "$0" -- "$1$id""#;

/// Held while a pipe is created or a child is started. macOS marks a new pipe as close-on-exec in
/// a second step, so a child that another thread started in between would keep the pipe open.
static SPAWNING: Mutex<()> = Mutex::new(());

/// How a child relates to the terminal, which decides what its watchdog can kill.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChildKind {
    /// Runs in a session of its own, so it cannot prompt and Ctrl-C does not reach it. It is
    /// killed together with every process that it has started.
    Detached,
    /// Stays in trueup's process group so that it can prompt, but ignores Ctrl-C. The processes
    /// that it starts share that group, so only the child itself is killed.
    InteractiveServer,
    /// A short-lived program such as git, which can prompt and which Ctrl-C interrupts. It gets
    /// SIGTERM, so that it can remove its temporary files and stop its own children.
    InteractiveTool,
}

/// Kills a child if trueup ends while this value exists. Keep it until the child has ended.
///
/// Dropping it kills whatever is left of a [`ChildKind::Detached`] child's process group.
#[must_use = "the child is only watched while this exists"]
pub struct Watchdog {
    shell: Child,
    group: Option<Pid>,
}

impl Watchdog {
    /// Whether a detached child, or any process that it has started, still exists.
    pub fn has_processes(&self) -> bool {
        self.group.is_some_and(|group| test_kill_process_group(group).is_ok())
    }

    /// Lets the processes keep running when this value is dropped.
    pub fn spare_processes(&mut self) {
        self.group = None;
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        if let Some(group) = self.group {
            _ = kill_process_group(group, Signal::KILL);
        }
        // The shell dies before its pipe closes, so it never signals an id that has been reused.
        _ = self.shell.kill().and_then(|()| self.shell.wait());
    }
}

/// Starts a child on the current Tokio runtime. Dropping the child kills it.
pub fn spawn(
    command: impl Into<tokio::process::Command>,
    kind: ChildKind,
) -> io::Result<(tokio::process::Child, Watchdog)> {
    spawn_watched(command.into().into_std(), kind, |command| {
        let child = tokio::process::Command::from(command).kill_on_drop(true).spawn()?;
        Ok((child.id().unwrap_or_default(), child))
    })
}

/// Starts a child that the caller waits for by blocking.
pub fn spawn_blocking(command: Command, kind: ChildKind) -> io::Result<(Child, Watchdog)> {
    spawn_watched(command, kind, |mut command| command.spawn().map(|child| (child.id(), child)))
}

/// Runs a [`ChildKind::InteractiveTool`] to its end with no input, and collects what it prints.
pub fn output(mut command: Command) -> io::Result<Output> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (child, _watchdog) = spawn_blocking(command, ChildKind::InteractiveTool)?;
    child.wait_with_output()
}

/// Creates a pipe that a child can write both of its output streams to, which keeps their order.
pub fn output_pipe() -> io::Result<(Receiver, PipeWriter)> {
    let _spawning = SPAWNING.lock();
    let (reader, writer) = io::pipe()?;
    Ok((Receiver::from_owned_fd(reader.into())?, writer))
}

/// Whether a process was ended by SIGKILL, as happens when the system runs out of memory.
pub fn was_killed(status: ExitStatus) -> bool {
    status.signal() == Some(Signal::KILL.as_raw())
}

/// `start` returns the child's process id along with the child.
fn spawn_watched<C>(
    mut command: Command,
    kind: ChildKind,
    start: impl FnOnce(Command) -> io::Result<(u32, C)>,
) -> io::Result<(C, Watchdog)> {
    let _spawning = SPAWNING.lock();
    let mut watchdog = Watchdog { shell: start_shell(kind)?, group: None };
    let pipe = watchdog.shell.stdin.as_ref().ok_or(io::ErrorKind::BrokenPipe)?.as_raw_fd();
    // SAFETY: the closure allocates nothing and makes only async-signal-safe calls.
    unsafe { command.pre_exec(move || prepare_child(kind, pipe)) };
    let (id, child) = start(command)?;
    watchdog.group = Pid::from_raw(id.cast_signed()).filter(|_| kind == ChildKind::Detached);
    Ok((child, watchdog))
}

fn start_shell(kind: ChildKind) -> io::Result<Child> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", WATCHDOG_SCRIPT]).env_clear().args(match kind {
        ChildKind::Detached => ["KILL", "-"],
        ChildKind::InteractiveServer => ["KILL", ""],
        ChildKind::InteractiveTool => ["TERM", ""],
    });
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    // In a process group of its own, the shell survives a signal that is sent to trueup's group.
    let started = shell.process_group(0).spawn();
    started.map_err(|error| io::Error::other(format!("/bin/sh cannot be started ({error})")))
}

/// Runs in the child between fork and exec. The child reports its own id to the watchdog, so it is
/// watched even if trueup dies before `spawn` returns.
fn prepare_child(kind: ChildKind, pipe: RawFd) -> io::Result<()> {
    match kind {
        ChildKind::Detached => _ = setsid()?,
        // SAFETY: ignoring a signal installs no handler.
        ChildKind::InteractiveServer => _ = unsafe { libc::signal(libc::SIGINT, libc::SIG_IGN) },
        ChildKind::InteractiveTool => {}
    }
    let mut line = io::Cursor::new([0; 16]);
    writeln!(line, "{}", std::process::id())?;
    // SAFETY: the watchdog owns the descriptor, and was alive when this process was forked.
    let pipe = unsafe { BorrowedFd::borrow_raw(pipe) };
    rustix::io::write(pipe, &line.get_ref()[..line.position() as usize])?;
    Ok(())
}
