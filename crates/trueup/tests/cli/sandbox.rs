//! A scratch directory in which to run trueup or OpenTofu.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) const TRUEUP: &str = env!("CARGO_BIN_EXE_trueup");
pub(crate) const STATE: &str = "terraform.tfstate";
pub(crate) const LOCK_FILE: &str = ".terraform.lock.hcl";
pub(crate) const APPLY: &str = "apply -auto-approve";
/// One resource that needs no plugin, and a variable to change it with.
pub(crate) const SIMPLE: &str = r#"
variable "word" { default = "one" }
resource "terraform_data" "a" { input = var.word }
output "word" { value = terraform_data.a.output }
"#;

const PATIENCE: Duration = Duration::from_secs(90);

pub(crate) fn tools() -> PathBuf {
    std::env::var_os("TRUEUP_TOOLS").expect("TRUEUP_TOOLS names the folder of tools").into()
}

pub(crate) fn tofu() -> PathBuf {
    tools().join("env/bin/tofu")
}

pub(crate) struct Sandbox {
    home: TempDir,
    pub(crate) dir: PathBuf,
}

impl Sandbox {
    pub(crate) fn empty() -> Self {
        let home = TempDir::new().unwrap();
        // This makes every test cover spaces and non-ASCII letters in a path.
        let dir = home.path().join("mön projekt");
        fs::create_dir(&dir).unwrap();
        Self { home, dir }
    }

    pub(crate) fn new(main: &str) -> Self {
        let sandbox = Self::empty();
        sandbox.write("main.tf", main);
        sandbox
    }

    pub(crate) fn initialized(main: &str) -> Self {
        let sandbox = Self::new(main);
        sandbox.ok("init");
        sandbox
    }

    pub(crate) fn applied(main: &str) -> Self {
        let sandbox = Self::initialized(main);
        sandbox.ok(APPLY);
        sandbox
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// `line` is split at spaces.
    pub(crate) fn command(&self, program: impl AsRef<Path>, line: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(line.split_whitespace()).current_dir(&self.dir).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.home.path());
        command
            .env("TF_CLI_CONFIG_FILE", tools().join("mirror.tfrc"))
            .env("CHECKPOINT_DISABLE", "1");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // A command that hangs fails its test, since the alarm outlasts the exec.
        // SAFETY: `alarm` is async-signal-safe.
        unsafe { command.pre_exec(|| Ok(_ = libc::alarm(PATIENCE.as_secs() as u32))) };
        command
    }

    pub(crate) fn trueup(&self, line: &str) -> Command {
        self.command(TRUEUP, line)
    }

    pub(crate) fn run(&self, line: &str) -> Ran {
        self.trueup(line).ran()
    }

    pub(crate) fn tofu(&self, line: &str) -> Ran {
        self.command(tofu(), line).env("TF_CLI_ARGS", "-no-color").ran()
    }

    #[track_caller]
    pub(crate) fn ok(&self, line: &str) -> Ran {
        self.run(line).exits(0)
    }

    #[track_caller]
    pub(crate) fn fails(&self, line: &str, words: &[&str]) -> Ran {
        self.run(line).fails(words)
    }

    #[track_caller]
    pub(crate) fn listed(&self) -> Vec<String> {
        self.ok("state list").out.lines().map(Into::into).collect()
    }

    pub(crate) fn await_file(&self, name: &str) {
        eventually(name, || self.path(name).exists());
    }
}

pub(crate) trait Runnable {
    fn started(&mut self) -> Running;

    fn ran(&mut self) -> Ran {
        self.started().wait()
    }

    fn fed(&mut self, input: &str) -> Ran {
        let mut running = self.started();
        running.send(input);
        running.wait()
    }
}

impl Runnable for Command {
    fn started(&mut self) -> Running {
        let mut child = self.spawn().unwrap();
        Running { output: child.stdout.take().map(BufReader::new), child, seen: String::new() }
    }
}

/// Killed when dropped, so that a failed test leaves nothing running.
pub(crate) struct Running {
    pub(crate) child: Child,
    pub(crate) output: Option<BufReader<ChildStdout>>,
    seen: String,
}

impl Running {
    #[track_caller]
    pub(crate) fn until(&mut self, words: &str) -> &mut Self {
        while !self.seen.contains(words) {
            let read = self.output.as_mut().unwrap().read_line(&mut self.seen).unwrap();
            assert!(read > 0, "no {words:?} in:\n{}", self.seen);
        }
        self
    }

    /// A command that reads no input may have ended already.
    pub(crate) fn send(&mut self, input: &str) {
        _ = self.child.stdin.as_mut().unwrap().write_all(input.as_bytes());
    }

    pub(crate) fn signal(&mut self, number: i32) -> &mut Self {
        signal(self.child.id() as i32, number);
        self
    }

    /// Closes the process's input first.
    pub(crate) fn wait(&mut self) -> Ran {
        drop(self.child.stdin.take());
        self.wait_for_exit()
    }

    pub(crate) fn wait_for_exit(&mut self) -> Ran {
        let errors = self.child.stderr.take();
        let err = std::thread::spawn(|| errors.map(|it| std::io::read_to_string(it).unwrap()));
        let mut out = std::mem::take(&mut self.seen);
        self.output.take().map(|mut rest| rest.read_to_string(&mut out).unwrap());
        let err = err.join().unwrap().unwrap_or_default();
        Ran { code: self.child.wait().unwrap().code(), out, err }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Ran {
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub(crate) fn says(self, words: &[&str]) -> Self {
        assert_holds(&self.out, words);
        self
    }

    #[track_caller]
    pub(crate) fn complains(self, words: &[&str]) -> Self {
        assert_holds(&self.err, words);
        self
    }

    #[track_caller]
    pub(crate) fn fails(self, words: &[&str]) -> Self {
        self.exits(1).complains(words)
    }

    #[track_caller]
    pub(crate) fn omits(self, words: &str) -> Self {
        let all = flattened(&format!("{} {}", self.out, self.err));
        assert!(!all.contains(words), "{words:?} in:\n{}{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub(crate) fn json(self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{}{}", self.out, self.err))
    }
}

#[track_caller]
fn assert_holds(text: &str, words: &[&str]) {
    for words in words {
        assert!(flattened(text).contains(&flattened(words)), "no {words:?} in:\n{text}");
    }
}

/// Messages are wrapped, so line breaks do not count.
fn flattened(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub(crate) fn signal(process: i32, number: i32) {
    // SAFETY: sending a signal touches no memory.
    assert_eq!(unsafe { libc::kill(process, number) }, 0);
}

#[track_caller]
pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
