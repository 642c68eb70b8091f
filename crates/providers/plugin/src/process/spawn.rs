//! Starts a child that cannot outlive trueup.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tempfile::TempDir;
use tokio::process::{Child, ChildStderr, ChildStdout, Command};

use super::Launcher;

/// Tells a plugin that it was not run by hand. It is no secret.
const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

/// A socket's path has about 100 bytes, of which the folder and the plugin's own name take 32.
const LONGEST_SOCKET_PARENT: usize = 64;

pub(super) struct Spawned {
    pub(super) child: Child,
    pub(super) stdout: ChildStdout,
    pub(super) stderr: ChildStderr,
    pub(super) socket_dir: TempDir,
    pub(super) tether: Option<Tether>,
}

pub(super) async fn spawn(launcher: &Launcher) -> io::Result<Spawned> {
    let socket_dir = socket_dir(&std::env::temp_dir())?;
    let mut command = command(launcher, socket_dir.path());
    let mut child = spawn_when_free(&mut command).await?;
    let target = child.id().and_then(|id| match launcher.options.may_prompt {
        true => (!cfg!(target_os = "linux")).then_some(id.cast_signed()),
        false => Some(-id.cast_signed()),
    });
    let tether = target.map(Tether::new).transpose()?;
    let pipes = child.stdout.take().zip(child.stderr.take());
    let (stdout, stderr) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
    Ok(Spawned { child, stdout, stderr, socket_dir, tether })
}

/// A file that was just written is busy until every process forked meanwhile has closed it.
async fn spawn_when_free(command: &mut Command) -> io::Result<Child> {
    for _ in 0..20 {
        match command.spawn() {
            Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => {
                tokio::time::sleep(Duration::from_millis(25)).await;
            }
            spawned => return spawned,
        }
    }
    command.spawn()
}

/// The connection is not encrypted, so only this user may reach the socket.
fn socket_dir(preferred: &Path) -> io::Result<TempDir> {
    let create = |parent: PathBuf| {
        let private = Permissions::from_mode(0o700);
        tempfile::Builder::new().prefix("trueup-").permissions(private).tempdir_in(parent)
    };
    let short = |path: &PathBuf| path.as_os_str().len() <= LONGEST_SOCKET_PARENT;
    let preferred = std::path::absolute(preferred).ok().filter(short);
    preferred.and_then(|path| create(path).ok()).map_or_else(|| create("/tmp".into()), Ok).map_err(
        |error| io::Error::other(format!("no folder for its socket in TMPDIR or /tmp ({error})")),
    )
}

fn command(launcher: &Launcher, socket_dir: &Path) -> Command {
    let mut command = Command::new(&launcher.binary.path);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    command.env("TF_PLUGIN_MAGIC_COOKIE", COOKIE).env("PLUGIN_PROTOCOL_VERSIONS", "6,5");
    command.env("PLUGIN_UNIX_SOCKET_DIR", socket_dir);
    // These are inherited when a provider of some other engine runs trueup.
    command.env_remove("PLUGIN_CLIENT_CERT").env_remove("PLUGIN_MULTIPLEX_GRPC");
    if std::env::var_os("GOGC").is_none() {
        command.env("GOGC", "400");
    }
    if launcher.options.log.is_none() {
        // Providers log everything unless told not to, at up to a quarter of their time.
        let name = launcher.source.name.to_uppercase().replace('-', "_");
        let level = if launcher.options.follows_requests { "debug" } else { "warn" };
        command.env("TF_LOG_SDK", "off").env(format!("TF_LOG_PROVIDER_{name}"), level);
    }
    let (parent, may_prompt) = (std::process::id(), launcher.options.may_prompt);
    // SAFETY: the closure allocates nothing and makes only async-signal-safe calls.
    unsafe { command.pre_exec(move || prepare_child(parent, may_prompt)) };
    command
}

/// Runs between fork and exec. With `may_prompt` the child stays in trueup's process group, so that
/// a credential helper which it runs can use the terminal. In a session of its own it has none.
fn prepare_child(parent: u32, may_prompt: bool) -> io::Result<()> {
    // SAFETY: this call takes no arguments and touches no memory.
    if !may_prompt && unsafe { libc::setsid() } < 0 {
        return Err(io::Error::last_os_error());
    }
    // Ctrl-C is for trueup to handle. A plugin ignores it too, but only once it has started.
    // SAFETY: ignoring a signal installs no handler.
    unsafe { libc::signal(libc::SIGINT, libc::SIG_IGN) };
    #[cfg(target_os = "linux")]
    // SAFETY: this option takes one integer and touches no memory.
    if unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) } != 0 {
        return Err(io::Error::last_os_error());
    }
    // No signal comes for a parent that died before it was asked for.
    if std::os::unix::process::parent_id() != parent {
        return Err(io::Error::from_raw_os_error(libc::ESRCH));
    }
    Ok(())
}

/// A shell that kills a provider when trueup's end of a pipe closes. Linux can do that for one
/// process, but not for the programs which that has started.
pub(super) struct Tether {
    shell: Child,
    /// A process, or if it is negative a process group.
    target: libc::pid_t,
}

impl Tether {
    fn new(target: libc::pid_t) -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", r#"read -r _; kill -s KILL -- "$0""#]).arg(target.to_string());
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // In a group of its own, it survives a signal to trueup's.
        shell.process_group(0).spawn().map(|shell| Self { shell, target })
    }
}

impl Drop for Tether {
    /// Kills the shell before its pipe closes, so it never fires later at an id that was reused.
    fn drop(&mut self) {
        if self.target < 0 {
            // SAFETY: sending a signal touches no memory.
            unsafe { libc::kill(self.target, libc::SIGKILL) };
        }
        _ = self.shell.start_kill();
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn the_socket_folder_is_private_and_short_even_under_a_long_or_missing_tmpdir() {
        let root = tempfile::tempdir().unwrap();
        let long = root.path().join("x".repeat(120));
        std::fs::create_dir(&long).unwrap();
        for preferred in [long, root.path().join("missing"), root.path().into()] {
            let dir = socket_dir(&preferred).unwrap();
            assert_eq!(dir.path().metadata().unwrap().permissions().mode() & 0o777, 0o700);
            std::os::unix::net::UnixListener::bind(dir.path().join("plugin4294967295")).unwrap();
        }
    }

    #[tokio::test]
    async fn a_tether_kills_its_process_when_the_pipe_closes() {
        let mut child = Command::new("sleep").arg("60").kill_on_drop(true).spawn().unwrap();
        let mut tether = Tether::new(child.id().unwrap().cast_signed()).unwrap();
        tether.shell.stdin = None;
        assert_eq!(child.wait().await.unwrap().signal(), Some(libc::SIGKILL));
    }
}
