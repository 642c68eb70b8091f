//! The terminal's size and echo, and direct access to the standard streams.

use std::fs::File;
use std::io::stdin;
use std::os::fd::AsFd;

use rustix::termios::{LocalModes, OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr};

/// Opens standard output or standard error without the buffer that `std` keeps for it. Returns
/// `None` if the stream is closed.
pub fn unbuffered(stream: impl AsFd) -> Option<File> {
    stream.as_fd().try_clone_to_owned().ok().map(File::from)
}

/// The height of the terminal, if the file is one and reports its size.
pub fn terminal_rows(terminal: &File) -> Option<usize> {
    Some(tcgetwinsize(terminal).ok()?.ws_row.into()).filter(|rows| *rows > 0)
}

/// Keeps the terminal from showing what is typed, until this value is dropped.
pub struct HiddenInput {
    previous: Termios,
}

impl HiddenInput {
    /// Returns `None` if standard input is not a terminal.
    pub fn begin() -> Option<Self> {
        let previous = tcgetattr(stdin()).ok()?;
        let mut hidden = previous.clone();
        hidden.local_modes.remove(LocalModes::ECHO);
        _ = tcsetattr(stdin(), OptionalActions::Now, &hidden);
        Some(Self { previous })
    }
}

impl Drop for HiddenInput {
    fn drop(&mut self) {
        _ = tcsetattr(stdin(), OptionalActions::Now, &self.previous);
    }
}
