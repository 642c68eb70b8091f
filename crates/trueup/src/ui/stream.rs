//! One output stream. On a terminal it can keep a footer of changing lines below the other output.

use std::cell::RefCell;
use std::io;
use std::sync::Arc;

use crate::output::Output;

pub(super) struct Stream {
    pub(super) is_terminal: bool,
    output: Option<Arc<Output>>,
    footer: RefCell<Vec<String>>,
}

impl Stream {
    pub(super) fn new(output: Option<Arc<Output>>) -> Self {
        let is_terminal = output.as_ref().is_some_and(|it| it.is_terminal());
        Self { is_terminal, output, footer: RefCell::default() }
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
        self.output.as_ref()?.rows()
    }

    pub(super) fn take_failure(&self) -> Option<io::Error> {
        self.output.as_ref()?.take_failure()
    }

    fn send(&self, bytes: &[u8]) {
        self.output.iter().for_each(|it| it.write(bytes));
    }
}

fn erased(lines: usize) -> String {
    if lines == 0 { String::new() } else { format!("\r\x1b[{lines}A\x1b[J") }
}

/// Draws the footer with line wrapping off, so that each line takes exactly one row.
fn drawn(lines: &[String]) -> String {
    if lines.is_empty() { String::new() } else { format!("\x1b[?7l{}\n\x1b[?7h", lines.join("\n")) }
}
