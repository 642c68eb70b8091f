//! Reads what a provider prints and logs. All of it must be read, or the provider would block, but
//! only the lines that explain a crash are kept.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::task::JoinHandle;

use super::Launcher;

/// A longer line is passed on in pieces.
const LONGEST_LINE: usize = 64 << 10;
const KEPT_LINES: usize = 40;
const KEPT_LINE_LENGTH: usize = 400;

/// How long to wait for the rest of stderr after the provider has exited. A program that the
/// provider started may keep the pipe open.
const STDERR_TIMEOUT: Duration = Duration::from_millis(250);

/// Splits a stream of bytes into lines, and passes each to a callback.
pub(super) struct Lines {
    partial: Vec<u8>,
    receive: Box<dyn FnMut(&str) + Send>,
}

impl Lines {
    pub(super) fn logged(launcher: Arc<Launcher>) -> Self {
        Self::logged_and(launcher, |_| {})
    }

    fn logged_and(launcher: Arc<Launcher>, also: impl Fn(&str) + Send + 'static) -> Self {
        let receive = move |line: &str| {
            let Launcher { source, options, secrets, .. } = &*launcher;
            options.retries.read_line(line, |text| secrets.hide(text).into_owned());
            options.log.iter().for_each(|log| log(source, &secrets.hide(line)));
            // Goroutines that are still running can write JSON log lines in the middle of a crash
            // report, so those lines are not kept.
            if !line.starts_with("{\"@") {
                also(&secrets.hide(line));
            }
        };
        Self { partial: Vec::new(), receive: Box::new(receive) }
    }

    pub(super) fn feed(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.partial.extend_from_slice(piece);
            if piece.ends_with(b"\n") || self.partial.len() >= LONGEST_LINE {
                self.flush();
            }
        }
    }

    fn flush(&mut self) {
        if !self.partial.is_empty() {
            (self.receive)(String::from_utf8_lossy(&self.partial).trim_end());
            self.partial.clear();
        }
    }
}

pub(super) async fn drain(mut pipe: impl AsyncRead + Unpin, mut lines: Lines) {
    let mut buffer = vec![0; 32 << 10];
    while let Ok(count @ 1..) = pipe.read(&mut buffer).await {
        lines.feed(&buffer[..count]);
    }
    lines.flush();
}

pub(super) struct Stderr {
    excerpt: Arc<Mutex<StderrExcerpt>>,
    reader: JoinHandle<()>,
}

#[derive(Default)]
pub(super) struct StderrExcerpt {
    last: VecDeque<String>,
    /// The first lines of Go's crash report, which name the cause and the code at fault.
    panic: Vec<String>,
}

impl Stderr {
    pub(super) fn follow(pipe: tokio::process::ChildStderr, launcher: Arc<Launcher>) -> Self {
        let excerpt = Arc::<Mutex<StderrExcerpt>>::default();
        let shared = excerpt.clone();
        let keep =
            move |line: &str| shared.lock().unwrap_or_else(PoisonError::into_inner).add(line);
        Self { excerpt, reader: tokio::spawn(drain(pipe, Lines::logged_and(launcher, keep))) }
    }

    /// Returns the lines that were kept. Call this only after the process has ended.
    pub(super) async fn finish(self) -> StderrExcerpt {
        _ = tokio::time::timeout(STDERR_TIMEOUT, self.reader).await;
        std::mem::take(&mut self.excerpt.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl StderrExcerpt {
    fn add(&mut self, line: &str) {
        let line = &line[..line.floor_char_boundary(KEPT_LINE_LENGTH)];
        let crash_prefixes = ["panic: ", "fatal error: ", "SIGSEGV: ", "SIGABRT: ", "SIGQUIT: "];
        if self.panic.is_empty() && !crash_prefixes.iter().any(|start| line.starts_with(start)) {
            if self.last.len() == KEPT_LINES {
                self.last.pop_front();
            }
            self.last.push_back(line.into());
        } else if self.panic.len() < KEPT_LINES {
            self.panic.push(line.into());
        }
    }

    pub(super) fn panic(&self) -> String {
        self.panic.join("\n")
    }

    /// Returns the crash report if there is one, and otherwise the last lines.
    pub(super) fn crash_or_last_lines(&self) -> String {
        if self.panic.is_empty() { Vec::from(self.last.clone()).join("\n") } else { self.panic() }
    }
}
