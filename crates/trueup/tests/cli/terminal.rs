//! What a person at a terminal sees.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::ptr::null_mut;

use crate::interrupts::SLOW;
use crate::sandbox::{APPLY, Runnable, Running, SIMPLE, Sandbox};

pub(crate) struct Terminal {
    keyboard: File,
    pub(crate) running: Running,
    shown: Vec<u8>,
}

impl Terminal {
    pub(crate) fn run(sandbox: &Sandbox, line: &str) -> Self {
        let (mut outer, mut inner) = (0, 0);
        // SAFETY: on success both descriptors are new, so the files own them.
        let [outer, inner] = unsafe {
            assert_eq!(
                libc::openpty(&raw mut outer, &raw mut inner, null_mut(), null_mut(), null_mut()),
                0
            );
            // A copy is closed on exec, so other tests' children do not hold the terminal open.
            [outer, inner].map(|it| File::from_raw_fd(it).try_clone().unwrap())
        };
        let end = || inner.try_clone().unwrap();
        let running = sandbox.trueup(line).stdin(end()).stdout(end()).stderr(end()).started();
        Self { keyboard: outer, running, shown: Vec::new() }
    }

    #[track_caller]
    pub(crate) fn until(&mut self, words: &str) -> String {
        loop {
            let shown = String::from_utf8_lossy(&self.shown).into_owned();
            if shown.contains(words) {
                return shown;
            }
            let mut more = [0; 4096];
            let count = self.keyboard.read(&mut more).unwrap_or(0);
            assert!(count > 0, "no {words:?} in {shown:?}");
            self.shown.extend(&more[..count]);
        }
    }

    pub(crate) fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    fn echoes(&self) -> bool {
        // SAFETY: `termios` holds only integers, and `tcgetattr` fills in one.
        unsafe {
            let mut settings: libc::termios = std::mem::zeroed();
            assert_eq!(libc::tcgetattr(self.keyboard.as_raw_fd(), &raw mut settings), 0);
            settings.c_lflag & libc::ECHO != 0
        }
    }
}

#[test]
fn progress_is_live_and_is_erased_before_an_error() {
    let sandbox = Sandbox::initialized(SLOW);
    let mut terminal = Terminal::run(&sandbox, APPLY);
    terminal.until("creating   time_sleep.slow");
    terminal.running.signal(libc::SIGINT);
    let shown = terminal.until("Apply incomplete");
    assert!(shown.contains("1 of 3 done") && shown.contains("Creation complete"), "{shown}");
    assert!(!shown.contains("Creating..."), "{shown}");
    assert!(shown.rfind("\x1b[J") > shown.rfind(" of 3 done"), "{shown:?}");
    terminal.running.wait().exits(1);
}

#[test]
fn no_color_gives_plain_lines_on_a_terminal_too() {
    let sandbox = Sandbox::new(SIMPLE);
    assert!(Terminal::run(&sandbox, "plan").until("to destroy").contains("\x1b["));
    let shown = Terminal::run(&sandbox, "apply -auto-approve -no-color").until("Outputs:\r\n\r\n");
    assert!(shown.contains("Creating...") && !shown.contains('\x1b'), "{shown:?}");
}

#[test]
fn a_secret_is_typed_unseen_and_the_echo_comes_back() {
    let sandbox = Sandbox::new("variable \"key\" { sensitive = true }");
    let mut terminal = Terminal::run(&sandbox, "plan");
    terminal.until("Enter a value:");
    terminal.press("hunter2\n");
    assert!(!terminal.until("No changes").contains("hunter2") && terminal.echoes());

    let mut terminal = Terminal::run(&sandbox, "plan");
    terminal.until("Enter a value:");
    assert!(!terminal.echoes());
    terminal.running.signal(libc::SIGINT).wait().exits(1);
    assert!(terminal.echoes());
}

#[test]
fn the_console_goes_on_after_an_error() {
    let sandbox = Sandbox::empty();
    let mut terminal = Terminal::run(&sandbox, "console");
    terminal.press("1 +\n6 * 7\n\x04");
    assert!(terminal.until("42").contains("Error"));
    terminal.running.wait().exits(0);
}

#[test]
fn elsewhere_a_long_change_is_mentioned_every_ten_seconds() {
    let sandbox = Sandbox::initialized(SLOW);
    sandbox.trueup(APPLY).started().until("time_sleep.slow: Still creating... [10s elapsed]");
}
