//! Colour. Every text reads correctly without it.

use std::fmt::Display;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Color {
    Off,
    On,
}

impl From<bool> for Color {
    fn from(on: bool) -> Self {
        if on { Color::On } else { Color::Off }
    }
}

/// The discriminants are the terminal's codes.
#[derive(Clone, Copy)]
pub(crate) enum Ink {
    Bold = 1,
    Underline = 4,
    Red = 31,
    Green = 32,
    Yellow = 33,
    Cyan = 36,
    Gray = 90,
}

impl Color {
    pub(crate) fn paint(self, ink: Ink, text: impl Display) -> String {
        match self {
            Color::Off => text.to_string(),
            Color::On => format!("\x1b[{}m{text}\x1b[0m", ink as u8),
        }
    }

    pub(crate) fn bold(self, text: impl Display) -> String {
        self.paint(Ink::Bold, text)
    }

    pub(crate) fn headline(self, ink: Ink, text: impl Display) -> String {
        self.bold(self.paint(ink, text))
    }
}
