//! One output stream. On a terminal it can keep a footer of changing lines below the other output.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::time::Duration;

pub(super) struct Stream {
    pub(super) is_terminal: bool,
    /// The stream is unbuffered, so that each line is out before the next change starts. This is
    /// `None` after a write has failed.
    file: RefCell<Option<File>>,
    failure: Cell<Option<io::Error>>,
    footer: RefCell<Vec<String>>,
}

impl Stream {
    pub(super) fn new(file: Option<File>) -> Self {
        Self {
            is_terminal: file.as_ref().is_some_and(File::is_terminal),
            file: file.into(),
            failure: Cell::default(),
            footer: RefCell::default(),
        }
    }

    pub(super) fn write(&self, bytes: &[u8]) {
        let footer = self.footer.borrow();
        self.send(&[erased(footer.len()).as_bytes(), bytes, drawn(&footer).as_bytes()].concat());
    }

    pub(super) fn set_footer(&self, lines: &[String]) {
        let old = self.footer.replace(lines.to_vec());
        if old != lines {
            self.send((erased(old.len()) + &drawn(lines)).as_bytes());
        }
    }

    pub(super) fn rows(&self) -> Option<usize> {
        trueup_os::terminal_rows(self.file.borrow().as_ref()?)
    }

    pub(super) fn take_failure(&self) -> Option<io::Error> {
        self.failure.take()
    }

    /// A failed write never stops an apply, and is reported only at the end. A closed pipe, as with
    /// `| head`, is not reported at all.
    fn send(&self, bytes: &[u8]) {
        let mut file = self.file.borrow_mut();
        if let Some(Err(error)) = file.as_mut().map(|file| write_retrying(file, bytes)) {
            *file = None;
            self.failure.set(Some(error).filter(|error| error.kind() != ErrorKind::BrokenPipe));
        }
    }
}

/// Like `write_all`, but retries on `WouldBlock`, because some CI runners use non-blocking pipes.
fn write_retrying(file: &mut File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match file.write(bytes) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(written) => bytes = &bytes[written..],
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                std::thread::sleep(Duration::from_millis(1));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn erased(lines: usize) -> String {
    if lines == 0 { String::new() } else { format!("\r\x1b[{lines}A\x1b[J") }
}

/// Draws the footer with line wrapping off, so that each line takes exactly one row.
fn drawn(lines: &[String]) -> String {
    if lines.is_empty() { String::new() } else { format!("\x1b[?7l{}\n\x1b[?7h", lines.join("\n")) }
}
