//! Starts a provider's process, with the environment that the plugin protocol expects.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tempfile::TempDir;
use tokio::process::{Child, ChildStderr, ChildStdout, Command};
use trueup_os::{ChildKind, Watchdog};

use super::Launcher;

/// A provider refuses to start without this value, which shows that it was not run by hand. It is
/// part of the protocol and no secret.
const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

pub(super) struct Spawned {
    pub(super) child: Child,
    pub(super) stdout: ChildStdout,
    pub(super) stderr: ChildStderr,
    pub(super) socket_dir: TempDir,
    pub(super) watchdog: Watchdog,
}

pub(super) async fn spawn(launcher: &Launcher) -> io::Result<Spawned> {
    // The connection is not encrypted, so only this user may reach the socket.
    let socket_dir = trueup_os::socket_folder().map_err(|error| {
        io::Error::other(format!("no folder for its socket in TMPDIR or /tmp ({error})"))
    })?;
    let (mut child, watchdog) = spawn_when_free(launcher, socket_dir.path()).await?;
    let pipes = child.stdout.take().zip(child.stderr.take());
    let (stdout, stderr) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
    Ok(Spawned { child, stdout, stderr, socket_dir, watchdog })
}

/// Retries for a moment if the binary is busy. A binary that was just installed cannot be run
/// until every process that was forked while it was open for writing has closed it.
async fn spawn_when_free(launcher: &Launcher, socket_dir: &Path) -> io::Result<(Child, Watchdog)> {
    // A provider may run a credential helper that asks for a code on the terminal.
    let may_prompt = launcher.options.may_prompt;
    let kind = if may_prompt { ChildKind::InteractiveServer } else { ChildKind::Detached };
    let spawn = || trueup_os::spawn(command(launcher, socket_dir), kind);
    for _ in 0..20 {
        match spawn() {
            Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => {
                tokio::time::sleep(Duration::from_millis(25)).await;
            }
            spawned => return spawned,
        }
    }
    spawn()
}

fn command(launcher: &Launcher, socket_dir: &Path) -> Command {
    let mut command = Command::new(&launcher.binary.path);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.env("TF_PLUGIN_MAGIC_COOKIE", COOKIE).env("PLUGIN_PROTOCOL_VERSIONS", "6,5");
    command.env("PLUGIN_UNIX_SOCKET_DIR", socket_dir);
    // trueup inherits these if it is run by a provider of another engine. They would make the
    // provider expect TLS and a multiplexed connection.
    command.env_remove("PLUGIN_CLIENT_CERT").env_remove("PLUGIN_MULTIPLEX_GRPC");
    if std::env::var_os("GOGC").is_none() {
        // Collecting garbage less often makes a provider start and answer faster.
        command.env("GOGC", "400");
    }
    if launcher.options.log.is_none() {
        // Providers log everything unless told not to, which takes up to a quarter of their time.
        let name = launcher.source.name.to_uppercase().replace('-', "_");
        let level = if launcher.options.follows_requests { "debug" } else { "warn" };
        command.env("TF_LOG_SDK", "off").env(format!("TF_LOG_PROVIDER_{name}"), level);
    }
    command
}
